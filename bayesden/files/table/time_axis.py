"""A table's rows on an even time grid."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError
from bayesden.files.table.choice import is_identifier
from bayesden.files.table.clock import Clock, read_clock
from bayesden.files.table.grid import Grid, Misplaced, fit_grid
from bayesden.files.table.kinds import Kind
from bayesden.files.table.reader import ReadColumns, Table
from bayesden.files.table.time_column import Group, even_groups, time_groups

# Gaps may stretch a table to this many times its cells, or to this many cells if that is more.
MAX_STRETCH, FREE_CELLS = 20, 4_000_000
NO_SLOT = -1


@dataclass
class TimeAxis:
    """`slots` has each row's place on the grid, by the clock and grid in `timing`.

    `columns` are all those that tell the time, used or not.
    """

    slots: Integers
    columns: set[int] = field(default_factory=set)
    timing: tuple[Clock, Grid] | None = None
    warnings: list[str] = field(default_factory=list)


def find_time_axis(
    table: Table, numbers: ReadColumns, signals: list[int], chosen: int | None, insist: bool
) -> TimeAxis:
    """Place the rows by the `chosen` column, or by the best that is none of the user's `signals`.

    Unless we `insist`, time that fits no grid is set aside with a warning.
    """

    def free(groups: list[Group]) -> list[Group]:
        return [group for group in groups if not set(group) & set(signals)]

    axis = TimeAxis(np.arange(table.row_count))
    groups = free(time_groups(table, numbers))
    axis.columns.update(*groups)
    if chosen is not None:
        groups = [group for group in groups if chosen in group] or [(chosen,)]
    try:
        _use_best_clock(table, axis, groups, numbers, named=True)
        if not axis.timing and chosen is None:
            _use_best_clock(table, axis, free(even_groups(table, numbers)), numbers, named=False)
    except BayesdenError as error:
        if insist:
            raise
        axis.warnings.append(f"{error.problem}; the rows are taken as evenly spaced")
    return axis


def find_clock(
    table: Table, column: int | None = None, exclude: Sequence[int] = ()
) -> Clock | None:
    """The time in `column`, or else the table's own if it has one outside `exclude`.

    The rows may be in any order, and at any times.
    """
    numbers = ReadColumns(table)
    groups = [group for group in time_groups(table, numbers) if not set(group) & set(exclude)]
    if column is not None:
        groups = [group for group in groups if column in group] or [(column,)]
    for group in groups:
        try:
            return read_clock(table, group, numbers, named=True)
        except Misplaced as fault:
            raise table.cell_error(fault.position, group[-1], fault.problem, fault.remedy) from None
    return None


def _use_best_clock(
    table: Table, axis: TimeAxis, groups: list[Group], numbers: ReadColumns, named: bool
) -> None:
    """The first clock with a known unit and a stamp for each row, or else the nearest to that."""
    axis.columns.update(*groups)
    found, errors = [], []
    for group in groups:
        try:
            clock = read_clock(table, group, numbers, named)
            # The day of the recording, on every row, is a label.
            if not (clock.values == clock.values[0]).all():
                found.append((clock, *_place_rows(table, clock)))
        except Misplaced as fault:
            remedy = f"{fault.remedy}, or give --rate to take the rows as evenly spaced"
            errors.append(table.cell_error(fault.position, group[-1], fault.problem, remedy))
        if found and found[-1][0].unit and found[-1][1].rows_per_stamp == 1:
            break
    if found:
        clock, grid, axis.slots = min(
            found, key=lambda x: (not x[0].timed, not x[0].unit, x[1].rows_per_stamp)
        )
        axis.timing = clock, grid
    elif errors:
        raise errors[0]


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
    # A first or last row with no time is as likely a count or a total, unless many go without.
    if 2 * len(stamped) > used.sum():
        used[: stamped[0]] = used[stamped[-1] + 1 :] = False
    rows = np.flatnonzero(used)
    known, times = np.searchsorted(rows, stamped), clock.values[stamped]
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
