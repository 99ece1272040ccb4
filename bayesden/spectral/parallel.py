"""Threads over the pieces of a stream. numpy releases the GIL while it transforms."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Each is held some six times over while it is worked on.
_BYTES_IN_HAND = 12_000_000


def ordered_map(
    work: Callable[[Piece], Result],
    pieces: Iterable[Piece],
    threads: int,
    *,
    spare: int = 0,
    live: bool = False,
) -> Iterator[Result]:
    """`map`, with one piece more in hand than there are threads, and `spare` more.

    Spare pieces keep the threads busy while the caller reads and writes. Pieces that are `live`
    come from a pipe: the first results then go out without waiting for later pieces.
    """
    pieces = iter(pieces)
    if live:
        yield from map(work, islice(pieces, 1))
    first = list(islice(pieces, 1 if live else 2))
    alone = threads == 1 or len(first) < (1 if live else 2)
    pieces = chain(iter(first), pieces)
    del first
    if alone:
        yield from map(work, pieces)
        return

    # Imported here because a short clip never needs it.
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for count, piece in enumerate(pieces):
            running.append(pool.submit(work, piece))
            if len(running) > min(threads + spare, count // 2 if live else count + 1):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def threads_for(piece_bytes: int, threads: int) -> int:
    """As many of `threads` as keep the pieces in hand within a fixed amount of memory."""
    return max(1, min(threads, _BYTES_IN_HAND // piece_bytes))
