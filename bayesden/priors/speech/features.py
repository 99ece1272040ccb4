"""What the speech network sees. Training uses this same code."""

import numpy as np

from bayesden.arrays import Floats, Integers, Mask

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


def averaging(widths: Integers) -> Floats:
    """The matrix from bins to their means in bands of these widths."""
    return np.repeat(np.diag(1 / widths), widths, axis=0).astype(np.float32)


_AVERAGING = averaging(BAND_WIDTHS)


def band_means(per_bin: Floats) -> Floats:
    """(..., bins) to (..., BANDS). Bins past BINS are ignored, and missing ones count as 0."""
    return per_bin[..., :BINS] @ _AVERAGING[: per_bin.shape[-1]]


def features(energies: Floats) -> Floats:
    """Band energies (clips, frames, BANDS) to float32 (clips, frames, FEATURES, BANDS).

    Each is the log of the energy over a reference, so loudness cancels. The references are the
    broad level, and the band's own far floor, near floor and mean.
    """
    clips, frames, _ = energies.shape
    peak = energies.max(axis=(1, 2), keepdims=True)
    scaled = in_cells((energies / np.where(peak > 0, peak, 1)).astype(np.float32, copy=False))
    cells = scaled.mean(axis=2)
    mean = _mean_around(cells)
    level = mean[..., LEVEL_BANDS].mean(axis=-1, keepdims=True) + LEAST_LEVEL
    far, near = floors(np.where(touches_silence(scaled, level), mean, cells))

    depth = DEPTH * level[:, :, None]
    references = np.stack([np.broadcast_to(level, mean.shape), far, near, mean], axis=2)
    offsets = SCALE * (np.log(references + depth) + CENTRES[:, None])
    logs = SCALE * np.log(scaled + depth)
    ratios = logs[:, :, :, None] - offsets[:, :, None]
    return ratios.reshape(clips, -1, FEATURES, BANDS)[:, :frames]


def in_cells(energies: Floats) -> Floats:
    """(clips, frames, bands) as (clips, cells, CELL, bands); a mirror image fills the last cell."""
    clips, frames, bands = energies.shape
    place = np.arange(frames + -frames % CELL) % (2 * frames)
    filled = energies.take(np.minimum(place, 2 * frames - 1 - place), axis=1)
    return filled.reshape(clips, -1, CELL, bands)


def touches_silence(energies: Floats, level: Floats) -> Mask:
    """(clips, cells, 1): the cells that hold digital silence, and so say nothing of the noise."""
    return (energies[..., SILENCE_BAND] < SILENCE * level).max(axis=2, keepdims=True)


def floors(cells: Floats) -> tuple[Floats, Floats]:
    """The least within FAR cells, and the higher of the least in the NEAR before and after."""
    # Clipped places repeat a cell at the clip's end, which changes no minimum.
    around = cells.take(_places(cells, np.arange(-NEAR, NEAR + 1)), axis=1, mode="clip")
    past, future = around[:, : NEAR + 1].min(axis=1), around[:, NEAR:].min(axis=1)
    steps = _places(cells, np.arange(NEAR - FAR, FAR, NEAR))
    far = np.minimum(past, future).take(steps, axis=1, mode="clip").min(axis=1)
    return far, np.maximum(past, future)


def _mean_around(cells: Floats) -> Floats:
    """Over the cells within FAR that exist."""
    places = _places(cells, np.r_[0 : -FAR - 1 : -1, 1 : FAR + 1])
    exists = (places >= 0) & (places < cells.shape[1])
    with_zero = np.concatenate([cells, np.zeros_like(cells[:, :1])], axis=1)
    total = with_zero.take(np.where(exists, places, -1), axis=1).sum(axis=1)
    return total / exists.sum(axis=0, dtype=np.float32)[:, None]


def _places(cells: Floats, shifts: Integers) -> Integers:
    """(shifts, cells). One gather, in place of a loop, spares threads many turns at the GIL."""
    return shifts[:, None] + np.arange(cells.shape[1])
