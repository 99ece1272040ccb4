"""A fitted model: coefficients, intervals and predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.gaussian.correlation import row_blocks
from bayesden.gaussian.covariance import one_each, real_array
from bayesden.gaussian.factors import product
from bayesden.gaussian.posterior import Gaussian
from bayesden.regression.model import Model, complete_rows
from bayesden.regression.regressors import Regressor, date_seconds
from bayesden.regression.settings import Settings, check_range


class Prediction(NamedTuple):
    """For each row: the noise-free value with its credible interval, then a new reading's."""

    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    predictive_sd: Floats
    predictive_lower: Floats
    predictive_upper: Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """The posterior of θ. What the method does not have is None; what the rows cannot tell, NaN.

    Where the noise was estimated, `covariance` and `sd` are the scale of a Student distribution
    with `degrees_of_freedom`, and the intervals are that distribution's.
    """

    names: list[str]
    mean: Floats
    covariance: Floats = field(repr=False)
    noise_variance: float | None
    noise_ar: float | None  # given or found
    log_bayes_factor: float | None  # of AR(1) noise against white, if they were weighed
    degrees_of_freedom: float
    prior_variance: float | None
    log_evidence: float | None
    iterations: int | None
    converged: bool | None
    effective_parameters: float  # how many coefficients the data, not the prior, decide
    rows: int
    rows_left_out: int
    warnings: list[str]
    settings: Settings = field(repr=False)
    regressors: Sequence[Regressor] = field(repr=False)
    _x: Floats = field(repr=False)  # all rows, as given
    _model: Model = field(repr=False)
    _working: Gaussian = field(repr=False)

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
        y, scales = self._model.y, self._model.scales
        has_level = self.settings.kinds in ({"constant"}, {"identity"}) or any(
            each.levels for each in self.regressors
        )
        centred = len(y) and (has_level or self._model.basis.intercept is not None)
        spread = (y - (np.average(y, weights=scales**-2) if centred else 0)) / scales
        return 1 - _ratio(self._residuals @ self._residuals, spread @ spread)

    @property
    def residual_correlation(self) -> float:
        """Between residuals one step apart."""
        residuals, is_next = self._residuals, self._model.steps == 1
        # Scaled up to all the rows, so that gaps do not lower it.
        products = _ratio(residuals[1:][is_next] @ residuals[:-1][is_next], is_next.sum())
        return _ratio(products * len(is_next), residuals @ residuals)

    @cached_property
    def _residuals(self) -> Floats:
        """Of the fitted rows, each over its error bar if it has one."""
        x, y, basis = self._model.x, self._model.y.copy(), self._model.basis
        for rows in row_blocks(len(x), len(self.names)):
            y[rows] -= basis.columns(x[rows]) @ self._working.mean
        return y / self._model.scales

    def interval(self, level: float | None = None) -> tuple[Floats, Floats]:
        """The coefficients' central intervals, by default at the fit's level."""
        half = self._quantile(level) * self.sd
        return self.mean - half, self.mean + half

    def predict(
        self,
        design: ArrayLike | None = None,
        *,
        level: float | None = None,
        noise_var: ArrayLike | None = None,
    ) -> Prediction:
        """At new rows, given as they were to `fit`, or at the fit's own. Incomplete rows get NaN.

        A new reading's noise is independent of the fitted rows'. `noise_var` is its variance, if
        that is not the fit's, or if the fit's differed from row to row.
        """
        x, working, by_row = self._x, self._working, self._model.noise.row_variances
        noise: Floats | float = self.noise_variance or 0.0 if by_row is None else by_row
        if design is not None:
            x = self._new_rows(design)
            usual = float(np.fmax.reduce(np.ravel(noise), initial=0))
            is_even = np.allclose(noise, usual, atol=0)
            noise = usual if is_even else math.nan
        if noise_var is not None:
            noise = one_each(noise_var, len(x), "noise_var", "row")
            check_range("noise_var", np.fmin.reduce(noise, initial=1))
        missing = ~complete_rows(x, [each.name for each in self.regressors])
        mean, variance = np.empty((2, len(x)))
        quantile = self._quantile(level)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in row_blocks(len(x), len(self.names)):
                columns = self._model.basis.columns(x[rows])
                mean[rows] = columns @ working.mean
                spread = product(columns, working.root)
                variance[rows] = np.einsum("ij,ij->i", spread, spread)
            mean[missing] = variance[missing] = np.nan
            sd, wider = np.sqrt(variance), np.sqrt(variance + noise)
            near, far = quantile * sd, quantile * wider
            return Prediction(mean, sd, mean - near, mean + near, wider, mean - far, mean + far)

    def _new_rows(self, design: ArrayLike) -> Floats:
        x, width = as_matrix(design, self.regressors), len(self.regressors)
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

    def _quantile(self, level: float | None) -> float:
        from scipy.special import stdtrit

        level = self.settings.level if level is None else level
        check_range("level", level)
        return -float(stdtrit(self.degrees_of_freedom, (1 - level) / 2))


def as_matrix(design: ArrayLike, regressors: Sequence[Regressor]) -> Floats:
    """As (rows, regressors), with dates in the days of their regressor."""
    seconds = date_seconds(design) if len(regressors) == 1 and regressors[0].is_time else None
    x = real_array(design, "the design") if seconds is None else regressors[0].days(seconds)
    if x.ndim > 2:
        raise BayesdenError(f"the design has shape {x.shape}", "give (rows, columns)")
    return x if x.ndim == 2 else x.reshape(-1, 1)


def _ratio(above: SupportsFloat, below: SupportsFloat) -> float:
    return float(above) / float(below) if below else math.nan
