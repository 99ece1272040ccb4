"""Which columns tell the time, or are an axis of another kind."""

import re
from itertools import takewhile
from typing import TypeAlias

import numpy as np

from bayesden.arrays import Floats
from bayesden.files.table.clocks.stamps import fields_in
from bayesden.files.table.kinds import Kind
from bayesden.files.table.spelling import read_any_number
from bayesden.files.table.steps import RISING_ROWS, Steps
from bayesden.files.table.table import Table
from bayesden.files.table.units import is_unit, seconds_in, words

# Columns that tell one time between them, such as a date and a time of day.
Group: TypeAlias = tuple[int, ...]

ANONYMOUS = ("", "x", "x value", "x axis")
# A column with one of these as its whole name is the time, even if its rows are out of order.
_TIME = re.compile(
    r"(?:date|elapsed|unix|system|rel|relative)? ?time ?(?:stamp)?s?|date|datum|(?:uhr)?zeit"
    r"|zeitstempel|temps|tiempo|tijd|tid|czas|aika|fecha|время|时间|時間|時刻"
)
# One with such a word in its name is the time if it also runs one way.
_TIMELIKE = re.compile(
    r".*time.*|.*zeit.*|date|datum|t|ts|tempo|elapsed|epoch|unix|utc|clock|ticks?|m?jd|yyyymmdd\w*"
)
# What a spectrum, a profile or a sweep runs along, by a word of its name or by its unit.
_AXIS = re.compile(
    r"wave ?(?:length|number)s?|wl|lambda|λ|wellenlänge|wellenzahl|m ?z|depth|tiefe|dbar"
)
# These too, but beside a time, or with noise on them, they are what was measured.
_AXIS_OR_SIGNAL = re.compile(
    r"shift|freq|frequency|frequenz|energy|theta|θ|angle|mass|altitude|height|distance|position"
    r"|offset|range|pres|pressure|potential|pixel|nm|å|angstroms?|k?ev|cm|[kmgt]?hz"
)
# The names of each field, and its largest value: `hr` may be a heart rate, and `min` a minimum.
_CALENDAR_COLUMNS = {
    "year": ("year yr yyyy yy jahr", 9999),
    "quarter": ("quarter qtr", 4),
    "month": ("month mon mo monat", 12),
    "day": ("day dy dd tag", 31),
    "ordinal": ("doy yday dayofyear day_of_year", 366),
    "hour": ("hour hr hh stunde", 24),
    "minute": ("minute min mn", 59),
    "second": ("second sec ss sekunde", 61),
}
_DATE_FIELDS = {"year", "month", "name", "one"}
# What a spreadsheet adds to a date.
_MIDNIGHT = r"[ T]00?:00(?::00(?:\.0+)?)?$"
# Stamps jitter, but a column with a name of its own may be a rising signal, and must be exact.
_UNNAMED_JITTER, _NAMED_JITTER = 0.35, 0.02
# A sweep may go there and back this many times.
_MOST_REVERSALS = 3
# A time that does not repeat in this many rows needs no finer one.
_JUDGED_ROWS = 200


def time_groups(table: Table, unread: bool = False) -> list[Group]:
    """The columns that their names or contents mark as time, from the likeliest down.

    The `unread` are named as the time, and hold digits in no spelling that we know.
    """
    numeric, stamped = table.numeric_columns(), table.columns_of(Kind.STAMP)
    named = [at for at in numeric if _is_named_time(table, at, len(numeric + stamped) == 1)]
    named = [at for at in named if not _is_duration(table, at, named + stamped)]
    parts, fields = calendar_columns(table, numeric), {at: _fields(table, at) for at in stamped}
    dates = [at for at in stamped if "minute" not in fields[at] or _all(table, at, _MIDNIGHT)]
    dates += [at for at in named if _all(table, at, r"^\d{8}$")]
    clocks: list[Group] = [(at,) for at in stamped if not fields[at] & _DATE_FIELDS]
    joined = tuple(parts.values())
    clocks += [joined] if "hour" in parts else []
    if "year" in parts:
        joined += clocks[0] if clocks and "hour" not in parts else ()
    elif dates and clocks:
        # Beside one date a row, a clock time may be that of the sunrise or of the strongest gust.
        name = table.bare_names[clocks[0][0]]
        is_time_of_day = not name or _TIME.fullmatch(name) or _repeats(table, dates[0])
        joined = (dates[0], *clocks[0]) if is_time_of_day else ()
    joined = joined if len(joined) > 1 else ()
    # Where both are even, a date is better than a time of day.
    stamped.sort(key=lambda at: bool(dates) and (at,) in clocks)
    for at in table.columns_of(Kind.TEXT) if unread else []:
        digits = set(re.findall(r"\d+", " ".join(table.sample(at))))
        named += [at] if _TIME.fullmatch(table.bare_names[at]) and len(digits) > 1 else []
    singles: list[Group] = [(at,) for at in stamped + named if at not in joined]
    return [joined, *singles] if joined else singles


