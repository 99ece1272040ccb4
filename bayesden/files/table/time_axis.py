"""A table's rows on an even time grid, and its rate: from --rate, a time column or the heading."""

import math
from dataclasses import dataclass, field

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError
from bayesden.files.table.choice import is_identifier
from bayesden.files.table.grid import Grid, Misplaced, fit_grid, round_rate
from bayesden.files.table.heading import StatedRate, stated_rate
from bayesden.files.table.kinds import Kind
from bayesden.files.table.reader import Table
from bayesden.files.table.time_column import (
    Clock,
    even_column,
    group_of,
    read_clock,
    time_columns,
)

# Gaps may stretch a table to this many times its cells, or to this many cells if that is more.
MAX_STRETCH, FREE_CELLS = 20, 4_000_000
# Rates closer than this are the same rate, rounded differently.
_SAME_RATE = 0.01
# The rate is looked for in this many rows above the data, and this many beside it.
_HEADING_ROWS, _SIDE_ROWS = 400, 32
NO_SLOT = -1


@dataclass
class TimeAxis:
    """`slots` has each row's place on the grid. `columns` are all those that tell the time."""

    slots: Integers
    columns: set[int]
    rate: float | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def find_time_axis(
    table: Table,
    numbers: dict[int, Floats],
    signals: list[int],
    time_column: str | None,
    rate: float | None,
) -> TimeAxis:
    """`signals` are the columns that the user chose, and so are not the time."""
    groups = [group for group in time_columns(table, numbers) if not set(group) & set(signals)]
    axis = TimeAxis(np.arange(table.row_count), {at for group in groups for at in group})
    if time_column is not None:
        groups = [group_of(table, table.find(time_column))]
    named = bool(groups)
    if not named and (even := even_column(table, numbers)) is not None and even not in signals:
        groups = [(even,)]
    axis.columns.update(at for group in groups for at in group)
    clock = grid = None
    if groups and table.row_count > 1:
        try:
            clock, grid = _best_clock(table, groups, numbers, named, axis)
        except BayesdenError as error:
            if rate is None:
                raise
            axis.warnings.append(f"{error.problem}; the rows are taken as evenly spaced")
    _settle_rate(table, axis, clock, grid, rate)
    return axis


def _best_clock(
    table: Table,
    groups: list[tuple[int, ...]],
    numbers: dict[int, Floats],
    named: bool,
    axis: TimeAxis,
) -> tuple[Clock, Grid]:
    """The first clock with a known unit and a stamp for each row, or else the nearest to that."""
    found, errors = [], []
    for group in groups:
        try:
            clock = read_clock(table, group, numbers, named)
            found.append((clock, *_place_rows(table, clock)))
        except Misplaced as fault:
            remedy = f"{fault.remedy}, or give --rate to take the rows as evenly spaced"
            errors.append(table.cell_error(fault.position, group[-1], fault.problem, remedy))
        if found and found[-1][0].unit and found[-1][1].rows_per_stamp == 1:
            break
    if not found:
        raise errors[0]
    clock, grid, axis.slots = min(found, key=lambda x: (not x[0].unit, x[1].rows_per_stamp))
    return clock, grid


