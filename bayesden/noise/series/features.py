"""The statistics of a series from which its noise is inferred.

Each is an energy that white noise alone would bring close to its variance, and that signal can
only raise. They differ in what signal they escape: tones leave gaps between bins, bursts leave
gaps in time, and steps leave most neighbouring readings alike.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Floats, Integers
from bayesden.dsp.bins import bin_energies, fast_length
from bayesden.dsp.frames import Frames
from bayesden.dsp.quantiles import NORMAL_MEDIAN, quantile
from bayesden.noise.series.differences import divided_differences

# A longer series is sampled in excerpts. This many readings fix the level to about 2%.
MOST_READINGS, _EXCERPT = 1 << 14, 1 << 11
# In units of the Nyquist frequency.
_BAND_EDGES = np.array([0, 1, 2, 4, 8, 12, 16, 24, 32, 40, 48, 56, 64]) / 64
_SHARES = np.array([0.2, 0.5])
_HAAR_OCTAVES = 8
# Windows of 2k + 1 readings can cancel k tones.
_WINDOWS, _MOST_WINDOWS = (3, 5, 9), 512
# Across gaps, readings up to this many rows apart are compared, if there are this many pairs.
_MOST_LAG, _FEWEST_PAIRS = 64, 12
# Relative to the largest difference, squared. Less would leave the range of float32.
_QUIETEST = 1e-24
# Logarithms of energies over the floor are cut to this range.
_LOG_RANGE = (-8, 24)


def noise_features(values: Floats, times: Integers) -> tuple[Floats, Floats]:
    """(rows, features), free of scale and offset, and the sd that they are relative to.

    `values` is (rows, readings), taken at the whole numbers `times`.
    """
    rows, count = values.shape
    size = count if count <= MOST_READINGS else _EXCERPT
    starts = np.linspace(0, count - size, min(count, MOST_READINGS) // size).astype(int)
    excerpts = np.stack([values[:, start : start + size] for start in starts], axis=1)
    # Differences are free of the offset and trend, which would leak into every bin.
    steps = np.diff(excerpts)
    sizes = np.abs(steps).reshape(rows, -1)
    largest = sizes.max(axis=1, keepdims=True)
    unit = np.where(largest > 0, largest, 1)
    steps -= quantile(steps.reshape(rows, -1)[:, :: 1 + size // 512], 0.5)[:, None, None]
    steps = (steps / unit[..., None]).astype(np.float32)
    spectral = np.hstack([_over_time(steps, 16), _over_time(steps, 128), _over_bins(steps, 1024)])

    picked = (starts[:, None] + np.arange(size)).ravel()
    readings = (excerpts.reshape(rows, -1) - values[:, :1]) / unit
    stride = 1 + len(picked) // _EXCERPT
    differences = np.stack(
        [_spread(divided_differences(readings, times[picked], k, stride)) for k in (1, 2, 4)], -1
    )
    bounds = np.hstack(
        [_least_variances(readings, times[picked]), _across_gaps(readings, times[picked])]
    )
    # A quantised signal repeats its values, and hides noise of up to its step.
    repeats = np.mean(sizes == 0, axis=1, keepdims=True)
    quantum = (sizes.min(axis=1, keepdims=True, where=sizes > 0, initial=np.inf) / unit) ** 2
    quantum = np.where((repeats > 0) & (repeats < 1), quantum, 0)

    floor = np.hstack([quantile(spectral, 0.3)[:, None], differences[:, 1], bounds]).min(axis=1)
    floor = np.maximum(floor[:, None], quantum / 12 + _QUIETEST)
    haar = _haar_energies((values - values[:, :1]) / unit)
    energies = np.hstack([spectral, differences.reshape(rows, -1), bounds, haar, quantum])
    logs = np.log(np.clip(energies / floor, *np.exp(_LOG_RANGE)))
    spacings = np.diff(times[picked])
    sampling = [np.log(len(picked)), np.log(quantile(1.0 * spacings, 0.5)), np.mean(spacings == 1)]
    sampling += [np.log(spacings).std(), np.log(spacings.max())]
    features = np.hstack([np.arcsinh(logs), repeats, np.tile(sampling, (rows, 1))])
    return features.astype(np.float32), (np.sqrt(floor) * largest)[:, 0]


def _spectrogram(steps: Floats, length: int) -> Floats:
    """(rows, bins, frames) energies of the series that had these steps, without the bin at 0 Hz."""
    rows, _, size = steps.shape
    frames = Frames(1.0, min(length, 1 << (size // 3).bit_length()))
    whole = steps.reshape(-1, size)[:, : size // frames.hop * frames.hop]
    energies = bin_energies(frames.analyse(whole)).reshape(rows, -1, frames.hop + 1)
    differencing = 2 - 2 * np.cos(np.pi / frames.length) * np.cos(2 * np.pi * frames.frequencies)
    return (energies / differencing.astype(energies.dtype))[..., 1:].transpose(0, 2, 1)


def _bands(bins: int) -> list[slice]:
    edges = (_BAND_EDGES * bins).astype(int)
    return [slice(low, max(high, low + 1)) for low, high in pairwise(edges)]


def _over_time(steps: Floats, length: int) -> Floats:
    """How each band's energy is distributed over pairs of frames."""
    energies = _spectrogram(steps, length)
    pooling = np.stack(
        [np.eye(energies.shape[1])[band].mean(0) for band in _bands(energies.shape[1])]
    )
    cells = pooling.astype(energies.dtype) @ energies
    return _summary((cells[..., :-1:2] + cells[..., 1::2]) / 2).reshape(len(steps), -1)


