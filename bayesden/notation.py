"""Numbers, bands and regions as users type them."""

import math
import re
from dataclasses import dataclass, field, replace

from bayesden.errors import UsageError

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_DASH = r"\s*[-–—]\s*"
_FREQUENCY = rf"({_NUMBER})\s*(k?)(?:hz)?"
_BAND = re.compile(rf"{_FREQUENCY}{_DASH}(?:{_FREQUENCY})?", re.IGNORECASE)
SECONDS_IN = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31557600}
_UNIT_WORDS = {"y": "year", "d": "day", "h": "hour", "min": "minute", "s": "second"}
_DURATION = rf"({_NUMBER})\s*({'|'.join(SECONDS_IN)})?"
_PERIODS = re.compile(rf"{_DURATION}{_DASH}(?:{_DURATION})?", re.IGNORECASE)
_TIME = rf"((?:\d+:){{0,2}}{_NUMBER})\s*(ms|s)?"
_REGION = re.compile(rf"{_TIME}{_DASH}(?:{_TIME})?", re.IGNORECASE)

# Past this, a ratio of energies no longer changes a float64 gain.
MAX_DECIBELS = 300.0
# Below this rate, people think in periods and not in Hz.
SLOW_HERTZ = 0.1


def plain(value: float) -> str:
    """The shortest text that reads back as `value`."""
    return repr(float(value)).removesuffix(".0")


def number(value: object, what: str, least: float = -math.inf, finite: bool = True) -> float:
    try:
        if isinstance(value, bool):
            raise TypeError
        parsed = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        raise UsageError(
            f"{what} is {value!r}, not a number", "write it like 0.5 or 1e-4"
        ) from None
    if math.isnan(parsed) or (finite and math.isinf(parsed)):
        raise UsageError(f"{what} is {value}", "give a finite number")
    if parsed < least:
        raise UsageError(f"{what} is {value}", f"give {plain(least)} or more")
    return parsed


def frequency(value: object, what: str) -> float:
    """A positive number of Hz, which may be written like 44.1k."""
    match = re.fullmatch(_FREQUENCY, str(value).strip(), re.IGNORECASE)
    hertz = _hertz(*match.groups()) if match else 0
    if not 0 < hertz < math.inf:
        raise UsageError(f"{what} is {value}", "give a positive number of Hz")
    return hertz


def duration(value: object, what: str) -> float:
    """Seconds, from a positive number with an optional unit, like 90min or 365.25d."""
    match = re.fullmatch(_DURATION, str(value).strip(), re.IGNORECASE)
    seconds = float(match[1]) * SECONDS_IN[(match[2] or "s").lower()] if match else 0
    if not 0 < seconds < math.inf:
        raise UsageError(f"{what} is {value}", f"give a positive number of {', '.join(SECONDS_IN)}")
    return seconds


def brief_duration(seconds: float) -> str:
    """To three digits in the largest unit that it fills, as `duration` reads it: 7d, 1.5h."""
    unit = next((u for u in _UNIT_WORDS if seconds >= 0.9995 * SECONDS_IN[u]), "s")
    return plain(float(f"{seconds / SECONDS_IN[unit]:.3g}")) + unit


def spoken_duration(seconds: float) -> str:
    """The same in words: 7 days, 1 hour."""
    count = (brief := brief_duration(seconds)).rstrip("ydhmins")
    return f"{count} {_UNIT_WORDS[brief.removeprefix(count)]}{'s' * (count != '1')}"


def _hertz(digits: str, kilo: str) -> float:
    # Rounded, so that 1.001k is the same edge as 1001.
    return float(f"{float(digits) * 1000:.15g}") if kilo else float(digits)


def _as_text(span: object) -> str:
    """From Python, (low, high) or (low, high, energy) may stand for the text."""
    if isinstance(span, tuple | list) and len(span) in (2, 3):
        low, high, *energy = ("" if part is None else str(part) for part in span)
        return f"{low}-{high}" + "".join(f":{part}" for part in energy if part)
    return str(span).strip()


@dataclass(frozen=True)
class Band:
    """From `low` to `high` Hz, or to Nyquist. With no `energy` and no `decibels`, it is learned."""

    low: float
    high: float | None
    energy: float | None = None
    decibels: float | None = None
    # Its edges as they were typed, if they were periods.
    periods: str = field(default="", compare=False)

    @classmethod
    def parse(cls, value: object) -> "Band":
        text = _as_text(value)
        span, has_energy, energy = (part.strip() for part in text.partition(":"))
        band, what = cls._of_span(span, text), f"the energy of the band {text}"
        if not has_energy:
            return band
        if not energy.lower().endswith("db"):
            return replace(band, energy=number(energy, what, least=0))
        decibels = number(energy[:-2], what)
        if abs(decibels) > MAX_DECIBELS:
            raise UsageError(f"{what} is {energy}", f"stay within ±{MAX_DECIBELS:g} dB")
        return replace(band, decibels=decibels)

    @classmethod
    def _of_span(cls, span: str, text: str) -> "Band":
        if match := _BAND.fullmatch(span):
            low = number(_hertz(match[1], match[2]), f"the lower edge of {text}")
            high = number(_hertz(match[3], match[4]), f"the top of {text}") if match[3] else None
            if high is not None and high < low:
                raise UsageError(f"the band {text} is reversed", "put the lower frequency first")
            return cls(low, high)
        if not (match := _PERIODS.fullmatch(span)):
            raise UsageError(
                f"cannot read the band {text!r}",
                "write it like 300-3.4k, 8k-, 0-50:0.01, 0-50:20dB, or in periods like 2d-30d",
            )
        # Periods come in either order. 0 stands for the shortest, and no end for the longest.
        first, unit, second, other_unit = match.groups("")
        edges = (first, unit or other_unit), (second or "inf", other_unit or unit)
        short, long = sorted(float(digits) * SECONDS_IN[name.lower()] for digits, name in edges)
        low = number(1 / long if long else math.inf, f"the lowest frequency of {text}")
        high = number(1 / short, f"the highest frequency of {text}") if short else None
        return cls(low, high, periods=span)

    @property
    def is_learned(self) -> bool:
        return self.energy is None and self.decibels is None

    def __str__(self) -> str:
        span = self.periods or f"{plain(self.low)}-{'' if self.high is None else plain(self.high)}"
        if self.decibels is not None:
            return f"{span}:{plain(self.decibels)}dB"
        return span if self.energy is None else f"{span}:{plain(self.energy)}"


@dataclass(frozen=True)
class Region:
    """From `start` to `end` seconds after the first sample, or to the last."""

    start: float
    end: float | None

    @classmethod
    def parse(cls, value: object) -> "Region":
        text = _as_text(value)
        match = _REGION.fullmatch(text)
        if not match:
            raise UsageError(
                f"cannot read the region {text!r}", "write seconds like 0-0.4, 1:30-1:32 or 58-"
            )
        start = number(_seconds(match[1], match[2] or match[4]), f"the start of {text}")
        end = number(_seconds(match[3], match[4]), f"the end of {text}") if match[3] else None
        if end is not None and end <= start:
            raise UsageError(f"the region {text} is reversed or empty", "put its start first")
        return cls(start, end)

    def __str__(self) -> str:
        return f"{plain(self.start)}-{'' if self.end is None else plain(self.end)}"


def _seconds(clock: str, unit: str | None) -> float:
    seconds = sum(float(part) * 60**place for place, part in enumerate(clock.split(":")[::-1]))
    return seconds / 1000 if unit and unit.lower() == "ms" else seconds
