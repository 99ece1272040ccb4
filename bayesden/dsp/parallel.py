"""Threads over the pieces of a stream. numpy releases the GIL while it transforms."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from bayesden.dsp.stream import drained

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# A piece is held some five times over while it is worked on.
_BYTES_IN_HAND = 18_000_000
# A stream's one reader keeps no more busy, and each thread holds on to memory of its own.
_MOST_IN_HAND = 8


def ordered_map(
    work: Callable[[Piece], Result],
    pieces: Iterable[Piece],
    threads: int,
    *,
    spare: int = 0,
    piece_bytes: int | None = None,
    live: bool = False,
) -> Iterator[Result]:
    """`map`, with one piece more in hand than there are threads, and `spare` more.

    Spare pieces keep the threads busy while the caller reads and writes. Pieces that are `live`
    come from a pipe: the first results then go out without waiting for later pieces. With
    `piece_bytes` it holds only as many as memory allows; two let one thread work beside the caller.
    """
    in_hand = threads + 1 + spare
    if piece_bytes:
        in_hand = min(in_hand, _MOST_IN_HAND, _BYTES_IN_HAND // piece_bytes)
    pieces = iter(pieces)
    if live:
        yield from map(work, islice(pieces, 1))
    worth_threads = 1 if live else 2
    first = deque(islice(pieces, worth_threads if min(threads, in_hand) > 1 else 0))
    alone = len(first) < worth_threads
    pieces = chain(drained(first), pieces)
    if alone:
        yield from map(work, pieces)
        return

    # Imported here because a short clip never needs it.
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(min(threads, in_hand - 1)) as pool:
        running: deque[Future[Result]] = deque()
        for count, piece in enumerate(pieces):
            running.append(pool.submit(work, piece))
            if len(running) == in_hand or (live and len(running) > count // 2):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
