"""Side-by-side timing of whole processes."""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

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


def print_race(title: str, timings: dict[str, Timing]) -> None:
    """A Markdown table. The last column is each time over the first command's."""
    first = next(iter(timings.values())).seconds
    print(f"\n{title}\n\n| Command | Seconds | Peak MB | Ratio |\n|---|---|---|---|")
    for name, timing in timings.items():
        ratio = timing.seconds / first
        print(
            f"| {name} | {timing.seconds:.3g} | {timing.megabytes:.0f} | {ratio:.2f} |", flush=True
        )
