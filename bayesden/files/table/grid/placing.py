"""Where each row goes among the samples: the lane of its group, and its slot in time.

Each group's rows are cut into stretches where time turns back, and sorted. All stretches share one
grid. Those of one group follow each other in its lane, with a gap between.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.files.table.clocks.clock import Clock
from bayesden.files.table.grid.fitting import Grid, fit_grid, grid_of_slots, round_rate
from bayesden.files.table.kinds import VALUES
from bayesden.files.table.table import Table

# Gaps may stretch a table to this many times its rows, or an even one to this many cells.
_MAX_STRETCH, _FREE_CELLS = 20, 4_000_000
# A gap of this many usual steps parts its two sides as well as any longer one.
_LONG_GAP = 256
# The direction of time is that of most of the steps this near.
_DIRECTION_REACH = 7
# Stretches shorter than this, on average, are rows in no order.
_FEWEST_ROWS = 8
# An axis bends smoothly if this share of its steps are within this factor of the one before.
_SMOOTH_SHARE, _SMOOTH_FACTOR = 0.95, 1.35
# With gaps after more than this share of the rows, the grid may be only the stamps' last digit.
_MOST_GAPS = 0.6


class Placing(NamedTuple):
    """A lane for each row, and a slot or -1. `grid` is None if the rows are merely in turn."""

    lanes: Integers
    slots: Integers
    clock: Clock | None = None
    grid: Grid | None = None
    restarts: int = 0
    shortened_gaps: int = 0

    @property
    def rate(self) -> float | None:
        if self.clock and self.grid and self.clock.timed:
            return round_rate(1 / (self.grid.step * (self.clock.unit or 1)), self.grid.tolerance)
        return None


def are_same(one: float, other: float) -> bool:
    """Whether two rates or steps differ only by their rounding."""
    return abs(one - other) < 0.01 * other


def place_rows(
    table: Table,
    clocks: Iterable[Clock],
    groups: Integers,
    signals: list[Floats],
    rate: float | None,
) -> Placing:
    """By the first even clock with a known unit and a stamp for each row, or the next best."""
    found: dict[tuple[bool, ...], Placing] = {}
    for clock in clocks:
        grid = (placing := _by_clock(table, clock, groups, signals)).grid
        uneven = not grid or not grid.even or placing.restarts > 0
        faults = (not placing.rate, uneven, not clock.unit, not grid or grid.rows_per_stamp > 1)
        found.setdefault(faults, placing)
        if not any(faults):
            break
    if not found:
        return _laid_out(groups, np.argsort(groups, kind="stable"))
    placing = found[min(found)]
    if rate and (grid := placing.grid):
        sparse = np.mean(np.diff(grid.slots) > 1) > _MOST_GAPS
        if not grid.even or (sparse and not are_same(placing.rate or 0, rate)):
            table.warnings.append("the times are irregular; with --rate the rows are evenly spaced")
            order = np.lexsort((placing.slots, groups))
            return _laid_out(groups, order[placing.slots[order] >= 0])
    return placing


def _by_clock(table: Table, clock: Clock, groups: Integers, signals: list[Floats]) -> Placing:
    steps = np.diff(times := _times(table, clock))
    # Most tables need none of the sorting and weighing.
    if not groups.any() and steps.min() > 1e-100 and are_same(steps.max(), steps.min()):
        return Placing(groups, slots := np.arange(len(times)), clock, grid_of_slots(times, slots))
    order, starts = _in_stretches(times, groups)
    times, lanes = times[order], groups[order]
    moving = (steps := np.diff(times))[(steps > 0) & ~starts]
    # The stretches as one run of time, with a usual step from each to the next.
    joined = times - times[0] * starts.any()
    if starts.any() and len(moving):
        joined[1:] += np.cumsum(np.where(starts, np.median(moving) - steps, 0))
    if moving.max(initial=0) < 1e-100 or joined[-1] <= joined[0]:
        return _laid_out(groups, order)._replace(clock=clock)
    grid = fit_grid(np.maximum.accumulate(joined), [values[order] for values in signals])
    if not (clock.named or grid.even):
        clock, (low, high) = clock._replace(timed=False), np.sort([steps[1:], steps[:-1]], axis=0)
        # A spectrometer's pixels or a logarithmic sweep: the rows themselves are the natural grid.
        if np.count_nonzero(high < _SMOOTH_FACTOR * low) >= _SMOOTH_SHARE * len(low):
            return _laid_out(groups, order)._replace(clock=clock)

    advances, restarts = np.diff(grid.slots), starts & (np.diff(lanes) == 0)
    longest = _LONG_GAP * (usual := int(np.median(advances[advances > 0])))
    advances[restarts] = min(longest, grid.slots[-1] // (starts.sum() + 1) + 1)
    limit, free = _MAX_STRETCH * len(times), _FREE_CELLS // len(table.columns_of(*VALUES))
    if advances.sum() <= max(limit, free * (grid.even and usual == 1)):
        longest = advances.max()
    else:
        while np.minimum(advances, longest).sum() > limit:
            longest = longest * 3 // 4
    firsts = times[np.flatnonzero(np.diff(lanes, prepend=-1))]
    delays = np.rint((firsts - firsts.min()) / grid.step)
    laid = _laid_out(groups, order, np.minimum(advances, longest), delays)
    return Placing(*laid[:2], clock, grid, int(restarts.sum()), int((advances > longest).sum()))


def _times(table: Table, clock: Clock) -> Floats:
    """A row with values but no time gets one between its neighbours'. Other such rows have NaN."""
    if (used := ~np.isnan(clock.values)).all():
        return clock.values
    stamped, bare = np.flatnonzero(used), np.flatnonzero(~used)
    for at in set(table.columns_of(*VALUES)) - set(clock.columns):
        used[bare] |= np.array(table.texts(at, bare), object) != ""
    # A first or last row with no time is as likely a count or a total, unless many go without.
    inner = slice(stamped[0], stamped[-1] + 1) if 2 * len(stamped) > used.sum() else slice(None)
    counts, known = np.cumsum(used), clock.values[stamped]
    beyond = counts - np.clip(counts, *counts[stamped[[0, -1]]])
    step = np.median(np.diff(known) / np.diff(counts[stamped]))
    times = np.full(len(used), np.nan)
    times[inner] = (np.interp(counts, counts[stamped], known) + beyond * step)[inner]
    return np.where(used, times, np.nan)


