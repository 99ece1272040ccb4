"""The level of white noise in a series, from the parts of it that hold no signal.

Every way of looking sees the noise plus some signal, so each gives an upper bound, and the lowest
is the best. Tones leave gaps between bins, bursts leave gaps in time, and steps leave most
neighbouring samples alike.
"""

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.spectral.bins import bin_energies
from bayesden.spectral.frames import Frames
from bayesden.spectral.gaps import bridge_gaps

# With fewer values than this, noise cannot be told from signal.
FEWEST_VALUES = 12
# The level is measured in this many stretches, as far as these bounds on their length allow.
_STRETCHES, _SHORTEST_STRETCH, _LONGEST_STRETCH = 8, 1024, 8192
# Quantiles of the time-frequency cells, and the same points of a normal distribution. The middle
# one is read: it ignores the notch of an anti-aliasing filter. If the top one is this much higher,
# there is no broad floor, and only the lowest cells can be noise.
_QUANTILES, _NORMAL_SCORES = (0.05, 0.2, 0.45), (-1.645, -0.8416, -0.1257)
_NO_FLOOR = 2.0
# The quantile of |differences| that is read, and its value for unit noise. It is under a half so
# that a sensor which repeats each reading counts as noiseless.
_STEP_SHARE, _UNIT_STEP = 0.45, 0.8454
# Relative standard errors of the variance are about this over the root of the count.
_CELL_ERROR, _STEP_ERROR = 2.2, 2.9
# Differences of fewer standard errors than this are put down to chance.
_CHANCE = 1.5
# A trace flickers if this share of its changes are undone at once, and it spans this many levels.
_FLICKER_SHARE, _FEWEST_LEVELS = 0.1, 4
# With fewer changes of one level than this number or this share, they may be true steps.
_FEWEST_CREEPS, _CREEP_SHARE = 24, 0.15
# Gaps up to this long are bridged; longer ones are cut out.
_SHORT_GAP = 16
# Bridging says something about the top of the spectrum only if this share of values are adjacent.
_ADJACENT_SHARE = 0.3
# Where less than this share is present, values up to this many places apart are compared.
_SPARSE_SHARE, _MOST_LAG = 0.7, 32
# Four bands at the top of the spectrum, in cycles per sample, that show whether it has levelled.
_SLOPE_EDGES, _SLOPE_FRAME, _SLOPE_CELL = (0.05, 0.12, 0.22, 0.35, 0.5), 32, 6
# Moments this much louder than the quiet ones are left out of that.
_BURST = 2.5


def series_noise(column: Floats) -> Floats:
    """The noise's standard deviation at each sample of a column, in which NaN marks gaps."""
    times = np.flatnonzero(~np.isnan(column))
    if len(times) < FEWEST_VALUES:
        return np.zeros(len(column))
    values = column[times]
    centres, levels = _levels(values)
    deviation = np.interp(np.arange(len(column)), times[centres], levels)

    # Closing the gaps keeps the noise white, but breaks up an oscillation. Bridging them does the
    # opposite, and thins the noise by no more than the cube of the share of samples present.
    spacings = np.diff(times, prepend=times[0])
    places = np.cumsum(np.where(spacings > _SHORT_GAP, 1, spacings))
    present = len(places) / (places[-1] + 1)
    if present < 1 and np.mean(spacings == 1) > _ADJACENT_SHARE:
        spread = np.full((1, places[-1] + 1), np.nan)
        spread[0, places] = values
        centres, levels = _levels(bridge_gaps(spread)[0])
        bridged = np.interp(np.arange(len(column)), np.interp(centres, places, times), levels)
        np.minimum(deviation, bridged / present**1.5, out=deviation)
    if present < _SPARSE_SHARE:
        np.minimum(deviation, _closest_pairs(column - values.mean()), out=deviation)
    return deviation


