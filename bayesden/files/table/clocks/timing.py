"""Each row's place by the best of a table's clocks, and the sample rate that follows."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.files.table.clocks.clock import Clock
from bayesden.files.table.grid.even import round_rate
from bayesden.files.table.grid.placing import Placing, in_stretches, place_in_time, place_in_turn
from bayesden.files.table.kinds import VALUES
from bayesden.files.table.table import Table
from bayesden.notation import spoken_duration

# However few its rows, an even grid may keep gaps that stretch it to this many cells.
_FREE_CELLS = 4_000_000
# An axis bends smoothly if this share of its steps are within this factor of the one before.
_SMOOTH_SHARE, _SMOOTH_FACTOR = 0.95, 1.35
# With gaps after more than this share of the rows, the grid may be only the stamps' last digit.
_MOST_GAPS = 0.6
# Rates closer than this are the same rate, rounded differently.
_SAME_RATE = 0.01


class Timing(NamedTuple):
    """`placing` is of the `rows` that have a place, which are counted among the table's."""

    rows: Integers
    placing: Placing
    clock: Clock | None = None

    @property
    def rate(self) -> float | None:
        clock, grid = self.clock, self.placing.grid
        if clock and grid and clock.timed:
            return round_rate(1 / (grid.step * (clock.unit or 1)), grid.tolerance)
        return None


def place_rows(
    table: Table,
    clocks: Iterable[Clock],
    groups: Integers,
    signals: list[Floats],
    rate: float | None,
) -> Timing:
    """By the first even clock with a known unit and a stamp for each row, or the next best."""
    found: dict[tuple[bool, ...], Timing] = {}
    for clock in clocks:
        timing = _place(table, clock, groups, signals)
        grid, timed = timing.placing.grid, bool(timing.clock and timing.clock.timed)
        uneven = not grid or not grid.even or timing.placing.restarts > 0
        faults = (not timed, uneven, not clock.unit, not grid or grid.rows_per_stamp > 1)
        found.setdefault(faults, timing)
        if not any(faults):
            break
    if not found:
        return Timing(np.arange(table.row_count), place_in_turn(groups))
    timing = found[min(found)]
    if rate and (grid := timing.placing.grid):
        sparse = np.mean(np.diff(grid.slots) > 1) > _MOST_GAPS
        if not grid.even or (sparse and not _is_same(timing.rate or 0, rate)):
            table.warnings.append("the times are irregular; with --rate the rows are evenly spaced")
            return Timing(timing.rows, _evenly(timing.placing, groups[timing.rows]))
    return timing


def settle_rate(table: Table, timing: Timing, given: float | None) -> float | None:
    """The rate `given`, else the clock's, else the heading's. The notes say which."""
    found, clock, grid = timing.rate, timing.clock, timing.placing.grid
    names = " and ".join(repr(table.names[at]) for at in clock.columns) if clock else ""
    source, certain, irregular = f"from {names}", True, bool(grid and not grid.even)
    if found and clock and grid:
        source += f" ({clock.reading})" if clock.reading else ""
        if grid.rows_per_stamp > 1:
            source += f", with {grid.rows_per_stamp:.3g} rows to each stamp"
        certain = clock.unit is not None
    if not (found and (certain or irregular)) and (stated := table.stated_rate()):
        if found and _is_same(found, stated.hertz):
            certain = True
        # A time column of unknown unit may count samples, or decimal parts of a second.
        elif not found or found == 1 or _is_power_of_ten(stated.hertz / found):
            found, certain = round_rate(stated.hertz), True
            source = f"from {stated.label!r} in the heading"
    if given:
        note = f"rate: {given:.10g} Hz, as given"
        if found and certain and not _is_same(found, given):
            table.warnings.append(
                f"--rate {given:g} is used, but the rate {source} is {found:g} Hz"
            )
    elif found:
        kind = "irregular times, rounded to a grid" if irregular else "rate"
        remedy = "put its unit in its name" if irregular else "give --rate"
        assumed = "" if certain else f", taken as seconds ({remedy} if it is not)"
        note = f"{kind}: {_described(found)}, {source}{assumed}"
    else:
        axis = f"the rows run along {names}, which is no time"
        lack = axis if names else "no time column or --rate"
        note = f"{lack}: frequencies are in cycles per sample"
    table.notes.append(note)
    return given or found


def _place(table: Table, clock: Clock, groups: Integers, signals: list[Floats]) -> Timing:
    rows, times = _with_unstamped_rows(table, clock)
    placed = rows if len(rows) < table.row_count else slice(None)
    lanes, signals = groups[placed], [x[placed] for x in signals]
    placing = place_in_time(times, lanes, _FREE_CELLS // len(table.columns_of(*VALUES)), signals)
    if clock.named or not placing.grid or placing.grid.even:
        return Timing(rows, placing, clock)
    # A spectrometer's pixels or a logarithmic sweep: the rows themselves are the natural grid.
    steps = np.diff(times[in_stretches(times, lanes)[0]])
    smooth = (steps[1:] < _SMOOTH_FACTOR * steps[:-1]) & (steps[:-1] < _SMOOTH_FACTOR * steps[1:])
    if len(smooth) and smooth.mean() >= _SMOOTH_SHARE:
        placing = _evenly(placing, lanes)
    return Timing(rows, placing, clock._replace(timed=False))


def _evenly(placing: Placing, groups: Integers) -> Placing:
    """The same rows in the order of their times, but evenly spaced."""
    return place_in_turn(groups, np.lexsort((placing.slots, groups)))


def _with_unstamped_rows(table: Table, clock: Clock) -> tuple[Integers, Floats]:
    """The rows that have a time, or values and a place between their neighbours; and the times."""
    used = ~np.isnan(clock.values)
    if used.all():
        return np.arange(len(used), dtype=np.int32), clock.values
    stamped, bare = np.flatnonzero(used), np.flatnonzero(~used)
    for at in set(table.columns_of(*VALUES)) - set(clock.columns):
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


def _is_same(one: float, other: float) -> bool:
    return abs(one / other - 1) < _SAME_RATE


def _is_power_of_ten(ratio: float) -> bool:
    return _is_same(10 ** math.remainder(math.log10(ratio), 1), 1)


def _described(rate: float) -> str:
    if rate >= 1:
        return f"{rate:.10g} Hz"
    return f"a step every {spoken_duration(1 / rate).removeprefix('1 ')} ({rate:.4g} Hz)"
