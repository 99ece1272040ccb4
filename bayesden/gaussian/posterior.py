"""The one solver for y = H·θ + w. It factors, and never inverts.

A QR factorisation reduces the whitened rows to a triangle. Coefficients with a flat prior are
solved from that triangle. For the others, one SVD makes the model diagonal, and each direction is
shrunk by the Wiener gain. Any number of variances can then be tried without the rows.
"""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.errors import BayesdenError
from bayesden.gaussian.bases import Basis
from bayesden.gaussian.correlation import White
from bayesden.gaussian.em import Coefficients
from bayesden.gaussian.factors import decompose, graded, product, reduce_rows, upper_triangle
from bayesden.gaussian.quadrature import integrate
from bayesden.gaussian.shrinkage import wiener_gain

# A singular value this small beside its columns is their rounding. NIST's Filip has 6e-10.
COLLINEAR = 1e-13
# A column with less than this part in a collinear combination is not named as a cause.
CULPRIT_SHARE = 1e-4
MOST_CULPRITS = 8
# Beyond the prior variances that the rows suggest by this factor, the gains no longer change.
VARIANCE_MARGIN = 100
VARIANCE_POINTS = 48
NEEDS_PRIOR = "or add a prior with --prior-var, --method ridge or --method em"


class Prior(NamedTuple):
    """θ = mean + root·z with z ~ N(0, v·I), except that `flat` coefficients may be anything."""

    mean: Floats
    root: Floats
    flat: Mask


class Posterior(NamedTuple):
    """θ ~ N(mean, root·rootᵀ). Predictions are accurate from the working coefficients' own."""

    mean: Floats
    root: Floats
    working_mean: Floats
    working_root: Floats
    determined: float  # how many coefficients the data decide: the sum of the gains

    def mixed(self, matrix: Floats) -> "Posterior":
        """With both roots multiplied by `matrix`."""
        root, working_root = product(self.root, matrix), product(self.working_root, matrix)
        return self._replace(root=root, working_root=working_root)


