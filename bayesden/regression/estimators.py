"""Each method as a choice of the solver's two variances, in the noise that the evidence chooses."""

import math
from dataclasses import replace

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.gaussian.correlation import Groups, Rows, White
from bayesden.gaussian.covariance import covariance_root
from bayesden.gaussian.em import Learned, learn_prior_variance, learn_variances
from bayesden.gaussian.posterior import COLLINEAR, Posterior, Solver
from bayesden.gaussian.serial import FEWEST_ROWS, Serial, WhiteFit, weigh_wander
from bayesden.regression.model import Model
from bayesden.regression.result import Fit

# Noise this many times the residual's, in at least so many rows, is the prior's misfit, not chance.
CONFLICT_RATIO, CONFLICT_ROWS = 10, 5
# Below this, Student's intervals are wider than any use, and the noise is in effect unknown.
FEWEST_DEGREES = 0.5


def estimate(model: Model) -> Fit:
    noise = model.correlation
    solver, fit = _solve(model, noise)
    is_exact = fit.variance <= (COLLINEAR * np.abs(model.y).max(initial=0)) ** 2
    is_short = min(fit.rows, fit.degrees_of_freedom) < FEWEST_ROWS
    if not model.weighs_correlation or is_exact or is_short:
        return fit

    serial = _weigh_autoregression(solver, fit)
    if serial.log_bayes_factor > 0:
        noise = serial.noise
        _, fit = _solve(model, noise)
        degrees = 1 / (1 / fit.degrees_of_freedom + 1 / serial.degrees_of_freedom)
        fit = replace(fit, degrees_of_freedom=degrees, noise_ar=serial.rho)
    if math.isfinite(serial.log_bayes_factor):
        fit = replace(fit, log_bayes_factor=serial.log_bayes_factor)
    if model.variance is None:
        wander = weigh_wander(*_standardised(fit, fit.posterior), model.times, noise)
        if wander:
            wider = fit.posterior.mixed(np.hstack((np.eye(len(wander.errors)), wander.errors)))
            fit = replace(fit, posterior=wider, noise_wander=wander.variance * fit.variance)
    return fit


def _weigh_autoregression(solver: Solver, fit: Fit) -> Serial:
    model, method = fit.model, fit.model.settings.method
    variances = (fit.prior_variance or 0.0) if method in ("em", "ridge") else 1.0, fit.variance
    rows, width = _standardised(fit, solver.posterior(*variances))
    contrasts = fit.rows - int(model.prior.flat.sum()) if model.variance is None else None
    white = WhiteFit(rows, fit.rows, width, solver.misfit(*variances), contrasts)
    groups = Groups(model.times)
    has_groups = model.variance is None and len(groups.sizes) < fit.rows
    grouped = white.weigh_groups(groups) if has_groups else None
    return grouped or white.weigh_rows(model.steps, model.scales)


def _standardised(fit: Fit, posterior: Posterior) -> tuple[Rows, int]:
    """[H·root, residual] over each row's sd, and its width."""
    model, root = fit.model, posterior.working_root
    to_columns = np.block([[root, -posterior.working_mean[:, None]], [np.zeros(root.shape[1]), 1]])
    sd = math.sqrt(fit.variance) * model.scales

    def rows(part: slice) -> Floats:
        return (to_columns.T @ model.basis.columns(model.x[part], model.y[part]).T / sd[part]).T

    return rows, root.shape[1] + 1


