"""What each regressor is, and the basis that the settings make of them."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError, UsageError
from bayesden.gaussian.bases import Basis, Constant, Given, Indicators, Powers, Sinusoids, Sum
from bayesden.notation import SECONDS_IN, duration, plain
from bayesden.regression.settings import Period, Settings

# Their covariance has the square of this many entries, and a full one takes seconds to factor.
MAX_COEFFICIENTS = 2000
_DAY = SECONDS_IN["d"]


class Regressor(NamedTuple):
    name: str
    is_time: bool = False
    seconds: float | None = None  # in one unit of a time, if that is known
    origin: float | None = None  # of dates: the seconds from 1970 to a value of 0
    levels: Sequence[str] = ()  # of a factor, whose values count them from 0
    only_for_sinusoids: bool = False

    @classmethod
    def of_dates(cls, name: str, seconds: Floats) -> "Regressor":
        """Dates count in days from the midnight before the earliest."""
        earliest = np.fmin.reduce(seconds, initial=np.inf)
        return cls(name, True, _DAY, earliest // _DAY * _DAY if earliest < np.inf else 0.0)

    def days(self, seconds: Floats) -> Floats:
        return (seconds - (self.origin or 0)) / _DAY

    def dates(self, days: Floats) -> np.ndarray:
        return (((self.origin or 0) + days * _DAY) * 1e3).astype("datetime64[ms]")


ROW_NUMBER = Regressor("n", is_time=True)


def date_seconds(design: ArrayLike) -> Floats | None:
    """Since 1970, if the design is one column of dates."""
    if getattr(getattr(design, "dtype", None), "kind", None) != "M":
        return None
    dates = np.asarray(design, "datetime64[us]").reshape(-1)
    return (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def time_of(regressors: Sequence[Regressor]) -> int | None:
    """The position of the regressor that is time."""
    times = [at for at, regressor in enumerate(regressors) if regressor.is_time]
    return max(times, key=lambda at: regressors[at].only_for_sinusoids, default=None)


def build_basis(
    x: Floats, complete: Floats, regressors: Sequence[Regressor], settings: Settings
) -> Basis:
    """`x` has every row, and `complete` those that are fitted."""
    intercept = not settings.no_intercept
    if settings.kinds == {"constant"}:
        return Constant(["level"])
    if "identity" in settings.kinds:
        _check_size(len(x))
        return Indicators({n: f"s[{n}]" for n in range(len(x))})
    if settings.basis is None:
        _check_size(len(regressors))
        return Given(complete, [each.name for each in regressors], find_intercept=intercept)
    waves = list(_waves(x, regressors, settings))
    others = list(_powers_and_levels(complete, regressors, settings))
    parts = waves + others if settings.terms[0][0] == "fourier" else others + waves
    _check_size(intercept + sum(len(part.terms) for part, _ in parts))
    is_plain = len(parts) == 1 and isinstance(parts[0][0], Powers)
    return parts[0][0] if is_plain else Sum(parts, intercept)


def _powers_and_levels(
    x: Floats, regressors: Sequence[Regressor], settings: Settings
) -> Iterator[tuple[Basis, slice]]:
    intercept = has_baseline = not settings.no_intercept
    degree = max((order for kind, order in settings.terms if kind in ("linear", "poly")), default=0)
    start = 0
    for is_plain, group in groupby(regressors, lambda r: not (r.levels or r.only_for_sinusoids)):
        run = list(group)
        columns = slice(start, start := start + len(run))
        if is_plain:
            _check_size(degree * len(run) + 1)
            yield Powers(x[:, columns], [each.name for each in run], degree, intercept), columns
        for at, each in enumerate(run, columns.start):
            if each.levels:
                seen = np.unique(x[:, at]).astype(int)
                _check_size(len(seen), f"{each.name} has {len(seen):,} levels, so ")
                names = {level: f"{each.name}={each.levels[level]}" for level in seen}
                yield Indicators(names, has_baseline), slice(at, at + 1)
                has_baseline = True


def _waves(
    x: Floats, regressors: Sequence[Regressor], settings: Settings
) -> Iterator[tuple[Basis, slice]]:
    if not (seasons := settings.seasons):
        return
    numeric = [at for at, each in enumerate(regressors) if not each.levels]
    at = time_of(regressors)
    if len(numeric) != 1 and (at is None or not settings.kinds & {"linear", "poly"}):
        problem = f"--basis fourier takes one regressor, not {len(numeric)}"
        raise UsageError(problem, "give one --x, or the time among others with --basis linear")
    at = numeric[0] if at is None else at
    _check_size(2 * sum(seasons.values()) + (not settings.no_intercept))
    for period, harmonics in seasons.items():
        name = f"({period if isinstance(period, str) else plain(period or 0)})"
        length = _in_units(period, regressors[at], x[:, at])
        yield Sinusoids(x[:, at], harmonics, length, name * (len(seasons) > 1)), slice(at, at + 1)


def _in_units(period: Period | None, regressor: Regressor, x: Floats) -> float | None:
    if not isinstance(period, str):
        return period
    length = duration(period, "--period") / (regressor.seconds or 1)
    # A time with no unit is in seconds, as for `denoise`, unless the rows then miss the period.
    span = np.fmax.reduce(x, initial=-np.inf) - np.fmin.reduce(x, initial=np.inf)
    is_time = regressor.is_time and regressor.name != ROW_NUMBER.name
    if not (regressor.seconds or (is_time and 2 * span / max(len(x), 1) <= length <= span)):
        raise UsageError(
            f"--period {period} has a unit, and that of {regressor.name} is unknown",
            f"give a bare number, in the units of {regressor.name}",
        )
    return length


def _check_size(size: int, cause: str = "") -> None:
    if not 0 < size <= MAX_COEFFICIENTS:
        raise BayesdenError(
            f"{cause}the model has {size:,} coefficients", f"fit from 1 to {MAX_COEFFICIENTS:,}"
        )
