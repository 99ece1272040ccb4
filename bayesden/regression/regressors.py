"""What each regressor is, and the basis that the settings make of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError, UsageError
from bayesden.gaussian.bases import Basis, Constant, Indicators, Powers, Sinusoids, Term
from bayesden.gaussian.correlation import steps_between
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


def time_of(regressors: Sequence[Regressor], of_sinusoids: bool = False) -> int | None:
    """The position of the regressor that is time. Sinusoids may have a finer one of their own."""
    times = [at for at, regressor in enumerate(regressors) if regressor.is_time]
    wanted = [at for at in times if regressors[at].only_for_sinusoids == of_sinusoids]
    return min(wanted or times, default=None)


def build_basis(
    x: Floats, complete: Floats, regressors: Sequence[Regressor], settings: Settings
) -> Basis:
    """`x` has every row, and `complete` those that are fitted."""
    if settings.kinds == {"constant"}:
        return Basis([Constant(["level"])])
    if "identity" in settings.kinds:
        _check_size(len(x))
        return Basis([Indicators([f"s[{n}]" for n in range(len(x))], 0, x[:, 0])])
    if settings.basis is None:
        return _as_given(complete, [each.name for each in regressors], settings)
    intercept = None if settings.no_intercept else Constant(["intercept"])
    waves = list(_waves(x, regressors, settings))
    others = list(_powers_and_levels(complete, regressors, intercept, settings))
    terms = waves + others if settings.terms[0][0] == "fourier" else others + waves
    _check_size(bool(intercept) + sum(len(term.names) for term in terms))
    return Basis([intercept, *terms], 0) if intercept else Basis(terms)


def _as_given(x: Floats, names: list[str], settings: Settings) -> Basis:
    """Beside other columns, the first that is all ones is the intercept."""
    _check_size(len(names))
    may_have_one = len(x) and len(names) > 1 and not settings.no_intercept
    candidates = np.flatnonzero(x[0] == 1).tolist() if may_have_one else []
    ones = next((Constant([names[at]], at) for at in candidates if (x[:, at] == 1).all()), None)
    terms = [
        ones if ones and ones.at == at else Powers(x, at, name, 1, ones)
        for at, name in enumerate(names)
    ]
    return Basis(terms, ones.at if ones else None)


def _powers_and_levels(
    x: Floats, regressors: Sequence[Regressor], intercept: Constant | None, settings: Settings
) -> Iterator[Term]:
    degree = max((order for kind, order in settings.terms if kind in ("linear", "poly")), default=0)
    has_baseline = bool(intercept)
    for at, each in enumerate(regressors):
        if each.levels:
            seen = np.unique(x[:, at])
            _check_size(len(seen), f"{each.name} has {len(seen):,} levels, so ")
            names = [f"{each.name}={each.levels[int(level)]}" for level in seen[has_baseline:]]
            yield Indicators(names, at, seen)
            has_baseline = True
        elif degree and not each.only_for_sinusoids:
            yield Powers(x, at, each.name, degree, intercept)


def _waves(x: Floats, regressors: Sequence[Regressor], settings: Settings) -> Iterator[Term]:
    if not (seasons := settings.seasons):
        return
    numeric = [at for at, each in enumerate(regressors) if not each.levels]
    at = time_of(regressors, of_sinusoids=True)
    if len(numeric) != 1 and (at is None or not settings.kinds & {"linear", "poly"}):
        problem = f"--basis fourier takes one regressor, not {len(numeric)}"
        raise UsageError(problem, "give one --x, or the time among others with --basis linear")
    at = numeric[0] if at is None else at
    _check_size(2 * sum(seasons.values()) + (not settings.no_intercept))
    for period, harmonics in seasons.items():
        tag = f"({period if isinstance(period, str) else plain(period or 0)})" * (len(seasons) > 1)
        names = [f"{wave}{k + 1}{tag}" for k in range(harmonics) for wave in ("cos", "sin")]
        yield Sinusoids(names, at, *_period_and_origin(period, regressors[at], x[:, at]))


def _period_and_origin(
    period: Period | None, regressor: Regressor, x: Floats
) -> tuple[float, float]:
    """By default, the record from its first value to one usual step past its last."""
    if isinstance(period, float):
        return period, 0.0
    distinct = np.unique(x[~np.isnan(x)])
    span = float(np.ptp(distinct)) if distinct.size else 0.0
    if period is None:
        return (span + span / steps_between(distinct).sum(), distinct[0]) if span else (1.0, 0.0)
    length = duration(period, "--period") / (regressor.seconds or 1)
    # A time with no unit is in seconds, as for `denoise`, unless the rows then miss the period.
    is_time = regressor.is_time and regressor.name != ROW_NUMBER.name
    if not (regressor.seconds or (is_time and 2 * span / max(len(x), 1) <= length <= span)):
        raise UsageError(
            f"--period {period} has a unit, and that of {regressor.name} is unknown",
            f"give a bare number, in the units of {regressor.name}",
        )
    return length, 0.0


def _check_size(size: int, cause: str = "") -> None:
    if not 0 < size <= MAX_COEFFICIENTS:
        raise BayesdenError(
            f"{cause}the model has {size:,} coefficients", f"fit from 1 to {MAX_COEFFICIENTS:,}"
        )
