"""Outliers in a series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Block, Mask


def find_spikes(samples: Block, threads: int) -> Mask:
    """Samples far from the median of their neighbours. Gaps are NaN, and are no spikes."""
    around = sliding_window_view(np.pad(samples, ((0, 0), (2, 2)), "reflect"), 5, axis=1)
    distance = np.abs(samples - np.median(around, axis=2))
    return distance > 8 * np.nanmean(distance, axis=1, keepdims=True)
