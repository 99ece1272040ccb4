"""`fit` beside scikit-learn and statsmodels, and against NIST's certified results.

    python -m benchmarks.fit [speed] [statsmodels] [coverage] [nist]

NIST's problems are read from the folder `strd` in BAYESDEN_DATA, if that is set.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import signal
from sklearn.linear_model import BayesianRidge

from bayesden import fit
from benchmarks.strd import correct_digits, read_problem
from benchmarks.timing import BAYESDEN, print_race, race, seconds

SHAPES = (1_000_000, 20), (1_000_000, 2), (50_000, 200), (10_000, 20), (100, 5)
TABLE_SHAPES = (100, 5), (200_000, 20)
ROUNDS = 5
FLAT = {"alpha_1": 0, "alpha_2": 0, "lambda_1": 0, "lambda_2": 0}
SCRIPT = (
    "import sys, pandas; from sklearn.linear_model import BayesianRidge;"
    "x = pandas.read_csv(sys.argv[1]); y = x.pop('y');"
    f"print(BayesianRidge(**{FLAT}).fit(x, y).coef_)"
)


def problem(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    return x, 3 + x @ rng.normal(size=columns) + rng.normal(size=rows)


def compare_calls(rows: int, columns: int) -> None:
    x, y = problem(rows, columns)
    calls = lambda: fit(x, y, basis="linear", method="em"), lambda: BayesianRidge(**FLAT).fit(x, y)
    ours, theirs = (call() for call in calls)
    taken = [[seconds(call) for call in calls] for _ in range(ROUNDS)]
    fast, slow = map(statistics.median, zip(*taken, strict=True))
    variances = ours.noise_variance * theirs.alpha_, ours.prior_variance * theirs.lambda_
    print(
        f"| {rows:,} × {columns} | {fast:.3g} | {slow:.3g} | {slow / fast:.1f} "
        f"| {np.abs(ours.mean[1:] / theirs.coef_ - 1).max():.0e} "
        f"| {np.abs(np.subtract(variances, 1)).max():.0e} |",
        flush=True,
    )


def compare_commands(rows: int, columns: int) -> None:
    header = ",".join([*(f"x{j}" for j in range(columns)), "y"])
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        np.savetxt(file, np.c_[problem(rows, columns)], "%.6f", ",", header=header, comments="")
        file.flush()
        table = shlex.quote(file.name)
        commands = {
            "bayesden fit": f"{BAYESDEN} fit {table} --y y --method em",
            "the same, from a pipe": f"cat {table} | {BAYESDEN} fit - --y y --method em",
            "pandas and BayesianRidge": shlex.join([sys.executable, "-c", SCRIPT, file.name]),
        }
        print_race(f"CSV of {rows:,} × {columns}, whole process", race(commands, ROUNDS))


def compare_with_statsmodels(rows: int = 1000) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": np.arange(rows), "x": rng.normal(size=rows)})
    table["site"], table["err"] = rng.choice(["a", "b", "c"], rows), rng.uniform(0.1, 3, rows)
    table["y"] = table.time / 100 + table.x + signal.lfilter([1], [1, -0.8], rng.normal(size=rows))
    trend = sm.add_constant(table.time)
    peers = {
        "--x x --noise-sd err": smf.wls("y ~ x", table, weights=table.err**-2).fit(
            cov_type="fixed scale"
        ),
        "--x site --x x": smf.ols("y ~ site + x", table).fit(),
        "--x time --noise-ar 0.8": sm.GLS(
            table.y, trend, 0.8 ** abs(np.subtract.outer(*[np.arange(rows)] * 2))
        ).fit(),
        "--x time": sm.GLSAR(table.y, trend).iterative_fit(20),
    }
    print("\nLargest differences from statsmodels\n")
    print("| Options | Model | Coefficients, in sd | sd, relative |\n|---|---|---|---|")
    for options, peer in peers.items():
        line = shlex.split(f"{BAYESDEN} fit --y y --json {options}")
        printed = subprocess.check_output(line, input=table.to_csv(index=False), text=True)
        ours = pd.DataFrame(json.loads(printed)["coefficients"])
        shift = np.abs((ours.estimate - peer.params.to_numpy()) / ours.sd).max()
        spread = np.abs(ours.sd / peer.bse.to_numpy() - 1).max()
        print(f"| `{options}` | {type(peer.model).__name__} | {shift:.0e} | {spread:.0e} |")


def coverage(rows: int = 1000, trials: int = 400) -> None:
    rng = np.random.default_rng(0)

    def ar(rho: float) -> np.ndarray:
        return signal.lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.normal(size=3 * rows))[-rows:]

    days = np.arange(rows)
    noises = {
        "White": (days, lambda: ar(0)),
        "AR(1), 0.8": (days, lambda: ar(0.8)),
        "AR(1) of 0.6, and half as much of 0.99": (days, lambda: ar(0.6) + ar(0.99) / 2),
        "Four rows a day, and twice as much AR(1) of 0.8 between days": (
            days // 4,
            lambda: ar(0) + 2 * ar(0.8)[days // 4],
        ),
        "A random walk": (days, lambda: ar(0).cumsum()),
        "White, and a random walk with steps of 0.1": (days, lambda: ar(0) + ar(0).cumsum() / 10),
        "The same with steps of 0.015": (days, lambda: ar(0) + ar(0).cumsum() * 0.015),
    }
    print("\nCovered by 95% intervals\n\n| Noise | Slope | Readings |\n|---|---|---|")
    for name, (times, draw) in noises.items():
        hits = []
        for y in (draw() for _ in range(trials)):
            line = fit(np.datetime64("2000-01-01") + times.astype("m8[D]"), y, basis="linear")
            band = line.predict()
            inside = (band.predictive_lower < y) & (y < band.predictive_upper)
            hits.append((line.lower[1] < 0 < line.upper[1], inside.mean()))
        print("| {} | {:.0%} | {:.0%} |".format(name, *np.mean(hits, axis=0)))


def certified_digits() -> None:
    folder = Path(os.environ.get("BAYESDEN_DATA", ""), "strd")
    print("\nCorrect digits\n\n| Problem | Coefficients | Standard deviations |\n|---|---|---|")
    for path in sorted(folder.glob("*.dat")):
        case = read_problem(path)
        result = fit(case.x, case.y, method="ls", **case.settings)
        sd = f"{correct_digits(result.sd, case.sd):.1f}" if case.sd.any() else "certified as 0"
        print(f"| {path.stem} | {correct_digits(result.mean, case.estimates):.1f} | {sd} |")


def speed() -> None:
    print("EM from Python: seconds, and the largest relative differences\n")
    print("| Rows × columns | bayesden | BayesianRidge | Ratio | Coefficients | Variances |")
    print("|---|---|---|---|---|---|")
    for shape in SHAPES:
        compare_calls(*shape)
    for shape in TABLE_SHAPES:
        compare_commands(*shape)


PARTS = {
    "speed": speed,
    "statsmodels": compare_with_statsmodels,
    "coverage": coverage,
    "nist": certified_digits,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
