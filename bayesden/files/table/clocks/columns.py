"""Which columns tell the time, or are an axis of another kind."""

import re
from itertools import takewhile
from typing import TypeAlias

import numpy as np

from bayesden.arrays import Floats
from bayesden.files.table.clocks.stamps import fields_in
from bayesden.files.table.kinds import Kind
from bayesden.files.table.spelling import read_any_number
from bayesden.files.table.table import Table
from bayesden.files.table.units import is_unit, seconds_in, words

# Columns that tell one time between them, such as a date and a time of day.
Group: TypeAlias = tuple[int, ...]

# A column with one of these as its whole name is the time, even if its rows are out of order.
_TIME = re.compile(
    r"(?:date|elapsed|unix|system|rel|relative)? ?time ?(?:stamp)?s?|date|datum|(?:uhr)?zeit"
    r"|zeitstempel|temps|tiempo|tijd|tid|czas|aika|fecha|время|时间|時間|時刻"
)
# One with such a word in its name is the time if it also runs one way.
_TIMELIKE = re.compile(
    r".*time.*|.*zeit.*|date|datum|t|ts|tempo|elapsed|epoch|unix|utc|clock|ticks?|m?jd"
)
# What a spectrum, a profile or a sweep runs along, by a word of its name or by its unit.
_AXIS = re.compile(r"wave ?(?:length|number)s?|wl|lambda|λ|wellenlänge|wellenzahl|m ?z|depth|tiefe")
# These too, unless the table has a time: then they are what was measured.
_AXIS_OR_SIGNAL = re.compile(
    r"shift|freq|frequency|frequenz|energy|theta|θ|angle|mass|altitude|height|distance|position"
    r"|offset|range|pres|pressure|potential|pixel|nm|å|angstroms?|k?ev|cm|[kmgt]?hz|dbar"
)
ANONYMOUS = ("", "x", "x value", "x axis")
_CALENDAR_COLUMNS = {
    "year": "year yr yyyy yy jahr",
    "quarter": "quarter qtr",
    "month": "month mon mo monat",
    "day": "day dy dd tag",
    "ordinal": "doy yday dayofyear day_of_year",
    "hour": "hour hr hh stunde",
    "minute": "minute min mn",
    "second": "second sec ss sekunde",
}
_DATE_FIELDS = {"year", "month", "name", "one"}
# This share of a time column's steps go the same way.
_ONE_WAY_SHARE = 0.9
# An axis has this share of its steps near the usual one; the rest may be gaps.
_EVEN_SHARE = 0.7
# Stamps jitter, but a column with a name of its own may be a rising signal, and must be exact.
_UNNAMED_JITTER, _NAMED_JITTER = 0.35, 0.02
_RESTART_SHARE = 0.01
# Fewer rows than this may all rise by chance.
RISING_ROWS = 12
# A sweep may go there and back this many times.
_MOST_REVERSALS = 3
# Dates that do not repeat in this many rows need no time of day.
_DAILY_ROWS = 200


def time_groups(table: Table) -> list[Group]:
    """The columns that their names or contents mark as time, from the likeliest down."""
    numeric = table.numeric_columns()
    stamped = table.columns_of(Kind.STAMP)
    alone = len(numeric + stamped) == 1
    parts = calendar_columns(table, numeric)
    named = [at for at in numeric if _is_named_time(table, at, alone)]
    fields = {at: set().union(*map(fields_in, table.sample(at))) for at in stamped}
    clocks: list[Group] = [
        (at,) for at in stamped if is_dotted_clock(table, at) or not fields[at] & _DATE_FIELDS
    ]
    dates = [at for at in stamped if "minute" not in fields[at] or _at_midnight(table, at)]
    dates = [at for at in dates if not is_dotted_clock(table, at)]
    dates += [at for at in named if all(re.fullmatch(r"\d{8}", c) for c in table.sample(at))]
    clocks += [tuple(parts.values())] if "hour" in parts else []
    if "year" in parts:
        joined = (*parts.values(), *(clocks[0] if clocks and "hour" not in parts else ()))
    elif dates and clocks:
        joined = (dates[0], *clocks[0]) if _is_time_of_day(table, clocks[0][0], dates[0]) else ()
    else:
        joined = tuple(parts.values()) if len(parts) > 1 else ()
    # Where all are even, a date is better than a time of day.
    stamped.sort(key=lambda at: bool(dates) and (at,) in clocks)
    singles: list[Group] = [(at,) for at in stamped + named if at not in joined]
    return [joined, *singles] if joined else singles


def unread_times(table: Table) -> list[Group]:
    """Columns that are named as the time, and hold digits in no spelling that we know."""
    named = (at for at in table.columns_of(Kind.TEXT) if _TIME.fullmatch(table.bare_name(at)))
    return [(at,) for at in named if len(set(re.findall(r"\d+", " ".join(table.sample(at))))) > 1]


def axis_groups(table: Table) -> list[Group]:
    """Columns that run in even steps, or one way if they lead or are named as an axis."""
    numeric = sorted(table.numeric_columns(), key=lambda at: at not in table.index_columns)
    found: list[Group] = []
    leads = True
    for at in numeric:
        anonymous, named = table.bare_name(at) in ANONYMOUS, measures_axis(table, at)
        if named:
            is_axis = _is_sweep(table.numbers(at), leads)
        elif (leads or not table.header.labels[at]) and _may_run_one_way(table, at):
            is_axis = _is_even(table.numbers(at), _UNNAMED_JITTER if anonymous else _NAMED_JITTER)
            is_axis |= leads and anonymous and not found and runs_one_way(table.numbers(at))
        else:
            is_axis = False
        # A second measure that runs one way may be the signal.
        found += [(at,)] if is_axis and (leads or not named or not found) else []
        leads &= is_axis
    # Something must remain to be denoised.
    return found[: len(numeric) - 1]


