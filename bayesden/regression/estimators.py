"""Each method as a choice of the solver's two variances."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.gaussian.correlation import White
from bayesden.gaussian.covariance import covariance_root
from bayesden.gaussian.em import Coefficients, Learned, learn_prior_variance, learn_variances
from bayesden.gaussian.posterior import COLLINEAR, Posterior, Solver
from bayesden.gaussian.serial import SerialCorrelation, weigh_correlation
from bayesden.regression.model import Model
from bayesden.regression.settings import Settings

# Noise this many times the residual's, in at least so many rows, is the prior's misfit, not chance.
CONFLICT_RATIO = 10
CONFLICT_ROWS = 5
# Below this, Student's intervals are wider than any use, and the noise is in effect unknown.
FEWEST_DEGREES = 0.5
# With fewer rows to spare, chance would choose between white and correlated noise.
CORRELATION_ROWS = 10


class Estimate(NamedTuple):
    posterior: Posterior
    noise_variance: float  # NaN if the rows cannot tell
    degrees_of_freedom: float  # of the noise: infinite if it was given
    prior_variance: float | None = None
    log_evidence: float | None = None
    learned: Learned | None = None
    warnings: tuple[str, ...] = ()
    rho: float = 0.0
    log_bayes_factor: float | None = None  # of AR(1) noise against white, if they were weighed


def estimate(model: Model, settings: Settings) -> Estimate:
    # Weighted for correlation, a slope over a coarse time would rest on the few rows where that
    # changes. Least squares has no such bias, and under a flat prior can take its place.
    unweighted = (
        model.order == "coarse time" and settings.noise_ar is None and model.prior.flat.all()
    )
    weighs_correlation = settings.weighs_correlation(model.order == "time" or bool(unweighted))
    rho = 0.0 if weighs_correlation else float(settings.noise_ar or 0)
    solver, result = _solve(model, settings, rho)
    if result.degrees_of_freedom < FEWEST_DEGREES:
        warning = (
            f"the fit uses up all {len(model.y)} rows, so the noise is unknown and there are no "
            "intervals; add rows or give --noise-var"
        )
        return result._replace(noise_variance=math.nan, warnings=(*result.warnings, warning))
    is_exact = result.noise_variance <= (COLLINEAR * np.abs(model.y).max(initial=0)) ** 2
    is_short = min(len(model.y), result.degrees_of_freedom) < CORRELATION_ROWS
    if not weighs_correlation or is_exact or is_short:
        return result
    serial = _weigh(model, solver, result)
    if serial.log_bayes_factor > 0:
        if unweighted:
            settings = replace(settings, method="ls", prior_var=None, prior_mean=None)
        result = _solve(model, settings, serial.rho)[1]
        degrees = 1 / (1 / result.degrees_of_freedom + 1 / serial.degrees_of_freedom)
        result = result._replace(degrees_of_freedom=degrees)
    return result._replace(log_bayes_factor=serial.log_bayes_factor)


def _solve(model: Model, settings: Settings, rho: float) -> tuple[Solver, Estimate]:
    correlation = model.correlation(rho)
    solver = Solver(model.basis, model.x, model.y, correlation, model.prior)
    if settings.method == "em":
        result = _learn_both(solver, model)
    elif settings.method in ("ls", "ridge"):
        result = _unweighted(solver, model, correlation, settings.lambda_)
    else:
        result = _given_prior(solver, model)
    return solver, result._replace(rho=rho)


def _weigh(model: Model, solver: Solver, white: Estimate) -> SerialCorrelation:
    variances = 1.0 if white.prior_variance is None else white.prior_variance, white.noise_variance
    mean, root = solver.posterior(*variances).working
    units = math.sqrt(white.noise_variance) * model.scales

    def rows(part: slice) -> Floats:
        columns = model.basis.columns(model.x[part])
        return np.column_stack((columns @ root, model.y[part] - columns @ mean)) / units[part, None]

    contrasts = len(model.y) - int(model.prior.flat.sum()) if model.noise.variance is None else None
    misfit = solver.misfit(*variances)
    return weigh_correlation(rows, root.shape[1] + 1, model.steps, misfit, contrasts)


def _given_prior(solver: Solver, model: Model) -> Estimate:
    """Maximum likelihood, MAP and the posterior, which differ only in the prior."""
    energies, counts, signal, _ = solver.spectrum
    noise = model.noise.variance
    warnings: tuple[str, ...] = ()
    if noise is None:
        # The band's problem with the roles swapped: what the prior adds is known, the rest shared.
        learned = learn_prior_variance(energies, counts, noise=signal)
        noise, warnings = learned.prior_variance, _unsettled(learned)
        if counts[-1] >= CONFLICT_ROWS and noise > CONFLICT_RATIO * energies[-1]:
            warnings += (
                f"the prior disagrees with the data: the noise variance is {noise:.3g} with it and "
                f"{energies[-1]:.3g} without; check --prior-mean, which covers the intercept too",
            )
    posterior = solver.posterior(1.0, noise)
    evidence = None if model.prior.flat.any() else solver.log_evidence(1.0, noise)
    return Estimate(posterior, noise, _degrees(model, posterior), None, evidence, None, warnings)


def _learn_both(solver: Solver, model: Model) -> Estimate:
    data, noise = solver.spectrum, model.noise.variance
    if noise is not None:
        learned = learn_variances(data._replace(noise=noise * data.noise), learn_noise=False)
    else:
        _check_separable(data)
        learned = learn_variances(data, learn_noise=True)
        noise = learned.noise_variance
    prior = learned.prior_variance
    warnings = _unsettled(learned)
    if not prior and not model.prior.flat.all():
        warnings += (
            "EM found no signal above the noise: the prior variance went to 0, and the shrunk "
            "coefficients with it; their intervals show how large they could be",
        )
    posterior = solver.averaged_posterior(prior, noise)
    evidence = solver.log_evidence(prior, noise)
    return Estimate(
        posterior, noise, _degrees(model, posterior), prior, evidence, learned, warnings
    )


def _unweighted(
    solver: Solver, model: Model, correlation: White, penalty: float | None
) -> Estimate:
    """Least squares and ridge, which weigh all rows alike whatever the noise.

    A penalty λ is a prior of variance σ²/λ. The estimate then does not depend on σ², and σ² has
    the conjugate estimate: the penalised residual over the rows that flat coefficients leave.
    """
    ratio = 1 / penalty if penalty else 0.0
    noise, degrees = model.noise.variance, math.inf
    if noise is None:
        degrees = float(solver.spectrum.counts.sum())
        noise = solver.misfit(ratio, 1.0) / max(degrees, 1)
    if type(correlation) is White:
        posterior = solver.posterior(ratio, 1.0)
        errors: Floats = np.eye(posterior.working.root.shape[1])
    else:
        unweighted = Solver(model.basis, model.x, model.y, White(len(model.y)), model.prior)
        posterior = unweighted.posterior(ratio, 1.0)
        # The sandwich: in the error's covariance, the noise's true share replaces its white one.
        response = model.basis.columns(model.x) @ posterior.working.root
        coloured = correlation.coloured(response)
        filling = np.eye(response.shape[1]) - response.T @ response + coloured.T @ coloured
        errors = covariance_root(filling, "the covariance of the errors")
    posterior = posterior.mixed(math.sqrt(noise) * errors)
    return Estimate(posterior, noise, degrees, noise * ratio if penalty else None)


def _degrees(model: Model, posterior: Posterior) -> float:
    return len(model.y) - posterior.determined if model.noise.variance is None else math.inf


def _check_separable(data: Coefficients) -> None:
    signal = data.signal[data.counts > 0]
    if not signal.size or (signal[0] and np.allclose(signal / signal[0], 1)):
        raise BayesdenError(
            "EM cannot tell signal from noise: these rows fit every split of the two equally well",
            "add rows or give --noise-var",
        )


def _unsettled(learned: Learned) -> tuple[str, ...]:
    if learned.converged:
        return ()
    return (
        f"EM did not converge in {learned.iterations} iterations, and these are its last "
        "variances; give --noise-var, or add rows",
    )
