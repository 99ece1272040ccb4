"""Calendar fields to seconds."""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.files.table.clocks.stamps import Fields
from bayesden.files.table.spelling import BadCell
from bayesden.files.table.units import DAY

# As in POSIX: 69 is 1969, and 68 is 2068.
_LAST_SHORT_YEAR = 68
# Months differ in length by a tenth, and a missing row doubles a step.
_EVEN_STEPS = 1.5
# The wrong order of day and month turns a day into a month, so its longest step stands out.
_CLEARLY_LONGER = 5
_ORDERS = {
    "day first": ("day", "month", "year"),
    "month first": ("month", "day", "year"),
    "year first": ("year", "month", "day"),
}
_COMPACT_FIELDS = ("month", "day", "hour", "minute", "second")


class Moments(NamedTuple):
    """Seconds from `origin`, and how the stamps were read where there was a choice.

    `origin` is in seconds since 1970, or None for times with no date.
    """

    seconds: Floats
    origin: float | None
    reading: str = ""


def to_seconds(fields: Fields) -> Moments:
    if "day_or_year" in fields:
        # Of a month and its year, the month changes more often.
        number = fields.pop("day_or_year")
        is_year = np.count_nonzero(np.diff(number)) < np.count_nonzero(np.diff(fields["month"]))
        fields["year" if is_year else "day"] = number
    if fields.keys() & {"one", "month"} and not fields.keys() & {"three", "year"}:
        # In a leap year, every date exists.
        first, name = (fields["one"], "three") if "one" in fields else (fields["month"], "year")
        return to_seconds(fields | {name: 0 * first + 2000})._replace(origin=None)
    if "one" in fields:
        return _in_best_order(fields)
    seconds, origin, impossible = _seconds(fields)
    if impossible.any():
        raise BadCell(int(impossible.argmax()), "is not a possible date or time")
    # After 23:59:60 the clock begins the same second again, unless that 60 was only rounded.
    leaps = fields.get("second", np.zeros(1))[:-1] >= 60
    if leaps.any() and seconds[-1] > seconds[0]:
        seconds[1:] += np.cumsum(leaps & (np.diff(seconds) <= 0))
    if "year" in fields:
        return Moments(seconds, origin)
    only_two = "hour" in fields and "second" not in fields
    return Moments(_past_midnight(seconds, fields), None, "hours and minutes" if only_two else "")