def axis_groups(table: Table) -> list[Group]:
    """Columns that run in even steps, or one way if they lead or are named as an axis."""
    numeric = sorted(table.numeric_columns(), key=lambda at: at not in table.index_columns)
    found: list[Group] = []
    for position, at in enumerate(numeric):
        leads, anonymous = position == len(found), table.bare_names[at] in ANONYMOUS
        if measures_axis(table, at):
            # A second measure that runs one way may be the signal.
            found += [(at,)] if (leads or not found) and _is_sweep(table, at, leads) else []
        # Judged first by a few cells, so that a column which the user left out need not be read.
        elif (leads or not table.header.labels[at]) and Steps(_sampled(table, at)).mostly_one_way:
            steps = Steps(table.numbers(at))
            is_even = steps.are_even(_UNNAMED_JITTER if anonymous else _NAMED_JITTER)
            found += [(at,)] if is_even or (anonymous and not position and steps.one_way) else []
    # Something must remain to be denoised.
    return found[: len(numeric) - 1]


def measures_axis(table: Table, column: int, surely: bool = False) -> bool:
    name = words(table.header.labels[column])
    parts = [*name, " ".join(name), *words(table.unit(column))[:1]]
    patterns = [_AXIS] if surely else [_AXIS, _AXIS_OR_SIGNAL]
    return any(pattern.fullmatch(part) for pattern in patterns for part in parts)


def calendar_columns(table: Table, columns: list[int]) -> dict[str, int]:
    """Those of `columns` named year, month and so on down, or else hour and so on down."""
    rows = (table.header.units, table.header.labels)
    names = {row[at].casefold(): at for row in rows for at in reversed(columns)}
    found: dict[str, int] = {}
    for field, (spellings, largest) in _CALENDAR_COLUMNS.items():
        for at in (names[name] for name in spellings.split() if name in names):
            values = _sampled(table, at)
            fits = (values >= 0) & (values <= largest) & ((values % 1 == 0) | (field == "second"))
            found |= {field: at} if fits.all() else {}
    dates = (["year", "month", "day"], ["year", "ordinal"], ["year", "quarter", "month"])
    date = next((date for date in dates if set(date[:2]) <= set(found)), [])
    run = takewhile(found.__contains__, [*date, "hour", "minute", "second"])
    return {field: found[field] for field in run}


def is_dotted_clock(table: Table, column: int) -> bool:
    """Whether stamps like 18.05.00 are times of day: as dates, some would have no month."""
    has_months = _all(table, column, r"^\d+\.(?:0[1-9]|1[012])")
    return not has_months and _all(table, column, r"^[012]?\d\.[0-5]\d\.[0-5]\d$")


def time_unit(table: Table, column: int) -> float | None:
    """In seconds, from `(ms)`, a row of units, `millis` or `seconds_elapsed`."""
    label, unit = table.header.labels[column], table.unit(column)
    if is_unit(unit):
        return seconds_in(unit)
    spelled = [word for word in words(f"{unit} {label}") if len(word) > 1 or word == label == "s"]
    return next(filter(None, map(seconds_in, spelled)), None)


def _sampled(table: Table, column: int) -> Floats:
    return np.clip(np.array([*map(read_any_number, table.sample(column))], float), -1e300, 1e300)


def _fields(table: Table, column: int) -> set[str]:
    cells = ["0:00"] if is_dotted_clock(table, column) else table.sample(column)
    return set().union(*map(fields_in, cells))


def _all(table: Table, column: int, pattern: str) -> bool:
    return all(re.search(pattern, cell) for cell in table.sample(column))


def _repeats(table: Table, column: int) -> bool:
    cells = table.texts(column, slice(_JUDGED_ROWS))
    return len(set(cells)) < len(cells)


def _is_named_time(table: Table, column: int, alone: bool) -> bool:
    name, unit = table.bare_names[column], table.unit(column)
    timelike = any(_TIMELIKE.fullmatch(word) for word in words(f"{name} {unit}"))
    if not time_unit(table, column) and (not timelike or is_unit(unit)):
        return False
    if _TIME.fullmatch(name):
        return True
    if alone or not (steps := Steps(table.numbers(column))).mostly_one_way:
        return False
    # T is more often a temperature, which may well rise throughout, but not in even steps.
    return table.header.labels[column] != "T" or steps.are_even(_NAMED_JITTER)


def _is_duration(table: Table, column: int, times: list[int]) -> bool:
    """A ping's `time` wanders, while the rows go by another time or are merely counted."""
    values, others = _sampled(table, column), set(table.numeric_columns()) - {column}
    if Steps(values).mostly_one_way or not (table.unit(column) or (values % 1).any()):
        return False
    counted = others and all((Steps(_sampled(table, at)).all >= 0).all() for at in others)
    timed = any(not _repeats(table, at) for at in times if at != column)
    return bool(timed or counted) and Steps(table.numbers(column)).wander


def _is_sweep(table: Table, column: int, leads: bool) -> bool:
    steps = Steps(table.numbers(column))
    clean = measures_axis(table, column, surely=True) or steps.turn_only_to_restart
    sweeps = (leads and steps.turns <= _MOST_REVERSALS) or (steps.mostly_one_way and clean)
    return (sweeps and len(steps.moves) >= RISING_ROWS) or steps.are_even(_NAMED_JITTER)
