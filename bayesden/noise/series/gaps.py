"""The level of white noise in a series with missing values.

Closing the gaps keeps the noise white, but breaks up an oscillation, which then looks like noise.
Bridging them does the opposite. The values that are really there, at their true distances, decide.
"""

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.dsp.gaps import bridge_gaps
from bayesden.noise.series.level import stretch_levels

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
# With many gaps closed, any fast signal looks like noise: successive values correlate by less than
# the first figure, and the level is over the second as a share of their deviation.
_UNCORRELATED, _MOSTLY_NOISE = 0.4, 0.4


def noise_across_gaps(column: Floats) -> Floats:
    """The standard deviation at each sample of one column, in which NaN marks gaps."""
    times = np.flatnonzero(~np.isnan(column))
    values = column[times]
    centres, levels = stretch_levels(values[None])
    closed = np.interp(np.arange(len(column)), times[centres], levels[0])
    spacings = np.diff(times)
    # A sensor that fills every tenth row is a whole series at a lower rate.
    if not closed.any() or np.ptp(spacings) == 0:
        return closed
    places = np.cumsum(np.append(0, np.where(spacings > _SHORT_GAP, 1, spacings)))
    present = len(places) / (places[-1] + 1)
    bridgeable = np.mean(spacings == 1) > _ADJACENT_SHARE

    def bridged() -> Floats:
        spread = np.full((1, places[-1] + 1), np.nan)
        spread[0, places] = values
        centres, levels = stretch_levels(bridge_gaps(spread))
        # Bridging thins the noise's variance by at most the cube of the share present.
        level = np.interp(np.arange(len(column)), np.interp(centres, places, times), levels[0])
        return np.minimum(level / present**1.5, closed)

    if bridgeable and present >= _NEARLY_WHOLE:
        return bridged() if present < 1 else closed

    deviation, nothing = closed, np.zeros(len(column))
    centred = column - values.mean()
    patterns = [np.arange(length) for length in range(2, _LONGEST_RUN + 1)]
    patterns += [np.array([0, lag]) for lag in range(2, _MOST_LAG + 1)]
    bound = min(_least_spread(centred, pattern) for pattern in patterns)
    if bound < _REFUTED * closed[times].mean():
        deviation = bridged() if bridgeable else nothing
        if bound < _REFUTED * deviation[times].mean():
            return nothing
    uncorrelated = np.mean(np.diff(values) ** 2) > 2 * (1 - _UNCORRELATED) * values.var()
    if uncorrelated and deviation[times].mean() > _MOSTLY_NOISE * values.std():
        return nothing
    return deviation


def _least_spread(centred: Floats, pattern: Integers) -> float:
    """The most noise in values that lie as far apart as `pattern`, by Pisarenko's bound.

    White noise spreads them in every direction, and an oscillation only in some.
    """
    count = max(0, len(centred) - pattern[-1])
    starts = np.flatnonzero(~np.isnan(sum(centred[at : at + count] for at in pattern)))
    if len(starts) < _FEWEST_CASES * len(pattern):
        return np.inf
    cases = centred[starts[:: 1 + len(starts) // _MOST_CASES, None] + pattern]
    least = np.linalg.svd(cases, compute_uv=False)[-1]
    # Chance lowers the least singular value by the root of the width, and by a standard error.
    return float(least / (np.sqrt(len(cases)) - np.sqrt(len(pattern)) - 1))
