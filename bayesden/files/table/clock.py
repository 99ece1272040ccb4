"""What the values of a time column mean."""

import re
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.files.table.dates import compact_date, compact_time, to_seconds
from bayesden.files.table.grid import Misplaced
from bayesden.files.table.kinds import Kind
from bayesden.files.table.reader import ReadColumns, Table
from bayesden.files.table.spelling import NotANumber
from bayesden.files.table.stamps import Fields, read_stamps
from bayesden.files.table.time_column import (
    Group,
    bare_name,
    calendar_columns,
    is_anonymous,
    time_unit,
)
from bayesden.files.table.units import DAY, YEAR

# Seconds since 1970 from 1985 to 2100. Smaller numbers are as likely a device's time since boot.
_EPOCH_SECONDS = (4.7e8, 4.1e9)
_EPOCH_UNITS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
# A spreadsheet's days since 1900, from 1927 to 2119.
_SERIAL_DAYS = (1e4, 8e4)
# Intervals that loggers offer. As fractions of a day, no one would choose them.
_LOGGING_SECONDS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600)


class Clock(NamedTuple):
    """Time as some columns give it. `unit` is in seconds, and None where the table does not say.

    A clock that is not `timed` only counts rows, and so shows their order and which are missing.
    """

    columns: Group
    values: Floats
    unit: float | None
    reading: str = ""
    timed: bool = True
    # Where the values are dates: the seconds since 1970 at a value of 0.
    origin: float | None = None

    @property
    def seconds(self) -> Floats:
        """Since 1970 for dates. Numbers with no unit are taken as seconds."""
        return (self.origin or 0) + self.values * (self.unit or 1)


def read_clock(table: Table, group: Group, numbers: ReadColumns, named: bool) -> Clock:
    """`named` says that the columns are known to be time, and are not merely even."""
    if len(group) == 1 and table.kind(group[0]) is not Kind.STAMP:
        return _numeric_clock(table, group[0], numbers[group[0]], named)
    fields: Fields = {}
    parts = {at: field for field, at in calendar_columns(table, list(group)).items()}
    for at in group:
        if table.kind(at) is Kind.STAMP:
            fields |= _stamp_fields(table, at)
        elif at in parts:
            fields[parts[at]] = numbers[at]
        else:
            fields |= compact_date(numbers[at]) or {}
    seconds, origin, reading = to_seconds(fields)
    return Clock(group, seconds, 1.0, reading, origin=origin)


def _stamp_fields(table: Table, column: int) -> Fields:
    fields: Fields = {}
    for batch, joined in table.cells.column(table.rows, column):
        try:
            part = read_stamps(joined)
        except NotANumber as stray:
            position = batch.start + stray.position
            raise table.cell_error(position, column, "is not a date or a time") from None
        for field, values in part.items():
            if field not in fields:
                fields[field] = np.full(table.row_count, np.nan)
            fields[field][batch] = values
    return fields


def _numeric_clock(table: Table, column: int, values: Floats, named: bool) -> Clock:
    known = values[~np.isnan(values)]
    if not len(known):
        raise Misplaced(0, "begins a column with no times in it", "choose another --time-column")
    if np.abs(known).max() > 1e100:
        raise Misplaced(int(np.nanargmax(np.abs(values))), "is too large for a time")
    name, unit = bare_name(table, column), time_unit(table, column)
    is_date = bool(re.search("date|datum|day|month|fecha", name))
    low, high = known.min(), known.max()
    may_be_compact = (low > 1e7 or is_date) and unit in (None, DAY, YEAR / 12)
    if may_be_compact and (fields := compact_date(values)):
        seconds, origin, _ = to_seconds(fields)
        return Clock((column,), seconds, 1.0, "compact dates", origin=origin)
    if unit:
        return Clock((column,), values, unit)
    if named and (fields := compact_time(values)):
        return Clock((column,), to_seconds(fields).seconds, 1.0, "compact times of day")
    for unit_name, unit in _EPOCH_UNITS.items():
        if _EPOCH_SECONDS[0] < low * unit and high * unit < _EPOCH_SECONDS[1]:
            return Clock((column,), values, unit, f"{unit_name} since 1970", origin=0)
    step = float(np.median(np.abs(np.diff(known)))) if len(known) > 1 else 0.0
    logged = any(abs(step * DAY / seconds - 1) < 1e-3 for seconds in _LOGGING_SECONDS)
    if _SERIAL_DAYS[0] < low and high < _SERIAL_DAYS[1] and (is_date or logged):
        return Clock((column,), values, DAY, "a spreadsheet's days", origin=-25569 * DAY)
    if is_date and low > 1000 and high < 2200:
        return Clock((column,), values, YEAR, "years", origin=-1970 * YEAR)
    if name in ("jd", "mjd"):
        return Clock((column,), values, DAY)
    # An even column with no telling name is time unless it counts, or measures something else.
    counts = not (known % 1).any() and (step == 1 or not is_anonymous(table, column))
    return Clock((column,), values, None, timed=named or not (counts or table.unit(column)))
