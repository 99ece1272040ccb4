"""The column that a table's rows run along, and their places by it."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError
from bayesden.files.table.clock import Clock, read_clock
from bayesden.files.table.grid.placing import Placing, in_stretches, place_in_time, place_in_turn
from bayesden.files.table.table import ReadColumns, Table
from bayesden.files.table.time_column import Group, axis_groups, time_groups, unread_times

# However few its rows, an even grid may keep gaps that stretch it to this many cells.
FREE_CELLS = 4_000_000
# An axis bends smoothly if this share of its steps are within this factor of the one before.
_SMOOTH_SHARE, _SMOOTH_FACTOR = 0.95, 1.35


class Timing(NamedTuple):
    """`placing` is of the `rows` that have a place, which are counted among the table's."""

    rows: Integers
    placing: Placing
    clock: Clock | None = None


class Clocks:
    """The table's clocks from the likeliest down, each read when it is needed.

    They are the `chosen` column, or else any but those to `exclude`. `columns` are all that tell
    the time, used or not.
    """

    def __init__(
        self, table: Table, numbers: ReadColumns, chosen: int | None, exclude: Sequence[int]
    ) -> None:
        def free(groups: list[Group]) -> list[Group]:
            return [group for group in groups if not set(group) & set(exclude)]

        self._table, self._numbers = table, numbers
        groups = free(time_groups(table, numbers))
        self.columns = set(chain(*groups))
        self.errors: list[BayesdenError] = []
        self._read: list[Clock] = []
        if chosen is not None:
            groups = [group for group in groups if chosen in group] or [(chosen,)]
        self._unread = self._reading(
            groups if chosen is not None else groups + free(unread_times(table)), True
        )
        self.first = next(iter(self), None)
        if not self.first and not self.errors and chosen is None:
            groups = free(axis_groups(table, numbers))
            self._unread = self._reading(groups, named=False)
            self.first = next(iter(self), None)
        self.columns.update(*groups)

    def __iter__(self) -> Iterator[Clock]:
        yield from self._read
        for clock in self._unread:
            self._read.append(clock)
            yield clock

    def _reading(self, groups: list[Group], named: bool) -> Iterator[Clock]:
        for group in groups:
            try:
                clock = read_clock(self._table, group, self._numbers, named)
            except BayesdenError as error:
                self.errors.append(error)
                continue
            known = clock.values[~np.isnan(clock.values)]
            # The day of the recording, on one row or on all, is a label.
            if (known != known[:1]).any():
                yield clock


def find_clock(
    table: Table,
    column: int | None = None,
    exclude: Sequence[int] = (),
    numbers: ReadColumns | None = None,
) -> Clock | None:
    """The time in `column`, or else the table's own if it has one outside `exclude`.

    The rows may be in any order, and at any times.
    """
    numbers = ReadColumns(table) if numbers is None else numbers
    groups = [group for group in time_groups(table, numbers) if not set(group) & set(exclude)]
    if column is not None:
        groups = [group for group in groups if column in group] or [(column,)]
    return read_clock(table, groups[0], numbers, named=True) if groups else None


def place_rows(table: Table, clocks: Clocks, groups: Integers, signals: list[Floats]) -> Timing:
    """By the first even clock with a known unit and a stamp for each row, or the next best."""
    found: list[tuple[tuple[float, ...], Timing]] = []
    for clock in clocks:
        timing = _place(table, clock, groups, signals)
        grid, timed = timing.placing.grid, bool(timing.clock and timing.clock.timed)
        uneven = not grid or not grid.even or timing.placing.restarts > 0
        faults = (not timed, uneven, not clock.unit, grid.rows_per_stamp > 1 if grid else True)
        found.append((faults, timing))
        if not any(faults):
            break
    if found:
        return min(found, key=lambda candidate: candidate[0])[1]
    return Timing(np.arange(table.row_count), place_in_turn(groups))


def without_times(timing: Timing, groups: Integers) -> Timing:
    """The same rows in the order of their times, but evenly spaced."""
    lanes = groups[timing.rows]
    return Timing(timing.rows, place_in_turn(lanes, np.lexsort((timing.placing.slots, lanes))))


def _place(table: Table, clock: Clock, groups: Integers, signals: list[Floats]) -> Timing:
    rows, times = _with_unstamped_rows(table, clock)
    placed = rows if len(rows) < table.row_count else slice(None)
    lanes, signals = groups[placed], [x[placed] for x in signals]
    placing = place_in_time(times, lanes, FREE_CELLS // len(table.value_columns()), signals)
    timing = Timing(rows, placing, clock)
    if clock.named or not placing.grid or placing.grid.even:
        return timing
    # A spectrometer's pixels or a logarithmic sweep: the rows themselves are the natural grid.
    clock = clock._replace(timed=False)
    steps = np.diff(times[in_stretches(times, lanes)[0]])
    smooth = (steps[1:] < _SMOOTH_FACTOR * steps[:-1]) & (steps[:-1] < _SMOOTH_FACTOR * steps[1:])
    if len(smooth) and smooth.mean() >= _SMOOTH_SHARE:
        timing = without_times(timing, groups)
    return timing._replace(clock=clock)


def _with_unstamped_rows(table: Table, clock: Clock) -> tuple[Integers, Floats]:
    """The rows that have a time, or values and a place between their neighbours; and the times."""
    used = ~np.isnan(clock.values)
    if used.all():
        return np.arange(len(used), dtype=np.int32), clock.values
    stamped, bare = np.flatnonzero(used), np.flatnonzero(~used)
    for at in set(table.value_columns()) - set(clock.columns):
        used[bare] |= np.array(table.texts(at, bare), object) != ""
    # A first or last row with no time is as likely a count or a total, unless many go without.
    if 2 * len(stamped) > used.sum():
        used[: stamped[0]] = used[stamped[-1] + 1 :] = False
    rows = np.flatnonzero(used)
    known, times = np.searchsorted(rows, stamped), clock.values[stamped]
    everywhere = np.arange(len(rows))
    beyond = everywhere - np.clip(everywhere, known[0], known[-1])
    step = np.median(np.diff(times) / np.diff(known))
    return rows, np.interp(everywhere, known, times) + beyond * step
