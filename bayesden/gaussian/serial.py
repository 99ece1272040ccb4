"""The evidence that a fit's noise is AR(1), and that it also wanders slowly.

Both are weighed on A = [H·root, residual] / σ, from a fit whose covariance is root·rootᵀ.
A correlation C of the noise enters the evidence only through AᵀC⁻¹A and det C.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from bayesden.arrays import Floats
from bayesden.gaussian.correlation import (
    Autoregressive,
    Grouped,
    Groups,
    Rows,
    White,
    gram,
    row_blocks,
    steps_between,
)
from bayesden.gaussian.quadrature import integrate

FEWEST_ROWS = 10  # to spare: with fewer, chance would choose between white and correlated noise
_REACH, _POINTS = 6.0, 17  # ρ = tanh z is sought up to this z, within 10⁻⁵ of a random walk
_ROUNDING = 1e-10  # in a Gram matrix of A, whose entries are about 1
_RATIO_NATS = 10  # the range of the prior on the ratio of the variances between and within groups

# Wander is a sum of the record's slowest cosines: up to so many, with so many times to each.
_COSINES, _TIMES_PER_COSINE = 16, 3
# Its spectrum is flat up to one of these cosines, and then falls as a random walk's does.
_CORNERS = np.array([0.1, 8, 40])
_MOST_WANDER, _WANDER_POINTS = 30, 40  # the slowest cosine's variance, in σ²
_WANDER_NATS = 1.0  # of evidence, which noise with no wander seldom reaches


class Serial(NamedTuple):
    rho: float  # at the posterior mean of artanh ρ, from a prior that is uniform in ρ
    noise: White  # with that ρ
    log_bayes_factor: float  # against white noise
    degrees_of_freedom: float  # that the doubt about the noise leaves to a trend's variance


class Wander(NamedTuple):
    errors: Floats  # it adds (root·errors)(root·errors)ᵀ to the fit's covariance
    variance: float  # in σ²


class WhiteFit:
    """`misfit` is its χ². σ is integrated out over the rows' `contrasts`, or known if None."""

    def __init__(self, rows: Rows, count: int, width: int, misfit: float, contrasts: int | None):
        self._rows, self._count, self._width, self._contrasts = rows, count, width, contrasts
        # In white noise, the prior and the rows together have a diagonal Gram matrix.
        self._white = gram(map(rows, row_blocks(count, width)))
        self._prior = np.diag(np.append(np.ones(width - 1), misfit)) - self._white

    def weigh_rows(self, steps: Floats, scales: Floats) -> Serial:
        rho, evidence, degrees = self._weigh(_whitening(self._rows, self._width, steps), steps)
        return Serial(rho, Autoregressive(rho, steps, scales), evidence, degrees)

    def weigh_groups(self, groups: Groups) -> Serial | None:
        """AR(1) between the groups' means, and white within. None if too little is within."""
        count, steps = len(groups.sizes), steps_between(groups.times)
        scatter = gram(groups.deviations(self._rows, self._width))
        # The coefficients use up some rows within the groups, and some between them.
        spare_within = self._count - count - scatter[:-1, :-1].trace()
        spare = max(count - (self._white - scatter)[:-1, :-1].trace(), _ROUNDING)
        within = _refitted(scatter, self._width - 1)[0, 0] / max(spare_within, 1)
        if spare_within < FEWEST_ROWS or within < _ROUNDING:
            return None
        if spare < 1.5:  # One mean to spare cannot show how the means vary.
            return Serial(0.0, White(self._count), -np.inf, np.inf)
        of_means = _whitening(lambda part: groups.split(self._rows, part)[0], self._width, steps)

        def between(means: Floats) -> float:
            return float(max(means[-1, -1] / spare, _ROUNDING))

        def whitening(rho: float) -> tuple[Floats, float]:
            means, volume = of_means(rho)
            volume += count * np.log(between(means)) + (self._count - count) * np.log(within)
            return means / between(means) + scatter / within, volume + np.log(groups.sizes).sum()

        rho, evidence, degrees = self._weigh(whitening, steps)
        # Occam's factor for the fitted ratio of the two variances, by Laplace's approximation.
        evidence += min(0, np.log(4 * np.pi * (1 / spare + 1 / spare_within) / _RATIO_NATS**2) / 2)
        variance = between(of_means(rho)[0])
        total = variance + within * (1 - count / self._count)
        means = Autoregressive(rho, steps, np.full(count, np.sqrt(variance / total)))
        noise = Grouped(groups, means, np.sqrt(within / total))
        return Serial(rho, noise, evidence, 1 / (1 / degrees + 1 / spare))

    def _weigh(
        self, whitening: Callable[[float], tuple[Floats, float]], steps: Floats
    ) -> tuple[float, float, float]:
        def log_density(z: Floats) -> Floats:
            logs = [self._log_evidence(*whitening(rho)) for rho in np.tanh(z)]
            return logs + np.log((1 - np.tanh(z) ** 2) / 2)

        z, weights, log_integral = integrate(log_density, -_REACH, _REACH, _POINTS)
        # Satterthwaite's rule for a trend's precision, in a record so many correlation times long.
        lengths = (1 - np.tanh(z)) * steps.sum()
        logs = np.log(1 + lengths / 2 + lengths**2 / 12)
        doubt = weights @ (logs - weights @ logs) ** 2
        degrees = float(2 / np.clip(doubt, _ROUNDING, 2))  # Under one, intervals are of no use.
        evidence = log_integral - self._log_evidence(self._white, 0)
        return float(np.tanh(weights @ z)), evidence, degrees

    def _log_evidence(self, whitened: Floats, log_determinant: float) -> float:
        try:
            pivots = np.linalg.cholesky(self._prior + whitened).diagonal()
        except np.linalg.LinAlgError:
            return -np.inf  # Rounding, next to ρ = ±1.
        last = pivots[-1]
        misfit = last**2 / 2 if self._contrasts is None else self._contrasts * np.log(last)
        return float(-log_determinant / 2 - np.log(pivots[:-1]).sum() - misfit)


