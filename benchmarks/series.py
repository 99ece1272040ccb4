"""Sensor series beside the peers, with the coverage of ±1.96 sd.

python -m benchmarks.series    (BAYESDEN_DATA holds series/clean and series/noisy)
"""

import os
from pathlib import Path

import numpy as np

import bayesden
from benchmarks.series_peers import butterworth_tuned, wavelet


def scores(clean: np.ndarray, noisy: np.ndarray) -> list[float]:
    adaptive = bayesden.denoise(noisy, uncertainty=True)
    estimates = [
        noisy,
        butterworth_tuned(noisy, clean),
        wavelet(noisy),
        bayesden.denoise(noisy, prior="stationary").signal,
        adaptive.signal,
    ]
    snrs = [10 * np.log10(clean.var() / np.mean((each - clean) ** 2)) for each in estimates]
    return [*snrs, 100 * np.mean(np.abs(adaptive.signal - clean) <= 1.96 * adaptive.deviation)]


def main() -> None:
    folder = Path(os.environ["BAYESDEN_DATA"], "series")
    rows = {}
    for path in sorted((folder / "noisy").glob("*.csv")):
        clean, noisy = (
            np.loadtxt(folder / kind / path.name, delimiter=",", skiprows=1, usecols=1)
            for kind in ("clean", "noisy")
        )
        rows[path.stem] = scores(clean, noisy)
    rows["Mean"] = np.mean(list(rows.values()), axis=0)
    print("| Series | Input | Butterworth | Wavelet | Stationary | Adaptive | Covered, % |")
    print("|---" * 7 + "|")
    for name, row in rows.items():
        print("|", name, *(f"| {value:.1f}" for value in row), "|")


if __name__ == "__main__":
    main()
