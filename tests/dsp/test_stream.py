import threading
import weakref

import numpy as np
import pytest

from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.stream import Stream, segments


def test_segments_ignore_where_blocks_end(rng):
    for _ in range(200):
        frames, step, overlap = rng.integers([1, 1, 0], [60, 9, 9])
        samples = np.arange(frames)[None]
        blocks = np.split(samples, np.sort(rng.integers(0, frames, 4)), axis=1)
        wanted = [samples[:, at : at + step + overlap] for at in range(0, frames - overlap, step)]
        assert [p.tolist() for p in segments(blocks, step, overlap)] == [p.tolist() for p in wanted]


def test_a_look_ahead_is_let_go_as_it_is_read():
    made = []

    def blocks():
        for number in range(6):
            block = np.full((2, 10), float(number))
            made.append(weakref.ref(block))
            yield block

    head, stream = Stream(1, 2, None, np.dtype(float), blocks, replayable=False).peek(35)
    assert head[0].tolist() == np.repeat([0, 1, 2, 3], 10)[:35].tolist()
    copy = weakref.ref(head.base)
    del head
    assert copy() is None
    for number, block in enumerate(stream.blocks()):
        assert (block == number).all()
        assert all(earlier() is None for earlier in made[:number])
    assert number == 5


@pytest.mark.parametrize(
    ("piece_bytes", "most_in_hand", "most_workers"),
    [(None, 18, 15), (1000, 8, 7), (5_000_000, 3, 2), (8_600_000, 2, 1), (90_000_000, 1, 0)],
)
def test_large_pieces_are_held_in_smaller_numbers(piece_bytes, most_in_hand, most_workers):
    taken, workers, is_full = [], set(), threading.Event()

    def pieces():
        for number in range(40):
            taken.append(number)
            if len(taken) == most_in_hand:
                is_full.set()
            yield number

    def work(number):
        workers.add(threading.get_ident())
        # Or the first results would be out before the last of these was read.
        assert is_full.wait(30)
        return number

    results = ordered_map(work, pieces(), 16, piece_bytes=piece_bytes)
    order, in_hand = zip(*((number, len(taken) - number) for number in results), strict=True)
    assert order == tuple(range(40))
    assert max(in_hand) == most_in_hand
    assert len(workers - {threading.get_ident()}) <= most_workers


def test_two_threads_are_the_caller_and_one_more():
    both = threading.Barrier(2)

    def work(_):
        both.wait(30)
        return threading.get_ident()

    workers = set(ordered_map(work, range(2), 2))
    assert len(workers) == 2
    assert threading.get_ident() in workers


def test_a_pipes_results_do_not_wait_for_later_pieces():
    answered = threading.Semaphore(0)

    def pieces():
        for number in range(20):
            yield number
            assert answered.acquire(timeout=30)

    results = []
    for result in ordered_map(abs, pieces(), 4, from_pipe=True):
        results.append(result)
        answered.release()
    assert results == list(range(20))


def test_a_pipes_failure_reaches_the_caller_after_its_results():
    results = ordered_map(abs, (1 // number for number in (-1, 0)), 4, from_pipe=True)
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)
