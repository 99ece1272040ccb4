"""The posterior of one parameter, on a grid."""

from collections.abc import Callable

import numpy as np

from bayesden.arrays import Floats

# A Gaussian falls this far in log density at 4 standard deviations.
_NEGLIGIBLE_NATS = 8
# Each zoom narrows the grid to half or less, so these reach any peak that floats can show.
_MOST_ZOOMS = 30


def integrate(
    log_density: Callable[[Floats], Floats], low: float, high: float, count: int
) -> tuple[Floats, Floats, float]:
    """`count` even points across the density's bulk, their weights, and the log of its integral."""
    for _ in range(_MOST_ZOOMS):
        points, step = np.linspace(low, high, count, retstep=True)
        logs = log_density(points)
        first, last = np.flatnonzero(logs >= logs.max() - _NEGLIGIBLE_NATS)[[0, -1]]
        if last - first + 2 > count // 2:
            break
        low, high = points[max(first - 1, 0)], points[min(last + 1, count - 1)]
    weights = np.exp(logs - logs.max())
    return points, weights / weights.sum(), float(logs.max() + np.log(weights.sum() * step))
