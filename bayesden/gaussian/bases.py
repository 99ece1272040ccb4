"""Design matrices, as sums of terms. Each term makes columns from the regressor `at` one position.

Powers of a year or a timestamp are too alike for floating point. So the solver sees working
columns, built from centred regressors, whose coefficients are φ = to_working · θ.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import comb, frexp
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats

CENTRING_ROWS = 1024  # enough to find a regressor's middle, which need not be exact


class Constant(NamedTuple):
    names: list[str]
    at: int | None = None  # a user's own column of ones, which may hold other values in new rows

    def columns(self, x: Floats) -> Sequence[Floats]:
        return [np.ones(len(x)) if self.at is None else x[:, self.at]]


class Powers:
    """From 1 to `degree`, of (x − centre) / spread. Only an `intercept` allows centring."""

    def __init__(self, x: Floats, at: int, name: str, degree: int, intercept: Constant | None):
        self.names = [name if k == 1 else f"{name}^{k}" for k in range(1, degree + 1)]
        self._at, self._ones = at, intercept.at if intercept else None
        sample = x[:: len(x) // CENTRING_ROWS + 1, at] if len(x) else np.zeros(1)
        low, high = sample.min(), sample.max()
        self.centre = (low + high) / 2 if intercept else 0.0
        # A power of two, so that dividing by it is exact.
        self.spread = 2.0 ** frexp(max(high - self.centre, self.centre - low) or self.centre)[1]

    def columns(self, x: Floats) -> Iterable[Floats]:
        unit = x[:, self._at] - self.centre * (1 if self._ones is None else x[:, self._ones])
        unit *= 1 / self.spread
        return accumulate([unit] * len(self.names), np.multiply)


class Sinusoids(NamedTuple):
    """A cosine and a sine for each harmonic of the period, with phase 0 at the origin."""

    names: list[str]
    at: int
    period: float
    origin: float

    def columns(self, x: Floats) -> Iterable[Floats]:
        cycles = np.mod(x[:, self.at] - self.origin, self.period) / self.period
        for harmonic in range(1, len(self.names) // 2 + 1):
            angles = 2 * np.pi * cycles * harmonic
            sines = np.sin(angles)
            # Sampled at its zeros, a sine must be 0 and not rounding error that could be fitted.
            yield from (np.cos(angles), np.where(np.abs(sines) < 1e-15 * angles, 0, sines))


class Indicators(NamedTuple):
    """1 in the rows of each value, and NaN for any other. An unnamed first one is the baseline."""

    names: list[str]
    at: int
    values: Floats

    def columns(self, x: Floats) -> Iterable[Floats]:
        hits = self.values[:, None] == x[:, self.at]
        return np.where(hits.any(axis=0), hits[len(hits) - len(self.names) :], np.nan)


Term = Constant | Powers | Sinusoids | Indicators


class Basis:
    """Terms side by side. `intercept` is the column that ridge and EM leave unshrunk."""

    def __init__(self, terms: Sequence[Term], intercept: int | None = None) -> None:
        self._terms, self.intercept = terms, intercept
        self.names = [name for term in terms for name in term.names]
        self.to_working, self.from_working = np.eye(len(self.names)), np.eye(len(self.names))
        # How much centring has magnified the rounding of each working column's values.
        self.rounding = np.ones(len(self.names))
        end = 0
        for term in terms:
            places = range(end, end := end + len(term.names))
            if isinstance(term, Powers):
                self.rounding[places] += abs(term.centre) / term.spread
                self._expand(self.to_working, places, term.centre, term.spread)
                self._expand(self.from_working, places, -term.centre / term.spread, 1 / term.spread)

    def columns(self, x: Floats, *more: Floats) -> Floats:
        """The working columns at these rows, then `more`, in the Fortran order that QR wants."""
        return np.array([*(each for term in self._terms for each in term.columns(x)), *more]).T

    def _expand(self, matrix: Floats, places: range, shift: float, scale: float) -> None:
        """Give the column of power k the coefficients of (shift + scale·u)^k in powers of u."""
        for k, column in enumerate(places, 1):
            for j, row in enumerate([self.intercept, *places[:k]]):
                if row is not None:
                    matrix[row, column] = comb(k, j) * shift ** (k - j) * scale**j
