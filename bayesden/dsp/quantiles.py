"""Quantiles, and levels that are read from them, which signal and outliers move little."""

import numpy as np

from bayesden.arrays import Floats

# The median size of a standard normal value.
NORMAL_MEDIAN = 0.6745
# The search starts at this quantile of the cells, and moves toward the nearest cluster.
_START_QUANTILE, _SEARCH_STEPS = 0.1, 4
# Cells from this many deviations under the level to this many over it count as noise. Lower ones
# lie in a notch, such as an anti-aliasing filter's.
_BELOW, _ABOVE = 5.0, 1.0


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


def quiet_level(energies: Floats, frames: int, bins: int) -> Floats:
    """For each row, the variance of the white noise whose quiet cells would be as quiet.

    Cells of noise alone scatter by a known amount, and signal only raises them.
    `energies` is (rows, frames, bins) under a sine window, and a cell is `frames` × `bins` of it.
    """
    frames, bins = min(frames, energies.shape[1]), min(bins, energies.shape[2])
    cells = _cells(energies, frames, bins)
    # A cell's mean is about gamma-distributed; overlap makes neighbours partly redundant.
    degrees = frames * bins / ((1.25 - 0.25 / frames) * (1.55 - 0.55 / bins))
    low, high = np.exp(-_BELOW / np.sqrt(degrees)), 1 + _ABOVE / np.sqrt(degrees)
    grid = np.linspace(low, high, 257)
    density = np.exp((degrees - 1) * np.log(grid) - degrees * (grid - 1))
    mean_of_kept = grid @ density / density.sum()
    # A handful of cells has no quantile to speak of, so the start is never the very lowest.
    start = quantile(cells, min(max(_START_QUANTILE, 2.5 / cells.shape[1]), 0.5))
    level = start / (mean_of_kept * max(0.75, 1 - 1 / np.sqrt(degrees)))
    for _ in range(_SEARCH_STEPS):
        kept = (cells >= low * level[:, None]) & (cells <= high * level[:, None])
        count = np.count_nonzero(kept, axis=1)
        np.divide((cells * kept).sum(axis=1), count * mean_of_kept, out=level, where=count > 0)
    return level


def _cells(energies: Floats, frames: int, bins: int) -> Floats:
    """(rows, cells): means over whole tiles, counted from the top of the spectrum."""
    rows, across, up = len(energies), energies.shape[1] // frames, energies.shape[2] // bins
    tiles = energies[:, : across * frames, -up * bins :].reshape(rows, across, frames, up * bins)
    sums = np.einsum("raub->rau", np.einsum("rafb->rab", tiles).reshape(rows, across, up, bins))
    return sums.reshape(rows, -1) / (frames * bins)
