"""From a user's arrays and settings to the model's parts: rows, basis, prior and noise."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats, Integers, Mask
from bayesden.errors import BayesdenError, UsageError
from bayesden.gaussian.bases import Basis
from bayesden.gaussian.correlation import Autoregressive, Dense, White, steps_between
from bayesden.gaussian.covariance import checked_covariance, covariance_root, one_each
from bayesden.gaussian.posterior import Prior
from bayesden.regression.regressors import Regressor, build_basis, time_of
from bayesden.regression.settings import Settings

_LISTED_NAMES = 8
# Rows are in order of time if this share of their steps go one way.
_ONE_WAY_SHARE = 0.9

# What the rows are in order of. Many rows share each value of a coarse time.
Order = Literal["time", "coarse time", "none"]


class Noise(NamedTuple):
    variance: float | None  # the mean over the rows, or None if it is to be estimated
    row_variances: Floats | None = None  # as given, for every row of the table
    scales: Floats | None = None  # the fitted rows' sd, over the root of `variance`
    dense: Dense | None = None


class Model(NamedTuple):
    """The complete rows, in the order of their time if they have one."""

    x: Floats
    y: Floats
    positions: Floats | None  # in usual steps of time, if the rows do not simply follow each other
    order: Order
    basis: Basis
    prior: Prior
    noise: Noise

    @property
    def steps(self) -> Floats:
        return np.diff(np.arange(len(self.y)) if self.positions is None else self.positions)

    @property
    def scales(self) -> Floats:
        return np.ones(len(self.y)) if self.noise.scales is None else self.noise.scales

    def correlation(self, rho: float) -> White:
        if rho or self.noise.scales is not None:
            return Autoregressive(rho, self.steps, self.scales)
        return self.noise.dense or White(len(self.y))


def build_model(x: Floats, y: Floats, regressors: Sequence[Regressor], settings: Settings) -> Model:
    used = complete_rows(x, [each.name for each in regressors])
    used &= complete_rows(y[:, None], ["the response"])
    sd = None if settings.noise_sd is None else error_bars(settings.noise_sd, len(y))
    if sd is not None:
        used &= ~np.isnan(sd)
    rows, positions, order = _in_time_order(x, used, regressors)
    complete = x[rows], y[rows]
    basis = build_basis(x, complete[0], regressors, settings)
    noise = _noise(rows, len(y), sd, settings)
    return Model(*complete, positions, order, basis, _prior(basis, settings), noise)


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


def _in_time_order(
    x: Floats, used: Mask, regressors: Sequence[Regressor]
) -> tuple[Integers | slice, Floats | None, Order]:
    """The rows to fit, and their positions. Rows that are left out keep their place."""
    time = time_of(regressors)
    if time is None:
        rows = np.flatnonzero(used)
        return (slice(None), None, "none") if used.all() else (rows, rows.astype(float), "none")
    rows = np.flatnonzero(~np.isnan(x[:, time]))
    factors = [at for at, each in enumerate(regressors) if each.levels]
    is_sorted = False
    # Where times repeat, each level of the factors may be a series. Else the table's order stands.
    for keys in [time], [time, *factors]:
        order = rows[np.lexsort(x[rows][:, keys].T)]
        if np.diff(x[order][:, keys], axis=0).any(axis=1).all():
            rows, is_sorted = order, True
            break
    positions = np.append(0, np.cumsum(steps_between(x[rows, time])))[: len(rows)]
    return rows[used[rows]], positions[used[rows]], "time" if is_sorted else _order(x[rows, time])


def _order(times: Floats) -> Order:
    steps = np.diff(times)
    rising, falling = (steps > 0).sum(), (steps < 0).sum()
    # In a table that is sorted by the response, the residuals would pass for AR(1) noise.
    if max(rising, falling) < _ONE_WAY_SHARE * (rising + falling):
        return "none"
    return "time" if rising + falling >= _ONE_WAY_SHARE * len(steps) else "coarse time"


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


def error_bars(values: ArrayLike, rows: int) -> Floats:
    sd = one_each(values, rows, "--noise-sd", "row")
    if (wrong := np.flatnonzero((sd <= 0) | np.isinf(sd))).size:
        raise BayesdenError(
            f"--noise-sd is {sd[wrong[0]]:g} in row {wrong[0] + 1}",
            "give a finite error above 0, or a missing value to leave the row out",
        )
    return sd


def _noise(rows: Integers | slice, count: int, sd: Floats | None, settings: Settings) -> Noise:
    if sd is not None:
        variance = float(np.mean(sd[rows] ** 2)) if sd[rows].size else 1.0
        return Noise(variance, sd**2, scales=sd[rows] / np.sqrt(variance))
    if settings.noise_cov is None:
        return Noise(settings.noise_var)
    each = "row, also those with missing values"
    covariance = checked_covariance(settings.noise_cov, count, "--noise-cov", each)
    variances = covariance.diagonal().copy()
    variance = float(variances.mean()) or 1.0
    dense = Dense(covariance[rows][:, rows] / variance, "--noise-cov")
    return Noise(variance, variances, dense=dense)