def _in_stretches(times: Floats, groups: Integers) -> tuple[Integers, Mask]:
    """The timed rows by group, stretch and time; and which steps lead to a new stretch."""
    order = np.argsort(groups, kind="stable")
    order = order[~np.isnan(times[order])]
    times, starts = times[order], np.diff(groups[order]) != 0
    signs = np.sign(np.diff(times)) * ~starts
    if signs.min(initial=0) >= 0:
        return order, starts
    at = np.flatnonzero(signs)
    votes = np.convolve(signs[at], np.ones(2 * _DIRECTION_REACH + 1))
    direction = np.sign(votes[_DIRECTION_REACH:-_DIRECTION_REACH] + np.sign(signs.sum()) / 2)
    # One early or late row is no turn: without it, time goes on.
    around = np.pad(times, 1, mode="edge")
    goes_on = (direction * (around[[at + 3, at + 2]] - around[[at + 1, at]]) >= 0).any(axis=0)
    reverses = np.diff(direction, prepend=direction[0]) != 0
    turns = at[reverses | ((signs[at] != direction) & ~goes_on)]
    if _FEWEST_ROWS * len(turns) <= len(times):
        starts[turns] = True
    return order[np.lexsort((times, np.append(0, np.cumsum(starts))))], starts


def _laid_out(
    groups: Integers, order: Integers, advances: Integers | None = None, delays: Floats | int = 0
) -> Placing:
    """`advances` lead from each row of `order` to the next, and `delays` to each group's first."""
    running = np.arange(len(order)) if advances is None else np.append(0, np.cumsum(advances))
    counts = (counts := np.bincount(groups[order]))[counts > 0]
    firsts = running[np.cumsum(counts) - counts]
    lengths = running[np.cumsum(counts) - 1] - firsts + 1
    # Groups keep their places in time, unless that leaves the lanes mostly empty.
    if (delays + lengths).max() <= 2 * lengths.max():
        firsts -= np.asarray(delays, np.int64)
    # One long group among many short ones would too, so then they all share a lane.
    if len(counts) * lengths.max() > _MAX_STRETCH * lengths.sum():
        groups, firsts = np.zeros_like(groups), 0 * firsts
    slots = np.full(len(groups), -1)
    slots[order] = running - np.repeat(firsts, counts)
    return Placing(groups, slots)