def measures_axis(table: Table, column: int, beside_time: bool = False) -> bool:
    name = words(table.header.labels[column])
    parts = [*name, " ".join(name), *words(table.unit(column))[:1]]
    patterns = [_AXIS] if beside_time else [_AXIS, _AXIS_OR_SIGNAL]
    return any(pattern.fullmatch(part) for pattern in patterns for part in parts)


def runs_one_way(values: Floats) -> bool:
    """Whether every step rises, or every step falls."""
    steps = _steps(values)
    return len(steps) >= RISING_ROWS and bool((steps > 0).all() or (steps < 0).all())


def calendar_columns(table: Table, columns: list[int]) -> dict[str, int]:
    """Those of `columns` named year, month and so on down, or else hour and so on down."""
    rows = (table.header.units, table.header.labels)
    names = {row[at].casefold(): at for row in rows for at in reversed(columns)}
    found = {
        field: names[name]
        for field, spellings in _CALENDAR_COLUMNS.items()
        for name in spellings.split()
        if name in names and _is_whole(table, names[name], field)
    }
    dates = (["year", "month", "day"], ["year", "ordinal"], ["year", "quarter", "month"])
    date = next((date for date in dates if set(date[:2]) <= set(found)), [])
    run = takewhile(found.__contains__, [*date, "hour", "minute", "second"])
    return {field: found[field] for field in run}


def is_dotted_clock(table: Table, column: int) -> bool:
    """Whether stamps like 18.05.00 are times of day: as dates, some would have no month."""
    found = [re.fullmatch(r"[012]?\d\.([0-5]\d)\.[0-5]\d", cell) for cell in table.sample(column)]
    return all(found) and any(not 1 <= int(match[1]) <= 12 for match in found if match)


def time_unit(table: Table, column: int) -> float | None:
    """In seconds, from `(ms)`, a row of units, `millis` or `seconds_elapsed`."""
    label, unit = table.header.labels[column], table.unit(column)
    if is_unit(unit):
        return seconds_in(unit)
    spelled = [word for word in words(f"{unit} {label}") if len(word) > 1 or word == label == "s"]
    return next(filter(None, map(seconds_in, spelled)), None)


def _is_whole(table: Table, column: int, field: str) -> bool:
    """`min` with fractions is a minimum, and no minute."""
    return field == "second" or all(cell.isdecimal() for cell in table.sample(column))


def _is_time_of_day(table: Table, clock: int, date: int) -> bool:
    """Beside one date a row, a clock time may be that of the sunrise or of the strongest gust."""
    days, name = table.texts(date, slice(_DAILY_ROWS)), table.bare_name(clock)
    return len(set(days)) < len(days) or not name or bool(_TIME.fullmatch(name))


def _at_midnight(table: Table, column: int) -> bool:
    """Whether the stamps are dates, to which a spreadsheet has added 00:00:00."""
    return all(re.search(r"[ T]00?:00(?::00(?:\.0+)?)?$", cell) for cell in table.sample(column))


def _is_named_time(table: Table, column: int, alone: bool) -> bool:
    name, unit = table.bare_name(column), table.unit(column)
    timelike = any(_TIMELIKE.fullmatch(word) for word in words(f"{name} {unit}"))
    if not time_unit(table, column) and (not timelike or is_unit(unit)):
        return False
    if _TIME.fullmatch(name):
        return True
    if alone or not _mostly_one_way(table.numbers(column)):
        return False
    # T is more often a temperature, which may well rise throughout, but not in even steps.
    return table.header.labels[column] != "T" or _is_even(table.numbers(column), _NAMED_JITTER)


def _mostly_one_way(values: Floats) -> bool:
    steps = _steps(values)
    forward, back = (steps > 0).sum(), (steps < 0).sum()
    return bool(max(forward, back) >= _ONE_WAY_SHARE * (forward + back) > 0)


def _is_sweep(values: Floats, leads: bool) -> bool:
    signs = np.sign(_steps(values))
    signs = signs[signs != 0]
    turns_seldom = leads and int(np.count_nonzero(np.diff(signs))) <= _MOST_REVERSALS
    sweeps = len(signs) >= RISING_ROWS and (turns_seldom or _mostly_one_way(values))
    return sweeps or _is_even(values, _NAMED_JITTER)


def _may_run_one_way(table: Table, column: int) -> bool:
    """Judged by a few cells, so that a column which the user left out need not be read."""
    return _mostly_one_way(np.array(list(map(read_any_number, table.sample(column))), float))


def _is_even(values: Floats, jitter: float) -> bool:
    steps = _steps(values)
    if len(steps) < 2:
        return False
    usual = np.median(steps)
    # A clock may start again now and then. A count of the rows that does so only wraps round.
    if np.mean(np.sign(steps) != np.sign(usual)) > _RESTART_SHARE * (abs(usual) != 1):
        return False
    return bool(np.mean(np.abs(steps - usual) < jitter * abs(usual)) >= _EVEN_SHARE)


def _steps(values: Floats) -> Floats:
    return np.diff(np.clip(values[~np.isnan(values)], -1e300, 1e300))
