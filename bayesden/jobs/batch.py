"""Many jobs over a pool of workers. A bad file or a dead worker stops only itself."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, suppress

from bayesden.errors import BayesdenError
from bayesden.files.outputs import remove_leftovers
from bayesden.jobs.attempt import Result, attempt
from bayesden.jobs.denoise import Job
from bayesden.jobs.executors import Pool

# Short clips travel together, since handing one over costs a tenth of denoising it.
_BUNDLE_BYTES = 1 << 20
_BUNDLES_PER_WORKER = 4
# After so long without a result, the pool is asked whether it is still there.
_QUIET_SECONDS = 5


def size_of(job: Job) -> int:
    with suppress(OSError):
        return os.path.getsize(job.input)
    return 0


def run_batch(
    jobs: Sequence[Job], open_pool: Callable[[], AbstractContextManager[Pool]]
) -> Generator[tuple[int, Result], None, None]:
    """Each job's position and result, as it ends.

    When a worker dies, the jobs that were out are run again one at a time, so that only a job
    that kills its worker is lost.
    """
    waiting: deque[list[int]] | None = None
    suspects: deque[int] = deque()
    try:
        while waiting is None or waiting or suspects:
            with open_pool() as pool:
                if waiting is None:
                    waiting = _bundles(jobs, pool.workers)
                yield from _until_broken(pool, jobs, waiting, suspects)
    finally:
        remove_leftovers(path for job in jobs for path in job.targets.paths)


def _until_broken(
    pool: Pool, jobs: Sequence[Job], waiting: deque[list[int]], suspects: deque[int]
) -> Iterator[tuple[int, Result]]:
    running: dict[Future[list[Result]], list[int]] = {}
    broken = on_trial = False
    while running or (not broken and (waiting or suspects)):
        try:
            if suspects and not running:
                future = pool.submit(_attempt_all, [jobs[suspects[0]]])
                running[future], on_trial = [suspects.popleft()], True
            while waiting and not (broken or suspects or on_trial):
                if len(running) >= 2 * pool.workers:
                    break
                future = pool.submit(_attempt_all, [jobs[index] for index in waiting[0]])
                running[future] = waiting.popleft()
        except BrokenExecutor:
            broken = True
        while running and not wait(running, _QUIET_SECONDS, FIRST_COMPLETED).done:
            pool.check()
        for future in [future for future in running if future.done()]:
            bundle = running.pop(future)
            try:
                results = future.result()
            except BayesdenError:
                raise  # About the pool: a job's own errors come as results.
            except Exception as error:
                pool.check()
                broken |= isinstance(error, BrokenExecutor)
                if on_trial:
                    cause = str(error) or type(error).__name__
                    yield bundle[0], f"{jobs[bundle[0]].input}: its worker died: {cause}"
                else:
                    suspects.extend(bundle)
            else:
                yield from zip(bundle, results, strict=True)
            on_trial = False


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
