"""How the machine's cores are used."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

_CGROUP = "/sys/fs/cgroup"
# Within a container, the files that hold its quota and period: in cgroup v2, then v1.
_QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]


def usable_cores() -> int:
    """The cores that this process may keep busy, which `taskset` or a container can limit."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        words: list[str] = []
        with suppress(OSError, ValueError):  # No quota is written as max, or as -1.
            for name in names:
                with open(os.path.join(_CGROUP, name)) as file:
                    words += file.read().split()
            quota, period = map(int, words)
            return min(cores, -(-quota // period)) if quota > 0 else cores
    return cores


_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work inside someone else's process. The command sets this for its own at the start.

    BLAS's threads would fight ours, making some jobs ten times slower, and change the last bits.
    The setting belongs to the process, so the last of several callers restores it.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
