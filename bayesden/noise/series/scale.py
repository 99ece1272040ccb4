"""How the noise's standard deviation changes with the signal's level, and in time.

It is read from the median size of high-order differences, in groups of like level or like time.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Floats, Integers, Mask
from bayesden.dsp.quantiles import quantile, robust_deviation
from bayesden.noise.series.differences import divided_differences

# Noise shows alike in differences of both orders. A signal shows far more in one of them.
_LOW_ORDER, _ORDER = 2, 6
# Windows that start closer than this say much the same, and more of them than this add nothing.
_LEAST_STRIDE, _MOST_WINDOWS = 2, 1 << 15
# The standard error of a group's logarithm is this over the root of its count, and no less than the
# second figure, since no law fits exactly. Departures of up to the third are put down to chance.
_ERROR, _LEAST_ERROR, _CHANCE = 1.4, 0.03, 3.0
# Groups of like level double in size from this at either extreme.
_SMALLEST_GROUP = 12
# The sd is a power of the level's distance from an origin this many ranges beyond either extreme.
_ORIGINS, _HIGHEST_POWER = np.geomspace(1e-4, 10, 16), 6
# The level is averaged over whichever of these many readings explains most.
_SMOOTHINGS = (1, 7, 25, 101)
# A law must lower χ² by this much.
_SIGNIFICANT = 20
# Groups of like time: this many, as far as these bounds on their readings allow.
_STRETCHES, _STRETCH = 8, (512, 8192)
# No group is taken to be quieter or louder than the typical one by more than this factor.
_WIDEST_RANGE = 300
# Dividing by a true scale leaves at most this share of the heavy tails, plus this for chance.
_TAILS_LEFT, _TAILS_BY_CHANCE = 0.35, 0.06


class _Groups(NamedTuple):
    # (rows, groups): the log of each one's scale over the typical, and whether no signal shows.
    logs: Floats
    quiet: Mask
    # (groups,)
    errors: Floats
    middles: Integers


def noise_scale(values: Floats, times: Integers) -> tuple[Floats, Floats]:
    """The relative scale at each of (rows, readings), and the sd that differences show at 1."""
    rows, count = values.shape
    stride = max(_LEAST_STRIDE, count // _MOST_WINDOWS)
    scale = np.ones(values.shape)
    if count < 8 * stride * _SMALLEST_GROUP:
        return scale, np.zeros(rows)
    inner = slice((_ORDER - _LOW_ORDER) // 2, (_LOW_ORDER - _ORDER) // 2)
    low = divided_differences(values[:, inner], times[inner], _LOW_ORDER, stride)
    sizes = np.abs([low, divided_differences(values, times, _ORDER, stride)])
    centres = _ORDER // 2 + stride * np.arange(sizes.shape[2])
    tails = _tails(sizes[1])

    groups, _ = _by_level(_levels(values, stride), sizes)
    misfit = np.sum((groups.logs / groups.errors) ** 2, axis=1, where=groups.quiet)
    for row in np.flatnonzero(misfit > _SIGNIFICANT + len(groups.errors) / 2):
        scale[row] = _following_level(values[row], sizes[:, row], centres)
        sizes[:, row] /= scale[row, centres]

    stretches = max(1, count // int(np.clip(count // _STRETCHES, *_STRETCH)))
    groups = _grouped(sizes, np.linspace(0, len(centres), stretches + 1).astype(int))
    chance = _CHANCE * groups.errors
    # The non-negative garrote: nothing within chance, and nearly all of what is far beyond it.
    logs = groups.logs * (1 - (chance / np.maximum(np.abs(groups.logs), chance)) ** 2)
    for row in np.flatnonzero((logs * groups.quiet).any(axis=1)):
        quiet = groups.quiet[row]
        known = centres[groups.middles[quiet]], logs[row, quiet]
        drift = np.exp(np.interp(np.arange(count), *known))
        scale[row] *= drift
        sizes[:, row] /= drift[centres]

    # Bursts of signal also swell the differences, but neither level nor time accounts for them.
    scale[_tails(sizes[1]) > _TAILS_LEFT * tails + _TAILS_BY_CHANCE] = 1
    return scale, robust_deviation(sizes[1])


def shown_deviation(correlation: Floats) -> Floats:
    """(rows,): what `noise_scale` would show of unit noise with these autocorrelations."""
    weights = np.diff(np.eye(_ORDER + 1), _ORDER)[:, 0]
    overlap = np.correlate(weights, weights, "full")[_ORDER:] / (weights @ weights)
    return np.sqrt(np.maximum(2 * correlation[:, : _ORDER + 1] @ overlap - 1, 0))


def _levels(values: Floats, stride: int) -> Floats:
    """The mean of each window without its two extremes, which a spike does not move."""
    windows = np.moveaxis(sliding_window_view(values, _ORDER + 1, axis=1)[:, ::stride], 2, 0).copy()
    return (windows.sum(axis=0) - windows.max(axis=0) - windows.min(axis=0)) / (_ORDER - 1)


def _following_level(values: Floats, sizes: Floats, centres: Integers) -> Floats:
    """The power law that fits one row best, at each reading. Counts have a power of ½."""
    local = np.pad(_levels(values[None], 1)[0], _ORDER // 2, "edge")
    best, scale = float(_SIGNIFICANT), np.ones(len(values))
    for width in _SMOOTHINGS:
        level = np.convolve(np.pad(local, width // 2, "reflect"), np.ones(width), "valid")
        groups, (known,) = _by_level(level[None, centres], sizes[:, None])
        weights = groups.quiet[0] / groups.errors**2
        if known[0] == known[-1] or not weights.any():
            continue
        for ends in (known[[0, -1]], known[[-1, 0]]):
            distances = np.log(_ORIGINS[:, None] + (known - ends[0]) / (ends[1] - ends[0]))
            centred = distances - (distances @ weights)[:, None] / weights.sum()
            along, squares = centred @ (weights * groups.logs[0]), centred**2 @ weights
            powers = np.clip(along / (squares + 1e-9), 0, _HIGHEST_POWER)
            explained = powers * (2 * along - powers * squares)
            if explained[at := explained.argmax()] > best:
                share = np.clip((level - ends[0]) / (ends[1] - ends[0]), 0, 1)
                best, scale = explained[at], (_ORIGINS[at] + share) ** powers[at]
    return np.maximum(scale / scale.mean(), 1 / _WIDEST_RANGE)


def _by_level(levels: Floats, sizes: Floats) -> tuple[_Groups, Floats]:
    """Also each group's level, as (rows, groups)."""
    order, windows = np.argsort(levels, axis=1), levels.shape[1]
    ends = _SMALLEST_GROUP << np.arange((windows // (3 * _SMALLEST_GROUP)).bit_length())
    edges = np.concatenate([[0], ends, [windows // 2], windows - ends[::-1], [windows]])
    groups = _grouped(np.take_along_axis(sizes, order[None], axis=2), edges)
    return groups, np.take_along_axis(levels, order[:, groups.middles], axis=1)


def _grouped(sizes: Floats, edges: Integers) -> _Groups:
    """From (2, rows, windows) of both orders."""
    medians = np.stack([quantile(sizes[..., low:high], 0.5) for low, high in pairwise(edges)], -1)
    typical = quantile(sizes, 0.5)[..., None]
    ratios = np.divide(medians, typical, out=np.ones_like(medians), where=typical > 0)
    low, high = np.log(ratios.clip(1 / _WIDEST_RANGE, _WIDEST_RANGE))
    errors = np.hypot(_ERROR / np.sqrt(np.diff(edges)), _LEAST_ERROR)
    quiet = np.abs(low - high) < _CHANCE * errors
    return _Groups((low + high) / 2, quiet, errors, (edges[:-1] + edges[1:]) // 2)


def _tails(sizes: Floats) -> Floats:
    """(rows,): the logarithm of the mean size over the median, less that of normal values."""
    median = robust_deviation(sizes) * np.sqrt(2 / np.pi)
    return np.log(np.divide(sizes.mean(axis=1), median, out=np.ones_like(median), where=median > 0))
