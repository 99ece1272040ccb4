"""Design matrices. Each basis turns regressors x, of shape (rows, regressors), into columns.

Powers of a year or a timestamp are too alike for floating point. So the solver sees working
columns, built from centred regressors, whose coefficients are φ = to_working · θ.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import comb

import numpy as np

from bayesden.arrays import Floats
from bayesden.gaussian.correlation import steps_between

INTERCEPT = "intercept"
CENTRING_ROWS = 1024  # enough to find a regressor's middle, which need not be exact


class Basis(ABC):
    def __init__(self, names: list[str], intercept: int | None = None) -> None:
        self.names = names
        self.intercept = intercept  # the column that ridge and EM leave unshrunk
        self.to_working: Floats = np.eye(len(names))
        self.from_working: Floats = np.eye(len(names))
        # How much centring has magnified the rounding of each working column's values.
        self.rounding: Floats = np.ones(len(names))

    @property
    def terms(self) -> list[str]:
        return [name for at, name in enumerate(self.names) if at != self.intercept]

    @abstractmethod
    def columns(self, x: Floats) -> Floats:
        """The working columns at these rows. The factorisation is fastest in Fortran order."""


class Constant(Basis):
    """One level in noise: H = 1."""

    def columns(self, x: Floats) -> Floats:
        return np.ones((len(x), 1))


class Given(Basis):
    """A design matrix as the caller made it."""

    def __init__(self, x: Floats, names: list[str], find_intercept: bool) -> None:
        candidates = np.flatnonzero(x[0] == 1) if len(x) and len(names) > 1 else ()
        ones = (int(j) for j in candidates if find_intercept and (x[:, j] == 1).all())
        super().__init__(names, next(ones, None))
        self._centre: Floats = np.zeros(len(names))
        if self.intercept is not None:
            self._centre, spread = _centre_and_spread(x)
            self._centre[self.intercept] = 0
            self.to_working[self.intercept] += self._centre
            self.from_working[self.intercept] -= self._centre
            self.rounding += np.abs(self._centre) / spread

    def columns(self, x: Floats) -> Floats:
        columns = x.copy(order="F")
        if self.intercept is not None:
            columns -= np.outer(self._centre, x[:, self.intercept]).T
        return columns


class Powers(Basis):
    """An intercept, if wanted, then each regressor's powers from 1 to `degree`."""

    def __init__(self, x: Floats, names: list[str], degree: int, intercept: bool) -> None:
        powers = range(1, degree + 1)
        terms = [name if k == 1 else f"{name}^{k}" for name in names for k in powers]
        super().__init__([INTERCEPT] * intercept + terms, 0 if intercept else None)
        self._degree = degree
        self._first = int(intercept)
        self._centre, self._spread = _centre_and_spread(x, centred=intercept)
        self.rounding[self._first :] += np.repeat(np.abs(self._centre) / self._spread, degree)
        self._expand(self.to_working, self._centre, self._spread)
        self._expand(self.from_working, -self._centre / self._spread, 1 / self._spread)

    def columns(self, x: Floats) -> Floats:
        columns = np.empty((len(self.names), len(x)))
        columns[: self._first] = 1
        if self._degree:
            powers = columns[self._first :].reshape(x.shape[1], self._degree, len(x))
            unit = powers[:, 0]
            unit[:] = x.T
            unit -= self._centre[:, None]
            unit *= 1 / self._spread[:, None]
            for k in range(1, self._degree):
                np.multiply(powers[:, k - 1], unit, out=powers[:, k])
        return columns.T

    def _expand(self, matrix: Floats, shift: Floats, scale: Floats) -> None:
        """Give each regressor's column k the coefficients of (shift + scale·u)^k in powers of u."""
        before = self._first - 1 + self._degree * np.arange(len(shift))
        for k in range(1, self._degree + 1):
            for j in range(1 - self._first, k + 1):
                rows = before + j if j else 0
                matrix[rows, before + k] = comb(k, j) * shift ** (k - j) * scale**j


class Sinusoids(Basis):
    """A cosine and a sine for each of the first `harmonics` of a period, with phase 0 at x = 0.

    The default period is the record's length, from its first value to one usual step past its
    last, and the phase then counts from the first.
    """

    def __init__(self, x: Floats, harmonics: int, period: float | None, suffix: str) -> None:
        self._harmonics = np.arange(1, harmonics + 1)
        super().__init__([f"{wave}{k}{suffix}" for k in self._harmonics for wave in ("cos", "sin")])
        self._origin, self._period = 0.0, period or 1.0
        if period is None and len(distinct := np.unique(x[~np.isnan(x)])) > 1:
            self._origin, length = float(distinct[0]), float(np.ptp(distinct))
            self._period = length + length / steps_between(distinct).sum()

    def columns(self, x: Floats) -> Floats:
        cycles = np.mod(x - self._origin, self._period) / self._period
        angles = 2 * np.pi * cycles * self._harmonics
        # Sampled at its zeros, a sine must be 0 and not rounding error that could be fitted.
        sines = np.sin(angles)
        sines[np.abs(sines) < 1e-15 * angles] = 0
        return np.stack((np.cos(angles), sines), axis=2).reshape(len(x), len(self.names))


class Indicators(Basis):
    """For each named value of the regressor, 1 in its rows and 0 elsewhere. Other values get NaN.

    A `baseline` value, the first, has no column, so the others' coefficients are differences.
    """

    def __init__(self, names: dict[int, str], baseline: bool = False) -> None:
        self._values, self._first = np.array(list(names)), int(baseline)
        super().__init__(list(names.values())[baseline:])

    def columns(self, x: Floats) -> Floats:
        hits = x == self._values
        return np.where(hits.any(axis=1, keepdims=True), hits[:, self._first :], np.nan)


class Sum(Basis):
    """Several bases side by side, each on its own regressors. They share their intercept."""

    def __init__(self, parts: Sequence[tuple[Basis, slice]], intercept: bool) -> None:
        super().__init__(
            [INTERCEPT] * intercept + [name for part, _ in parts for name in part.terms],
            0 if intercept else None,
        )
        self._parts, self._places = parts, []
        end = int(intercept)
        for part, _ in parts:
            start, end = end, end + len(part.terms)
            self._places.append(places := np.r_[: int(part.intercept == 0), start:end])
            self.to_working[np.ix_(places, places)] = part.to_working
            self.from_working[np.ix_(places, places)] = part.from_working
            self.rounding[places] = part.rounding

    def columns(self, x: Floats) -> Floats:
        columns = np.ones((len(x), len(self.names)), order="F")
        for (part, regressors), places in zip(self._parts, self._places, strict=True):
            columns[:, places] = part.columns(x[:, regressors])
        return columns


def _centre_and_spread(x: Floats, centred: bool = True) -> tuple[Floats, Floats]:
    """The spread is a power of two, so that dividing by it is exact."""
    sample = x[:: len(x) // CENTRING_ROWS + 1] if len(x) else np.zeros((1, x.shape[1]))
    low, high = sample.min(axis=0), sample.max(axis=0)
    centre = (low + high) / 2 * centred
    extent = np.maximum(high - centre, centre - low)
    return centre, 2.0 ** np.frexp(np.where(extent > 0, extent, centre))[1]
