"""The places where a batch can run, each as a `concurrent.futures.Executor`."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from bayesden.errors import BayesdenError

_CONNECT_SECONDS = 10


@contextmanager
def local_pool(workers: int) -> Iterator[tuple[Executor, int]]:
    """Processes on this machine, and how many. They never outlive the block, nor this process."""
    # A fork starts with everything imported; elsewhere forking is not safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    before = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, context, initializer=_start_worker)
    try:
        yield pool, workers
    except BaseException:
        for worker in set(multiprocessing.active_children()) - before:
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """The workers of a Dask scheduler, and how many jobs they can run at once."""
    try:
        from distributed import Client
    except ImportError:
        raise BayesdenError(
            "--scheduler needs Dask", "in bayesden's folder, run: pip install '.[cluster]'"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise BayesdenError(
            f"cannot reach a Dask scheduler at {address}: {error}", "check the address"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise BayesdenError(
                f"the scheduler at {address} has no workers", "start some"
            ) from None
        yield client.get_executor(pure=False), sum(client.nthreads().values())


def _start_worker() -> None:
    # The parent answers Ctrl-C for all, and clears away what a stopped worker leaves.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)
