"""From a user's arrays and settings to the model's parts: rows, basis, prior and noise."""

from collections.abc import Sequence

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


class Model:
    """`x` and `y` are the complete rows of `all_x` and the response, in the order of their time."""

    def __init__(
        self, all_x: Floats, y: Floats, regressors: Sequence[Regressor], settings: Settings
    ) -> None:
        self.all_x, self.regressors, self.settings = all_x, regressors, settings
        used = complete_rows(all_x, [each.name for each in regressors])
        used &= complete_rows(y[:, None], ["the response"])
        sd = None if settings.noise_sd is None else error_bars(settings.noise_sd, len(y))
        if sd is not None:
            used &= ~np.isnan(sd)
        time = time_of(regressors)
        self.weighs_correlation = settings.weighs_correlation(time is not None)
        if time is None:
            rows: Integers = np.flatnonzero(used)
            self.x, self.y = (all_x, y) if used.all() else (all_x[rows], y[rows])
            self.times: np.ndarray = rows
            self._positions: np.ndarray = rows
        else:
            order, positions = self._in_order(time)
            rows, self._positions = order[used[order]], positions[used[order]]
            self.x, self.y, self.times = all_x[rows], y[rows], all_x[rows, time]
        self.basis = build_basis(all_x, self.x, regressors, settings)
        self.prior = _prior(self.basis, settings)

        # R_w = variance · correlation. The variance is None if it is to be estimated.
        self.variance, self.scales = settings.noise_var, np.broadcast_to(1.0, len(rows))
        self.row_variances: Floats | None = None  # as given, for all rows
        self.correlation = White(len(rows))
        if sd is not None:
            self.row_variances = sd**2
            self.variance = float(np.mean(sd[rows] ** 2)) if rows.size else 1.0
            self.scales = sd[rows] / np.sqrt(self.variance)
        if sd is not None or settings.rho:
            self.correlation = Autoregressive(settings.rho, self.steps, self.scales)
        if settings.noise_cov is not None:
            each = "row, also those with missing values"
            covariance = checked_covariance(settings.noise_cov, len(y), "--noise-cov", each)
            self.row_variances = covariance.diagonal().copy()
            self.variance = float(self.row_variances.mean()) or 1.0
            self.correlation = Dense(covariance[np.ix_(rows, rows)] / self.variance, "--noise-cov")

    @property
    def steps(self) -> Floats:
        return np.diff(self._positions).astype(float)

    def _in_order(self, time: int) -> tuple[Integers, Floats]:
        """The rows and their positions in steps, which count the incomplete ones too."""
        x = self.all_x
        rows = np.flatnonzero(~np.isnan(x[:, time]))
        factors = [at for at, each in enumerate(self.regressors) if each.levels]
        # Where times repeat, each level of the factors may be a series of its own.
        for keys in [time], [time, *factors]:
            order = rows[np.lexsort([x[rows, at] for at in keys])]
            if np.diff(x[:, keys][order], axis=0).any(axis=1).all():
                rows = order
                break
        else:
            # Rows that share a time form a group, but with stated noise their order stands.
            if self.weighs_correlation and not self.settings.states_noise:
                rows = rows[np.argsort(x[rows, time], kind="stable")]
        return rows, np.append(0, np.cumsum(steps_between(x[rows, time])))[: len(rows)]


def complete_rows(values: Floats, names: Sequence[str]) -> Mask:
    """Rows with no missing value. An infinite value is refused."""
    with np.errstate(invalid="ignore", over="ignore"):
        complete = np.isfinite(np.dot(values, np.ones(values.shape[1])))
    suspects = np.flatnonzero(~complete)
    if (infinite := np.argwhere(np.isinf(values[suspects]))).size:
        row, column = infinite[0]
        raise BayesdenError(
            f"{names[column]} is infinite in row {suspects[row] + 1}",
            "correct it, or make it a missing value to leave the row out",
        )
    return complete


def _prior(basis: Basis, settings: Settings) -> Prior:
    size = len(basis.names)
    if settings.method == "em" or settings.lambda_:
        flat = np.arange(size) == basis.intercept
        return Prior(np.zeros(size), np.eye(size)[:, ~flat], flat)
    shown = ", ".join(basis.names[:_LISTED_NAMES]) + ", …" * (size > _LISTED_NAMES)
    each = f"coefficient ({shown})"
    mean = 0.0 if settings.prior_mean is None else settings.prior_mean
    mean = one_each(mean, size, "--prior-mean", each)
    if not np.isfinite(mean).all():
        raise UsageError("--prior-mean is not finite", "give finite numbers")
    if settings.prior_cov is not None:
        covariance = checked_covariance(settings.prior_cov, size, "--prior-cov", each)
        return Prior(mean, covariance_root(covariance, "--prior-cov"), np.zeros(size, bool))
    variances = np.inf if settings.prior_var is None else settings.prior_var
    variances = one_each(variances, size, "--prior-var", each)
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
