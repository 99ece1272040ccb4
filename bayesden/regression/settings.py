"""What to fit. The names are those of the command's options."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

from bayesden.errors import UsageError, flag

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

METHODS = ("ls", "ridge", "ml", "map", "bayes", "em")
BASES = "linear, constant, poly:D, fourier:L or identity"
DEFAULT_METHOD = "bayes"
DEFAULT_LEVEL = 0.95
MAX_DEGREE = 30  # higher powers are collinear in double precision, wherever the points lie

_BASIS = re.compile(r"(linear|constant|identity)|(poly|fourier):(\d{1,9})", re.ASCII)
_EXCLUSIVE = ("prior_var", "prior_cov"), ("noise_cov", "noise_var"), ("noise_cov", "noise_ar")
_RANGES = {
    "lambda_": (lambda value: value >= 0, "0 or more"),
    "noise_var": (lambda value: value > 0, "a variance above 0, or leave it out to estimate it"),
    "noise_ar": (lambda value: abs(value) < 1, "a correlation between -1 and 1, both excluded"),
    "period": (lambda value: value > 0, "a length above 0"),
    "level": (lambda value: 0 < value < 1, "a probability between 0 and 1, such as 0.95"),
}


@dataclass(frozen=True, eq=False)
class Settings:
    basis: str | None = None  # None takes the design matrix as it is
    no_intercept: bool = False
    period: float | None = None
    method: str = DEFAULT_METHOD
    lambda_: float | None = None
    prior_mean: ArrayLike | None = None
    prior_var: ArrayLike | None = None
    prior_cov: ArrayLike | None = None
    noise_var: float | None = None
    noise_ar: float | None = None
    noise_cov: ArrayLike | None = None
    level: float = DEFAULT_LEVEL

    def __post_init__(self) -> None:
        for name in _RANGES:
            if self._has(name):
                check_range(name, getattr(self, name))
        for first, second in _EXCLUSIVE:
            if self._has(first) and self._has(second):
                problem = f"{flag(first)} and {flag(second)} both describe the {first[:5]}"
                raise UsageError(problem, "give only one of them")
        self._check_method()
        self._check_basis()

    @property
    def kind(self) -> str | None:
        """The basis without its number."""
        return self.basis and self.basis.partition(":")[0]

    @property
    def order(self) -> int:
        """D or L, and 1 for a basis that has no number."""
        return int((self.basis or "").partition(":")[2] or 1)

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
        if self._has("basis") and not _BASIS.fullmatch(str(self.basis)):
            raise UsageError(f"--basis {self.basis} is unknown", f"use {BASES}")
        if self.kind == "poly" and self.order > MAX_DEGREE:
            raise UsageError(
                f"--basis {self.basis} has a degree above {MAX_DEGREE}",
                "use a lower one, or fourier:L",
            )
        if self.no_intercept and (self.kind == "constant" or self.order == 0):
            raise UsageError(
                f"--basis {self.basis} with --no-intercept leaves nothing to fit",
                "leave out --no-intercept",
            )
        if self._has("period") and self.kind != "fourier":
            raise UsageError("--period is only for sinusoids", "add --basis fourier:L")


def check_range(name: str, value: object) -> None:
    allowed, remedy = _RANGES[name]
    if not (isinstance(value, Real) and math.isfinite(value) and allowed(value)):  # type: ignore[no-untyped-call]
        raise UsageError(f"{flag(name)} {value} is out of range", f"give {remedy}")
