"""Side-by-side timing of whole processes."""

import os
import platform
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bayesden.jobs.cores import usable_cores

BAYESDEN = shlex.quote(os.path.join(os.path.dirname(sys.executable), "bayesden"))
FFMPEG = "ffmpeg -nostdin -loglevel error"


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


def ffmpeg_band(low: float, high: float) -> str:
    return shlex.quote(f"firequalizer=gain='if(between(f,{low},{high}),0,-INF)'")


def clear_outputs() -> None:
    """So that no command pays for removing, or for flushing, what the last one wrote to out/."""
    shutil.rmtree("out", ignore_errors=True)
    os.mkdir("out")


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_once(command: str) -> Timing:
    """Wall time of a shell command, and the peak memory of its largest process."""
    # A child's own peak would start from this interpreter's, so GNU time stands between them.
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%M", "sh", "-c", command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    taken = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f"{command}\nfailed: {done.stderr.decode()}")
    return Timing(taken, int(done.stderr.split()[-1]) / 1024)


def race(
    commands: dict[str, str], rounds: int = 5, prepare: Callable[[], object] = lambda: None
) -> dict[str, Timing]:
    """Median times, with the commands taking turns so that a slow spell hits them all alike.

    `prepare` runs, untimed, before each command.
    """
    runs: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            prepare()
            runs[name].append(time_once(command))
    return {
        name: Timing(statistics.median(t.seconds for t in taken), max(t.megabytes for t in taken))
        for name, taken in runs.items()
    }


def at_real_pace(command: str, blocks: np.ndarray, period: float) -> tuple[np.ndarray, float]:
    """Feeds a filter one row every `period` seconds, and leaves out the first quarter, its start.

    Returns how long after its first sample's capture each row came out, and the share of a core.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(shlex.split(command), **pipes) as child, ThreadPoolExecutor(1) as pool:
        read = partial(child.stdout.read, blocks[0].nbytes)
        arrivals = pool.submit(lambda: [time.perf_counter() for _ in iter(read, b"")])
        start, first = time.perf_counter(), len(blocks) // 4
        for index, block in enumerate(blocks):
            time.sleep(max(0, start + (index + 1) * period - time.perf_counter()))
            child.stdin.write(block.tobytes())
            child.stdin.flush()
            if index == first:
                starting = _processor_seconds(child.pid)
        share = (_processor_seconds(child.pid) - starting) / ((len(blocks) - first) * period)
        child.stdin.close()
        lags = np.array(arrivals.result()) - start - period * np.arange(len(blocks))
    return lags[first:], share


def _processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def machine() -> str:
    """Virtual machines often hide the model's name, which its family and number then tell."""
    told = subprocess.run(["lscpu"], capture_output=True, text=True, env={"LC_ALL": "C"}).stdout
    fields = dict(re.findall(r"^\s*([^:]+): +(.*)$", told, re.MULTILINE))
    name, family, model = (fields.get(key) for key in ("Model name", "CPU family", "Model"))
    software = f"Python {platform.python_version()}, numpy {np.__version__}"
    return f"{usable_cores()} cores of {name} (family {family}, model {model}), {software}"


def print_row(*cells: object) -> None:
    shown = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def print_heading(title: str, *names: str) -> None:
    print(f"\n{title}\n")
    print_row(*names)
    print("|---" * len(names) + "|")


def print_race(title: str, timings: dict[str, Timing]) -> None:
    """A Markdown table. The last column is each time over the first command's."""
    first = next(iter(timings.values())).seconds
    print_heading(title, "Command", "Seconds", "Peak MB", "Ratio")
    for name, timing in timings.items():
        print_row(name, timing.seconds, round(timing.megabytes), f"{timing.seconds / first:.2f}")
