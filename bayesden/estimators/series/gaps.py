"""What gaps do to the noise and to the error."""

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.dsp.quantiles import quantile
from bayesden.estimators.series.bases import SeriesNoise

# A gap this many times longer than both its neighbours is a break, not a low sample rate.
_BREAK_RATIO = 4


def noise_when_filled(noise: SeriesNoise, present: Mask) -> SeriesNoise:
    """A reading that stands for d places carries d times the noise into the low bins."""
    if present.all():
        return noise
    level = noise.level.copy()
    for row, mask in zip(level, present, strict=True):
        times = np.flatnonzero(mask)
        spacings = np.diff(times)
        around = np.pad(spacings, 1, constant_values=1)
        usual = np.minimum(spacings, _BREAK_RATIO * np.maximum(around[:-2], around[2:]))
        row[times[0] : times[-1]] *= np.repeat(usual, spacings)
    return SeriesNoise(level, noise.correlation)


def deviation_in_gaps(values: Floats, deviation: Floats, present: Mask) -> Floats:
    """For one column's gaps: the error of the readings beside each, and that of crossing it.

    The second is how far the readings lie from lines between others at the same distance.
    """
    times, gaps = np.flatnonzero(present), np.flatnonzero(~present)
    if len(times) < 3:
        return np.full(len(gaps), np.nan)
    readings = values[times]
    distances, errors = [], []
    for lag in 1 << np.arange((len(times) - 1).bit_length() - 1):
        before, after = times[lag:-lag] - times[: -2 * lag], times[2 * lag :] - times[lag:-lag]
        line = (after * readings[: -2 * lag] + before * readings[2 * lag :]) / (before + after)
        distances.append(quantile(2 * before * after / (before + after), 0.5))
        errors.append(np.mean((readings[lag:-lag] - line) ** 2))
    # The harmonic mean of the distances to either side. Past the ends, one side is far away.
    fenced = np.concatenate([[-np.inf], times, [np.inf]])
    following = np.searchsorted(fenced, gaps)
    distance = 2 / (1 / (gaps - fenced[following - 1]) + 1 / (fenced[following] - gaps))
    crossing = np.interp(distance, distances, np.maximum.accumulate(errors))
    return np.sqrt(np.interp(gaps, times, deviation[times]) ** 2 + crossing)
