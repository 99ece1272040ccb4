"""Clean series with noise, rounding and gaps, as features and the answers that go with them."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesden.arrays import Floats, Integers
from bayesden.noise.series import FEWEST_VALUES
from bayesden.noise.series.features import MOST_READINGS, noise_features
from bayesden.noise.series.network import KNOTS
from training.series.signals import filtered, log_uniform, short_memory, structured

# A batch shares its times, and each clean series in it is used with several noises.
_SERIES, _NOISES = 14, 3
_LONGEST_GRID = 30_000
# Relative to the floor. Less noise than this is all the same.
_FAINTEST = 1e-3
_FLAT = np.ones(len(KNOTS))


class Examples(NamedTuple):
    """Energies are logarithms over the floor."""

    features: Floats
    readings: Integers
    spectrum: Floats
    variance: Floats


def draw_batch(rng: Generator) -> Examples:
    times = _times(rng)
    drawn = []
    for _ in range(_SERIES):
        forgetful = rng.random() < 0.18
        clean = (short_memory if forgetful else structured)(rng, times[-1] + 1)[times]
        clean /= clean.std() or 1
        drawn += [_observed(rng, clean, forgetful) for _ in range(_NOISES)]
    values, spectrum, variance = map(np.array, zip(*drawn, strict=True))
    features, floor = noise_features(values, times)
    floor = floor**2 + 1e-100
    spectrum, variance = (np.log(each / floor + _FAINTEST) for each in (spectrum.T, variance))
    return Examples(features, np.full(len(values), len(times)), spectrum.T, variance)


def _times(rng: Generator) -> Integers:
    count = int(log_uniform(rng, FEWEST_VALUES if rng.random() < 0.6 else 200, MOST_READINGS))
    if rng.random() < 0.62:
        return np.arange(count)
    lost = rng.choice([log_uniform(rng, 0.002, 0.3), rng.uniform(0.1, 0.7), rng.uniform(0.5, 0.96)])
    spacings = rng.geometric(1 - lost, count)
    if (pattern := rng.random()) < 0.2:
        # A clock that jitters.
        spacings = rng.integers(2, 16) * (1 + rng.uniform(0, 0.6) * rng.uniform(-1, 1, count))
    elif pattern < 0.4:
        # A logger that stops now and then.
        spacings = np.ones(count)
        spacings[rng.integers(0, count, rng.integers(1, 8))] = log_uniform(rng, 3, count)
    times = np.cumsum(spacings.round().clip(1).astype(int))
    times -= times[0]
    return times[: max(FEWEST_VALUES, np.searchsorted(times, _LONGEST_GRID))]


def _observed(rng: Generator, clean: Floats, forgetful: bool) -> tuple[Floats, Floats, float]:
    """The readings, the spectrum of their noise at the knots, and its variance."""
    count, case = len(clean), rng.random()
    if case < 0.12:
        # On its own, a floor that forgets itself is kept, but it may be noise all the same.
        if forgetful:
            return clean, 0 * _FLAT, 1.0
        return _rounded(rng, clean, 0 * clean, 0 * _FLAT, 0.0)
    decibels = rng.uniform(-7, 25) if rng.random() < 0.65 else rng.uniform(20, 55)
    if case < 0.15 and not forgetful:
        decibels = -60
    elif case < 0.38 and not forgetful:
        noise, spectrum = _coloured(rng, count)
        variance = 10 ** (-max(decibels, rng.uniform(0, 8)) / 10)
        return _rounded(rng, clean, noise * variance**0.5, spectrum * variance, variance)
    variance = 10 ** (-decibels / 10)
    return _rounded(rng, clean, _white(rng, count) * variance**0.5, _FLAT * variance, variance)


def _white(rng: Generator, count: int) -> Floats:
    case = rng.random()
    if case < 0.03:
        # Behind an anti-aliasing filter.
        spectrum = np.fft.rfft(rng.standard_normal(count))
        spectrum[int(len(spectrum) * rng.uniform(0.82, 0.97)) :] *= log_uniform(rng, 0.01, 0.3)
        return np.fft.irfft(spectrum, count)
    if case < 0.07:
        mean = log_uniform(rng, 0.2, 5)
        return (rng.poisson(mean, count) - mean) / mean**0.5
    if case < 0.12:
        return rng.laplace(0, 0.5**0.5, count)
    if case < 0.15:
        return rng.uniform(-(3**0.5), 3**0.5, count)
    if case < 0.25:
        # What is left of a change of level after `noise.series.scale` has evened it out.
        level = np.repeat(np.exp(rng.normal(0, rng.uniform(0, 0.3), count)), rng.integers(1, 200))
        return rng.standard_normal(count) * level[:count] / np.sqrt(np.mean(level[:count] ** 2))
    return rng.standard_normal(count)


def _coloured(rng: Generator, count: int) -> tuple[Floats, Floats]:
    """Noise of unit variance behind a sensor's own filter, and its spectrum."""
    zeros, poles, white = np.ones(1), np.array([1, -rng.uniform(0.2, 0.76)]), 0.0
    if (case := rng.random()) < 0.1:
        zeros, poles, white = np.ones(rng.integers(2, 5)), np.ones(1), log_uniform(rng, 0.003, 0.3)
    elif case < 0.2:
        zeros = np.array([1, rng.uniform(0, 0.8)])
        poles = np.convolve([1, -rng.uniform(0, 0.6)], [1, -rng.uniform(0, 0.4)])
    elif case < 0.3:
        white = log_uniform(rng, 0.1, 1)
    frequencies = np.append(KNOTS, np.linspace(0, 0.5, 128))
    delay = np.exp(-2j * np.pi * frequencies)
    energies = abs(np.polyval(zeros, delay) / np.polyval(poles, delay)) ** 2 + white
    variance = energies[len(KNOTS) :].mean()
    noise = filtered(rng, count, zeros, poles, heavy=0) + white**0.5 * rng.standard_normal(count)
    return noise / variance**0.5, energies[: len(KNOTS)] / variance


def _rounded(
    rng: Generator, clean: Floats, noise: Floats, spectrum: Floats, variance: float
) -> tuple[Floats, Floats, float]:
    """Some sensors round, to a step that may hide their noise."""
    values = clean + noise
    step = variance**0.5 * log_uniform(rng, 0.1, 8)
    if rng.random() < 0.4:
        step = values.std() * log_uniform(rng, 0.01, 0.4)
    if rng.random() > 0.22 or not 0 < step < values.std():
        return values, spectrum, variance
    values = step * np.round(values / step + rng.random())
    # A flat between true steps is merely shifted, which is no noise.
    errors = values - clean - noise
    rounding = float(np.var(errors) * np.mean(np.abs(np.diff(errors)) > 1e-9 * step))
    flat = rounding > variance
    return values, (variance * _FLAT if flat else spectrum) + rounding, variance + rounding
