"""A grid for any rising times: their own if they are even, or else a fine one."""

from collections.abc import Sequence

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.files.table.grid.even import COUNTLESS, Grid, even_grid, fitted_grid, round_rate

# A fine grid has this many slots in a usual step. Rounding to it changes a wave of ten rows a
# period by less than a twentieth.
_SLOTS_A_STEP = 4
# It is finer still, to keep apart all but this share of the rows.
_CROWDED_SHARE = 0.05
# Times that are whole numbers of their shortest step keep it, if it is at most this much finer.
_FINER_BUT_EXACT = 4
# Up to this many rows with one stamp were taken at once. More were taken in turn, and stamped late.
_MOST_AT_ONCE = 3
# Steps that vary by less than this share are as even as a fine grid would leave them.
_NEGLIGIBLE_JITTER = 0.1
# Jitter is real if this many readings, at their stamps, have this share of their misfit at most.
_FEWEST_JUDGED, _CLEARLY_BETTER = 40, 0.95


def fit_grid(times: Floats, signals: Sequence[Floats] = ()) -> Grid:
    """Of finite times that never fall, and are not all the same. Rows may share a slot.

    `signals` are readings at the first of those times.
    """
    if (grid := even_grid(times)) and not _is_jitter_real(times, grid, signals):
        return grid
    distinct, which = np.unique(_spread_repeats(times), return_inverse=True)
    repeats = (np.diff(times) == 0).any()
    grid = (even_grid(distinct) if repeats else None) or _fine_grid(distinct)
    return grid._replace(slots=grid.slots[which])


def _is_jitter_real(times: Floats, grid: Grid, signals: Sequence[Floats]) -> bool:
    """Whether the readings were taken when their stamps say, and not evenly with rough stamps."""
    judged = len(signals[0]) if signals else 0
    times, slots = times[:judged], grid.slots[:judged]
    if len(times) < _FEWEST_JUDGED or not np.diff(times).all():
        return False
    if np.std(np.diff(times) / grid.step - np.diff(slots)) < _NEGLIGIBLE_JITTER:
        return False
    fine = _fine_grid(times).slots
    return any(_misfit(fine, x) < _CLEARLY_BETTER * _misfit(slots, x) for x in signals)


def _misfit(slots: Integers, values: Floats) -> float:
    """How far the values lie from the lines between their neighbours."""
    share = (slots[1:-1] - slots[:-2]) / np.maximum(slots[2:] - slots[:-2], 1)
    values = values / len(values) / 2
    return float(np.nansum(np.abs(values[1:-1] - (1 - share) * values[:-2] - share * values[2:])))


def _spread_repeats(times: Floats) -> Floats:
    """The rows of one tick of a coarse or stalled clock, spread over that tick."""
    ticks, firsts, counts = np.unique(times, return_index=True, return_counts=True)
    steps, usual_count = np.diff(ticks), np.median(counts)
    usual = np.median(steps)
    widths = np.minimum(np.append(steps, usual), usual * np.maximum(counts / usual_count, 1))
    widths *= (counts > _MOST_AT_ONCE) | (usual_count > 1)
    turns = np.arange(len(times)) - np.repeat(firsts, counts)
    return times + turns * np.repeat(widths / counts, counts)


def _fine_grid(times: Floats) -> Grid:
    steps = np.diff(times)
    step = float(np.median(steps)) / _SLOTS_A_STEP
    if len(steps) > 1:
        step = min(step, float(np.quantile(steps[1:] + steps[:-1], _CROWDED_SHARE)) / 2)
    step = max(step, float(np.ptp(times)) / COUNTLESS)
    if _FINER_BUT_EXACT * steps.min() > step:
        multiples = steps / steps[steps < 1.5 * steps.min()].mean()
        if np.abs(multiples - np.rint(multiples)).max() < 0.1:
            return fitted_grid(times, np.append(0, np.rint(multiples).cumsum()).astype(np.int64))
    step = 1 / round_rate(1 / step, tolerance=0.05)
    return Grid(np.rint((times - times[0]) / step).astype(np.int64), step, even=False)
