"""A fitted model: coefficients, intervals and predictions."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.gaussian.correlation import row_blocks
from bayesden.gaussian.covariance import one_each, real_array
from bayesden.gaussian.factors import product
from bayesden.gaussian.posterior import COLLINEAR, Posterior
from bayesden.regression.model import Model, complete_rows
from bayesden.regression.regressors import Regressor, date_seconds
from bayesden.regression.settings import check_range


class Prediction(NamedTuple):
    """For each row: the noise-free value with its credible interval, then a new reading's."""

    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    predictive_sd: Floats
    predictive_lower: Floats
    predictive_upper: Floats


class Fit:
    """The posterior of θ. What the method does not have is None; what the rows cannot tell, NaN.

    Where the noise was estimated, `covariance` and `sd` are the scale of a Student distribution
    with `degrees_of_freedom`, and the intervals are that distribution's.
    """

    # The estimators fill these in.
    posterior: Posterior
    variance: float  # the noise's, or its mean over the rows
    degrees_of_freedom: float
    prior_variance: float | None = None
    log_evidence: float | None = None
    iterations: int | None = None
    converged: bool | None = None
    log_bayes_factor: float | None = None  # of AR(1) noise against white, if they were weighed
    noise_wander: float | None = None  # the variance of the slow part, if one was found

    def __init__(self, model: Model) -> None:
        self.model, self.names, self.rows = model, model.basis.names, len(model.y)
        self.rows_left_out = len(model.all_x) - self.rows
        self.noise_ar = model.settings.rho or None  # given or found
        left_out = (
            f"left out {self.rows_left_out:,} of {len(model.all_x):,} rows for missing values"
        )
        self.warnings = [left_out] if self.rows_left_out else []

    def __repr__(self) -> str:
        return f"Fit(names={self.names}, mean={self.mean}, sd={self.sd})"

    @property
    def mean(self) -> Floats:
        return self.posterior.mean

    @cached_property
    def covariance(self) -> Floats:
        return self.posterior.root @ self.posterior.root.T

    @property
    def noise_variance(self) -> float | None:
        return self.variance if self.model.row_variances is None else None

    @property
    def effective_parameters(self) -> float:
        """How many coefficients the data decide, and not the prior."""
        return self.posterior.determined

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    @property
    def lower(self) -> Floats:
        return self.interval()[0]

    @property
    def upper(self) -> Floats:
        return self.interval()[1]

    @property
    def alpha(self) -> float | None:
        """With one coefficient: estimate = (1 − α)·prior mean + α·the data's own estimate."""
        return self.effective_parameters if len(self.names) == 1 else None

    @property
    def r_squared(self) -> float:
        """The share of y's variance that the fit explains; of its square, with no intercept."""
        model, y, scales = self.model, self.model.y, self.model.scales
        has_level = model.basis.intercept is not None or any(r.levels for r in model.regressors)
        centred = len(y) and (has_level or model.settings.kinds & {"constant", "identity"})
        spread = (y - (np.average(y, weights=scales**-2) if centred else 0)) / scales
        return 1 - _ratio(self._residuals @ self._residuals, spread @ spread)

    @property
    def residual_correlation(self) -> float:
        """Between residuals one step apart."""
        if self.is_exact:
            return math.nan
        residuals, is_next = self._residuals, self.model.steps == 1
        # Scaled up to all the rows, so that gaps do not lower it.
        products = _ratio(residuals[1:][is_next] @ residuals[:-1][is_next], is_next.sum())
        return _ratio(products * len(is_next), residuals @ residuals)

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding."""
        return not self.variance > (COLLINEAR * np.abs(self.model.y).max(initial=0)) ** 2

    @cached_property
    def _residuals(self) -> Floats:
        """Of the fitted rows, each over its error bar if it has one."""
        fitted = (each @ self.posterior.working_mean for each in self._columns(self.model.x))
        return (self.model.y - np.concatenate([[], *fitted])) / self.model.scales

    def interval(self, level: float | None = None) -> tuple[Floats, Floats]:
        """The coefficients' central intervals, by default at the fit's level."""
        half = self._quantile(level, self.degrees_of_freedom) * self.sd
        return self.mean - half, self.mean + half

    def predict(
        self,
        design: ArrayLike | None = None,
        *,
        level: float | None = None,
        noise_var: ArrayLike | None = None,
    ) -> Prediction:
        """At new rows, given as they were to `fit`, or at the fit's own. Incomplete rows get NaN.

        `noise_var` is a new reading's variance, if that is not the fit's, or if the fit's differed
        from row to row.
        """
        model, degrees = self.model, self.degrees_of_freedom
        x = model.all_x if design is None else self._new_rows(design)
        noise = self.variance if model.row_variances is None else model.row_variances
        if design is not None:
            usual = float(np.fmax.reduce(np.ravel(noise), initial=0))
            noise = usual if np.allclose(noise, usual, atol=0) else math.nan
        if noise_var is not None:
            noise = one_each(noise_var, len(x), "noise_var", "row")
            check_range("noise_var", np.fmin.reduce(noise, initial=1))
        missing = ~complete_rows(x, [each.name for each in model.regressors])
        with np.errstate(over="ignore", invalid="ignore"):
            mean, variance = np.where(missing, np.nan, self._moments(x))
            shared, noise_degrees = 0.0, degrees
            is_serial = self.noise_wander or (self.noise_ar and not model.settings.rho)
            if is_serial and model.variance is None and noise_var is None:
                # A new reading shares the slow noise that misled the fit. So the residuals show its
                # scatter, and only the fit's error beyond the usual one adds to that.
                noise_degrees = self.rows - self.effective_parameters
                noise = float(self._residuals @ self._residuals) / noise_degrees
                shared = min(self._moments(model.x)[1].mean(), noise)
            quantile, own = self._quantile(level, degrees), np.maximum(variance - shared, 0)
            far = np.sqrt(quantile**2 * own + self._quantile(level, noise_degrees) ** 2 * noise)
            sd, wider = np.sqrt(variance), np.sqrt(own + noise)
            near, far = quantile * sd, np.maximum(far, quantile * sd)
            return Prediction(mean, sd, mean - near, mean + near, wider, mean - far, mean + far)

    def _columns(self, x: Floats) -> Iterator[Floats]:
        return (self.model.basis.columns(x[rows]) for rows in row_blocks(len(x), len(self.names)))

    def _moments(self, x: Floats) -> Floats:
        """The noise-free value's mean and variance at each row."""
        parts = [np.empty((2, 0))]
        for columns in self._columns(x):
            spread = product(columns, self.posterior.working_root)
            variance = np.einsum("ij,ij->i", spread, spread)
            parts.append(np.stack((columns @ self.posterior.working_mean, variance)))
        return np.hstack(parts)

    def _new_rows(self, design: ArrayLike) -> Floats:
        x, width = as_matrix(design, self.model.regressors), len(self.model.regressors)
        if not width:
            return x[:, :0]
        if np.ndim(design) == 1 and len(x) == width > 1:
            return x.T
        if x.shape[1] != width:
            raise BayesdenError(
                f"the new rows have {x.shape[1]} columns, but the fit's had {width}",
                "give the same columns in the same order",
            )
        return x

    def _quantile(self, level: float | None, degrees: float) -> float:
        from scipy.special import stdtrit

        level = self.model.settings.level if level is None else level
        check_range("level", level)
        return -float(stdtrit(degrees, (1 - level) / 2))


def as_matrix(design: ArrayLike, regressors: Sequence[Regressor]) -> Floats:
    """As (rows, regressors), with dates in the days of their regressor."""
    seconds = date_seconds(design) if len(regressors) == 1 and regressors[0].is_time else None
    x = real_array(design, "the design") if seconds is None else regressors[0].days(seconds)
    if x.ndim > 2:
        raise BayesdenError(f"the design has shape {x.shape}", "give (rows, columns)")
    return x if x.ndim == 2 else x.reshape(-1, 1)


def _ratio(above: SupportsFloat, below: SupportsFloat) -> float:
    return float(above) / float(below) if below else math.nan
