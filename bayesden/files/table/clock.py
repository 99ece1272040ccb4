"""What the values of a time column mean."""

import re
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.files.table.dates import BadTime, compact_date, compact_time, to_seconds
from bayesden.files.table.kinds import Kind
from bayesden.files.table.spelling import NotANumber
from bayesden.files.table.stamps import Fields, read_stamps
from bayesden.files.table.table import ReadColumns, Table
from bayesden.files.table.time_column import (
    Group,
    bare_name,
    calendar_columns,
    is_anonymous,
    is_dotted_clock,
    measures_axis,
    time_unit,
)
from bayesden.files.table.units import DAY, EPOCH_SECONDS, YEAR

_EPOCH_UNITS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
# A spreadsheet's days since 1900, from 1927 to 2119.
_SERIAL_DAYS = (1e4, 8e4)
_SERIAL_ORIGIN = -25569 * DAY
# From 2000 to 2040. Seconds since midnight could stay within these too, but seldom do.
_RECENT_SERIAL_DAYS = (36526, 51136)
# Intervals that loggers offer. As fractions of a day, no one would choose them.
_LOGGING_SECONDS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400)
# These are also round numbers of seconds.
_LONG_INTERVAL_DAYS = (0.125, 0.25, 0.5, 1, 7)


class Clock(NamedTuple):
    """Time as some columns give it. `unit` is in seconds, and None where the table does not say.

    A clock that is not `timed` counts rows or measures something else, such as wavelength.
    """

    columns: Group
    values: Floats
    unit: float | None
    reading: str = ""
    timed: bool = True
    # Where the values are dates: the seconds since 1970 at a value of 0.
    origin: float | None = None
    # Known to be time by its name or spelling, and not only by running one way.
    named: bool = True

    @property
    def seconds(self) -> Floats:
        """Since 1970 for dates. Numbers with no unit are taken as seconds."""
        return (self.origin or 0) + self.values * (self.unit or 1)


def read_clock(table: Table, group: Group, numbers: ReadColumns, named: bool) -> Clock:
    try:
        if len(group) == 1 and table.kind(group[0]) not in (Kind.STAMP, Kind.TEXT):
            return _numeric_clock(table, group[0], numbers[group[0]], named)._replace(named=named)
        return _calendar_clock(table, group, numbers)
    except BadTime as fault:
        raise table.cell_error(fault.position, group[-1], fault.problem, fault.remedy) from None


def _calendar_clock(table: Table, group: Group, numbers: ReadColumns) -> Clock:
    fields: Fields = {}
    parts = {at: field for field, at in calendar_columns(table, list(group)).items()}
    for at in group:
        if table.kind(at) is not Kind.NUMBER:
            fields |= _stamp_fields(table, at)
        elif at in parts:
            fields[parts[at]] = numbers[at]
        else:
            fields |= compact_date(numbers[at]) or {}
    seconds, origin, reading = to_seconds(fields)
    return Clock(group, seconds, 1.0, reading, origin=origin)


def _stamp_fields(table: Table, column: int) -> Fields:
    fields: Fields = {}
    dotted = is_dotted_clock(table, column)
    for batch, joined in table.raw_cells(table.rows, column):
        try:
            part = read_stamps(joined.replace(b".", b":") if dotted else joined)
        except NotANumber as stray:
            position = batch.start + stray.position
            remedy = "write it like 2024-03-05 14:30:00"
            raise table.cell_error(position, column, "is not a date or a time", remedy) from None
        for field, values in part.items():
            if field not in fields:
                fields[field] = np.full(table.row_count, np.nan)
            fields[field][batch] = values
    return fields


def _numeric_clock(table: Table, column: int, values: Floats, named: bool) -> Clock:
    known = values[~np.isnan(values)]
    if not len(known):
        raise BadTime(0, "begins a column with no times in it", "choose another --time-column")
    if np.abs(known).max() > 1e100:
        raise BadTime(int(np.nanargmax(np.abs(values))), "is too large for a time")
    name, unit = bare_name(table, column), time_unit(table, column)
    is_date = bool(re.search("date|datum|day|month|fecha", name))
    low, high = known.min(), known.max()
    may_be_compact = (low > 1e7 or is_date) and unit in (None, DAY, YEAR / 12)
    if may_be_compact and (fields := compact_date(values)):
        seconds, origin, _ = to_seconds(fields)
        return Clock((column,), seconds, 1.0, "compact dates", origin=origin)
    if 1000 < low <= high < 2200 and (
        unit == YEAR or (not unit and (is_date or _are_years(known)))
    ):
        return Clock((column,), values, YEAR, "years", origin=-1970 * YEAR)
    if unit:
        return Clock((column,), values, unit)
    if not named and measures_axis(table, column):
        return Clock((column,), values, None, timed=False)
    if named and (fields := compact_time(values)):
        return Clock((column,), to_seconds(fields).seconds, 1.0, "compact times of day")
    for unit_name, unit in _EPOCH_UNITS.items():
        if EPOCH_SECONDS[0] < low * unit and high * unit < EPOCH_SECONDS[1]:
            return Clock((column,), values, unit, f"{unit_name} since 1970", origin=0)
    if _SERIAL_DAYS[0] < low and high < _SERIAL_DAYS[1] and (is_date or _are_days(known, named)):
        return Clock((column,), values, DAY, "a spreadsheet's days", origin=_SERIAL_ORIGIN)
    if name in ("jd", "mjd"):
        return Clock((column,), values, DAY)
    # An even column with no telling name is time unless it counts, or measures something else.
    counts = not (known % 1).any() and (_usual_step(known) == 1 or not is_anonymous(table, column))
    return Clock((column,), values, None, timed=named or not (counts or table.unit(column)))


def _are_years(values: Floats) -> bool:
    """Whether they step by a month, a week or a day."""
    step = _usual_step(values) * YEAR
    return any(abs(step / interval - 1) < 2e-3 for interval in (YEAR / 12, 7 * DAY, DAY))


def _are_days(values: Floats, named: bool) -> bool:
    step = _usual_step(values)
    recent = named and _RECENT_SERIAL_DAYS[0] < values.min() < values.max() < _RECENT_SERIAL_DAYS[1]
    logged = any(abs(step * DAY / seconds - 1) < 2e-3 for seconds in _LOGGING_SECONDS)
    return logged or bool(recent and step in _LONG_INTERVAL_DAYS)


def _usual_step(values: Floats) -> float:
    """The mean of the steps that are no gaps, which undoes their rounding."""
    steps = np.abs(np.diff(values))
    steps = steps[steps > 0]
    return float(steps[steps <= 1.5 * np.median(steps)].mean()) if len(steps) else 0.0
