"""Which columns tell the time, and what their values mean."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.files.table.dates import compact_fields, to_seconds
from bayesden.files.table.grid import Misplaced
from bayesden.files.table.kinds import Kind
from bayesden.files.table.reader import Table
from bayesden.files.table.spelling import NotANumber
from bayesden.files.table.stamps import Fields, is_stamp, read_stamps
from bayesden.files.table.units import DAY, YEAR, is_unit, seconds_in, split_unit, words

# A column with one of these as its whole name is the time, even if its rows are out of order.
_TIME = re.compile(
    r"(?:date|elapsed|unix|system|rel|relative)? ?time ?(?:stamp)?s?|date|datum|(?:uhr)?zeit"
    r"|zeitstempel|temps|tiempo|tempo|tijd|tid|czas|aika|fecha|время|时间|時間|時刻"
)
# One with such a word in its name is the time if it also runs one way.
_TIMELIKE = re.compile(r".*time.*|.*zeit.*|date|t|ts|elapsed|epoch|unix|utc|clock|ticks?|m?jd")
_CALENDAR_COLUMNS = {
    "year": "year yr yyyy yy jahr",
    "month": "month mon mo monat",
    "day": "day dy dd tag",
    "hour": "hour hr hh stunde",
    "minute": "minute min mn",
    "second": "second sec ss sekunde",
}
# Seconds since 1970 from 1985 to 2100. Smaller numbers are as likely a device's time since boot.
_EPOCH_SECONDS = (4.7e8, 4.1e9)
# A spreadsheet's days since 1900, from 1927 to 2119.
_SERIAL_DAYS = (1e4, 8e4)
# This share of a time column's steps go the same way.
_ONE_WAY_SHARE = 0.9


class Clock(NamedTuple):
    """Time as some columns give it. `unit` is in seconds, and None where the table does not say.

    A clock that is not `timed` only counts rows, and so shows their order and which are missing.
    """

    columns: tuple[int, ...]
    values: Floats
    unit: float | None
    reading: str = ""
    timed: bool = True


def time_columns(table: Table, numbers: dict[int, Floats]) -> list[tuple[int, ...]]:
    """The columns, or groups of them, that may be the time, from the likeliest down.

    `numbers` holds the numeric columns that have been read, and gains those read here.
    """
    stamped = [at for at in range(len(table.names)) if table.kind(at) is Kind.STAMP]
    numeric = table.numeric_columns()
    parts = _calendar_columns(table, numeric)
    named = [
        at
        for at in numeric
        if at not in parts.values() and _is_named_time(table, at, numbers, len(numeric + stamped))
    ]
    groups = list(_with_dates(table, stamped, named))
    if parts:
        groups.insert(0, tuple(parts.values()))
    return groups + [(at,) for at in named if not any(at in group for group in groups)]


def even_column(table: Table, numbers: dict[int, Floats]) -> int | None:
    """A column that rises in even steps, whatever its name: the first, or any if none is named."""
    numeric = table.numeric_columns()
    for at in numeric[: 0 if len(numeric) < 2 else 1 if table.header.row is not None else None]:
        if at in numbers and len(steps := _steps(numbers[at])) > 1:
            usual = np.median(steps)
            even = np.mean(np.abs(steps - usual) < 0.35 * abs(usual))
            if even >= 0.7 and (np.sign(steps) == np.sign(usual)).all():
                return at
    return None


def group_of(table: Table, column: int) -> tuple[int, ...]:
    """The column that the user named, with the date or time of day that completes it."""
    stamped = [at for at in range(len(table.names)) if table.kind(at) is Kind.STAMP]
    return next((group for group in _with_dates(table, stamped, []) if column in group), (column,))


def read_clock(
    table: Table, group: tuple[int, ...], numbers: dict[int, Floats], named: bool
) -> Clock:
    """`named` says that the columns are known to be time, and are not merely even."""
    if len(group) == 1 and table.kind(group[0]) is not Kind.STAMP:
        return _numeric_clock(table, group[0], read_once(table, group[0], numbers), named)
    fields: Fields = {}
    parts = {at: field for field, at in _calendar_columns(table, list(group)).items()}
    for at in group:
        if table.kind(at) is Kind.STAMP:
            fields |= _stamp_fields(table, at)
        elif at in parts:
            fields[parts[at]] = read_once(table, at, numbers)
        else:
            fields |= compact_fields(read_once(table, at, numbers)) or {}
    seconds, reading = to_seconds(fields)
    return Clock(group, seconds, 1.0, reading)


def read_once(table: Table, column: int, numbers: dict[int, Floats]) -> Floats:
    if column not in numbers:
        numbers[column] = table.numbers(column)
    return numbers[column]


def _steps(values: Floats) -> Floats:
    return np.diff(np.clip(values[~np.isnan(values)], -1e300, 1e300))


def _bare_name(table: Table, column: int) -> str:
    return " ".join(words(split_unit(table.header.labels[column])[0]))


def _time_unit(table: Table, column: int) -> float | None:
    """From `(ms)`, a row of units, `millis` or `seconds_elapsed`."""
    label, unit = table.header.labels[column], table.unit(column)
    if is_unit(unit):
        return seconds_in(unit)
    spelled = [word for word in words(f"{unit} {label}") if len(word) > 1 or word == label == "s"]
    return next(filter(None, map(seconds_in, spelled)), None)


def _is_named_time(table: Table, column: int, numbers: dict[int, Floats], others: int) -> bool:
    name, unit = _bare_name(table, column), table.unit(column)
    timelike = any(_TIMELIKE.fullmatch(word) for word in words(f"{name} {unit}"))
    if not _time_unit(table, column) and (not timelike or is_unit(unit)):
        return False
    if _TIME.fullmatch(name):
        return True
    steps = _steps(read_once(table, column, numbers))
    forward, back = (steps > 0).sum(), (steps < 0).sum()
    one_way = max(forward, back) >= _ONE_WAY_SHARE * (forward + back) > 0
    # T is more often a temperature, which may well rise throughout, but not in even steps.
    if one_way and table.header.labels[column] == "T":
        return bool(np.mean(np.abs(steps / np.median(steps[steps != 0]) - 1) < 0.1) > 0.7)
    return bool(one_way) and others > 1


def _calendar_columns(table: Table, columns: list[int]) -> dict[str, int]:
    """Year, month, day and so on, where each has a column of its own."""
    names = {table.header.labels[at].casefold(): at for at in reversed(columns)}
    found = {
        field: names[name]
        for field, spellings in _CALENDAR_COLUMNS.items()
        for name in spellings.split()
        if name in names
    }
    fields = list(_CALENDAR_COLUMNS)
    run = fields[0 if "year" in found else 3 :]
    run = run[: next((at for at, field in enumerate(run) if field not in found), len(run))]
    return {field: found[field] for field in run} if len(run) > 1 else {}


def _with_dates(table: Table, stamped: list[int], named: list[int]) -> Iterator[tuple[int, ...]]:
    """Each column of stamps, with a column of dates joined to the first of times of day."""
    fields = {at: set(read_stamps(_typical_stamp(table, at))) for at in stamped}
    dates = [at for at in stamped if "minute" not in fields[at]]
    dates += [at for at in named if all(re.fullmatch(r"\d{8}", c) for c in table.sample(at))]
    clocks = [at for at in stamped if not fields[at] & {"year", "one"}]
    joined = (dates[0], clocks[0]) if dates and clocks else ()
    if joined:
        yield joined
    yield from ((at,) for at in stamped if at not in joined)


def _typical_stamp(table: Table, column: int) -> bytes:
    return max(filter(is_stamp, table.sample(column)), key=len).encode()


def _stamp_fields(table: Table, column: int) -> Fields:
    fields: Fields = {}
    for batch, joined in table.cells.column(table.rows, column):
        try:
            part = read_stamps(joined)
        except NotANumber as stray:
            raise table.cell_error(
                batch.start + stray.position, column, "is not a date or a time"
            ) from None
        for field, values in part.items():
            if field not in fields:
                fields[field] = np.full(table.row_count, np.nan, values.dtype)
            fields[field][batch] = values
    return fields


def _numeric_clock(table: Table, column: int, values: Floats, named: bool) -> Clock:
    known = values[~np.isnan(values)]
    if not len(known):
        raise Misplaced(0, "begins a column with no times in it", "choose another --time-column")
    name, unit = _bare_name(table, column), _time_unit(table, column)
    is_date = bool(re.search("date|datum|day|month|fecha", name))
    low, high = known.min(), known.max()
    if (low > 1e7 or is_date) and unit in (None, DAY, YEAR / 12):
        if fields := compact_fields(values):
            return Clock((column,), to_seconds(fields).seconds, 1.0, "compact dates")
    if unit:
        return Clock((column,), values, unit)
    for unit, unit_name in ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")):
        if _EPOCH_SECONDS[0] < low * unit and high * unit < _EPOCH_SECONDS[1]:
            return Clock((column,), values, unit, f"{unit_name} since 1970")
    if _SERIAL_DAYS[0] < low and high < _SERIAL_DAYS[1] and (is_date or _is_in_days(known)):
        return Clock((column,), values, DAY, "a spreadsheet's days")
    if is_date and low > 1000 and high < 2200:
        return Clock((column,), values, YEAR, "years")
    if name in ("jd", "mjd"):
        return Clock((column,), values, DAY)
    counts = not (known % 1).any() and np.median(np.abs(np.diff(known, append=known[-1] + 1))) == 1
    anonymous = name == "x" or not table.header.labels[column]
    return Clock((column,), values, None, timed=named or (anonymous and not counts))


def _is_in_days(known: Floats) -> bool:
    """Whether the step is a whole number of seconds, as a fraction of a day that no one would type."""
    step = float(np.median(np.abs(np.diff(known)))) if len(known) > 1 else 0.0
    seconds = step * DAY
    whole = round(seconds) in (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600)
    return whole and abs(seconds / round(seconds) - 1) < 1e-3
