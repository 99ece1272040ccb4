"""A fitted model: coefficients, intervals and predictions."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.gaussian.bases import Basis
from bayesden.gaussian.correlation import row_blocks
from bayesden.gaussian.covariance import one_each
from bayesden.gaussian.posterior import Gaussian
from bayesden.regression.model import complete_rows, regressors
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


class Predictor(NamedTuple):
    """What predictions need beside the coefficients."""

    basis: Basis
    working: Gaussian
    x: Floats
    x_names: list[str]
    noise: Floats | float  # the variance in each row of x, or in all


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
    _predictor: Predictor = field(repr=False)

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
        basis, working, x, names, noise = self._predictor
        if design is not None:
            x = self._new_rows(design)
            noise = (
                float(np.mean(noise)) if np.allclose(noise, np.mean(noise), atol=0) else math.nan
            )
        if noise_var is not None:
            noise = one_each(noise_var, len(x), "noise_var", "row")
            check_range("noise_var", noise.min(initial=1))
        missing = ~complete_rows(x, names)
        mean, variance = np.empty((2, len(x)))
        quantile = self._quantile(level)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in row_blocks(len(x), len(self.names)):
                columns = basis.columns(x[rows])
                mean[rows] = columns @ working.mean
                spread = columns @ working.root
                variance[rows] = np.einsum("ij,ij->i", spread, spread)
            mean[missing] = variance[missing] = np.nan
            sd, wider = np.sqrt(variance), np.sqrt(variance + noise)
            near, far = quantile * sd, quantile * wider
            return Prediction(mean, sd, mean - near, mean + near, wider, mean - far, mean + far)

    def _new_rows(self, design: ArrayLike) -> Floats:
        x = regressors(design, 0)
        width = len(self._predictor.x_names)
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
