"""The places where a batch can run: this machine's processes, or a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from bayesden import __version__
from bayesden.errors import BayesdenError
from bayesden.jobs.cores import one_blas_thread

_CONNECT_SECONDS, _POLL_SECONDS = 10, 0.5
# A cluster that has lost all its workers gets so long to start others.
_RESTART_SECONDS = 60
# ProcessPoolExecutor's own limit there.
_MOST_WORKERS_ON_WINDOWS = 61


class Pool(NamedTuple):
    submit: Callable[..., Future[Any]]
    workers: int
    # Raises if the pool can finish no more jobs.
    check: Callable[[], object] = lambda: None


@contextmanager
def local_pool(workers: int) -> Iterator[Pool]:
    """Processes on this machine. They never outlive the block, nor this process."""
    if sys.platform == "win32":
        workers = min(workers, _MOST_WORKERS_ON_WINDOWS)
    # A fork starts with everything imported; elsewhere forking is not safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    before = set(multiprocessing.active_children())
    executor = ProcessPoolExecutor(workers, context, initializer=_start_worker)
    try:
        yield Pool(executor.submit, workers)
    except BaseException:
        for worker in set(multiprocessing.active_children()) - before:
            worker.kill()
        raise
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise BayesdenError(
            "--scheduler needs Dask", "in bayesden's folder, run: pip install '.[cluster]'"
        ) from None
    import logging

    # Dask logs pages of tracebacks for what the errors below say in a line.
    logging.disable()
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise BayesdenError(
            f"cannot reach a Dask scheduler at {address}: {error}", "check the address"
        ) from None
    executor = client.get_executor(pure=False)

    def submit(*call: Any) -> Future[Any]:
        with _losing(address):
            return executor.submit(_on_worker, __version__, *call)

    def check(patience: float = _RESTART_SECONDS) -> int:
        """How many jobs the workers can run at once."""
        deadline = time.monotonic() + patience
        with _losing(address):
            ask = partial(client.sync, client.scheduler.ncores, callback_timeout=_CONNECT_SECONDS)
            while not (threads := sum(ask().values())):
                if time.monotonic() > deadline:
                    raise BayesdenError(f"the scheduler at {address} has no workers", "start some")
                time.sleep(_POLL_SECONDS)
        return threads

    try:
        workers = check(_CONNECT_SECONDS)
        with _losing(address):
            versions = client.get_versions(packages=["bayesden"])["workers"].values()
        for worker in versions:
            _check_version(worker["packages"]["bayesden"], __version__)
        yield Pool(submit, workers, check)
    finally:
        with suppress(Exception):
            client.close(timeout=_POLL_SECONDS)


@contextmanager
def _losing(address: str) -> Iterator[None]:
    """A client that has lost its scheduler raises errors of many kinds, and a bare Exception."""
    try:
        yield
    except BayesdenError:
        raise
    except Exception:
        remedy = "restart it, and resume with --skip-existing"
        raise BayesdenError(f"the scheduler at {address} no longer answers", remedy) from None


def _on_worker(version: str, function: Callable[..., Any], *arguments: Any) -> Any:
    # A worker can join after the first check.
    _check_version(__version__, version)
    with one_blas_thread():
        return function(*arguments)


def _check_version(theirs: str | None, ours: str) -> None:
    if theirs != ours:
        problem = f"a Dask worker has {f'bayesden {theirs}' if theirs else 'no bayesden'}"
        raise BayesdenError(problem, f"install {ours} on every machine")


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
