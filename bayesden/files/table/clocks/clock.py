"""What the values of a time column mean."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.files.table.clocks import columns
from bayesden.files.table.clocks.dates import compact_date, compact_time, to_seconds
from bayesden.files.table.clocks.stamps import BadTime, Fields, read_stamps
from bayesden.files.table.kinds import Kind
from bayesden.files.table.steps import Steps
from bayesden.files.table.table import Table
from bayesden.files.table.units import DAY, EPOCH_SECONDS, YEAR

_EPOCH_UNITS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
# A spreadsheet's days since 1900, from 1927 to 2119.
_SERIAL_DAYS, _SERIAL_ORIGIN = (1e4, 8e4), -25569 * DAY
# From 2000 to 2040. Seconds since midnight could stay within these too, but seldom do.
_RECENT_SERIAL_DAYS = (36526, 51136)
# Intervals that loggers offer. As fractions of a day, no one would choose them.
_LOGGING_SECONDS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400)
# These are also round numbers of seconds.
_LONG_INTERVAL_DAYS = (0.125, 0.25, 0.5, 1, 7)


class Clock(NamedTuple):
    """Time as some columns give it. `unit` is in seconds, and None where the table does not say."""

    columns: columns.Group
    values: Floats
    unit: float | None
    # Where the values are dates: the seconds since 1970 at a value of 0.
    origin: float | None = None
    # How they were read, where there was a choice.
    reading: str = ""
    # False if they count rows or measure something else, such as wavelength.
    timed: bool = True
    # Known to be time by name or spelling, and not only by running one way.
    named: bool = True

    @property
    def seconds(self) -> Floats:
        """Since 1970 for dates. Numbers with no unit are taken as seconds."""
        return (self.origin or 0) + self.values * (self.unit or 1)


def find_clock(
    table: Table, chosen: int | None = None, exclude: Collection[int] = ()
) -> Clock | None:
    """The time in the `chosen` column, or else the table's own if it has one outside `exclude`."""
    groups = _allowed(columns.time_groups(table), chosen, exclude)
    return _read_clock(table, groups[0], named=True) if groups else None


def find_clocks(
    table: Table, chosen: int | None, exclude: Collection[int], has_rate: bool, seen: set[int]
) -> Iterator[Clock]:
    """The clocks from the likeliest down, or failing those the axes. Their columns join `seen`.

    A time that cannot be read is an error if there is no other, unless the table `has_rate`.
    """
    found, errors = False, list[BayesdenError]()
    for named in (True, False):
        groups = columns.time_groups(table, unread=True) if named else columns.axis_groups(table)
        seen.update(*_allowed(groups, None, exclude), *_allowed([], chosen, ()))
        for group in _allowed(groups, chosen, exclude):
            try:
                clock = _read_clock(table, group, named)
            except BayesdenError as error:
                errors.append(error)
                continue
            # The day of the recording, on one row or on all, is a label.
            if np.fmin.reduce(clock.values) < np.fmax.reduce(clock.values):
                found = True
                yield clock
        if found or errors or chosen is not None:
            break
    for fault in [] if found else errors[:1]:
        if not has_rate:
            remedy = f"{fault.remedy}, or give --rate to take the rows as evenly spaced"
            raise BayesdenError(fault.problem, remedy, table.name)
        table.warnings.append(f"{fault.problem}; the rows are taken as evenly spaced")


def _allowed(
    groups: list[columns.Group], chosen: int | None, exclude: Collection[int]
) -> list[columns.Group]:
    groups = [group for group in groups if set(group).isdisjoint(exclude)]
    return groups if chosen is None else [x for x in groups if chosen in x] or [(chosen,)]


def _read_clock(table: Table, group: columns.Group, named: bool) -> Clock:
    fields: Fields = {}
    parts = {at: field for field, at in columns.calendar_columns(table, list(group)).items()}
    try:
        for at in group:
            if table.kind(at) in (Kind.STAMP, Kind.TEXT):
                fields |= _stamp_fields(table, at)
            elif len(group) == 1:
                return _numeric_clock(table, at, named)._replace(named=named)
            else:
                values = table.numbers(at)
                fields |= {parts[at]: values} if at in parts else compact_date(values)
        return _clock_of_fields(group, fields)
    except BadTime as fault:
        raise table.cell_error(fault.args[0], at, *fault.args[1:]) from None


def _stamp_fields(table: Table, column: int) -> Fields:
    cells, dotted = table.cells(column), columns.is_dotted_clock(table, column)
    return read_stamps(cells.replace(b".", b":") if dotted else cells)


def _clock_of_fields(group: columns.Group, fields: Fields, reading: str = "") -> Clock:
    seconds, origin, choice = to_seconds(fields)
    return Clock(group, seconds, 1.0, origin, reading or choice)


def _numeric_clock(table: Table, column: int, named: bool) -> Clock:
    group, values, name = (column,), table.numbers(column), table.bare_names[column]
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low):
        raise BadTime(0, "begins a column with no times in it", "choose another --time-column")
    if max(-low, high) > 1e100:
        raise BadTime(np.nanargmax(np.abs(values)), "is too large for a time")
    unit, is_date = columns.time_unit(table, column), re.search("date|datum|day|month|fecha", name)
    if (low > 1e7 or is_date) and unit in (None, DAY, YEAR / 12) and (x := compact_date(values)):
        return _clock_of_fields(group, x, "compact dates")
    if 1000 < low <= high < 2200 and unit in (None, YEAR):
        step = Steps(values).usual * YEAR
        if unit or is_date or _is_among(step, (YEAR / 12, 7 * DAY, DAY)):
            return Clock(group, values, YEAR, -1970 * YEAR, "years")
    if unit or (not named and columns.measures_axis(table, column)):
        return Clock(group, values, unit, timed=bool(unit))
    if named and (fields := compact_time(values)):
        return _clock_of_fields(group, fields, "compact times of day")
    for unit_name, unit in _EPOCH_UNITS.items():
        if EPOCH_SECONDS[0] < low * unit and high * unit < EPOCH_SECONDS[1]:
            return Clock(group, values, unit, 0, f"{unit_name} since 1970")
    if _SERIAL_DAYS[0] < low and high < _SERIAL_DAYS[1]:
        step, recent = Steps(values).usual, _RECENT_SERIAL_DAYS[0] < low < _RECENT_SERIAL_DAYS[1]
        is_long = named and recent and step in _LONG_INTERVAL_DAYS
        if is_date or is_long or _is_among(step * DAY, _LOGGING_SECONDS):
            return Clock(group, values, DAY, _SERIAL_ORIGIN, "a spreadsheet's days")
    if named or name in ("jd", "mjd"):
        return Clock(group, values, DAY if name in ("jd", "mjd") else None)
    # An even column with no telling name is time unless it counts, or measures something else.
    is_whole = not (values % 1 > 0).any()
    counts = is_whole and (Steps(values).usual == 1 or name not in columns.ANONYMOUS)
    return Clock(group, values, None, timed=not (counts or table.unit(column)))


def _is_among(step: float, intervals: tuple[float, ...]) -> bool:
    return bool(np.isclose(step, intervals, rtol=2e-3).any())
