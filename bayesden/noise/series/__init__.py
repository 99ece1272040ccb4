"""The noise in sensor series, from the series themselves.

The noise is σ(t)·w(t). The process w is white, or has a smooth spectrum and forgets itself within a
few readings. The scale σ may follow the signal's level and drift in time, and is 0 where the series
is exactly constant. `scale` measures how σ changes, and `network` gives the posterior of the rest.
"""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.dsp.bins import Spectrum, bin_energies
from bayesden.dsp.frames import sine_window
from bayesden.dsp.parallel import ordered_map
from bayesden.noise.series.network import LAGS, noise_posterior
from bayesden.noise.series.repeats import constant_stretches
from bayesden.noise.series.scale import noise_scale, shown_deviation
from bayesden.noise.series.tones import without_tones

# With fewer values than this, noise cannot be told from signal.
FEWEST_VALUES = 12
# Columns with the same gaps are measured together, up to this many samples: they fit the cache.
_BATCH_SAMPLES = 1 << 17
# A changing scale is the noise's if the noise makes up this share of what it was measured on.
_EXPLAINED = 0.7
# A flat floor has come through a filter if this top share of its spectrum has under this share of
# its energy. Like any coloured floor, it stays where its sd is this share of the whole column's.
_TOP_BAND, _STOPPED, _MOSTLY = 1 / 8, 0.1, 0.6


class NoiseEstimate(NamedTuple):
    # (columns, samples): the standard deviation to remove, which is 0 where none was found.
    deviation: Floats
    # (columns, lags): the autocorrelation of successive readings.
    correlation: Floats
    # (columns, samples): a standard deviation that the true one is unlikely to exceed.
    upper: Floats


def series_noise(samples: Floats, threads: int = 1) -> NoiseEstimate:
    """For (columns, samples), in which NaN marks gaps."""
    usable = ~np.isnan(samples)
    for column, mask in zip(samples, usable, strict=True):
        mask[mask] = ~constant_stretches(column[mask])
    deviation, upper = np.zeros(samples.shape), np.zeros(samples.shape)
    correlation = np.tile(np.eye(1, LAGS), (len(samples), 1))

    def measure(batch: list[int]) -> None:
        times = np.flatnonzero(usable[batch[0]])
        place = batch if len(times) == samples.shape[1] else np.ix_(np.array(batch), times)
        values = samples[place].astype(float, copy=False)
        if len(times) >= FEWEST_VALUES:
            deviation[place], correlation[batch], upper[place] = _of_readings(values, times)
        elif len(times) > 1:
            # For all that is known, the readings differ by noise alone.
            upper[place] = values.std(axis=1, ddof=1, keepdims=True)

    size = max(1, _BATCH_SAMPLES // samples.shape[1])
    groups = with_same_gaps(usable)
    batches = (group[at : at + size] for group in groups for at in range(0, len(group), size))
    list(ordered_map(measure, batches, threads))
    return NoiseEstimate(deviation, correlation, upper)


def steady_series_noise(samples: Floats, threads: int = 1) -> Spectrum:
    """The white part of each column's noise, as its mean over the values that are there."""
    noise = series_noise(samples, threads)
    variance = np.sum(noise.deviation**2, axis=1) / np.sum(~np.isnan(samples), axis=1).clip(1)
    colour = 2 * np.fft.rfft(noise.correlation, 2 * LAGS).real - 1
    return Spectrum.white(variance * colour.min(axis=1).clip(0))


def with_same_gaps(present: Mask) -> list[list[int]]:
    alike: dict[bytes, list[int]] = {}
    for column, mask in enumerate(np.packbits(present, axis=1)):
        alike.setdefault(mask.tobytes(), []).append(column)
    return list(alike.values())


def _of_readings(values: Floats, times: Integers) -> NoiseEstimate:
    values = np.stack([without_tones(row, times) for row in values])
    scale, shown = noise_scale(values, times)
    uneven = np.flatnonzero(np.ptp(scale, axis=1))
    posterior = noise_posterior(values, times)
    if len(uneven):
        # Scaling the differences evens out the noise and makes no signal out of the offset.
        between = (scale[uneven, 1:] + scale[uneven, :-1]) / 2
        evened = np.pad(np.diff(values[uneven]) / between, ((0, 0), (1, 0))).cumsum(axis=1)
        other = noise_posterior(evened, times)
        holds = other.deviation * shown_deviation(other.correlation) > _EXPLAINED * shown[uneven]
        for part, better in zip(posterior, other, strict=True):
            part[uneven[holds]] = better[holds]
        scale[uneven[~holds]] = 1
    deviation, upper, correlation = posterior
    for row in np.flatnonzero(deviation > _MOSTLY * values.std(axis=1)):
        deviation[row] *= not _is_band_limited(values[row] / deviation[row])
    return NoiseEstimate(deviation[:, None] * scale, correlation, upper[:, None] * scale)


def _is_band_limited(readings: Floats) -> bool:
    """For readings in units of their floor's sd."""
    tapered = (readings - readings.mean()) * sine_window(len(readings))
    energies = 2 * bin_energies(np.fft.rfft(tapered, norm="ortho"))
    top = energies[round((1 - _TOP_BAND) * len(energies)) :]
    return len(top) >= FEWEST_VALUES and bool(top.mean() < _STOPPED)
