"""Columns that share a signal, such as the leads of an ECG, are shrunk as principal components.

In units of each column's noise, the shared signal gathers in a few components and the noise
spreads over all. A column takes that route only if it leaves a smaller error.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.estimators.series.pieces import shrink_columns
from bayesden.noise.series import NoiseEstimate, series_noise, with_same_gaps

# The work grows with the square of the columns, and wider tables are seldom of one signal.
_MOST_COLUMNS = 64
# Columns are compared on this many rows from the middle, and must correlate by this much.
_COMPARED_ROWS, _LEAST_CORRELATION = 1 << 12, 0.3
# A column whose noise changes by more than this factor would pass its loud moments to the others.
_STEADY = 2
# The components' error must be under this share of the column's own.
_WORTHWHILE = 0.95


class Components(NamedTuple):
    # The columns that gain. They are `loadings @ samples`, plus their offsets.
    columns: Integers
    loadings: Floats
    samples: Floats
    noise: NoiseEstimate


def shared_components(samples: Floats, noise: NoiseEstimate, threads: int) -> Iterator[Components]:
    if not 1 < len(samples) <= _MOST_COLUMNS:
        return
    first = max(0, (samples.shape[1] - _COMPARED_ROWS) // 2)
    span = slice(first, first + _COMPARED_ROWS)
    for group in map(np.array, with_same_gaps(~np.isnan(samples))):
        present = ~np.isnan(samples[group[0], span])
        if len(group) < 2 or np.count_nonzero(present) <= len(group):
            continue
        spread = noise.deviation[group, span][:, present]
        steady = spread.max(axis=1) < _STEADY * spread.min(axis=1)
        group, unit = group[steady], spread[steady].mean(axis=1, keepdims=True)
        scaled = samples[group, span][:, present] / unit
        scaled -= scaled.mean(axis=1, keepdims=True)
        scatter = scaled @ scaled.T
        sizes = np.sqrt(np.diag(scatter))
        related = np.sum(np.abs(scatter) > _LEAST_CORRELATION * np.outer(sizes, sizes), axis=1) > 1
        if not related.any():
            continue
        group, unit = group[related], unit[related]
        axes = np.linalg.eigh(scatter[np.ix_(related, related)])[1]
        rotated = axes.T @ ((samples[group] - np.nanmean(samples[group], 1, keepdims=True)) / unit)
        # Measured afresh, since columns may share their noise too.
        its_noise = series_noise(rotated, threads)
        together = axes**2 @ _errors(rotated, its_noise, np.s_[:, span], 1)
        alone = _errors(samples, noise, np.s_[group, span], unit)
        if (gaining := together < _WORTHWHILE * alone).any():
            yield Components(group[gaining], (unit * axes)[gaining], rotated, its_noise)


def _errors(
    samples: Floats, noise: NoiseEstimate, part: tuple[Integers | slice, slice], unit: Floats | int
) -> Floats:
    """Each row's mean posterior variance. Where no noise was found, all that may be there."""
    deviation, upper = noise.deviation[part] / unit, noise.upper[part] / unit
    its_noise = NoiseEstimate(deviation, noise.correlation[part[0]], upper)
    posterior = shrink_columns(samples[part] / unit, its_noise, list(range(len(upper))), 1)
    return np.where(deviation, posterior.variance, upper**2).mean(axis=1)
