"""Design matrices. Each basis turns regressors x, of shape (rows, regressors), into columns.

Powers of a year or a timestamp are too alike for floating point. So the solver sees working
columns, built from centred regressors, whose coefficients are φ = to_working · θ.
"""

from abc import ABC, abstractmethod
from math import comb

import numpy as np

from bayesden.arrays import Floats

INTERCEPT = "intercept"
CENTRING_ROWS = 1024  # enough to find a regressor's middle, which need not be exact


class Basis(ABC):
    def __init__(self, names: list[str], intercept: int | None) -> None:
        self.names = names
        self.intercept = intercept  # the column that ridge and EM leave unshrunk
        self.to_working: Floats = np.eye(len(names))
        self.from_working: Floats = np.eye(len(names))
        # How much centring has magnified the rounding of each working column's values.
        self.blur: Floats = np.ones(len(names))

    @abstractmethod
    def columns(self, x: Floats) -> Floats:
        """The working columns at these rows."""


class Constant(Basis):
    """One level in noise: H = 1."""

    def __init__(self) -> None:
        super().__init__(["level"], None)

    def columns(self, x: Floats) -> Floats:
        return np.ones((len(x), 1))


class Identity(Basis):
    """The signal itself: H = I. Its one regressor is the row's number, from 0."""

    def __init__(self, rows: int) -> None:
        super().__init__([f"s[{n}]" for n in range(rows)], None)

    def columns(self, x: Floats) -> Floats:
        hits = x == np.arange(len(self.names))
        return np.where(hits.any(axis=1, keepdims=True), hits, np.nan)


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
            self.blur += np.abs(self._centre) / spread

    def columns(self, x: Floats) -> Floats:
        if self.intercept is None:
            return x
        return x - x[:, [self.intercept]] * self._centre


class Powers(Basis):
    """An intercept, if wanted, then each regressor's powers from 1 to `degree`."""

    def __init__(self, x: Floats, names: list[str], degree: int, intercept: bool) -> None:
        powers = range(1, degree + 1)
        terms = [name if k == 1 else f"{name}^{k}" for name in names for k in powers]
        super().__init__([INTERCEPT] * intercept + terms, 0 if intercept else None)
        self._degree = degree
        self._first = int(intercept)
        self._centre, self._spread = _centre_and_spread(x, centred=intercept)
        for j, (centre, spread) in enumerate(zip(self._centre, self._spread, strict=True)):
            own = [self._first + j * degree + k for k in range(degree)]
            block = np.ix_(*[[0] * intercept + own] * 2)
            wanted = np.s_[1 - self._first :, 1 - self._first :]
            self.to_working[block] = _expand(centre, spread, degree)[wanted]
            self.from_working[block] = _expand(-centre / spread, 1 / spread, degree)[wanted]
            self.blur[own] += abs(centre) / spread

    def columns(self, x: Floats) -> Floats:
        columns = np.ones((len(x), len(self.names)))
        power = unit = (x - self._centre) / self._spread
        for k in range(self._degree):
            power = power * unit if k else unit
            columns[:, self._first + k :: self._degree] = power
        return columns


class Sinusoids(Basis):
    """A constant, then a cosine and a sine for each of the first `harmonics` of a period.

    The default period is the record's length: N steps for N evenly spaced values, counted from
    the first. A given period counts its phase from x = 0.
    """

    def __init__(self, x: Floats, harmonics: int, intercept: bool, period: float | None) -> None:
        waves = [f"{wave}{k}" for k in range(1, harmonics + 1) for wave in ("cos", "sin")]
        super().__init__([INTERCEPT] * intercept + waves, 0 if intercept else None)
        self._first = int(intercept)
        self._harmonics = np.arange(1, harmonics + 1)
        self._origin, self._period = 0.0, period or 1.0
        if period is None and (steps := (distinct := np.unique(x[~np.isnan(x)])).size - 1) > 0:
            self._origin = float(distinct[0])
            self._period = float(np.ptp(distinct)) * (steps + 1) / steps

    def columns(self, x: Floats) -> Floats:
        cycles = np.mod(x - self._origin, self._period) / self._period
        angles = 2 * np.pi * cycles * self._harmonics
        columns = np.ones((len(x), len(self.names)))
        columns[:, self._first :: 2] = np.cos(angles)
        # Sampled at its zeros, a sine must be 0 and not rounding error that could be fitted.
        sines = np.sin(angles)
        columns[:, self._first + 1 :: 2] = np.where(np.abs(sines) < 1e-15 * angles, 0, sines)
        return columns


def _centre_and_spread(x: Floats, centred: bool = True) -> tuple[Floats, Floats]:
    """The spread is a power of two, so that dividing by it is exact."""
    sample = x[:: len(x) // CENTRING_ROWS + 1] if len(x) else np.zeros((1, x.shape[1]))
    low, high = sample.min(axis=0), sample.max(axis=0)
    centre = (low + high) / 2 * centred
    reach = np.maximum(high - centre, centre - low)
    return centre, 2.0 ** np.frexp(np.where(reach > 0, reach, centre))[1]


def _expand(shift: float, scale: float, degree: int) -> Floats:
    """Column k holds the coefficients of (shift + scale·u)^k, in rising powers of u."""
    matrix = np.zeros((degree + 1, degree + 1))
    for k in range(degree + 1):
        matrix[: k + 1, k] = [comb(k, j) * shift ** (k - j) * scale**j for j in range(k + 1)]
    return matrix
