"""The evidence that a fit's noise is AR(1) and not white."""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.gaussian.correlation import Rows, row_blocks
from bayesden.gaussian.quadrature import integrate

# ρ = tanh z is sought up to this z, which is within 10⁻⁵ of a random walk.
_REACH = 6.0
_POINTS = 17


class SerialCorrelation(NamedTuple):
    rho: float  # the posterior mean, from a uniform prior
    log_bayes_factor: float  # against white noise
    # What the doubt about ρ leaves to a trend's variance, by Satterthwaite's rule.
    degrees_of_freedom: float


def weigh_correlation(
    rows: Rows, width: int, steps: Floats, misfit: float, contrasts: int | None
) -> SerialCorrelation:
    """From the fit in white noise: `rows` gives A = [H·root, residual] / σ, with χ² = `misfit`.

    In those units, the prior and the rows together have the Gram matrix diag(1, …, 1, χ²).
    Correlated noise only replaces the rows' part AᵀA by AᵀC⁻¹A, so one pass serves every ρ.
    σ is integrated out over the rows' `contrasts`, or is known if they are None.
    """
    # Rows one step after another need only their Gram matrices. Those after a gap are kept.
    own, cross, earlier = np.zeros((3, width, width))
    kept = []
    for part in row_blocks(len(steps), width):
        block, is_next = rows(slice(part.start, part.stop + 1)), steps[part] == 1
        kept.append(np.stack((block[1:][~is_next], block[:-1][~is_next])))
        after, before = block[1:][is_next], block[:-1][is_next]
        own += after.T @ after
        cross += after.T @ before
        earlier += before.T @ before
    (after, before), gaps = np.hstack(kept), steps[steps != 1, None]
    rest = np.diag(np.append(np.ones(width - 1), misfit)) - own - after.T @ after
    cross += cross.T

    def log_evidence(rho: float) -> float:
        carried = rho**gaps
        whitened = (after - carried * before) / np.sqrt(1 - carried**2)
        gram = rest + (own - rho * cross + rho**2 * earlier) / (1 - rho**2) + whitened.T @ whitened
        try:
            pivots = np.linalg.cholesky(gram).diagonal()
        except np.linalg.LinAlgError:
            return -np.inf  # Rounding, next to ρ = ±1.
        volume = (len(steps) - len(gaps)) * np.log1p(-(rho**2)) + np.log1p(-(carried**2)).sum()
        fit = pivots[-1] ** 2 / 2 if contrasts is None else contrasts * np.log(pivots[-1])
        return float(-volume / 2 - np.log(pivots[:-1]).sum() - fit)

    def log_density(z: Floats) -> Floats:
        return np.array([log_evidence(rho) + np.log((1 - rho**2) / 2) for rho in np.tanh(z)])

    z, weights, log_integral = integrate(log_density, -_REACH, _REACH, _POINTS)
    # A trend's precision, in a record that is this many correlation times long.
    lengths = (1 - np.tanh(z)) * steps.sum()
    logs = np.log(1 + lengths / 2 + lengths**2 / 12)
    doubt = weights @ (logs - weights @ logs) ** 2
    return SerialCorrelation(
        float(weights @ np.tanh(z)), log_integral - log_evidence(0.0), float(2 / doubt)
    )
