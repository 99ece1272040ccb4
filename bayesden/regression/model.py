"""From a user's arrays and settings to the model's parts: rows, basis, prior and noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats, Mask
from bayesden.errors import BayesdenError, UsageError
from bayesden.gaussian.bases import Basis, Constant, Given, Identity, Powers, Sinusoids
from bayesden.gaussian.correlation import Autoregressive, Dense, White
from bayesden.gaussian.covariance import checked_covariance, covariance_root, one_each, real_array
from bayesden.gaussian.posterior import Prior
from bayesden.regression.settings import Settings

MAX_COEFFICIENTS = 2000  # the work grows with its cube, and takes some seconds here
ROW_NUMBER = "n"
_LISTED_NAMES = 8


class Noise(NamedTuple):
    correlation: White
    variance: float | None  # None if it is to be estimated
    row_variances: Floats | None = None  # a given covariance's diagonal, for every row


class Model(NamedTuple):
    x: Floats  # the complete rows
    y: Floats
    basis: Basis
    prior: Prior
    noise: Noise


def regressors(design: ArrayLike | None, rows: int) -> Floats:
    """As (rows, regressors). With no design, the rows' numbers from 0."""
    x = np.arange(float(rows)) if design is None else real_array(design, "the design")
    if x.ndim > 2:
        raise BayesdenError(f"the design has shape {x.shape}", "give (rows, columns)")
    return x if x.ndim == 2 else x.reshape(-1, 1)


def complete_rows(values: Floats, names: Sequence[str]) -> Mask:
    """Rows with no missing value. An infinite value is refused."""
    with np.errstate(invalid="ignore", over="ignore"):
        complete = np.isfinite(values @ np.ones(values.shape[1]))
    suspects = np.flatnonzero(~complete)
    if (infinite := np.argwhere(np.isinf(values[suspects]))).size:
        row, column = infinite[0]
        raise BayesdenError(
            f"{names[column]} is infinite in row {suspects[row] + 1}",
            "correct it, or make it a missing value to leave the row out",
        )
    return complete


def build_model(x: Floats, y: Floats, names: list[str], settings: Settings) -> Model:
    used = complete_rows(x, names) & complete_rows(y[:, None], ["the response"])
    complete = (x, y) if used.all() else (x[used], y[used])
    basis = _basis(x, complete[0], names, settings)
    return Model(*complete, basis, _prior(basis, settings), _noise(used, settings))


def _basis(x: Floats, complete: Floats, names: list[str], settings: Settings) -> Basis:
    kind, order, intercept = settings.kind, settings.order, not settings.no_intercept
    if kind == "constant":
        return Constant()
    if kind in ("fourier", "identity") and len(names) != 1:
        raise UsageError(f"--basis {kind} takes one regressor, not {len(names)}", "give one --x")
    terms = {"fourier": 2 * order, "identity": len(x)}.get(kind or "", order * len(names))
    size = terms + (intercept and kind not in (None, "identity"))
    if not 0 < size <= MAX_COEFFICIENTS:
        raise BayesdenError(
            f"the model has {size:,} coefficients", f"fit from 1 to {MAX_COEFFICIENTS:,}"
        )
    if kind is None:
        return Given(complete, names, find_intercept=intercept)
    if kind == "identity":
        return Identity(len(x))
    if kind == "fourier":
        return Sinusoids(x, order, intercept, settings.period)
    return Powers(complete, names, order, intercept)


def _prior(basis: Basis, settings: Settings) -> Prior:
    size = len(basis.names)
    if settings.method == "em" or settings.lambda_:
        return Prior.spherical(flat=np.arange(size) == basis.intercept)
    shown = ", ".join(basis.names[:_LISTED_NAMES]) + ", …" * (size > _LISTED_NAMES)
    each = f"coefficient ({shown})"
    mean = one_each(
        0.0 if settings.prior_mean is None else settings.prior_mean, size, "--prior-mean", each
    )
    if not np.isfinite(mean).all():
        raise UsageError("--prior-mean is not finite", "give finite numbers")
    if settings.prior_cov is not None:
        covariance = checked_covariance(settings.prior_cov, size, "--prior-cov", each)
        return Prior(mean, covariance_root(covariance, "--prior-cov"), np.zeros(size, bool))
    variances = one_each(
        np.inf if settings.prior_var is None else settings.prior_var, size, "--prior-var", each
    )
    if not (variances >= 0).all():
        raise UsageError(f"--prior-var {variances.min():g} is not a variance", "give 0 or more")
    flat = np.isinf(variances)
    root = np.diag(np.sqrt(variances))[:, ~flat & (variances > 0)]
    return Prior(np.where(flat, 0, mean), root, flat)


def _noise(used: Mask, settings: Settings) -> Noise:
    if settings.noise_cov is not None:
        covariance = checked_covariance(
            settings.noise_cov, used.size, "--noise-cov", "row, also those with missing values"
        )
        variances = covariance.diagonal()
        variance = float(variances.mean()) or 1.0
        correlation = Dense(covariance[np.ix_(used, used)] / variance, "--noise-cov")
        return Noise(correlation, variance, variances.copy())
    if settings.noise_ar:
        return Noise(Autoregressive(settings.noise_ar, np.flatnonzero(used)), settings.noise_var)
    return Noise(White(int(used.sum())), settings.noise_var)
