"""Tables, whole process, beside a pandas script: `python -m benchmarks.tables`."""

import contextlib
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.sweep import print_routes
from benchmarks.timing import BAYESDEN, clear_outputs, print_race, race

RATE = 1000
BANDS = "--band 0-20:20dB --noise-var 0.09"
PEER = f"{shlex.quote(sys.executable)} peer.py"
PEER_SCRIPT = f"""
import sys
import pandas as pd
from scipy.signal import butter, sosfiltfilt

table = pd.read_csv(sys.argv[1])
names = table.columns[1:]
table[names] = sosfiltfilt(butter(4, 20, fs={RATE}, output="sos"), table[names], axis=0)
table.to_csv("out/peer.csv", index=False)
"""


def write_table(
    name: str, rows: int, signals: int, dated: bool = False, uneven: bool = False
) -> str:
    """A time column, then slow sines in white noise, to six decimals."""
    rng = np.random.default_rng(0)
    time = (rng.exponential(size=rows).cumsum() if uneven else np.arange(rows)) / RATE
    values = np.sin(2 * np.pi * time[:, None] * rng.uniform(1, 15, signals))
    values += rng.normal(0, 0.3, values.shape)
    table = pd.DataFrame(values, columns=[f"ch{at + 1}" for at in range(signals)])
    stamps = np.datetime64("2024-01-01T00:00:00.000") + (np.arange(rows) * 1000 // RATE).astype(
        "m8[ms]"
    )
    table.insert(0, "time", stamps.astype(str) if dated else time)
    table.to_csv(name, index=False, float_format="%.6f")
    return name


def contest(title: str, table: str, rounds: int) -> None:
    ours = f"{BAYESDEN} denoise {table} -q -o out/ours.csv"
    commands = {
        "bayesden, given bands": f"{ours} {BANDS}",
        "bayesden, defaults": ours,
        "pandas and sosfiltfilt": f"{PEER} {table}",
    }
    print_race(title, race(commands, rounds, clear_outputs))


def routes(title: str, table: str) -> None:
    settings = {
        "adaptive": {},
        "stationary": {"prior": "stationary"},
        "hum": {"hum": "auto"},
        "uncertainty": {"uncertainty": True},
        "noise-region": {"noise_region": "0-1"},
        "band, learned": {"band": "0-20"},
        "band, exact": {"band": "0-20", "exact": True},
    }
    features = {name: (its, "script") for name, its in settings.items()}
    commands = {
        "inspect": ("inspect {}", "script"),
        "compare": (f"compare {table} {{}}", "script"),
        "denoise --plot": ("denoise -q {} -o out/a.csv --plot out/a.png", "script"),
    }
    signal = pd.read_csv(table).to_numpy()[:, 1:], RATE
    print_routes(title, table, signal, features, commands, {"script": f"{PEER} {table}"})


def growth(rows: int, rounds: int) -> None:
    sizes = (rows // 10, rows)
    commands = {
        f"{size:,} rows": f"{BAYESDEN} denoise {write_table(f'{size}.csv', size, 2)} "
        f"-q -o out/ours.csv {BANDS}"
        for size in sizes
    }
    timings = race(commands, rounds, clear_outputs)
    print_race("Ten times the rows, given bands", timings)
    small, large = timings.values()
    per_row = (large.megabytes - small.megabytes) * 2**20 / (sizes[1] - sizes[0])
    in_file = Path(f"{rows}.csv").stat().st_size / rows
    print(f"\nMemory: {per_row:.0f} bytes a row, for rows of {in_file:.0f} bytes in the file")


def main(rows: int = 1_000_000, rounds: int = 3) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("peer.py").write_text(PEER_SCRIPT)
        contest(f"{rows:,} rows × 3", write_table("long.csv", rows, 2), rounds)
        contest("The same with ISO time stamps", write_table("iso.csv", rows, 2, True), rounds)
        contest("At irregular times", write_table("uneven.csv", rows, 2, uneven=True), rounds)
        wide_rows = max(rows // 200, 100)
        contest(f"{wide_rows:,} rows × 501", write_table("wide.csv", wide_rows, 500), rounds)
        contest("1,000 rows × 3", write_table("small.csv", 1000, 2), rounds)
        growth(rows, rounds)
        routes(f"Seconds for {rows:,} rows × 3", "long.csv")
        routes(f"Seconds for {wide_rows:,} rows × 501", "wide.csv")


if __name__ == "__main__":
    main()
