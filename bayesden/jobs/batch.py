"""Many jobs over an Executor. A bad file or a dead worker stops only itself."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, suppress

from bayesden.files.outputs import remove_leftovers
from bayesden.jobs.cores import one_blas_thread
from bayesden.jobs.denoise import Job, Result, attempt

Opener = Callable[[], AbstractContextManager[tuple[Executor, int]]]

# Short clips travel together, since handing one over costs a tenth of denoising it.
_BUNDLE_BYTES = 1 << 20
_BUNDLES_PER_WORKER = 4


def size_of(job: Job) -> int:
    with suppress(OSError):
        return os.path.getsize(job.input)
    return 0


def run_batch(
    jobs: Sequence[Job], open_executor: Opener
) -> Generator[tuple[int, Result], None, None]:
    """Each job's position and result, as it ends.

    When a worker dies, the jobs that were out are run again one at a time, so that only a job
    that kills its worker is lost.
    """
    waiting: deque[list[int]] | None = None
    suspects: deque[int] = deque()
    try:
        while waiting is None or waiting or suspects:
            with open_executor() as (executor, workers):
                if waiting is None:
                    waiting = _bundles(jobs, workers)
                yield from _until_broken(executor, workers, jobs, waiting, suspects)
    finally:
        remove_leftovers(path for job in jobs for path in job.targets.paths)


def _until_broken(
    executor: Executor,
    workers: int,
    jobs: Sequence[Job],
    waiting: deque[list[int]],
    suspects: deque[int],
) -> Iterator[tuple[int, Result]]:
    running: dict[Future[list[Result]], list[int]] = {}
    broken = False
    while running or (not broken and (waiting or suspects)):
        if suspects and not running and not broken:
            index = suspects.popleft()
            try:
                yield index, executor.submit(_attempt_all, [jobs[index]]).result()[0]
            except Exception as error:
                broken = isinstance(error, BrokenExecutor)
                yield (
                    index,
                    f"{jobs[index].input}: its worker died: {error or type(error).__name__}",
                )
            continue
        try:
            while waiting and not (broken or suspects) and len(running) < 2 * workers:
                future = executor.submit(_attempt_all, [jobs[index] for index in waiting[0]])
                running[future] = waiting.popleft()
        except BrokenExecutor:
            broken = True
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            bundle = running.pop(future)
            try:
                results = future.result()
            except Exception as error:
                broken |= isinstance(error, BrokenExecutor)
                suspects.extend(bundle)
            else:
                yield from zip(bundle, results, strict=True)


@one_blas_thread()
def _attempt_all(jobs: list[Job]) -> list[Result]:
    return [attempt(job) for job in jobs]


def _bundles(jobs: Sequence[Job], workers: int) -> deque[list[int]]:
    """The largest jobs first, so that no worker is left alone with one at the end."""
    sizes = [size_of(job) for job in jobs]
    most = min(_BUNDLE_BYTES, sum(sizes) / (_BUNDLES_PER_WORKER * workers))
    bundles: deque[list[int]] = deque()
    filled = most
    for index in sorted(range(len(jobs)), key=lambda index: -sizes[index]):
        if filled >= most:
            bundles.append([])
            filled = 0
        bundles[-1].append(index)
        filled += sizes[index]
    return bundles