class Solver:
    """The model, diagonalised for one prior and one correlation of the noise."""

    def __init__(self, basis: Basis, x: Floats, y: Floats, correlation: White, prior: Prior):
        self._basis, self._prior = basis, prior
        self._flat = flat = int(prior.flat.sum())
        if len(y) < flat:
            raise BayesdenError(
                f"there are fewer rows ({len(y)}) than unknown coefficients ({flat})",
                f"add rows, fit fewer terms, {NEEDS_PRIOR if len(y) else 'or give --prior-var'}",
            )
        width = len(basis.names) + 1
        blocks = correlation.whitened(lambda rows: basis.columns(x[rows], y[rows]), width)
        reduced = reduce_rows(blocks, len(y), width)
        design, response = reduced[:, :-1], reduced[:, -1]

        # Turn the working columns so that the first `flat` of them span what the prior leaves free.
        self._turn = np.linalg.qr(basis.to_working[:, prior.flat], mode="complete").Q
        self._start = basis.to_working @ prior.mean
        turned = np.column_stack((product(design, self._turn), response - design @ self._start))
        self._triangle = upper_triangle(turned)
        sizes = np.linalg.norm(turned[:, :-1], axis=0) * (basis.rounding @ np.abs(self._turn))
        self._check_collinearity(sizes[:flat])

        self._diagonalise(sizes[flat:], len(y) - flat)
        # An exact fit leaves rounding error, which keeps the evidence finite.
        rounding = np.finfo(float).eps ** 2 * (response @ response) / max(len(y), 1)
        np.maximum(self.spectrum.energies, rounding, out=self.spectrum.energies)
        self._log_volume = correlation.log_determinant / 2
        if flat == 1:
            self._log_volume += np.log(abs(self._triangle[0, 0]) / np.sqrt(len(y)))

    def posterior(self, prior_variance: float, noise: float, learned: bool = False) -> Posterior:
        """If the prior variance was `learned`, the spread is averaged over all likely ones."""
        flat, singular, seen = self._flat, self._singular, slice(self._singular.size)
        priors, weights = np.array([prior_variance]), np.ones(1)
        if learned and singular.size and noise:
            others, chances = self._likely_variances(noise)
            priors, weights = np.append(priors, others), np.append(0, chances)

        # For each prior variance, each direction's posterior. Those unseen keep their prior.
        gain = wiener_gain(np.outer(priors, singular**2), noise)
        variances = np.outer(priors, np.ones(self._directions.shape[1]))
        means = np.zeros_like(variances)
        means[:, seen] = gain * self._projections / singular
        variances[:, seen] = gain * noise / singular**2
        shifts = upper_triangle(np.sqrt(weights[1:, None]) * (means[1:] - means[0]))

        # Column 0 is the mean. The others are the root: the flat part, the shifts, each direction.
        leading = np.vstack((means[0], np.zeros((flat, means.shape[1])), shifts)).T
        shrunk, stated = (
            np.hstack((directions @ leading, directions * np.sqrt(weights @ variances)))
            for directions in (self._working_directions, self._directions)
        )
        targets = -self._triangle[:flat, flat:-1] @ shrunk
        targets[:, 0] += self._triangle[:flat, -1]
        targets[:, 1 : flat + 1] = np.sqrt(noise) * np.eye(flat)
        free = np.linalg.solve(self._triangle[:flat, :flat], targets)
        working = product(self._turn, np.vstack((free, shrunk)))
        working[:, 0] += self._start
        stated[:, 0] += self._prior.mean
        stated[self._prior.flat] = product(self._basis.from_working[self._prior.flat], working)
        determined = flat + float(gain[0].sum())
        return Posterior(stated[:, 0], stated[:, 1:], working[:, 0], working[:, 1:], determined)

    def misfit(self, prior_variance: float, noise_variance: float) -> float:
        """χ² of the rows and the prior together, at the posterior's mean."""
        energies, counts, signal, _ = self.spectrum
        return float(counts @ (energies / (prior_variance * signal + noise_variance)))

    def log_evidence(self, prior_variance: float, noise_variance: float) -> float:
        """log p(y). Beside a flat intercept, it is that of y's N − 1 orthonormal contrasts."""
        energies, counts, signal, _ = (column[self.spectrum.counts > 0] for column in self.spectrum)
        total = prior_variance * signal + noise_variance
        if not total.all():
            return np.inf  # All rows are exactly as the prior's mean has them.
        return float(
            -counts @ (np.log(2 * np.pi * total) + energies / total) / 2 - self._log_volume
        )

    def _likely_variances(self, noise: float) -> tuple[Floats, Floats]:
        """And their weights, under a flat prior: that covers even one weak coefficient."""
        energies, _, signal, _ = (column[:-1] for column in self.spectrum)

        def log_density(logs: Floats) -> Floats:
            totals = np.outer(np.exp(logs), signal) + noise
            return logs - (np.log(totals) + energies / totals).sum(axis=1) / 2

        lowest = np.log(noise / signal.max() / signal.size / VARIANCE_MARGIN)
        highest = np.log(np.max((energies + noise) / signal) * VARIANCE_MARGIN)
        logs, weights, _ = integrate(log_density, lowest, highest, VARIANCE_POINTS)
        return np.exp(logs), weights

    def _diagonalise(self, sizes: Floats, rows: int) -> None:
        flat = self._flat
        design, response = self._triangle[flat:, flat:-1], self._triangle[flat:, -1]
        to_turned = product(self._turn[:, flat:].T, self._basis.to_working)
        # Any rotation of a root is a root. A triangular one keeps large effects out of small ones.
        stated_root, _ = graded(self._prior.root, sizes @ np.abs(to_turned))
        root, rotation = graded(product(to_turned, stated_root), sizes)
        singular, right, projections = decompose(product(design, root), response)

        real = singular > COLLINEAR * (sizes @ np.abs(root) @ np.abs(right))
        order = np.argsort(~real, kind="stable")
        self._directions = product(product(stated_root, rotation), right[:, order])
        self._working_directions = product(root, right[:, order])
        seen = order[: min(int(real.sum()), rows)]
        self._singular, self._projections = singular[seen], projections[seen]
        rest, unseen = np.delete(projections, seen), rows - seen.size
        # Its last entry is the residual: all the directions that the design does not span.
        self.spectrum = Coefficients(
            energies=np.append(self._projections**2, rest @ rest / max(unseen, 1)),
            counts=np.append(np.ones(seen.size), unseen),
            signal=np.append(self._singular**2, 0),
            noise=np.ones(seen.size + 1),
        )

    def _check_collinearity(self, sizes: Floats) -> None:
        flat = self._flat
        balanced = self._triangle[:flat, :flat] / np.where(sizes > 0, sizes, 1)
        if not flat or np.linalg.svd(balanced, compute_uv=False)[-1] > COLLINEAR:
            return
        parts = np.abs(self._turn[:, :flat] @ np.linalg.svd(balanced).Vh[-1]) / self._basis.rounding
        culprits = np.flatnonzero(parts > CULPRIT_SHARE * parts.max())
        names = [self._basis.names[j] for j in culprits if j != self._basis.intercept]
        if len(names) == 1:
            problem = f"the column {names[0]} is constant, so it is collinear with the intercept"
            if self._basis.intercept is None:
                problem = f"the column {names[0]} is all zero, so it is collinear with any other"
            raise BayesdenError(problem, f"leave it out, {NEEDS_PRIOR}")
        listed = ", ".join(names[:MOST_CULPRITS]) + ", …" * (len(names) > MOST_CULPRITS)
        raise BayesdenError(
            f"the columns {listed} are collinear: in these rows, one follows from the others",
            f"leave one out, fit fewer terms, {NEEDS_PRIOR}",
        )
