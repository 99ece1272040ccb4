"""Quantiles, and a spread that outliers move little."""

import numpy as np

from bayesden.arrays import Floats

# The median size of a standard normal value.
NORMAL_MEDIAN = 0.6745


def quantile(values: Floats, share: Floats | float) -> Floats:
    """Hazen's, over the last axis. Sorting is several times faster than `np.quantile`."""
    ordered = np.sort(values)
    last = values.shape[-1] - 1
    place = np.minimum(np.maximum(share * (last + 1) - 0.5, 0), last)
    below = place.astype(int)
    lower, upper = ordered[..., below], ordered[..., np.minimum(below + 1, last)]
    return lower + (upper - lower) * (place - below).astype(values.dtype)


def robust_deviation(values: Floats) -> Floats:
    """Over the last axis: the sd of normal values about 0 that have the same median size."""
    return quantile(np.abs(values), 0.5) / NORMAL_MEDIAN
