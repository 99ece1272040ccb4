"""The prior over clean series, as a procedure that draws from it."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import fftconvolve, lfilter

from bayesden.arrays import Floats
from bayesden.dsp.bins import fast_length

_WARM_UP = 200


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def filtered(
    rng: Generator, count: int, zeros: Floats, poles: Floats, heavy: float = 0.15
) -> Floats:
    """White noise through a filter. `heavy` is the chance that its tails are."""
    size = count + _WARM_UP
    shocks = (
        rng.standard_t(rng.uniform(4, 10), size)
        if rng.random() < heavy
        else rng.standard_normal(size)
    )
    return lfilter(zeros, poles, shocks)[_WARM_UP:]


def _averaging(rng: Generator) -> Floats:
    return np.array([1, rng.uniform(0, 0.8) * (rng.random() < 0.25)])


def _pole_pair(rng: Generator, least_radius: float) -> Floats:
    radius = 1 - log_uniform(rng, 0.01, 1 - least_radius)
    return np.array([1, -2 * radius * np.cos(0.9 * np.pi * rng.random() ** 2), radius**2])


def short_memory(rng: Generator, count: int) -> Floats:
    """What would be noise if a signal stood above it."""
    if rng.random() < 0.3:
        return filtered(rng, count, _averaging(rng), _pole_pair(rng, 0.5))
    root = rng.uniform(0.25, 0.92) * (1 if rng.random() < 0.85 else -1)
    return filtered(rng, count, _averaging(rng), np.array([1, -root]))


def _walk(rng: Generator, count: int) -> Floats:
    root = rng.uniform(0.87, 1) if rng.random() < 0.5 else 1
    walk = filtered(rng, count, _averaging(rng), np.array([1, -root]))
    return walk.cumsum() if rng.random() < 0.2 else walk


def _resonances(rng: Generator, count: int) -> Floats:
    poles = _pole_pair(rng, 0.8)
    for _ in range(rng.choice([0, 0, 0, 1, 1, 3])):
        poles = np.convolve(poles, _pole_pair(rng, 0.8))
    return filtered(rng, count, _averaging(rng), poles)


def _with_spectrum(rng: Generator, count: int, amplitude: Callable[[Floats], Floats]) -> Floats:
    length = fast_length(1.25 * count)
    frequencies = np.fft.rfftfreq(length) + 0.5 / length
    shocks = rng.standard_normal(2 * len(frequencies)).view(complex)
    return np.fft.irfft(shocks * amplitude(frequencies))[:count]


def _power_law(rng: Generator, count: int) -> Floats:
    slope = log_uniform(rng, 0.4, 2)
    return _with_spectrum(rng, count, lambda f: f**-slope)


def _band(rng: Generator, count: int) -> Floats:
    cutoff, order = log_uniform(rng, min(1 / count, 0.01), 0.3), rng.uniform(2, 8)
    slope = rng.uniform(-1, 1)
    return _with_spectrum(rng, count, lambda f: f**slope / (1 + (f / cutoff) ** order))


def _jagged(rng: Generator, count: int) -> Floats:
    """As a machine's vibration is."""
    knots = int(log_uniform(rng, 8, 250))
    logs = rng.normal(0, rng.uniform(0.4, 1.3), knots)
    logs += rng.uniform(0, 4) * rng.standard_normal(knots).cumsum() / knots**0.5
    if rng.random() < 0.4:
        # An anti-aliasing filter.
        logs -= 8 * np.linspace(0, 1, knots) ** rng.uniform(3, 20)
    return _with_spectrum(
        rng, count, lambda f: np.exp(np.interp(f, np.linspace(0, 0.5, knots), logs))
    )


def _cycles(rng: Generator, count: int, fastest: float) -> Floats:
    """A phase in cycles, whose pace may wander."""
    pace = log_uniform(rng, min(max(0.7 / count, 1e-3 * rng.random()), fastest), fastest)
    wander = 0.1 * rng.random() * _smooth(rng, count) if rng.random() < 0.3 else np.zeros(count)
    return rng.random() + pace * np.cumsum(1 + wander)


def _smooth(rng: Generator, count: int) -> Floats:
    knots = 2 + int(log_uniform(rng, 1, max(2, count / 30)))
    return np.interp(np.linspace(0, knots - 1, count), np.arange(knots), rng.standard_normal(knots))


def _tones(rng: Generator, count: int) -> Floats:
    total = np.zeros(count)
    for _ in range(rng.choice([1, 1, 1, 2, 3, 5])):
        anywhere = rng.random() + rng.uniform(0, 0.48) * np.arange(count)
        cycles = anywhere if rng.random() < 0.35 else _cycles(rng, count, 0.15)
        total += log_uniform(rng, 0.2, 1) * np.sin(2 * np.pi * cycles)
    return total