def weigh_wander(rows: Rows, width: int, times: Floats, noise: White) -> Wander | None:
    """The wander beside the `noise` of the fit, if there is evidence of any."""
    highest = min(_COSINES, len(np.unique(times)) // _TIMES_PER_COSINE)
    if highest < _TIMES_PER_COSINE:
        return None
    slowest = np.cos(np.pi * (times - times.min()) / np.ptp(times))

    def with_cosines(part: slice) -> Floats:
        # Chebyshev's Tₖ(cos a) = cos ka, at a fraction of a cosine's cost.
        return np.vstack((rows(part).T, chebvander(slowest[part], highest).T)).T

    whitened = gram(noise.whitened(with_cosines, width + highest + 1))
    left = _refitted(whitened, width - 1)
    shapes = (1 + _CORNERS[:, None] ** 2) / (np.arange(highest + 1) ** 2 + _CORNERS[:, None] ** 2)
    shapes[:, 0] = 1 / 2  # The constant has twice a cosine's mean square.

    # For each shape, the diagonal form gives the evidence at every size.
    roots = np.sqrt(shapes)
    signal, vectors = np.linalg.eigh(roots[:, :, None] * left[1:, 1:] * roots[:, None])
    energies = np.einsum("ci,cij->cj", roots * left[0, 1:], vectors) ** 2
    sizes = np.geomspace(1 / whitened[width + 1, width + 1], _MOST_WANDER, _WANDER_POINTS)
    totals = 1 + sizes[:, None, None] * signal.clip(0)
    logs = (sizes[:, None, None] * energies / totals - np.log(totals)).sum(axis=2) / 2
    weights = np.exp(logs - logs.max())
    if logs.max() + np.log(weights.mean()) < _WANDER_NATS:
        return None
    sd = np.sqrt(sizes) @ weights @ roots / weights.sum()  # each cosine's, by its posterior mean
    return Wander(whitened[: width - 1, width:] * sd, float(sd[1:] @ sd[1:] / 2))


def _whitening(rows: Rows, width: int, steps: Floats) -> Callable[[float], tuple[Floats, float]]:
    """AᵀC⁻¹A and log det C for any ρ, from one pass over the rows."""
    # Rows one step after another need only their Gram matrices. Those after a gap are kept.
    pairs, kept = np.zeros((2 * width, 2 * width)), []
    for part in row_blocks(len(steps), width):
        block, is_next = rows(slice(part.start, part.stop + 1)).T, steps[part] == 1
        paired = np.vstack((block[:, 1:], block[:, :-1]))
        kept.append(paired[:, ~is_next])
        paired[:, ~is_next] = 0
        pairs += paired @ paired.T
    (own, cross), (_, earlier) = pairs.reshape(2, width, 2, width).swapaxes(1, 2)
    (after, before), gaps = np.split(np.hstack(kept), 2), steps[steps != 1]
    first = gram([rows(slice(0, 1))])

    def whitening(rho: float) -> tuple[Floats, float]:
        carried = rho**gaps
        fresh = (after - carried * before) / np.sqrt(1 - carried**2)
        adjacent = (own - rho * (cross + cross.T) + rho**2 * earlier) / (1 - rho**2)
        volume = (len(steps) - len(gaps)) * np.log1p(-(rho**2)) + np.log1p(-(carried**2)).sum()
        return first + adjacent + fresh @ fresh.T, volume

    return whitening


def _refitted(gram: Floats, fitted: int) -> Floats:
    """The Gram matrix of what the first `fitted` columns leave of the others."""
    own, cross = gram[:fitted, :fitted] + _ROUNDING * np.eye(fitted), gram[:fitted, fitted:]
    return gram[fitted:, fitted:] - cross.T @ np.linalg.solve(own, cross)
