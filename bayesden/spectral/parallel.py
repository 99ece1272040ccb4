"""Threads over the pieces of a stream. numpy releases the GIL while it transforms."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Each is held some six times over while it is worked on: about 50 MB in float32.
_SAMPLES_IN_HAND = 1 << 21


def ordered_map(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], threads: int
) -> Iterator[Result]:
    """`map`, with only a few more pieces in hand than there are threads."""
    pieces = iter(pieces)
    first = list(islice(pieces, 2))
    alone = threads == 1 or len(first) < 2
    pieces = chain(iter(first), pieces)
    del first
    if alone:
        yield from map(work, pieces)
        return

    # Imported here because a short clip never needs it.
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for piece in pieces:
            running.append(pool.submit(work, piece))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def threads_for(piece_samples: int, threads: int) -> int:
    """As many of `threads` as keep the pieces in hand within a fixed amount of memory."""
    return max(1, min(threads, _SAMPLES_IN_HAND // piece_samples))
