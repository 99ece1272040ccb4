"""Where each row goes among the samples: the lane of its group, and its slot in time.

Each group's rows are cut into stretches where time turns back, and sorted. All stretches share one
grid. Those of one group follow each other in its lane, with a gap between.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.files.table.grid.even import Grid, fitted_grid
from bayesden.files.table.grid.fine import fit_grid

# Gaps may stretch a table to this many times its rows. Longer ones are shortened.
MAX_STRETCH = 20
# A gap of this many usual steps parts its two sides as well as any longer one.
_LONG_GAP = 256
# The direction of time is that of most of the steps this near.
_DIRECTION_REACH = 7
# Stretches shorter than this, on average, are rows in no order.
_FEWEST_ROWS = 8
# Steps within this factor of each other are the same but for rounding.
_SAME_STEPS = 1.01
# The readings of this many rows tell whether the jitter of their stamps is real.
_JUDGED_ROWS = 20_000


class Placing(NamedTuple):
    """`lanes` and `slots` have an entry for each row. `grid` is None if rows are merely in turn."""

    lanes: Integers
    slots: Integers
    grid: Grid | None = None
    restarts: int = 0
    shortened_gaps: int = 0


def place_in_turn(groups: Integers, order: Integers | None = None) -> Placing:
    """Each group's rows in successive slots. An `order` has the groups one after another."""
    if order is None and not groups.any():
        return Placing(groups, np.arange(len(groups)))
    order = np.argsort(groups, kind="stable") if order is None else order
    return _laid_out(groups, order, np.ones(len(order) - 1, np.int64))


def place_in_time(
    times: Floats, groups: Integers, free_slots: int, signals: Sequence[Floats] = ()
) -> Placing:
    """A grid with few gaps may take `free_slots`, however few rows it has."""
    if not groups.any() and _is_plainly_even(times):
        slots = np.arange(len(times))
        return Placing(groups, slots, fitted_grid(times, slots))
    order, starts = in_stretches(times, groups)
    times, lanes = times[order], groups[order]
    steps = np.diff(times)
    moving = steps[(steps > 0) & ~starts]
    if not len(moving) or moving.max() < 1e-100:
        return place_in_turn(groups)
    # The stretches as one run of time, with a usual step from each to the next.
    usual = np.median(moving) if starts.any() else 0
    joined = times - times[0] * starts.any()
    joined[1:] += np.cumsum(np.where(starts, usual - steps, 0))
    if not joined[-1] > joined[0]:
        return place_in_turn(groups)
    grid = fit_grid(np.maximum.accumulate(joined), [x[order[:_JUDGED_ROWS]] for x in signals])

    advances = np.diff(grid.slots)
    usual_advance = int(np.median(advances[advances > 0]))
    longest = _LONG_GAP * usual_advance
    restarts = starts & (np.diff(lanes) == 0)
    advances[restarts] = min(longest, grid.slots[-1] // (starts.sum() + 1) + 1)
    limit, shortened = MAX_STRETCH * len(times), 0
    if advances.sum() > max(limit, free_slots * (grid.even and usual_advance == 1)):
        while np.minimum(advances, longest).sum() > limit:
            longest = longest * 3 // 4
        shortened = int((advances > longest).sum())
        advances = np.minimum(advances, longest)
    firsts = times[np.flatnonzero(np.diff(lanes, prepend=-1))]
    placing = _laid_out(groups, order, advances, np.rint((firsts - firsts.min()) / grid.step))
    return placing._replace(grid=grid, restarts=int(restarts.sum()), shortened_gaps=shortened)


def in_stretches(times: Floats, groups: Integers) -> tuple[Integers, Mask]:
    """The rows by group, stretch and time; and which steps between them lead to a new stretch."""
    order = np.argsort(groups, kind="stable")
    times, starts = times[order], np.diff(groups[order]) != 0
    signs = np.sign(np.diff(times)) * ~starts
    if signs.min(initial=0) >= 0:
        return order, starts
    at = np.flatnonzero(signs)
    votes = np.convolve(signs[at], np.ones(2 * _DIRECTION_REACH + 1))
    direction = np.sign(votes[_DIRECTION_REACH:-_DIRECTION_REACH] + np.sign(signs.sum()) / 2)
    # One early or late row is no turn: without it, time goes on.
    around = np.pad(times, 1, mode="edge")
    goes_on = (direction * (around[at + 3] - times[at]) >= 0) | (
        direction * (times[at + 1] - around[at]) >= 0
    )
    turns = at[
        ((signs[at] != direction) & ~goes_on) | (np.diff(direction, prepend=direction[0]) != 0)
    ]
    if _FEWEST_ROWS * len(turns) <= len(times):
        starts[turns] = True
    return order[np.lexsort((times, np.append(0, np.cumsum(starts))))], starts


def _is_plainly_even(times: Floats) -> bool:
    """Most tables need none of the sorting and weighing."""
    steps = np.diff(times)
    return bool(steps.min() > 1e-100 and steps.max() < _SAME_STEPS * steps.min())


def _laid_out(
    groups: Integers, order: Integers, advances: Integers, delays: Floats | None = None
) -> Placing:
    """`advances` lead from each row of `order` to the next, and `delays` to each group's first."""
    running, slots = np.append(0, np.cumsum(advances)), np.empty(len(order), np.int64)
    counts = np.bincount(groups)
    counts = counts[counts > 0]
    firsts = running[np.cumsum(counts) - counts]
    lengths = running[np.cumsum(counts) - 1] - firsts + 1
    # Groups keep their places in time, unless that leaves the lanes mostly empty.
    if delays is not None and (delays + lengths).max() <= 2 * lengths.max():
        firsts = firsts - delays.astype(np.int64)
    # One long group among many short ones would too, so then they all share a lane.
    if len(counts) * lengths.max() > MAX_STRETCH * lengths.sum():
        slots[order] = running
        return Placing(np.zeros_like(groups), slots)
    slots[order] = running - np.repeat(firsts, counts)
    return Placing(groups, slots)
