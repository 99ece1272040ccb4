"""Calendar fields to seconds."""

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.files.table.clocks.stamps import BadTime, Fields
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


def to_seconds(fields: Fields) -> tuple[Floats, float | None, str]:
    """Seconds from an origin; that origin since 1970, if dated; and any choice that was made."""
    if (number := fields.pop("day_or_year", None)) is not None:
        # Of a month and its year, the month changes more often.
        is_year = np.count_nonzero(np.diff(number)) < np.count_nonzero(np.diff(fields["month"]))
        fields["year" if is_year else "day"] = number
    dated = "three" in fields or "year" in fields
    for part, year in (("one", "three"), ("month", "year")):
        if part in fields and not dated:
            # In a leap year, every date exists.
            fields[year] = 0 * fields[part] + 2000
    order, fields = _in_best_order(fields) if "one" in fields else ("", fields)
    seconds, origin, impossible = _seconds(fields)
    if impossible.any():
        raise BadTime(impossible.argmax(), "is not a possible date or time")
    # After 23:59:60 the clock begins the same second again, unless that 60 was only rounded.
    if (leaps := fields.get("second", np.zeros(1))[:-1] >= 60).any() and seconds[-1] > seconds[0]:
        seconds[1:] += np.cumsum(leaps & (np.diff(seconds) <= 0))
    if "year" in fields:
        return seconds, origin if dated else None, order
    # Clock times go on past midnight, and a spreadsheet's mm:ss.0 past the hour.
    period, known = DAY if "hour" in fields else 3600, np.flatnonzero(~np.isnan(seconds))
    if len(known) and np.ptp(seconds[known]) < period:
        steps = np.diff(seconds[known])
        direction = -1 if np.sign(steps).sum() < 0 else 1
        seconds[known[1:]] += direction * period * np.cumsum(direction * steps < -period / 2)
    return seconds, None, "hours and minutes" if "second" not in fields else ""


def compact_date(values: Floats) -> Fields:
    """The fields of numbers like 19580329 or 20240131235959, if every one is such a date."""
    known = values[~np.isnan(values)]
    digits = len(str(int(known[0])))
    if digits not in (6, 8, 10, 12, 14) or (digits < 14 and (known % 1).any()):
        return {}
    names = ["year", "month", "day", "hour", "minute", "second"]
    fields = _in_pairs(values, names[: digits // 2 - 1])
    is_date = 1700 <= np.nanmin(fields["year"]) <= np.nanmax(fields["year"]) <= 2200
    return fields if is_date and not _seconds(fields)[2].any() else {}


def compact_time(values: Floats) -> Fields:
    """The fields of numbers like 125959 or 1259, if they leap from 59 to 100 as clocks do."""
    known = values[~np.isnan(values)]
    if known.min() < 0 or known.max() >= 240_000 or (known % 100 >= 60).any():
        return {}
    steps, carries = np.abs(np.diff(known)), np.abs(np.diff(known // 100)) == 1
    if carries.all() or not carries.any():
        return {}
    leaps = np.isclose(np.median(steps[carries]) - 40, np.median(steps[~carries]), rtol=0.2)
    names = ["hour", "minute"] if known.max() <= 2400 else ["hour", "minute", "second"]
    return _in_pairs(values, names) if leaps else {}


def _in_pairs(values: Floats, names: list[str]) -> Fields:
    """Two digits for each field but the first, which has the rest."""
    fields = {}
    for name in reversed(names[1:]):
        values, fields[name] = np.divmod(values, 100)
    return fields | {names[0]: values}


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


def _in_best_order(fields: Fields) -> tuple[str, Fields]:
    """01/02/2024 in the one order that gives real dates in even succession, and its name."""
    parts = [fields.pop(part) for part in ("one", "two", "three")]
    readings, first_impossible = [], 0
    # Without times of day, days read year first would pass for a series of years.
    for order, names in list(_ORDERS.items())[: 3 if "hour" in fields else 2]:
        named = zip(names, parts, strict=True)
        ordered = fields | {name: np.fmax(part, fields.get(name, np.nan)) for name, part in named}
        seconds, _, impossible = _seconds(ordered)
        first_impossible = max(first_impossible, int(impossible.argmax()))
        if not impossible.any():
            readings.append((*_disorder(seconds), order, ordered, seconds))
    if not readings:
        raise BadTime(first_impossible, "fits no order of day and month that the other rows fit")
    (turns, longest, order, ordered, best), *others = sorted(readings, key=lambda x: x[:2])
    for more_turns, longer, _, _, other in others[:1]:
        if not (differ := np.abs(best - other) > 0).any():
            return "", ordered
        is_evener = longest < _EVEN_STEPS < longer or _CLEARLY_LONGER * longest < longer
        if turns == more_turns and not is_evener:
            remedy = "write the dates as YYYY-MM-DD"
            raise BadTime(differ.argmax(), "may have the day or the month first", remedy)
    return order, ordered


def _disorder(seconds: Floats) -> tuple[int, float]:
    """How often time turns back; and its longest step over the usual one, once it is sorted."""
    known = seconds[~np.isnan(seconds)]
    steps, gaps = np.diff(known), np.diff(np.unique(known))
    turns = int(min((steps > 0).sum(), (steps < 0).sum()))
    return turns, float(gaps.max() / np.median(gaps)) if len(gaps) else 1.0