def _over_bins(steps: Floats, length: int) -> Floats:
    """How the mean energy is distributed over each band's bins."""
    spectrum = _spectrogram(steps, length).mean(axis=2)
    return np.hstack([_summary(spectrum[:, band]) for band in _bands(spectrum.shape[1])])


def _summary(energies: Floats) -> Floats:
    return np.concatenate([quantile(energies, _SHARES), energies.mean(-1, keepdims=True)], axis=-1)


def _spread(coefficients: Floats) -> Floats:
    """(rows, 4): the variance by the lower quartile, the median and the top decile, and in all."""
    squares = np.square(coefficients)
    normal = np.array([0.3186, NORMAL_MEDIAN, 1.645]) ** 2
    by_quantiles = quantile(squares, np.array([0.25, 0.5, 0.9])) / normal
    return np.hstack([by_quantiles, squares.mean(axis=1, keepdims=True)])


def _haar_energies(values: Floats) -> Floats:
    """The median and mean in each of the finest octaves, and the largest mean in any."""
    octaves = []
    while (pairs := values.shape[1] // 2) > 0:
        earlier, later = values[:, : 2 * pairs : 2], values[:, 1 : 2 * pairs : 2]
        stride = 1 + pairs // _EXCERPT
        octaves.append(_spread(later[:, ::stride] - earlier[:, ::stride])[:, 1::2])
        octaves[-1] /= 2 ** len(octaves)
        values = earlier + later
    finest = [octaves[min(octave, len(octaves) - 1)] for octave in range(1, _HAAR_OCTAVES + 1)]
    return np.hstack([*finest, np.max(octaves, axis=0)])


def _least_variances(readings: Floats, times: Integers) -> Floats:
    """Pisarenko's bound: noise spreads windows of readings every way, and a tone only in two."""
    bounds = [readings.var(axis=1)]
    for width in _WINDOWS:
        whole = np.flatnonzero(times[width - 1 :] - times[: 1 - width] == width - 1)
        if len(whole) < 2 * width:
            bounds.append(bounds[-1])
            continue
        starts = whole[:: 1 + len(whole) // _MOST_WINDOWS]
        windows = sliding_window_view(readings, width, axis=1)[:, starts]
        windows -= windows.mean(axis=(1, 2), keepdims=True)
        energies = np.linalg.eigvalsh(windows.transpose(0, 2, 1) @ windows)
        least = energies[:, 0] + 1e-14 * energies[:, -1]
        # Chance lowers the least singular value by the root of the width.
        bounds.append(least / (np.sqrt(len(starts)) - np.sqrt(width)) ** 2)
    return np.stack(bounds, axis=1)


def _across_gaps(readings: Floats, times: Integers) -> Floats:
    """The least variogram at any lag, and the variance without the strongest tone.

    With its gaps closed up, a fast oscillation looks like white noise to the other statistics.
    """
    variance = readings.var(axis=1, keepdims=True)
    if times[-1] - times[0] == len(times) - 1:
        return np.hstack([variance, variance])
    places = np.cumsum(np.diff(times[:_EXCERPT], prepend=times[0]).clip(max=4 * _MOST_LAG))
    length = fast_length(places[-1] + 2 * _MOST_LAG)
    present, grid = np.zeros(length), np.zeros((len(readings), length))
    present[places], grid[:, places] = 1, readings[:, :_EXCERPT]
    grid -= present * grid.sum(axis=1, keepdims=True) / len(places)
    window, spectrum = np.fft.rfft(present), bin_energies(np.fft.rfft(grid))
    pairs = np.fft.irfft(bin_energies(window))[1 : _MOST_LAG + 1].round()
    squares = np.fft.irfft((np.fft.rfft(grid**2) * window.conj()).real - spectrum)
    # Raised by two standard errors, since the least of many is taken.
    variogram = squares[:, 1 : _MOST_LAG + 1] / pairs.clip(1) * (1 + np.sqrt(8 / pairs.clip(1)))
    least = variogram.min(axis=1, where=pairs >= _FEWEST_PAIRS, initial=np.inf, keepdims=True)
    total = len(places) * (grid**2).sum(axis=1, keepdims=True).clip(_QUIETEST)
    tone = 2 * spectrum.max(axis=1, keepdims=True) / total
    rest = variance * np.maximum(1 - tone, 0.1)
    return np.hstack([np.clip(least, 1e-12 * variance, variance), rest])
