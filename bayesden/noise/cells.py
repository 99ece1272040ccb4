"""The level of white noise from the quiet cells of a spectrogram.

Cells of noise alone scatter by a known amount, and signal only raises them.
"""

import numpy as np

from bayesden.arrays import Floats

# Quantiles of the cells, and the same points of a normal distribution. The middle one is read: it
# ignores the notch of an anti-aliasing filter. If the top one is this much higher, there is no
# broad floor, and only the lowest cells can be noise.
_QUANTILES, _NORMAL_SCORES = (0.05, 0.2, 0.45), (-1.645, -0.8416, -0.1257)
_NO_FLOOR = 2.0


def quiet_level(energies: Floats, frames: int, bins: int) -> Floats:
    """For each row, the variance of the white noise whose quiet cells would be as quiet.

    `energies` is (rows, frames, bins) under a sine window, and a cell is `frames` × `bins` of it.
    """
    frames, bins = min(frames, energies.shape[1]), min(bins, energies.shape[2])
    cells = _cells(energies, frames, bins)
    # A cell's mean is about gamma-distributed; overlap makes neighbours partly redundant.
    shape = frames * bins / ((1.25 - 0.25 / frames) * (1.55 - 0.55 / bins))
    wilson_hilferty = (1 - 1 / (9 * shape) + np.array(_NORMAL_SCORES) / np.sqrt(9 * shape)) ** 3
    levels = quantile(cells, np.array(_QUANTILES)).T / wilson_hilferty[:, None]
    return np.where(levels[2] > _NO_FLOOR * levels[1], levels.min(axis=0), levels[1])


def quantile(values: Floats, share: Floats | float) -> Floats:
    """Hazen's, over the last axis. Sorting is several times faster than `np.quantile`'s selection."""
    ordered = np.sort(values)
    last = values.shape[-1] - 1
    place = np.clip(share * (last + 1) - 0.5, 0, last)
    below = place.astype(int)
    lower, upper = ordered[..., below], ordered[..., np.minimum(below + 1, last)]
    return lower + (upper - lower) * (place - below).astype(values.dtype)


def _cells(energies: Floats, frames: int, bins: int) -> Floats:
    """(rows, cells): means over whole tiles, counted from the top of the spectrum."""
    rows, across, up = len(energies), energies.shape[1] // frames, energies.shape[2] // bins
    tiles = energies[:, : across * frames, -up * bins :].reshape(rows, across, frames, up * bins)
    sums = np.einsum("raub->rau", np.einsum("rafb->rab", tiles).reshape(rows, across, up, bins))
    return sums.reshape(rows, -1) / (frames * bins)