def _closest_pairs(centred: Floats) -> float:
    """An oscillation nearly repeats, or inverts, at some lag; noise does at none."""
    bound = np.inf
    for lag in range(1, _MOST_LAG + 1):
        both = np.flatnonzero(~np.isnan(centred[lag:] - centred[:-lag]))
        if len(both) >= FEWEST_VALUES:
            earlier, later = centred[both], centred[both + lag]
            apart = min(np.abs(later - earlier).mean(), np.abs(later + earlier).mean())
            bound = min(bound, apart * np.sqrt(np.pi) / 2 * (1 + _CHANCE / np.sqrt(len(both))))
    return bound


def _levels(values: Floats) -> tuple[Integers, Floats]:
    """The centres of the stretches, and the standard deviation in each."""
    size = int(np.clip(len(values) // _STRETCHES, _SHORTEST_STRETCH, _LONGEST_STRETCH))
    # Differences are free of the offset and trend, which would leak into every bin.
    steps = np.diff(values)
    scale = np.abs(steps).max()
    if not scale:
        return np.zeros(1, int), np.zeros(1)
    count = max(1, len(steps) // size)
    size = len(steps) // count
    steps = (steps / scale).astype(np.float32)
    stretches = steps[: count * size].reshape(count, size)

    local = _stretch_variances(stretches, _flicker_variance(steps, np.ptp(values) / scale))
    margin = 1 + 2 * _CHANCE * _CELL_ERROR / np.sqrt(size)
    variances = np.minimum(np.maximum(local / margin, np.median(local)), local * margin)
    if (noisy := variances > 0).any():
        relative = stretches[noisy] / np.sqrt(variances[noisy, None])
        variances *= min(1, _level_part(relative.reshape(-1)))
    variances = np.maximum(variances, _rounding_variance(steps, np.ptp(values) / scale))
    return np.arange(count) * size + size // 2, np.sqrt(variances) * scale


def _stretch_variances(steps: Floats, flicker: float) -> Floats:
    size = steps.shape[1]
    long = 1 << (size // 2).bit_length() - 1
    narrow = _white_energies(steps, min(long, 1024))
    brief = _white_energies(steps, min(long, 16))
    medium = _white_energies(steps, min(long, 64))
    bins = narrow.shape[2]
    cells = np.stack(
        [
            _quiet_level(narrow, narrow.shape[1], max(bins // 32, min(3, bins // 12), 1)),
            _quiet_level(brief[..., brief.shape[2] // 2 :], int(np.clip(size // 128, 2, 16)), 4),
            _quiet_level(medium, int(np.clip(size // 256, 2, 8)), 6),
        ]
    )
    if bins >= 128:
        between_lines = _quiet_level(narrow, narrow.shape[1], 2)
        cells = np.vstack([cells, between_lines])
    typical = _quantile(np.abs(steps), _STEP_SHARE).astype(float)
    by_steps = np.maximum((typical / _UNIT_STEP) ** 2, flicker)
    chance = _CHANCE / np.sqrt(size)
    agreeing = cells <= cells.min(axis=0) * (1 + chance * _CELL_ERROR)
    return np.minimum(cells.mean(axis=0, where=agreeing), by_steps * (1 + chance * _STEP_ERROR))


def _white_energies(steps: Floats, length: int) -> Floats:
    """(rows, frames, bins) energies of the series that had these steps, without the end bins."""
    frames = Frames(1.0, length)
    energies = bin_energies(frames.analyse(steps[:, : steps.shape[1] // frames.hop * frames.hop]))
    differencing = 2 - 2 * np.cos(np.pi / length) * np.cos(2 * np.pi * frames.frequencies)
    return energies[..., 1:-1] / differencing[1:-1].astype(energies.dtype)


def _cells(energies: Floats, frames: int, bins: int) -> Floats:
    """Means over whole tiles of `frames` × `bins`, counted from the top of the spectrum."""
    rows, across, up = len(energies), energies.shape[1] // frames, energies.shape[2] // bins
    tiles = energies[:, : across * frames, -up * bins :].reshape(rows, across, frames, up * bins)
    return tiles.mean(axis=2, dtype=float).reshape(rows, across, up, bins).mean(axis=3)


def _quiet_level(energies: Floats, frames: int, bins: int) -> Floats:
    """The variance of the white noise whose quiet cells would be as quiet as these."""
    frames, bins = min(frames, energies.shape[1]), min(bins, energies.shape[2])
    cells = _cells(energies, frames, bins).reshape(len(energies), -1)
    # A cell's mean is about gamma-distributed; overlap makes neighbours partly redundant.
    shape = frames * bins / ((1.25 - 0.25 / frames) * (1.55 - 0.55 / bins))
    wilson_hilferty = (1 - 1 / (9 * shape) + np.array(_NORMAL_SCORES) / np.sqrt(9 * shape)) ** 3
    levels = np.quantile(cells, _QUANTILES, axis=1, method="hazen") / wilson_hilferty[:, None]
    return np.where(levels[2] > _NO_FLOOR * levels[1], levels.min(axis=0), levels[1])


def _quantile(rows: Floats, share: float) -> Floats:
    rank = int(share * rows.shape[1])
    return np.partition(rows, rank, axis=1)[:, rank]


def _flicker_variance(steps: Floats, span: float) -> float:
    """The most noise that can hide in a quantised trace which mostly repeats its last value."""
    changes = np.abs(steps[steps != 0])
    undone = np.count_nonzero((steps[1:] == -steps[:-1]) & (steps[1:] != 0))
    quantum = float(changes.min())
    flickers = undone > _FLICKER_SHARE * len(changes) and span > _FEWEST_LEVELS * quantum
    return quantum**2 / 4 if flickers else 0.0


def _rounding_variance(steps: Floats, span: float) -> float:
    """The error of a converter whose reading rests, and creeps from each level to the next."""
    changes = np.abs(steps[steps != 0])
    quantum = float(changes.min())
    single = np.count_nonzero(changes < 1.5 * quantum)
    rests = len(changes) < (1 - _STEP_SHARE) * len(steps)
    creeps = (
        single > max(_CREEP_SHARE * len(changes), _FEWEST_CREEPS)
        and span > _FEWEST_LEVELS * quantum
    )
    return quantum**2 / 12 if rests and creeps else 0.0


def _level_part(steps: Floats) -> float:
    """How much of the top of the spectrum is level, and so can be white noise.

    A random walk, or anything else that falls as 1/sin²(πf) to the end, has no floor: its lowest
    energies are still signal.
    """
    if len(steps) < 2 * _SLOPE_FRAME:
        return np.inf
    energies = _white_energies(steps[None], _SLOPE_FRAME)
    cells = _cells(energies, max(1, min(_SLOPE_CELL, energies.shape[1] // 4)), 1)[0]
    frequencies = Frames(1.0, _SLOPE_FRAME).frequencies[1:-1]
    bands = (np.digitize(frequencies, _SLOPE_EDGES)[:, None] == [1, 2, 3, 4]).astype(float)
    bands /= bands.sum(axis=0)
    powers = cells @ bands
    loudness = powers[:, 1:].sum(axis=1)
    quiet = loudness <= _BURST * np.quantile(loudness, _QUANTILES[1])
    powers = powers[quiet].mean(axis=0)
    walk = np.sin(np.pi * frequencies) ** -2 @ bands
    slopes = np.diff(powers) / np.diff(walk)
    errors = powers / np.sqrt(len(steps) * quiet.mean() * np.diff(_SLOPE_EDGES))
    doubts = np.hypot(errors[1:], errors[:-1]) / -np.diff(walk)
    if (slopes[:2] <= doubts[:2]).any():
        return np.inf
    # The lowest bands give the slope best; the higher ones can only rule it out. What falls
    # faster than a walk has that much less left at the top.
    allowed = min(slopes[0], slopes[1], slopes[2] + doubts[2])
    slope = allowed * np.clip((allowed + doubts[1]) / slopes[:2].max(), 0, 1)
    return float(max(powers[-1] - slope * walk[-1] * (1 + 2 / np.sqrt(len(steps))), 0))
