"""What to fit. The names are those of the command's options."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

from bayesden.errors import UsageError, flag
from bayesden.notation import duration, number

METHODS = ("ls", "ridge", "ml", "map", "bayes", "em")
BASES = "linear, constant, poly:D, fourier:L or identity"
DEFAULT_METHOD = "bayes"
DEFAULT_LEVEL = 0.95
MAX_DEGREE = 30  # higher powers are collinear in double precision, wherever the points lie

_BASIS = re.compile(r"(linear|constant|identity)|(poly|fourier):(\d{1,9})", re.ASCII)
_EXCLUSIVE = [("prior_var", "prior_cov"), ("noise_sd", "noise_var")] + [
    ("noise_cov", other) for other in ("noise_var", "noise_ar", "noise_sd")
]
_RANGES = {
    "lambda_": (lambda value: value >= 0, "0 or more"),
    "noise_var": (lambda value: value > 0, "a variance above 0, or leave it out to estimate it"),
    "noise_ar": (lambda value: abs(value) < 1, "auto, or a correlation between -1 and 1"),
    "period": (lambda value: value > 0, "a length above 0"),
    "level": (lambda value: 0 < value < 1, "a probability between 0 and 1, such as 0.95"),
}

# A number in the regressor's units, or text with a unit of time.
Period = float | str
Array = Any  # or None. The command line reads this file before it imports NumPy.


@dataclass(frozen=True, eq=False)
class Settings:
    basis: str | Sequence[str] | None = None  # None takes the design matrix as it is
    no_intercept: bool = False
    period: Period | Sequence[Period] | None = None
    method: str = DEFAULT_METHOD
    lambda_: float | None = None
    prior_mean: Array = None
    prior_var: Array = None
    prior_cov: Array = None
    noise_var: float | None = None
    noise_sd: Array = None
    noise_ar: float | str | None = None
    noise_cov: Array = None
    level: float = DEFAULT_LEVEL

    def __post_init__(self) -> None:
        for name in ("lambda_", "noise_var", "noise_ar", "level"):
            if self._has(name) and not (name == "noise_ar" and self.noise_ar == "auto"):
                check_range(name, getattr(self, name))
        for first, second in _EXCLUSIVE:
            if self._has(first) and self._has(second):
                problem = f"{flag(first)} and {flag(second)} both describe the {first[:5]}"
                raise UsageError(problem, "give only one of them")
        self._check_method()
        self._check_basis()

    @cached_property
    def terms(self) -> list[tuple[str, int]]:
        """Each basis as its kind and its D or L, which is 1 where it has none."""
        terms = []
        for basis in _listed(self.basis):
            if not _BASIS.fullmatch(str(basis)):
                raise UsageError(f"--basis {basis} is unknown", f"use {BASES}")
            kind, _, order = basis.partition(":")
            terms.append((kind, int(order or kind != "constant")))
        return terms

    @property
    def kinds(self) -> set[str]:
        return {kind for kind, _ in self.terms}

    @cached_property
    def seasons(self) -> dict[Period | None, int]:
        """The harmonics of each period. One basis serves all periods, and one period all bases."""
        harmonics = [order for kind, order in self.terms if kind == "fourier"]
        periods: list[Period | None] = [_period(each) for each in _listed(self.period)]
        if periods and not harmonics:
            raise UsageError("--period is only for sinusoids", "add --basis fourier:L")
        if len(periods) < 2:
            return dict.fromkeys(periods or [None], max(harmonics)) if harmonics else {}
        if len(harmonics) not in (1, len(periods)):
            problem = f"there are {len(periods)} periods for {len(harmonics)} sinusoidal bases"
            raise UsageError(problem, "give one --period for each --basis fourier:L")
        return dict(zip(periods, harmonics * len(periods), strict=False))

    @property
    def rho(self) -> float:
        """The noise's correlation, as far as it is stated."""
        return 0.0 if self.noise_ar == "auto" else float(self.noise_ar or 0)

    @property
    def states_noise(self) -> bool:
        return any(map(self._has, ("noise_var", "noise_sd", "noise_cov")))

    def weighs_correlation(self, has_time: bool) -> bool:
        """Whether the evidence is to choose between white and correlated noise."""
        if self._has("noise_ar") or self.states_noise:
            return self.noise_ar == "auto"
        return has_time and "identity" not in self.kinds and self.method in ("map", "bayes", "em")

    def _has(self, name: str) -> bool:
        return getattr(self, name) is not None

    def _check_method(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"--method {self.method} is unknown", f"use {', '.join(METHODS)}")
        if self.method == "ridge" and not self._has("lambda_"):
            raise UsageError(
                "--method ridge needs a penalty", "add --lambda, or learn it with --method em"
            )
        if self.method != "ridge" and self._has("lambda_"):
            raise UsageError(f"--method {self.method} takes no --lambda", "use --method ridge")
        prior = [name for name in ("prior_var", "prior_cov", "prior_mean") if self._has(name)]
        if prior and self.method not in ("map", "bayes"):
            raise UsageError(
                f"--method {self.method} takes no {flag(prior[0])}",
                "use --method bayes or map, or leave the prior out",
            )
        if prior == ["prior_mean"]:
            raise UsageError(
                "--prior-mean has no effect under a flat prior", "add --prior-var or --prior-cov"
            )

    def _check_basis(self) -> None:
        if any(kind == "poly" and order > MAX_DEGREE for kind, order in self.terms):
            raise UsageError(
                f"--basis poly has a degree above {MAX_DEGREE}", "use a lower one, or fourier:L"
            )
        if "identity" in self.kinds and len(self.terms) > 1:
            raise UsageError("--basis identity holds every other basis", "give it alone")
        sizes = [*self.seasons.values(), *(order for _, order in self.terms)]
        if self.no_intercept and self.terms and ("constant" in self.kinds or not any(sizes)):
            problem = "--basis constant, or one of order 0, with --no-intercept has nothing to fit"
            raise UsageError(problem, "leave out --no-intercept")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _period(value: Period) -> Period:
    if isinstance(value, str) and value.strip()[-1:].isalpha():
        duration(value, "--period")
        return value
    check_range("period", length := number(value, "--period"))
    return length


def check_range(name: str, value: object) -> None:
    allowed, remedy = _RANGES[name]
    if not (isinstance(value, Real) and math.isfinite(value) and allowed(value)):  # type: ignore[no-untyped-call]
        raise UsageError(f"{flag(name)} {value} is out of range", f"give {remedy}")
