"""Runs of equal values, which say nothing of the noise."""

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.dsp.quantiles import quantile

# A run of this many equal values is exact if, of as many values on either side, at most this share
# are repeats. Among more repeats it may be chance, as with low counts or a quantised signal.
_SHORTEST_CONSTANT, _REPEATS_AROUND = 8, 0.25
# Where most such runs are exact, so are runs of their values from this length on.
_SHORTEST_RETURN = 3
# A logger that outruns its sensor shows at least so many readings, each in at most so many rows.
_FEWEST_HELD, _LONGEST_HOLD = 24, 64
# It keeps time: the middle half of its runs differ by a row, or by this share.
_HOLD_JITTER = 0.2


def _run_starts(values: Floats) -> Integers:
    return np.flatnonzero(np.append(True, values[1:] != values[:-1]))


def constant_stretches(values: Floats) -> Mask:
    """Such as the zeros of solar power at night, or a sensor at the end of its range."""
    reach = _SHORTEST_CONSTANT - 1
    if not (values[reach:] == values[:-reach]).any():
        return np.zeros(len(values), bool)
    starts = _run_starts(values)
    lengths = np.diff(starts, append=len(values))
    repeats = np.append(0, np.cumsum(values[1:] == values[:-1]))
    last = starts + lengths - 1
    before = np.maximum(starts - _SHORTEST_CONSTANT, 0)
    after = np.minimum(last + _SHORTEST_CONSTANT, len(values) - 1)
    around = repeats[starts] - repeats[before] + repeats[after] - repeats[last]
    lively = around < _REPEATS_AROUND * (starts - before + after - last)
    long = lengths >= _SHORTEST_CONSTANT
    exact = long & lively
    if exact.sum() > long.sum() / 2:
        # A short night is a night too.
        exact |= np.isin(values[starts], values[starts[exact]]) & (lengths >= _SHORTEST_RETURN)
    return np.repeat(exact, lengths)


def held_readings(column: Floats) -> Integers:
    """If each reading is logged several times over, the row where each row's value first came.

    Otherwise it is empty.
    """
    present = ~np.isnan(column)
    values, nothing = column[present], np.zeros(0, int)
    if not (values[1:] == values[:-1]).any():
        return nothing
    starts = _run_starts(values)
    lengths = np.diff(starts, append=len(values))
    mean = lengths.mean()
    if len(starts) < _FEWEST_HELD or mean > _LONGEST_HOLD:
        return nothing
    # Repeats by chance would give geometric lengths, whose variance is mean·(mean − 1).
    if lengths.var() >= mean * (mean - 1) / 2:
        return nothing
    shorter, longer = quantile(1.0 * lengths, np.array([0.25, 0.75]))
    if longer - shorter > max(1, _HOLD_JITTER * mean):
        return nothing
    sources = np.arange(len(column))
    sources[present] = np.repeat(sources[present][starts], lengths)
    return sources
