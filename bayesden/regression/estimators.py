"""Each method as a choice of the solver's two variances, in the noise that the evidence chooses."""

import math

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.gaussian.correlation import Groups, Rows, White, gram
from bayesden.gaussian.covariance import covariance_root
from bayesden.gaussian.em import Learned, learn_prior_variance, learn_variances
from bayesden.gaussian.posterior import Posterior, Solver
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
    is_short = min(fit.rows, fit.degrees_of_freedom) < FEWEST_ROWS
    if not model.weighs_correlation or is_short or fit.is_exact:
        return fit
    serial = _weigh_autoregression(solver, fit)
    if serial.log_bayes_factor > 0:
        noise = serial.noise
        _, fit = _solve(model, noise)
        fit.noise_ar = serial.rho
        fit.degrees_of_freedom = 1 / (1 / fit.degrees_of_freedom + 1 / serial.degrees_of_freedom)
    if math.isfinite(serial.log_bayes_factor):
        fit.log_bayes_factor = serial.log_bayes_factor
    if model.variance is None:
        wander = weigh_wander(*_standardised(fit, fit.posterior), model.times, noise)
        if wander:
            fit.posterior = fit.posterior.mixed(np.c_[np.eye(len(wander.errors)), wander.errors])
            fit.noise_wander = wander.variance * fit.variance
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
    solver, fit = Solver(model.basis, model.x, model.y, correlation, model.prior), Fit(model)
    is_unweighted = model.settings.method in ("ls", "ridge")
    if is_unweighted:
        _unweighted(fit, solver, correlation)
    elif model.settings.method == "em":
        _learn_both(fit, solver)
    else:
        _given_prior(fit, solver)
    spent = model.prior.flat.sum() if is_unweighted else fit.effective_parameters
    fit.degrees_of_freedom = math.inf if model.variance else float(fit.rows - spent)
    if fit.degrees_of_freedom < FEWEST_DEGREES:
        fit.warnings.append(
            f"the fit uses up all {fit.rows} rows, so the noise is unknown and there are no "
            "intervals; add rows or give --noise-var"
        )
        fit.variance = math.nan
        fit.posterior = fit.posterior.mixed(np.full((fit.posterior.root.shape[1], 1), math.nan))
    return solver, fit


def _given_prior(fit: Fit, solver: Solver) -> None:
    """Maximum likelihood, MAP and the posterior, which differ only in the prior."""
    energies, counts, signal, _ = solver.spectrum
    noise, stated = fit.model.variance, fit.model.settings.prior_var
    if noise is None:
        # A band's problem with the roles swapped: what the prior adds is known, the rest shared.
        noise = _settled(fit, learn_prior_variance(energies, counts, signal)).prior_variance
        if counts[-1] >= CONFLICT_ROWS and noise > CONFLICT_RATIO * energies[-1]:
            fit.warnings.append(
                f"the prior disagrees with the data: the noise variance is {noise:.3g} with it and "
                f"{energies[-1]:.3g} without; check --prior-mean, which covers the intercept too"
            )
    fit.posterior, fit.variance = solver.posterior(1.0, noise), noise
    if stated is not None and np.unique(stated).size == 1:
        fit.prior_variance = float(np.max(stated))
    if not fit.model.prior.flat.any():
        fit.log_evidence = solver.log_evidence(1.0, noise)


def _learn_both(fit: Fit, solver: Solver) -> None:
    data, noise = solver.spectrum, fit.model.variance
    signal = data.signal[data.counts > 0]
    if not noise and (not signal.size or (signal[0] and np.allclose(signal / signal[0], 1))):
        raise BayesdenError(
            "EM cannot tell signal from noise: these rows fit every split of the two equally well",
            "add rows or give --noise-var",
        )
    learned = learn_variances(data._replace(noise=(noise or 1) * data.noise), learn_noise=not noise)
    prior, learned_noise, fit.iterations, fit.converged = _settled(fit, learned)
    if not prior and not fit.model.prior.flat.all():
        fit.warnings.append(
            "EM found no signal above the noise: the prior variance went to 0, and the shrunk "
            "coefficients with it; their intervals show how large they could be"
        )
    fit.prior_variance, fit.variance = prior, noise or learned_noise
    fit.posterior = solver.posterior(prior, fit.variance, learned=True)
    fit.log_evidence = solver.log_evidence(prior, fit.variance)


def _settled(fit: Fit, learned: Learned) -> Learned:
    if not learned.converged:
        fit.warnings.append(
            f"EM did not converge in {learned.iterations} iterations, and these are its last "
            "variances; give --noise-var, or add rows"
        )
    return learned


def _unweighted(fit: Fit, solver: Solver, correlation: White) -> None:
    """Least squares and ridge, which weigh all rows alike whatever the noise.

    A penalty λ is a prior of variance σ²/λ. The estimate then does not depend on σ², and σ² has
    the conjugate estimate: the penalised residual over the rows that flat coefficients leave.
    """
    model = fit.model
    ratio = 1 / model.settings.lambda_ if model.settings.lambda_ else 0.0
    fit.variance = model.variance or solver.misfit(ratio, 1) / max(solver.spectrum.counts.sum(), 1)
    fit.prior_variance = fit.variance * ratio if ratio else None
    if type(correlation) is White:
        posterior = solver.posterior(ratio, 1.0)
        errors: Floats = np.eye(posterior.root.shape[1])
    else:
        plain = Solver(model.basis, model.x, model.y, White(fit.rows), model.prior)
        posterior = plain.posterior(ratio, 1.0)
        # The sandwich: in the error's covariance, the noise's true share replaces its white one.
        response = model.basis.columns(model.x) @ posterior.working_root
        change = gram([correlation.coloured(response)]) - gram([response])
        errors = covariance_root(np.eye(len(change)) + change, "the covariance of the errors")
    fit.posterior = posterior.mixed(math.sqrt(fit.variance) * errors)
