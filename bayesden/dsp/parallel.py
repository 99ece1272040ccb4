"""Threads over the pieces of a stream. numpy releases the GIL while it transforms."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from bayesden.dsp.stream import drained

if TYPE_CHECKING:
    from concurrent.futures import Future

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
    from_pipe: bool = False,
) -> Iterator[Result]:
    """`map`, with one piece more in hand than there are threads, and `spare` more.

    Spare pieces keep the threads busy while the caller reads and writes. With `piece_bytes` it
    holds only as many as memory allows; two let one thread work beside the caller. Of pieces
    `from_pipe`, each result goes out when it is ready, without waiting for a later piece.
    """
    in_hand = threads + 1 + spare
    if piece_bytes:
        in_hand = min(in_hand, _MOST_IN_HAND, _BYTES_IN_HAND // piece_bytes)
    pieces = iter(pieces)
    if min(threads, in_hand) > 1 and not from_pipe:
        first = deque(islice(pieces, 2))
        threads, pieces = threads if len(first) == 2 else 1, chain(drained(first), pieces)
    if min(threads, in_hand) < 2:
        yield from map(work, pieces)
        return

    # Imported here because a short clip never needs it.
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(threads, in_hand - 1)) as pool:
        started = (pool.submit(work, piece) for piece in pieces)
        for future in (_read_by_thread if from_pipe else _read_ahead)(started, in_hand):
            yield future.result()


def _read_ahead(items: Iterator[Result], count: int) -> Iterator[Result]:
    waiting = deque(islice(items, count - 1))
    for item in items:
        waiting.append(item)
        yield waiting.popleft()
    yield from drained(waiting)


def _read_by_thread(items: "Iterator[Future[Result]]", count: int) -> "Iterator[Future[Result]]":
    """Up to `count` ahead. The thread is a daemon, since a pipe may keep it waiting for ever."""
    from concurrent.futures import Future
    from queue import SimpleQueue
    from threading import Event, Semaphore, Thread

    waiting: SimpleQueue[Future[Result] | None] = SimpleQueue()
    room, unwanted = Semaphore(count), Event()

    def read() -> None:
        try:
            while room.acquire() and not unwanted.is_set() and (item := next(items, None)):
                waiting.put(item)
        except BaseException as error:
            failed: Future[Result] = Future()
            failed.set_exception(error)
            waiting.put(failed)
        waiting.put(None)

    Thread(target=read, daemon=True).start()
    try:
        while item := waiting.get():
            yield item
            room.release()
    finally:
        unwanted.set()
        room.release()
