"""The level of white noise in a series with missing values.

Closing the gaps keeps the noise white, but breaks up an oscillation, which then looks like noise.
Bridging them does the opposite. The values that are really there, at their true distances, decide.
"""

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.noise.series.level import stretch_levels
from bayesden.spectral.gaps import bridge_gaps

# Gaps up to this long are bridged; longer ones are cut out.
_SHORT_GAP = 16
# Bridging says something about the top of the spectrum only if this share of values are adjacent.
# With the second share present, it hardly colours the noise.
_ADJACENT_SHARE, _NEARLY_WHOLE = 0.3, 0.75
# Pairs of values up to this many places apart are compared, and runs up to this length.
_MOST_LAG, _LONGEST_RUN = 32, 8
# A comparison needs this many cases for each value in it, and uses at most the second number.
_FEWEST_CASES, _MOST_CASES = 6, 4096
# A level is refuted by a bound under this share of it.
_REFUTED = 0.9
# With its gaps closed, any fast signal looks like noise of more than this share of its deviation.
_SCATTERED_NOISE = 0.8


def noise_across_gaps(column: Floats) -> Floats:
    """The standard deviation at each sample of one column, in which NaN marks gaps."""
    rows = np.arange(len(column))
    there = ~np.isnan(column)
    times = np.flatnonzero(there)
    values = column[times]
    centres, levels = stretch_levels(values[None])
    deviation = np.interp(rows, times[centres], levels[0])
    level = np.sqrt(np.mean(deviation[times] ** 2))
    spacings = np.diff(times, prepend=times[0])
    places = np.cumsum(np.where(spacings > _SHORT_GAP, 1, spacings))
    present = len(places) / (places[-1] + 1)
    adjacent = np.mean(spacings == 1)
    # A sensor that fills every tenth row is a whole series at a lower rate.
    if not level or np.mean(spacings[1:] == np.median(spacings)) == 1:
        return deviation

    bound = np.inf
    if present < _NEARLY_WHOLE or adjacent < _ADJACENT_SHARE:
        patterns = [np.arange(length) for length in range(2, _LONGEST_RUN + 1)]
        patterns += [np.array([0, lag]) for lag in range(2, _MOST_LAG + 1)]
        centred = column - values.mean()
        bound = min(_least_spread(centred, there, pattern) for pattern in patterns)
        if level > _SCATTERED_NOISE * values.std() and bound > _REFUTED * level:
            return np.zeros(len(column))
    refuted = bound < _REFUTED * level
    if adjacent < _ADJACENT_SHARE:
        return deviation * (not refuted)
    if refuted or _NEARLY_WHOLE <= present < 1:
        spread = np.full((1, places[-1] + 1), np.nan)
        spread[0, places] = values
        centres, levels = stretch_levels(bridge_gaps(spread))
        # Bridging thins the noise's variance by the share present squared, or at most cubed.
        if np.sqrt(np.mean(levels**2)) / present > bound:
            return np.zeros(len(column))
        bridged = np.interp(rows, np.interp(centres, places, times), levels[0])
        deviation = np.minimum(deviation, np.minimum(bridged / present**1.5, bound))
    return deviation


def _least_spread(centred: Floats, there: Mask, pattern: Integers) -> float:
    """The most noise in values that lie as far apart as `pattern`, by Pisarenko's bound.

    White noise spreads them in every direction, and an oscillation only in some.
    """
    count = max(0, len(centred) - pattern[-1])
    starts = np.flatnonzero(np.logical_and.reduce([there[at : at + count] for at in pattern]))
    if len(starts) < _FEWEST_CASES * len(pattern):
        return np.inf
    cases = centred[starts[:: 1 + len(starts) // _MOST_CASES, None] + pattern]
    least = np.linalg.svd(cases, compute_uv=False)[-1]
    # Chance lowers the least singular value by the root of the width, and by a standard error.
    return float(least / (np.sqrt(len(cases)) - np.sqrt(len(pattern)) - 1))
