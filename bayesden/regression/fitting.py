"""`bayesden.fit`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError, UsageError
from bayesden.gaussian.covariance import real_array
from bayesden.regression.estimators import estimate
from bayesden.regression.model import Model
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
            result = estimate(Model(x, y, regressors, settings))
            underflows = (result.sd < _SMALLEST) & (np.abs(result.posterior.root) > 0).any(axis=1)
            is_tiny = 0 < np.abs(result.model.y).max(initial=0) < _SMALLEST
            if is_tiny or underflows.any() or not np.isfinite(result.mean).all():
                raise FloatingPointError
            return result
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