def _chirp(rng: Generator, count: int) -> Floats:
    pace = np.linspace(0, 1, count) ** log_uniform(rng, 0.5, 3) * rng.uniform(0.02, 0.5)
    return np.sin(2 * np.pi * pace.cumsum())[:: rng.choice([-1, 1])]


def _waveform(rng: Generator, count: int) -> Floats:
    phase, duty = _cycles(rng, count, 0.1) % 1, rng.uniform(0.2, 0.8)
    shapes = (phase, 1.0 * (phase < duty), abs(phase - duty), np.sin(2 * np.pi * phase).clip(0))
    return shapes[rng.integers(len(shapes))]


def _spikes(rng: Generator, count: int) -> Floats:
    number = int(log_uniform(rng, 1, max(2, count / 15)))
    sizes = (rng.standard_normal(number), rng.exponential(size=number), np.ones(number))
    return np.bincount(rng.integers(0, count, number), sizes[rng.integers(3)], count)


def _steps(rng: Generator, count: int) -> Floats:
    return lfilter(
        [1], [1, -1 if rng.random() < 0.7 else -rng.uniform(0.7, 1)], _spikes(rng, count)
    )


def _pulses(rng: Generator, count: int) -> Floats:
    """Peaks, beats and knocks: one shape of a few parts, again and again."""
    beats = np.diff(np.floor(_cycles(rng, count + 1, 0.03)))
    onsets = beats if beats.any() and rng.random() < 0.6 else _spikes(rng, count)
    width = log_uniform(rng, 0.6, max(1, min(30, count / onsets.astype(bool).sum().clip(1) / 20)))
    time = np.arange(-int(20 * width), 20 * width) / width
    shape = np.exp(-(time**2) / 2) if rng.random() < 0.8 else 1 / (1 + time**2)
    for _ in range(rng.integers(4)):
        shape += rng.normal(0, 0.2) * np.exp(
            -(((time - rng.normal(0, 6)) / rng.uniform(1, 5)) ** 2)
        )
    return fftconvolve(onsets, shape, "same")


def _bursts(rng: Generator, count: int) -> Floats:
    """Quakes, shakes and ringing: a sudden start and a slow decay."""
    onsets = np.zeros(count)
    onsets[rng.integers(0, count, rng.integers(1, 8))] = 1
    decay = 1 - 1 / log_uniform(rng, 2, max(3, count / 5))
    sound = (_jagged, _resonances, _band, short_memory)[rng.integers(4)](rng, count)
    return sound * lfilter([1], [1, -decay], onsets * rng.exponential(size=count))


def _trend(rng: Generator, count: int) -> Floats:
    time = np.linspace(0, 1, count)
    bend = log_uniform(rng, 1, 30) * (time - rng.random())
    shapes = (time, time, bend**2, np.exp(-bend), np.tanh(bend), np.exp(-(bend**2)))
    return shapes[rng.integers(len(shapes))] * rng.choice([-1, 1])


def _tally(rng: Generator, count: int) -> Floats:
    """Whole numbers that are exact."""
    size = log_uniform(rng, 0.3, 10)
    moves = rng.poisson(size, count) if rng.random() < 0.5 else rng.normal(0, size, count).round()
    return moves.cumsum().astype(float)


def _envelope(rng: Generator, count: int) -> Floats:
    return np.exp(log_uniform(rng, 0.2, 3) * _smooth(rng, count))


_PARTS = {
    _walk: 3,
    _resonances: 2.5,
    _power_law: 1.5,
    _band: 3,
    _jagged: 2,
    _bursts: 1.2,
    _trend: 2.5,
    _tones: 3.5,
    _chirp: 0.7,
    _waveform: 1.8,
    _spikes: 0.7,
    _steps: 1.3,
    _pulses: 2,
}
_CHANCES = np.array(list(_PARTS.values())) / sum(_PARTS.values())


def structured(rng: Generator, count: int) -> Floats:
    """The sum of up to three parts, each of which may swell and fade."""
    if rng.random() < 0.04:
        return _tally(rng, count)
    total = np.zeros(count)
    for index in rng.choice(len(_PARTS), rng.choice([1, 1, 1, 2, 2, 3]), p=_CHANCES):
        part = list(_PARTS)[index](rng, count)
        if rng.random() < 0.2:
            part = (part - np.median(part)) * _envelope(rng, count)
        total += log_uniform(rng, 0.1, 1) * part / (part.std() or 1)
    if rng.random() < 0.15:
        # A floor that remembers for too long to be a sensor's noise.
        floor = filtered(rng, count, np.ones(1), np.array([1, -rng.uniform(0.85, 0.96)]))
        total += log_uniform(rng, 0.03, 1) * total.std() * floor / floor.std()
    return total
