"""What the speech network sees. Training uses this same code."""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers

# Single bins of 31.25 Hz resolve a voice's harmonics up to 1.5 kHz; above that, bands widen.
BAND_WIDTHS = np.repeat([1, 2, 4, 12], [48, 24, 16, 8])
BANDS = len(BAND_WIDTHS)
BINS = int(BAND_WIDTHS.sum())
BAND_OF_BIN = np.repeat(np.arange(BANDS), BAND_WIDTHS)
FEATURES = 4

# Slow statistics are kept for cells of this many frames, which also smooths them.
CELL = 8
# Cells each side: 1.5 s nearly always holds a pause; 0.5 s follows a noise that changes.
FAR = 12
NEAR = 4
# The level is taken from 190 Hz to 3 kHz, where rumble and hiss do not rule it.
LEVEL_BANDS = slice(6, 72)
# Anything 70 dB under the level looks like silence, as does the band that a low rate lacks.
DEPTH = 1e-7
# Digital silence is told at 2.2 kHz, which an offset does not leak to, by 90 dB under the level.
SILENCE_BAND = 60
SILENCE = 1e-9
# The least level, against the loudest band in the clip: it keeps digital silence finite.
LEAST_LEVEL = 1e-12
# These bring each feature's usual values to about ±1.
SCALE = 0.3
CENTRES = np.array([-3.5, 1.5, 1.0, -1.5], np.float32)


class Surroundings(NamedTuple):
    """What a band's energy is held against, each as (clips, cells, bands)."""

    level: Floats
    far_floor: Floats
    near_floor: Floats
    mean: Floats


def averaging(widths: Integers) -> Floats:
    """The matrix from bins to their means in bands of these widths."""
    return np.repeat(np.diag(1 / widths), widths, axis=0).astype(np.float32)


_AVERAGING = averaging(BAND_WIDTHS)


def band_means(per_bin: Floats) -> Floats:
    """(..., bins) to (..., BANDS). Bins past BINS are ignored, and missing ones count as 0."""
    return per_bin[..., :BINS] @ _AVERAGING[: per_bin.shape[-1]]


def features(energies: Floats) -> Floats:
    """Band energies (clips, frames, BANDS) to float32 (clips, frames, FEATURES, BANDS).

    Each is the log of the energy over one of its surroundings, so loudness cancels.
    """
    clips, frames, _ = energies.shape
    peak = energies.max(axis=(1, 2), keepdims=True)
    scaled = in_cells((energies / np.where(peak > 0, peak, 1)).astype(np.float32, copy=False))
    around = surroundings(scaled)
    depth = DEPTH * around.level[:, :, None, :1]
    offsets = SCALE * (np.log(np.stack(around, axis=2) + depth) + CENTRES[:, None])
    logs = SCALE * np.log(scaled + depth)
    ratios = logs[:, :, :, None] - offsets[:, :, None]
    return ratios.reshape(clips, -1, FEATURES, BANDS)[:, :frames]


def in_cells(energies: Floats) -> Floats:
    """(clips, frames, bands) as (clips, cells, CELL, bands); a mirror image fills the last cell."""
    clips, frames, bands = energies.shape
    if frames % CELL:
        energies = np.pad(energies, ((0, 0), (0, -frames % CELL), (0, 0)), "symmetric")
    return energies.reshape(clips, -1, CELL, bands)


def surroundings(energies: Floats) -> Surroundings:
    """For energies `in_cells` that peak near 1. More bands may follow the network's own."""
    cells = energies.mean(axis=2)
    counts = _around(np.ones_like(cells[..., :1]), FAR, FAR, np.add)
    mean = _around(cells, FAR, FAR, np.add) / counts
    level = mean[..., LEVEL_BANDS].mean(axis=-1, keepdims=True) + LEAST_LEVEL
    # A cell that touches digital silence says nothing about the noise.
    silent = (energies[..., SILENCE_BAND] < SILENCE * level).any(axis=2)
    heard = np.where(silent[..., None], mean, cells)
    past, future = _around(heard, NEAR, 0, np.minimum), _around(heard, 0, NEAR, np.minimum)
    return Surroundings(
        level=np.broadcast_to(level, mean.shape),
        far_floor=_around(heard, FAR, FAR, np.minimum),
        near_floor=np.maximum(past, future),
        mean=mean,
    )


def _around(cells: Floats, before: int, after: int, combine: np.ufunc) -> Floats:
    """Each cell combined with those of its neighbours that exist."""
    result = cells.copy()
    for shift in range(1, before + 1):
        combine(result[:, shift:], cells[:, :-shift], out=result[:, shift:])
    for shift in range(1, after + 1):
        combine(result[:, :-shift], cells[:, shift:], out=result[:, :-shift])
    return result
