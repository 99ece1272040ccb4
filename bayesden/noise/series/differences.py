"""Differences of readings at any times: they cancel a smooth signal and leave the noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Floats, Integers


def divided_differences(values: Floats, times: Integers, order: int, stride: int = 1) -> Floats:
    """(rows, windows) for every `stride`-th window of `order` + 1 readings.

    They are 0 for a polynomial of lower degree, and have the variance of any white noise.
    """
    windows = sliding_window_view(times, order + 1)[::stride]
    evenly_spaced = times[-1] - times[0] == len(times) - 1
    nodes = (windows[:1] if evenly_spaced else windows).T.astype(float)
    weights = 1 / np.prod(nodes[:, None] - nodes + np.eye(order + 1)[..., None], axis=1)
    weights /= np.linalg.norm(weights, axis=0)
    readings = sliding_window_view(values, order + 1, axis=1)[:, ::stride]
    if evenly_spaced:
        return readings @ weights[:, 0]
    return np.einsum("rwk,kw->rw", readings, weights)
