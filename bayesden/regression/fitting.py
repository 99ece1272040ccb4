"""`bayesden.fit`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError, UsageError
from bayesden.gaussian.covariance import real_array
from bayesden.regression.estimators import estimate
from bayesden.regression.model import build_model
from bayesden.regression.regressors import ROW_NUMBER, Regressor, date_seconds
from bayesden.regression.result import Fit, as_matrix
from bayesden.regression.settings import Settings

# The square of anything smaller has lost digits, or is 0.
_SMALLEST = 1e-150


def fit(
    design: ArrayLike | None, y: ArrayLike, *, names: Sequence[str] | None = None, **settings: Any
) -> Fit:
    """Fit y = H·θ + w, with θ ~ N(prior_mean, prior_cov) and w ~ N(0, noise_cov).

    `design` is H, of shape (rows, columns), and `names` names its columns. A column of ones in it
    is the intercept. With `basis`, H is instead built from `design` as the command builds it from
    `--x`. It may then be one column of datetime64, or None for the rows' numbers. Rows that hold
    NaN are left out.

    The other keywords are the options of `bayesden fit`: basis, no_intercept, period, method,
    lambda_, prior_mean, prior_var, prior_cov, noise_var, noise_sd, noise_ar, noise_cov and level.
    """
    chosen = Settings(**settings)
    response = real_array(y, "y")
    if response.ndim == 0 or response.size != len(response):
        raise BayesdenError(f"y has shape {response.shape}", "give one value for each row")
    x, regressors = _regressors(chosen, design, len(response))
    if names is not None and regressors:
        if len(names) != len(regressors):
            problem = f"there are {len(names)} names for {len(regressors)} columns"
            raise UsageError(problem, "give one for each")
        regressors = [r._replace(name=str(name)) for r, name in zip(regressors, names, strict=True)]
    return fit_with(chosen, x, response.reshape(-1), regressors)


def fit_with(settings: Settings, x: Floats, y: Floats, regressors: Sequence[Regressor]) -> Fit:
    try:
        with np.errstate(over="raise", invalid="raise", divide="ignore"):
            return _fitted(settings, x, y, regressors)
    except (FloatingPointError, OverflowError, np.linalg.LinAlgError):
        raise BayesdenError(
            "the numbers are too large or too small to square in floating point",
            "change the units of the columns or of the prior",
        ) from None


def _regressors(
    settings: Settings, design: ArrayLike | None, rows: int
) -> tuple[Floats, list[Regressor]]:
    if settings.kinds == {"constant"}:
        return np.empty((rows, 0)), []
    if design is None:
        if settings.basis is None:
            raise UsageError("there is no design", "give a matrix, or a basis such as 'constant'")
        return np.arange(float(rows))[:, None], [ROW_NUMBER]
    if "identity" in settings.kinds:
        raise UsageError("the identity basis takes no regressors", "give None as the design")
    seconds = date_seconds(design)
    dated = [] if seconds is None else [Regressor.of_dates("date", seconds)]
    x = as_matrix(design, dated)
    if len(x) != rows:
        raise BayesdenError(
            f"the design has shape {x.shape}, but y has {rows} rows",
            "transpose the design" if x.shape[1] == rows else "give one row for each value of y",
        )
    names = ["x"] if x.shape[1] == 1 else [f"x{j + 1}" for j in range(x.shape[1])]
    return x, dated or list(map(Regressor, names))


def _fitted(settings: Settings, x: Floats, y: Floats, regressors: Sequence[Regressor]) -> Fit:
    model = build_model(x, y, regressors, settings)
    found = estimate(model, settings)
    posterior, learned = found.posterior, found.learned
    if math.isnan(found.noise_variance):
        posterior = posterior.mixed(np.full((posterior.working.root.shape[1], 1), math.nan))
    mean, root = posterior.coefficients
    covariance = root @ root.T
    underflows = (covariance.diagonal() < _SMALLEST**2) & (np.abs(root) > 0).any(axis=1)
    if (
        not np.isfinite(mean).all()
        or underflows.any()
        or 0 < np.abs(model.y).max(initial=0) < _SMALLEST
    ):
        raise FloatingPointError
    left_out = len(x) - len(model.y)
    warnings = list(found.warnings)
    if left_out:
        warnings.insert(0, f"left out {left_out:,} of {len(x):,} rows for missing values")
    prior_variance = found.prior_variance
    if settings.prior_var is not None and np.unique(settings.prior_var).size == 1:
        prior_variance = float(np.max(settings.prior_var))
    return Fit(
        names=model.basis.names,
        mean=mean,
        covariance=covariance,
        noise_variance=found.noise_variance if model.noise.row_variances is None else None,
        noise_ar=found.rho or None,
        log_bayes_factor=found.log_bayes_factor,
        degrees_of_freedom=found.degrees_of_freedom,
        prior_variance=prior_variance,
        log_evidence=found.log_evidence,
        iterations=learned.iterations if learned else None,
        converged=learned.converged if learned else None,
        effective_parameters=posterior.determined,
        rows=len(model.y),
        rows_left_out=left_out,
        warnings=warnings,
        settings=settings,
        regressors=regressors,
        _x=x,
        _model=model,
        _working=posterior.working,
    )