def _place_rows(table: Table, clock: Clock) -> tuple[Grid, Integers]:
    stamped = np.flatnonzero(~np.isnan(clock.values))
    if len(stamped) < 2:
        raise Misplaced(int(np.isnan(clock.values).argmax()), "is no time", "fill the times in")
    rows, times = _with_unstamped_rows(table, clock, stamped)
    max_slots = max(MAX_STRETCH * len(rows), FREE_CELLS // len(table.layout.pattern))
    try:
        grid = fit_grid(times, max_slots)
    except Misplaced as fault:
        fault.position = int(rows[fault.position])
        raise
    if grid.rows_per_stamp > 1:
        _check_one_series(table, rows[1:][times[1:] == times[:-1]])
    slots = np.full(table.row_count, NO_SLOT)
    slots[rows] = grid.slots
    return grid, slots


def _with_unstamped_rows(table: Table, clock: Clock, stamped: Integers) -> tuple[Integers, Floats]:
    """The rows that have a time, or values and a place between their neighbours; and the times."""
    if len(stamped) == table.row_count:
        return stamped, clock.values
    used = np.zeros(table.row_count, bool)
    used[stamped] = True
    bare = np.flatnonzero(~used)
    for at in set(table.layout.pattern) - set(clock.columns):
        used[bare] |= np.array(table.cells.texts(table.rows[bare], at), object) != ""
    # A last row with no time is more likely a total, unless many rows go without.
    if 2 * len(stamped) > used.sum():
        used[stamped[-1] + 1 :] = False
    rows = np.flatnonzero(used)
    known, times = np.searchsorted(rows, stamped), np.clip(clock.values[stamped], -1e200, 1e200)
    everywhere = np.arange(len(rows))
    beyond = everywhere - np.clip(everywhere, known[0], known[-1])
    step = np.median(np.diff(times) / np.diff(known))
    return rows, np.interp(everywhere, known, times) + beyond * step


def _check_one_series(table: Table, repeats: Integers) -> None:
    """Rows that share a time are successive samples, unless a label says whose each one is."""
    repeats = repeats[:100]
    for at in range(len(table.names)):
        if table.kind(at) is Kind.TEXT or is_identifier(table.header.labels[at]):
            labels = table.cells.texts(table.rows[repeats], at)
            before = table.cells.texts(table.rows[repeats - 1], at)
            changes = sum(one != other for one, other in zip(labels, before, strict=True))
            if 2 * changes > len(repeats) >= 2 * len(set(labels)):
                raise Misplaced(
                    int(repeats[0]),
                    f"repeats for each {table.names[at]!r}, so the rows mix several series",
                    "give each series a column of its own",
                )


def _settle_rate(
    table: Table, axis: TimeAxis, clock: Clock | None, grid: Grid | None, given: float | None
) -> None:
    stated = None if clock and clock.unit else _heading_rate(table)
    found, source, certain = None, "", True
    if clock and grid and clock.timed:
        found = round_rate(1 / (grid.step * (clock.unit or 1)), grid.tolerance)
        names = " and ".join(table.names[at] for at in clock.columns)
        source = f"from {names}" + (f", read as {clock.reading}" if clock.reading else "")
        certain = clock.unit is not None
    if stated and (found is None or _explains(stated.hertz, found)):
        found, certain = round_rate(stated.hertz), True
        source = f"from {stated.label!r} in the heading"
    elif stated and found:
        certain = abs(found / stated.hertz - 1) < _SAME_RATE
    axis.rate = given or found
    if given:
        axis.notes.append(f"rate: {given:.10g} Hz, as given")
        if found and certain and abs(found / given - 1) > _SAME_RATE:
            axis.warnings.append(f"--rate {given:g} is used, but the rate {source} is {found:g} Hz")
    elif found:
        assumed = "" if certain else ", taken as seconds (--rate if it is not)"
        axis.notes.append(f"rate: {found:.10g} Hz{_interval(found)}, {source}{assumed}")
    else:
        axis.notes.append("no time column or --rate: frequencies are in cycles per sample")


def _explains(stated: float, found: float) -> bool:
    """Whether a time column of unknown unit counts samples, or ms, µs or ns at the stated rate."""
    thousands = math.log10(stated / found) / 3
    return found == 1 or (round(thousands) != 0 and abs(thousands - round(thousands)) < 0.002)


def _interval(rate: float) -> str:
    for name, seconds in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        count = float(f"{1 / rate / seconds:.4g}")
        if count >= 1 and rate < 1:
            return f" (a row every {name})" if count == 1 else f" (a row every {count:g} {name}s)"
    return ""


def _heading_rate(table: Table) -> StatedRate | None:
    first = int(table.rows[0])
    above = range(min(first, _HEADING_ROWS))
    beside = table.rows[:_SIDE_ROWS] if len(table.layout.pattern) < len(table.names) else []
    rows = [table.cells.row(row) for row in (*above, *beside)]
    if table.cells.delimiter in (" ", None):
        rows[: len(above)] = [[table.cells.line(row)] for row in above]
    return stated_rate(rows, set(table.layout.pattern), len(above))
