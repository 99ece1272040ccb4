"""Threads over the pieces of a stream. numpy releases the GIL while it transforms."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from bayesden.dsp.stream import drained

if TYPE_CHECKING:
    from concurrent.futures import Future

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# A piece is held some five times over while it is worked on.
_BYTES_IN_HAND = 18_000_000
# Pieces in waiting keep the threads busy while the caller reads and writes.
_SPARE_PIECES = 2
# A stream's one reader keeps no more busy, and each thread holds on to memory of its own.
_MOST_IN_HAND = 8


def ordered_map(
    work: Callable[[Piece], Result],
    pieces: Iterable[Piece],
    threads: int,
    *,
    piece_bytes: int | None = None,
    from_pipe: bool = False,
) -> Iterator[Result]:
    """`map` on so many threads, with no more pieces in hand than memory allows.

    Of pieces `from_pipe`, each result goes out when it is ready, without waiting for a later piece.
    """
    in_hand = threads + _SPARE_PIECES
    if piece_bytes:
        in_hand = min(in_hand, _MOST_IN_HAND, _BYTES_IN_HAND // piece_bytes)
    threads, pieces = min(threads, in_hand), iter(pieces)
    if threads > 1 and not from_pipe:
        first = deque(islice(pieces, 2))
        threads, pieces = threads if len(first) == 2 else 1, chain(drained(first), pieces)
    if threads < 2:
        yield from map(work, pieces)
        return

    # Imported here because a short clip never needs it.
    from concurrent.futures import ThreadPoolExecutor

    # Of a file's threads, the caller is one: more threads than cores would take a fifth longer.
    with ThreadPoolExecutor(min(threads, in_hand - 1) if from_pipe else threads - 1) as pool:
        calls = (partial(work, piece) for piece in pieces)
        if from_pipe:
            yield from (each.result() for each in _read_by_thread(map(pool.submit, calls), in_hand))
            return
        waiting: deque[tuple[Future[Result], Callable[[], Result]]] = deque()
        for call in calls:
            waiting.append((pool.submit(call), call))
            while waiting and (len(waiting) == in_hand or waiting[0][0].done()):
                yield _first_result(waiting)
        while waiting:
            yield _first_result(waiting)


def _first_result(waiting: "deque[tuple[Future[Result], Callable[[], Result]]]") -> Result:
    """Rather than wait for it, the caller takes back calls that no thread has begun."""
    for index, (future, call) in enumerate(list(waiting)):
        if not waiting[0][0].done() and future.cancel():
            waiting[index] = (done := type(future)()), call
            done.set_result(call())
    return waiting.popleft()[0].result()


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
