"""`bayesden.fit`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError, UsageError
from bayesden.gaussian.covariance import real_array
from bayesden.regression.estimators import Estimate, estimate
from bayesden.regression.model import ROW_NUMBER, Model, build_model, regressors
from bayesden.regression.result import Fit, Predictor
from bayesden.regression.settings import Settings


def fit(
    design: ArrayLike | None, y: ArrayLike, *, names: Sequence[str] | None = None, **settings: Any
) -> Fit:
    """Fit y = H·θ + w, with θ ~ N(prior_mean, prior_cov) and w ~ N(0, noise_cov).

    `design` is H, of shape (rows, columns), and `names` names its columns. A column of ones in it
    is the intercept. With `basis`, H is instead built from `design` as the command builds it from
    `--x`, and a design of None stands for the rows' numbers. Rows that hold NaN are left out.

    The other keywords are the options of `bayesden fit`: basis, no_intercept, period, method,
    lambda_, prior_mean, prior_var, prior_cov, noise_var, noise_ar, noise_cov and level.
    """
    return fit_with(Settings(**settings), design, y, names)


def fit_with(
    settings: Settings, design: ArrayLike | None, y: ArrayLike, names: Sequence[str] | None
) -> Fit:
    response = real_array(y, "y")
    if response.ndim == 0 or response.size != len(response):
        raise BayesdenError(f"y has shape {response.shape}", "give one value for each row")
    response = response.reshape(-1)
    x, x_names = _regressors(settings, design, len(response), names)
    try:
        with np.errstate(over="raise", invalid="raise", divide="ignore"):
            model = build_model(x, response, x_names, settings)
            return _result(model, estimate(model, settings), x, x_names, settings)
    except (FloatingPointError, np.linalg.LinAlgError):
        raise BayesdenError(
            "the numbers are too large or too small to square in floating point",
            "change the units of the columns or of the prior",
        ) from None


def _regressors(
    settings: Settings, design: ArrayLike | None, rows: int, names: Sequence[str] | None
) -> tuple[Floats, list[str]]:
    if settings.kind == "constant":
        return np.empty((rows, 0)), []
    if design is None and settings.basis is None:
        raise UsageError("there is no design", "give a matrix, or a basis such as 'constant'")
    if design is not None and settings.kind == "identity":
        raise UsageError("the identity basis takes no regressors", "give None as the design")
    x = regressors(design, rows)
    if len(x) != rows:
        raise BayesdenError(
            f"the design has shape {x.shape}, but y has {rows} rows",
            "transpose the design" if x.shape[1] == rows else "give one row for each value of y",
        )
    width = x.shape[1]
    if names is None:
        numbered = ["x"] if width == 1 else [f"x{j + 1}" for j in range(width)]
        names = [ROW_NUMBER] if design is None else numbered
    if len(names) != width:
        raise UsageError(f"there are {len(names)} names for {width} columns", "give one for each")
    return x, list(map(str, names))


def _result(
    model: Model, found: Estimate, x: Floats, x_names: list[str], settings: Settings
) -> Fit:
    posterior, learned = found.posterior, found.learned
    if math.isnan(found.noise_variance):
        posterior = posterior.mixed(np.full((posterior.working.root.shape[1], 1), math.nan))
    mean, root = posterior.coefficients
    if not np.isfinite(mean).all():
        raise FloatingPointError
    left_out = len(x) - len(model.y)
    warnings = list(found.warnings)
    if left_out:
        warnings.insert(0, f"left out {left_out:,} of {len(x):,} rows for missing values")
    prior_variance = found.prior_variance
    if settings.prior_var is not None and np.unique(settings.prior_var).size == 1:
        prior_variance = float(np.max(settings.prior_var))
    by_row = model.noise.row_variances
    noise = found.noise_variance if by_row is None else by_row
    return Fit(
        names=model.basis.names,
        mean=mean,
        covariance=root @ root.T,
        noise_variance=found.noise_variance if by_row is None else None,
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
        _predictor=Predictor(model.basis, posterior.working, x, x_names, noise),
    )