def compact_date(values: Floats) -> Fields | None:
    """The fields of numbers like 19580329 or 20240131235959, if every one is such a date."""
    known = values[~np.isnan(values)]
    digits = len(str(int(known[0])))
    if digits not in (6, 8, 10, 12, 14) or (digits < 14 and (known % 1).any()):
        return None
    fields, year = {}, values
    for field in reversed(_COMPACT_FIELDS[: digits // 2 - 2]):
        year, fields[field] = np.divmod(year, 100)
    fields["year"] = year
    is_date = 1700 <= np.nanmin(year) <= np.nanmax(year) <= 2200 and not _seconds(fields)[2].any()
    return fields if is_date else None


def compact_time(values: Floats) -> Fields | None:
    """The fields of numbers like 125959 or 1259, if they leap from 59 to 100 as clocks do."""
    known = values[~np.isnan(values)]
    if known.min() < 0 or known.max() >= 240_000 or (known % 100 >= 60).any():
        return None
    steps, carries = np.abs(np.diff(known)), np.abs(np.diff(known // 100)) == 1
    if carries.all() or not carries.any():
        return None
    if not np.isclose(np.median(steps[carries]) - 40, np.median(steps[~carries]), rtol=0.2):
        return None
    rest, last = np.divmod(values, 100)
    if known.max() <= 2400:
        return {"hour": rest, "minute": last}
    return {"hour": rest // 100, "minute": rest % 100, "second": last}


def _seconds(fields: Fields) -> tuple[Floats, float, Mask]:
    """Seconds for each row, their origin, and which rows name a moment that does not exist."""
    absent = np.logical_and.reduce([np.isnan(values) for values in fields.values()])

    def field(name: str, default: float = 0) -> Floats:
        values = fields.get(name, np.array(default))
        return np.clip(np.where(np.isnan(values), default, values), -1e9, 1e9)

    minute, second, first_day = field("minute"), field("second"), 0.0
    seconds = 3600 * field("hour") + 60 * minute + second + field("shift") + np.zeros(len(absent))
    impossible = (second >= 61) | ((minute >= 60) & ("hour" in fields))
    if "year" in fields:
        year, day = field("year", 1970), field("day", 1)
        year = year + (year < 100) * np.where(year > _LAST_SHORT_YEAR, 1900, 2000)
        month = field("month", 1) + 3 * (field("quarter", 1) - 1)
        months = (12 * (year - 1970) + month - 1).astype(np.int64)
        start, end = (m.view("M8[M]").astype("M8[D]").view(np.int64) for m in (months, months + 1))
        impossible = impossible | (month < 1) | (month > 12) | (day < 1) | (day > end - start)
        days = start + (day - 1) + (field("ordinal", 1) - 1)
        if "week" in fields:
            # ISO weeks begin on Mondays, and the first holds 4 January. Day 0 was a Thursday.
            days += 3 - (start + 6) % 7 + 7 * (field("week", 1) - 1) + field("weekday", 1) - 1
        # Counting from the first row keeps the digits of the fraction.
        first_day = float(days[absent.argmin()])
        seconds += (days - first_day) * DAY
        absent |= np.isnan(fields["year"])
    seconds = np.where(absent, np.nan, seconds + field("fraction"))
    return seconds, first_day * DAY, impossible & ~absent


def _past_midnight(seconds: Floats, fields: Fields) -> Floats:
    """Clock times go on past midnight, and a spreadsheet's mm:ss.0 past the hour."""
    period = DAY if "hour" in fields else 3600.0
    known = ~np.isnan(seconds)
    if known.any() and np.ptp(seconds[known]) < period:
        steps = np.diff(seconds[known])
        direction = -1 if (steps < 0).sum() > (steps > 0).sum() else 1
        turns = np.cumsum(direction * steps < -period / 2)
        seconds[np.flatnonzero(known)[1:]] += direction * period * turns
    return seconds


def _in_best_order(fields: Fields) -> Moments:
    """Read 01/02/2024 in the one order that gives real dates in even succession."""
    parts = [fields.pop(part) for part in ("one", "two", "three")]
    readings, first_impossible = [], 0
    for reading, order in _ORDERS.items():
        # Without times of day, days read year first would pass for a series of years.
        if reading == "year first" and "hour" not in fields:
            continue
        ordered = {
            name: np.where(np.isnan(part), fields.get(name, np.nan), part)
            for name, part in zip(order, parts, strict=True)
        }
        seconds, origin, impossible = _seconds(fields | ordered)
        first_impossible = max(first_impossible, int(impossible.argmax()))
        if not impossible.any():
            readings.append(Moments(seconds, origin, reading))
    if not readings:
        raise BadCell(first_impossible, "fits no order of day and month that the other rows fit")
    if len(readings) == 1:
        return readings[0]
    ranked = sorted(((*_disorder(each.seconds), each) for each in readings), key=lambda x: x[:2])
    (turns, longest, best), (more_turns, longer, other) = ranked[:2]
    if np.array_equal(best.seconds, other.seconds, equal_nan=True):
        return best._replace(reading="")
    if turns < more_turns or longest < _EVEN_STEPS < longer or _CLEARLY_LONGER * longest < longer:
        return best
    position = int(np.argmax(np.abs(best.seconds - other.seconds) > 0))
    raise BadCell(position, "may have the day or the month first", "write the dates as YYYY-MM-DD")


def _disorder(seconds: Floats) -> tuple[int, float]:
    """How often time turns back; and its longest step over the usual one, once it is sorted."""
    known = seconds[~np.isnan(seconds)]
    steps, gaps = np.diff(known), np.diff(np.unique(known))
    turns = int(min((steps > 0).sum(), (steps < 0).sum()))
    return turns, float(gaps.max() / np.median(gaps)) if len(gaps) else 1.0
