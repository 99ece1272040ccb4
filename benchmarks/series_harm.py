"""Gain and harm with no settings, over many kinds of series, lengths, noise levels and gaps.

python -m benchmarks.series_harm    (with BAYESDEN_DATA, also on cuts of series/clean)
"""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import bayesden

Kind = Callable[[np.random.Generator, int], np.ndarray]

INPUT_SNRS = (0, 10, 20, 40)
# Rows, the share of them that is missing, and draws of each kind.
CASES = [(30, 0, 8), (100, 0, 8), (300, 0, 8), (2000, 0, 4), (100_000, 0, 1)]
CASES += [(1000, 0.2, 2), (1000, 0.5, 2), (3000, 0.9, 2)]
# A loss of this many dB is harm, and so is a change to a clean series that is this far under it.
HARM, CLEAN_HARM = 3, 40


def process(poles: list[float], zeros: tuple[float, ...] = (1,)) -> Kind:
    return lambda rng, count: lfilter(zeros, poles, rng.standard_normal(count + 500))[500:]


def resonance(radius: float, frequency: float) -> list[float]:
    return [1, -2 * radius * np.cos(2 * np.pi * frequency), radius**2]


def pink(rng: np.random.Generator, count: int) -> np.ndarray:
    spectrum = np.fft.rfft(rng.standard_normal(4 * count))
    return np.fft.irfft(spectrum / np.sqrt(1 + np.arange(len(spectrum))))[:count]


def price(rng: np.random.Generator, count: int) -> np.ndarray:
    volatility = np.exp(0.1 * process([1, -0.97])(rng, count))
    return np.exp(np.cumsum(0.2 / np.sqrt(count) * volatility * rng.standard_t(4, count)))


def spikes(rng: np.random.Generator, count: int) -> np.ndarray:
    number = int(np.sqrt(count) / 3) + 1
    return np.bincount(rng.integers(2, count - 2, number), rng.normal(size=number), count)


def periodic(shape: Callable[[np.ndarray], np.ndarray], low: float, high: float) -> Kind:
    return lambda rng, count: shape((np.arange(count) * rng.uniform(low, high) + rng.random()) % 1)


def tone(low: float, high: float) -> Kind:
    return periodic(lambda phase: np.sin(2 * np.pi * phase), low, high)


KINDS: list[Kind] = [
    *(process([1, -root]) for root in (-0.7, 0.5, 0.9, 1)),
    *(process(resonance(*pair)) for pair in ((0.95, 0.03), (0.9, 0.1), (0.7, 0.16), (0.97, 0.3))),
    process(list(np.convolve(resonance(0.95, 0.05), resonance(0.9, 0.2)))),
    process(resonance(0.9, 0.08), (1, 0.5)),
    process([1, -0.8], (1, 0.4)),
    pink,
    price,
    lambda rng, count: rng.standard_normal(count).cumsum().cumsum(),
    lambda rng, count: np.round(2 * rng.standard_normal(count).cumsum()),
    lambda rng, count: rng.poisson(3, count).cumsum(),
    lambda rng, count: 5 * tone(0.08, 0.09)(rng, count) + process([1, -0.9])(rng, count),
    spikes,
    lambda rng, count: spikes(rng, count).cumsum(),
    lambda rng, count: np.sin(rng.uniform(0.6, 1.5) * np.arange(count) ** 2 / count),
    lambda rng, count: tone(1 / count, 4 / count)(rng, count),
    tone(0.02, 0.1),
    tone(0.15, 0.45),
    lambda rng, count: sum(size * tone(0.01, 0.4)(rng, count) for size in (1, 0.6, 0.3)),
    periodic(lambda phase: phase, 0.02, 0.06),
    periodic(np.round, 0.035, 0.06),
]


def cuts(whole: np.ndarray) -> Kind:
    def cut(rng: np.random.Generator, count: int) -> np.ndarray:
        # What is too short goes on backwards.
        return np.pad(whole, (0, count), "reflect")[rng.integers(len(whole)) :][:count]

    return cut


def figures(kinds: list[Kind], count: int, missing: float, draws: int) -> list[str]:
    rng = np.random.default_rng([1, count])
    clean = np.array([kind(rng, count) for kind in kinds for _ in range(draws)], float).T
    errors = []
    for snr in (*INPUT_SNRS, np.inf):
        noisy = clean + clean.std(axis=0) * 10 ** (-snr / 20) * rng.standard_normal(clean.shape)
        noisy[rng.random(clean.shape) < missing] = np.nan
        # The API takes a table that is far wider than long for a transposed one.
        result = np.hstack([bayesden.denoise(part).signal for part in np.hsplit(noisy, draws)])
        errors.append([np.nanmean((each - clean) ** 2, axis=0) for each in (noisy, result)])
    before, after = np.moveaxis(errors, 1, 0)
    gains = 10 * np.log10(before[:-1] / after[:-1])
    changed = after[-1] > clean.var(axis=0) * 10 ** (-CLEAN_HARM / 10)
    shares = (np.mean(gains < -HARM), changed.mean())
    return [*(f"{gain:+.1f}" for gain in gains.mean(axis=1)), *(f"{100 * s:.0f}" for s in shares)]


def table(title: str, kinds: list[Kind]) -> None:
    head = ["Rows", "Missing, %", *(f"{snr} dB" for snr in INPUT_SNRS)]
    head += ["Harmed, %", "Clean changed, %"]
    print(f"\n{title}\n\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for count, missing, draws in CASES:
        row = [f"{count:,}", f"{100 * missing:.0f}", *figures(kinds, count, missing, draws)]
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    table(f"{len(KINDS)} synthetic kinds", KINDS)
    if folder := os.environ.get("BAYESDEN_DATA"):
        paths = sorted(Path(folder, "series/clean").glob("*-5dB.csv"))
        wholes = [np.loadtxt(path, delimiter=",", skiprows=1, usecols=1) for path in paths]
        kinds = [cuts(whole[::step]) for whole in wholes for step in (1, 4)]
        table("Real series, also at a quarter of their rate. They hold noise of their own", kinds)


if __name__ == "__main__":
    main()
