"""The level of white noise in sensor series, from the series themselves."""

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.dsp.bins import Spectrum
from bayesden.dsp.parallel import ordered_map
from bayesden.noise.series.gaps import noise_across_gaps
from bayesden.noise.series.level import stretch_levels

# With fewer values than this, noise cannot be told from signal.
FEWEST_VALUES = 12
# Whole columns are measured together, up to this many samples and columns: both fit the cache.
_BATCH_SAMPLES, _BATCH_COLUMNS = 1 << 17, 32


def series_noise(samples: Floats, threads: int = 1) -> Floats:
    """The noise's standard deviation at each sample. Time is the last axis, and NaN marks gaps."""
    count = samples.shape[-1]
    columns = samples.reshape(-1, count)
    deviation = np.zeros(columns.shape)
    missing = np.isnan(columns).sum(axis=1)
    enough = count - missing >= FEWEST_VALUES
    whole = np.flatnonzero(enough & (missing == 0))
    size = int(np.clip(_BATCH_SAMPLES // count, 1, _BATCH_COLUMNS))
    batches = [whole[first : first + size] for first in range(0, len(whole), size)]
    batches += list(np.flatnonzero(enough & (missing > 0))[:, None])

    def measure(batch: Integers) -> None:
        rows = columns[batch].astype(float, copy=False)
        if missing[batch[0]]:
            deviation[batch] = noise_across_gaps(rows[0])
            return
        centres, levels = stretch_levels(rows)
        for column, level in zip(batch, levels, strict=True):
            deviation[column] = np.interp(np.arange(count), centres, level)

    list(ordered_map(measure, batches, threads))
    return deviation.reshape(samples.shape)


def steady_series_noise(samples: Floats, threads: int = 1) -> Spectrum:
    """One level for each row of `samples`: the mean over the values that are there."""
    present = ~np.isnan(samples)
    squares = np.sum(series_noise(samples, threads) ** 2, axis=1, where=present)
    return Spectrum.white(squares / np.maximum(present.sum(axis=1), 1))
