"""The most white noise that each stretch of a series can hold, from the parts with no signal.

Every way of looking sees the noise plus some signal, so each gives an upper bound, and the lowest
is the best. Tones leave gaps between bins, bursts leave gaps in time, and steps leave most
neighbouring samples alike.
"""

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.frames import Frames
from bayesden.dsp.quantiles import quantile, quiet_level
from bayesden.noise.series.process import white_share

# The level is measured in this many stretches, as far as these bounds on their length allow.
_STRETCHES, _SHORTEST_STRETCH, _LONGEST_STRETCH = 8, 1024, 8192
# The quantile of |differences| that is read, and its value for unit noise. It is under a half so
# that a sensor which repeats each reading counts as noiseless.
_STEP_SHARE, _UNIT_STEP = 0.45, 0.8454
# Relative standard errors of the variance are about this over the root of the count.
_CELL_ERROR, _STEP_ERROR = 2.2, 2.9
# Differences of fewer standard errors than this are put down to chance.
_CHANCE = 1.5
# Relative to the largest difference. Ratios to less would overflow float32 when squared.
_QUIETEST = 1e-24
# A converter's trace spans this many levels. It flickers if this share of its changes are undone.
_FEWEST_LEVELS, _FLICKER_SHARE = 4, 0.1
# With fewer changes of one level than this number or this share, they may be true steps.
_FEWEST_CREEPS, _CREEP_SHARE = 24, 0.15


def stretch_levels(rows: Floats) -> tuple[Integers, Floats]:
    """The centres of the stretches, and the noise's standard deviation as (rows, stretches)."""
    # Differences are free of the offset and trend, which would leak into every bin.
    steps = np.diff(rows)
    scale = np.abs(steps).max(axis=1, keepdims=True)
    scale[scale == 0] = 1
    steps = (steps / scale).astype(np.float32)
    size = int(np.clip(rows.shape[1] // _STRETCHES, _SHORTEST_STRETCH, _LONGEST_STRETCH))
    count = max(1, steps.shape[1] // size)
    size = steps.shape[1] // count
    stretches = steps[:, : count * size].reshape(len(rows), count, size)

    rounding, flicker = _converter_variances(steps, np.ptp(rows, axis=1, keepdims=True) / scale)
    by_cells = _by_cells(stretches.reshape(-1, size)).reshape(len(rows), count)
    slope = quantile(stretches, 0.5)[..., None]
    typical = quantile(np.abs(stretches - slope), _STEP_SHARE).astype(float)
    by_steps = np.maximum((typical / _UNIT_STEP) ** 2, flicker)
    chance = _CHANCE / np.sqrt(size)
    local = np.minimum(by_cells, by_steps * (1 + chance * _STEP_ERROR))
    margin = 1 + 2 * chance * _CELL_ERROR
    variances = np.clip(quantile(local, 0.5)[:, None], local / margin, local * margin)

    if (noisy := variances.any(axis=1)).any():
        # Stretches with no noise say nothing of its colour.
        weights = (variances > 0) / np.sqrt(np.maximum(variances, _QUIETEST))
        relative = stretches[noisy] * weights[noisy, :, None].astype(np.float32)
        variances[noisy] *= white_share(relative.reshape(len(relative), -1))[:, None]
    return np.arange(count) * size + size // 2, np.sqrt(np.maximum(variances, rounding)) * scale


def _by_cells(steps: Floats) -> Floats:
    size = steps.shape[1]
    long = 1 << (size // 2).bit_length() - 1
    narrow = _white_energies(steps, min(long, 1024))
    brief = _white_energies(steps, min(long, 16))
    medium = _white_energies(steps, min(long, 64))
    bins = narrow.shape[2]
    found = [
        quiet_level(narrow, narrow.shape[1], max(bins // 32, min(3, bins // 12), 1)),
        quiet_level(brief[..., brief.shape[2] // 2 :], int(np.clip(size // 128, 2, 16)), 4),
        quiet_level(medium, int(np.clip(size // 256, 2, 8)), 6),
    ]
    if bins >= 128:
        between_lines = quiet_level(narrow, narrow.shape[1], 2)
        found.append(between_lines)
    levels = np.stack(found)
    agreeing = levels <= levels.min(axis=0) * (1 + _CHANCE * _CELL_ERROR / np.sqrt(size))
    return levels.mean(axis=0, where=agreeing)


def _white_energies(steps: Floats, length: int) -> Floats:
    """(rows, frames, bins) energies of the series that had these steps, without the end bins."""
    frames = Frames(1.0, length)
    energies = bin_energies(frames.analyse(steps[:, : steps.shape[1] // frames.hop * frames.hop]))
    differencing = 2 - 2 * np.cos(np.pi / length) * np.cos(2 * np.pi * frames.frequencies)
    return energies[..., 1:-1] / differencing[1:-1].astype(energies.dtype)


def _converter_variances(steps: Floats, span: Floats) -> tuple[Floats, Floats]:
    """For a trace that rests on a converter's levels, where most differences show nothing.

    If it creeps from each level to the next, it has at least the first variance: its rounding. If
    it flickers between them, it may hide as much as the second. Both are 0 for other traces.
    """
    sizes = np.abs(steps)
    moves = sizes > 0

    def number(of: Mask) -> Integers:
        return np.count_nonzero(of, axis=1, keepdims=True)

    quantum = sizes.min(axis=1, keepdims=True, where=moves, initial=1).astype(float)
    changes = number(moves)
    rests = changes < (1 - _STEP_SHARE) * steps.shape[1]
    single = moves & (sizes < 1.5 * quantum)
    creeps = rests & (number(single) > np.maximum(_CREEP_SHARE * changes, _FEWEST_CREEPS))
    flickers = number((steps[:, 1:] == -steps[:, :-1]) & single[:, 1:]) > _FLICKER_SHARE * changes
    square = quantum**2 * (span > _FEWEST_LEVELS * quantum)
    return creeps * square / 12, flickers * square / 4
