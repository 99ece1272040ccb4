"""Real sensor series beside the peers: in white noise, in other noise, with spikes and with gaps.

python -m benchmarks.series [white] [hard] [spikes] [gaps]    (BAYESDEN_DATA holds series/)
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import bayesden
from benchmarks import series_peers as peers

SMOOTH = ("co2", "ecg", "gyro", "seismic")
ALL = ("bearing", *SMOOTH)


def load(name: str, kind: str = "clean", decibels: int = 5) -> np.ndarray:
    path = Path(os.environ["BAYESDEN_DATA"], "series", kind, f"{name}-{decibels}dB.csv")
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)


def snr(clean: np.ndarray, estimate: np.ndarray, where=slice(None)) -> float:
    return 10 * np.log10(clean.var() / np.mean((estimate - clean)[where] ** 2))


def covered(clean: np.ndarray, estimate: np.ndarray, sd: np.ndarray, where=slice(None)) -> float:
    return 100 * np.mean((np.abs(estimate - clean) <= 1.96 * sd)[where])


def with_noise(clean: np.ndarray, noise: np.ndarray, decibels: float) -> np.ndarray:
    return clean + noise * (clean.std() / noise.std() * 10 ** (-decibels / 20))


def show(title: str, head: list[str], rows: dict[str, list[float]], mean: bool = True) -> None:
    if mean:
        rows["Mean"] = np.mean(list(rows.values()), axis=0)
    print(f"\n{title}\n\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for name, row in rows.items():
        print("|", name, *(f"| {value:.1f}" for value in row), "|", flush=True)


def white() -> None:
    rows = {}
    for name in ALL:
        for decibels in (5, 15):
            clean, noisy = load(name, "clean", decibels), load(name, "noisy", decibels)
            ours = bayesden.denoise(noisy, uncertainty=True)
            estimates = [
                peers.butterworth_tuned(noisy, clean),
                peers.savitzky_golay_tuned(noisy, clean),
                *(peer(noisy) for peer in (peers.whittaker, peers.kalman, peers.wavelet)),
                bayesden.denoise(noisy, prior="stationary").signal,
                ours.signal,
            ]
            scores = [snr(clean, estimate) for estimate in estimates]
            rows[f"{name}, {decibels} dB"] = [*scores, covered(clean, ours.signal, ours.deviation)]
    head = ["Butterworth", "Savitzky-Golay", "Whittaker", "Kalman", "Wavelet", "Stationary"]
    show("Output SNR in white noise", ["Input", *head, "Default", "Covered, %"], rows)


def at_times(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "in.csv"), Path(folder, "out.csv")
        pd.DataFrame({"time": times, "value": values}).to_csv(given, index=False)
        options = ["denoise", given, "-o", result, "-q", "--uncertainty"]
        subprocess.run([sys.executable, "-m", "bayesden", *options], check=True)
        table = pd.read_csv(result)
    return table.value.to_numpy(), table.value_sd.to_numpy()


def hard() -> None:
    def coloured(rng, clean):
        return clean, lfilter([1], [1, -0.5], rng.standard_normal(len(clean))), None

    def by_level(rng, clean):
        level = (clean - clean.min()) / np.ptp(clean)
        return clean, (0.2 + level) ** 2 * rng.standard_normal(len(clean)), None

    def irregular(rng, clean):
        rows = np.flatnonzero(rng.random(len(clean)) < 1 / 3)
        times = rows + rng.uniform(-0.3, 0.3, len(rows))
        return np.interp(times, np.arange(len(clean)), clean), rng.standard_normal(len(rows)), times

    cases = {
        "AR(1) noise, ρ = 0.5": coloured,
        "The sd grows 36-fold with the level": by_level,
        "A third of the rows, at jittered times": irregular,
    }
    rows = {}
    for title, case in cases.items():
        gains, shares = [], []
        for name in SMOOTH:
            clean, noise, times = case(np.random.default_rng(0), load(name))
            noisy = with_noise(clean, noise, 5)
            estimate, sd = at_times(np.arange(len(clean)) if times is None else times, noisy)
            gains.append(snr(clean, estimate) - snr(clean, noisy))
            shares.append(covered(clean, estimate, sd))
        rows[title] = [*gains, np.mean(gains), min(shares), max(shares)]
    head = ["Case", *SMOOTH, "Mean", "Least covered, %", "Most covered, %"]
    show("Gain from an input of 5 dB", head, rows, mean=False)


def spikes() -> None:
    rows = {}
    for name in ALL:
        rng, clean = np.random.default_rng(0), load(name)
        noisy = with_noise(clean, rng.standard_normal(len(clean)), 15)
        spiky = noisy + (rng.random(len(clean)) < 0.01) * rng.normal(0, 8 * clean.std(), len(clean))
        estimates = [spiky, peers.median_tuned(spiky, clean)]
        estimates += [bayesden.denoise(each, despike=True).signal for each in (spiky, noisy)]
        rows[name] = [snr(clean, estimate) for estimate in estimates]
    head = ["Series", "Input", "Median filter", "`--despike`", "The same with no spikes"]
    show("Output SNR with 1% spikes, over white noise at 15 dB", head, rows)


def gaps() -> None:
    rows = {}
    for name in ALL:
        for kind in ("clean", "noisy"):
            clean, values = load(name, "clean", 15), load(name, kind, 15)
            row = []
            for run in (1, 10):
                lost = np.random.default_rng(0).random(len(clean) // run + 1) < 0.1
                lost = np.repeat(lost, run)[: len(clean)]
                gappy = np.where(lost, np.nan, values)
                ours = bayesden.denoise(gappy, fill_gaps=True, uncertainty=True)
                estimates = (peers.linear_fill(gappy), peers.spline_fill(gappy), ours.signal)
                row += [snr(clean, estimate, lost) for estimate in estimates]
                row.append(covered(clean, ours.signal, ours.deviation, lost))
            rows[f"{name}, {kind}"] = row
    each = ["Linear", "Spline", "`--fill-gaps`", "Covered, %"]
    title = "SNR in the gaps, with a tenth of the rows lost one by one, and then in runs of ten"
    show(title, ["Series", *each, *each], rows)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (white, hard, spikes, gaps)}
    for chosen in sys.argv[1:] or tables:
        tables[chosen]()
