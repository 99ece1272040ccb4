"""What the values of a time column mean."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.files.table.clocks import columns
from bayesden.files.table.clocks.columns import Group
from bayesden.files.table.clocks.dates import compact_date, compact_time, to_seconds
from bayesden.files.table.clocks.stamps import Fields, read_stamps
from bayesden.files.table.kinds import Kind
from bayesden.files.table.spelling import BadCell
from bayesden.files.table.steps import Steps
from bayesden.files.table.table import Table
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


def find_clock(
    table: Table, chosen: int | None = None, exclude: Collection[int] = ()
) -> Clock | None:
    """The time in the `chosen` column, or else the table's own if it has one outside `exclude`."""
    groups = _holding(chosen, _outside(exclude, columns.time_groups(table)))
    return _read_clock(table, groups[0], named=True) if groups else None


def find_clocks(
    table: Table, chosen: int | None, exclude: Collection[int], has_rate: bool
) -> tuple[set[int], Iterator[Clock]]:
    """All columns that tell the time; and the clocks from the likeliest down, read when needed.

    Failing a time, the clocks are axes. One that cannot be read is an error, unless `has_rate`.
    """
    errors: list[BayesdenError] = []

    def readable(groups: list[Group], named: bool) -> Iterator[Clock]:
        for group in groups:
            try:
                clock = _read_clock(table, group, named)
            except BayesdenError as error:
                errors.append(error)
                continue
            # The day of the recording, on one row or on all, is a label.
            if np.fmin.reduce(clock.values) < np.fmax.reduce(clock.values):
                yield clock

    groups = _outside(exclude, columns.time_groups(table) + columns.unread_times(table))
    used = set(chain(*groups, *_holding(chosen, [])))
    first = next(clocks := readable(_holding(chosen, groups), named=True), None)
    if not (first or errors) and chosen is None:
        used.update(*(groups := _outside(exclude, columns.axis_groups(table))))
        first = next(clocks := readable(groups, named=False), None)
    if errors and not first:
        if not has_rate:
            remedy = f"{errors[0].remedy}, or give --rate to take the rows as evenly spaced"
            raise BayesdenError(errors[0].problem, remedy, table.name)
        table.warnings.append(f"{errors[0].problem}; the rows are taken as evenly spaced")
    return used, chain([first] if first else [], clocks)


def _outside(exclude: Collection[int], groups: list[Group]) -> list[Group]:
    return [group for group in groups if set(group).isdisjoint(exclude)]


def _holding(chosen: int | None, groups: list[Group]) -> list[Group]:
    return groups if chosen is None else [x for x in groups if chosen in x] or [(chosen,)]


def _read_clock(table: Table, group: Group, named: bool) -> Clock:
    fields: Fields = {}
    parts = {at: field for field, at in columns.calendar_columns(table, list(group)).items()}
    try:
        for at in group:
            if table.kind(at) in (Kind.STAMP, Kind.TEXT):
                cells = table.raw_cells(table.rows, at)
                if columns.is_dotted_clock(table, at):
                    cells = ((batch, joined.replace(b".", b":")) for batch, joined in cells)
                fields |= read_stamps(cells, table.row_count)
            elif len(group) == 1:
                return _numeric_clock(table, at, named)._replace(named=named)
            elif at in parts:
                fields[parts[at]] = table.numbers(at)
            else:
                fields |= compact_date(table.numbers(at)) or {}
        seconds, origin, reading = to_seconds(fields)
    except BadCell as fault:
        raise table.cell_error(fault.position, at, fault.problem, fault.remedy) from None
    return Clock(group, seconds, 1.0, reading, origin=origin)


def _numeric_clock(table: Table, column: int, named: bool) -> Clock:
    values = table.numbers(column)
    known = values[~np.isnan(values)]
    if not len(known):
        raise BadCell(0, "begins a column with no times in it", "choose another --time-column")
    if np.abs(known).max() > 1e100:
        raise BadCell(int(np.nanargmax(np.abs(values))), "is too large for a time")
    name, unit = table.bare_name(column), columns.time_unit(table, column)
    is_date = bool(re.search("date|datum|day|month|fecha", name))
    low, high = known.min(), known.max()
    may_be_compact = (low > 1e7 or is_date) and unit in (None, DAY, YEAR / 12)
    if may_be_compact and (fields := compact_date(values)):
        seconds, origin, _ = to_seconds(fields)
        return Clock((column,), seconds, 1.0, "compact dates", origin=origin)
    if 1000 < low <= high < 2200 and (unit == YEAR if unit else is_date or _are_years(known)):
        return Clock((column,), values, YEAR, "years", origin=-1970 * YEAR)
    if unit:
        return Clock((column,), values, unit)
    if not named and columns.measures_axis(table, column):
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
    counts = not (known % 1).any() and (Steps(known).usual == 1 or name not in columns.ANONYMOUS)
    return Clock((column,), values, None, timed=named or not (counts or table.unit(column)))


def _are_years(values: Floats) -> bool:
    """Whether they step by a month, a week or a day."""
    step = Steps(values).usual * YEAR
    return any(abs(step / interval - 1) < 2e-3 for interval in (YEAR / 12, 7 * DAY, DAY))


def _are_days(values: Floats, named: bool) -> bool:
    step = Steps(values).usual
    recent = named and _RECENT_SERIAL_DAYS[0] < values.min() < values.max() < _RECENT_SERIAL_DAYS[1]
    logged = any(abs(step * DAY / seconds - 1) < 2e-3 for seconds in _LOGGING_SECONDS)
    return logged or bool(recent and step in _LONG_INTERVAL_DAYS)