def _solve(model: Model, correlation: White) -> tuple[Solver, Fit]:
    settings, rows, warnings = model.settings, len(model.y), list[str]()
    if left_out := len(model.all_x) - rows:
        warnings.append(f"left out {left_out:,} of {len(model.all_x):,} rows for missing values")
    solver = Solver(model.basis, model.x, model.y, correlation, model.prior)
    learned = evidence = degrees = None
    if settings.method == "em":
        learned = _learn_both(solver, model, warnings)
        prior: float | None = learned.prior_variance
        noise = model.variance or learned.noise_variance
        posterior = solver.posterior(learned.prior_variance, noise, learned=True)
        evidence = solver.log_evidence(learned.prior_variance, noise)
    elif settings.method in ("ls", "ridge"):
        # A penalty λ is a prior of variance σ²/λ. The estimate then does not depend on σ², which
        # is estimated as the penalised residual over the rows that flat coefficients leave.
        ratio = 1 / settings.lambda_ if settings.lambda_ else 0.0
        degrees = float(solver.spectrum.counts.sum())
        noise = model.variance or solver.misfit(ratio, 1.0) / max(degrees, 1)
        prior = noise * ratio if ratio else None
        posterior = _unweighted(solver, model, correlation, ratio, noise)
    else:  # Maximum likelihood, MAP and the posterior differ only in the prior.
        noise = model.variance or _learn_noise(solver, warnings)
        stated = np.unique([] if settings.prior_var is None else settings.prior_var)
        prior = float(stated[0]) if stated.size == 1 else None
        posterior = solver.posterior(1.0, noise)
        evidence = None if model.prior.flat.any() else solver.log_evidence(1.0, noise)

    degrees = (
        math.inf if model.variance else rows - posterior.determined if degrees is None else degrees
    )
    if degrees < FEWEST_DEGREES:
        warnings.append(
            f"the fit uses up all {rows} rows, so the noise is unknown and there are no "
            "intervals; add rows or give --noise-var"
        )
        noise, posterior = math.nan, posterior.mixed(np.full((posterior.root.shape[1], 1), np.nan))
    return solver, Fit(
        model,
        posterior,
        model.basis.names,
        posterior.mean,
        noise,
        degrees,
        prior,
        evidence,
        learned.iterations if learned else None,
        learned.converged if learned else None,
        warnings,
        settings.rho or None,
    )


def _learn_noise(solver: Solver, warnings: list[str]) -> float:
    """A band's problem with the roles swapped: what the prior adds is known, the rest shared."""
    energies, counts, signal, _ = solver.spectrum
    noise = _settled(learn_prior_variance(energies, counts, signal), warnings).prior_variance
    if counts[-1] >= CONFLICT_ROWS and noise > CONFLICT_RATIO * energies[-1]:
        warnings.append(
            f"the prior disagrees with the data: the noise variance is {noise:.3g} with it and "
            f"{energies[-1]:.3g} without; check --prior-mean, which covers the intercept too"
        )
    return noise


def _learn_both(solver: Solver, model: Model, warnings: list[str]) -> Learned:
    data, noise = solver.spectrum, model.variance
    signal = data.signal[data.counts > 0]
    if not noise and (not signal.size or (signal[0] and np.allclose(signal / signal[0], 1))):
        raise BayesdenError(
            "EM cannot tell signal from noise: these rows fit every split of the two equally well",
            "add rows or give --noise-var",
        )
    data = data._replace(noise=(noise or 1) * data.noise)
    learned = _settled(learn_variances(data, learn_noise=not noise), warnings)
    if not learned.prior_variance and not model.prior.flat.all():
        warnings.append(
            "EM found no signal above the noise: the prior variance went to 0, and the shrunk "
            "coefficients with it; their intervals show how large they could be"
        )
    return learned


def _settled(learned: Learned, warnings: list[str]) -> Learned:
    if not learned.converged:
        warnings.append(
            f"EM did not converge in {learned.iterations} iterations, and these are its last "
            "variances; give --noise-var, or add rows"
        )
    return learned


def _unweighted(
    solver: Solver, model: Model, correlation: White, ratio: float, noise: float
) -> Posterior:
    """Least squares and ridge weigh all rows alike. Only their errors follow the noise."""
    is_white = type(correlation) is White
    if not is_white:
        solver = Solver(model.basis, model.x, model.y, White(len(model.y)), model.prior)
    posterior = solver.posterior(ratio, 1.0)
    errors: Floats = np.eye(posterior.root.shape[1])
    if not is_white:
        # The sandwich: in the error's covariance, the noise's true share replaces its white one.
        response = model.basis.columns(model.x) @ posterior.working_root
        coloured = correlation.coloured(response)
        filling = errors - response.T @ response + coloured.T @ coloured
        errors = covariance_root(filling, "the covariance of the errors")
    return posterior.mixed(math.sqrt(noise) * errors)
