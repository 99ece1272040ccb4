"""A grid for rising times: the even sampling under them if there is one, or else a fine grid.

Stamps are rounded, jittered and sometimes late, while the sampling under them is even. So a row
takes the next slot unless the rows after it stay late, which is what missing rows look like.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.files.table.kinds import spread

# Steps and their jitter are judged by this many rows.
_JUDGED_ROWS = 20_000
# Rounding alone makes a step 1.5 times the usual one (2, 2, 3). A longer one may hide a row.
_GAP_STEPS = 1.51
# Jitter reaches this many times as far as it does for the shortest twentieth of the steps.
_JITTER_REACH = 1.5
# Stamps are clean if this share of their steps lie this near to a whole number of the shortest.
_CLEAN_SHARE, _CLEAN_DISTANCE = 0.9, 0.25
# Stamps within half a step of a grid seldom wander this far in this many rows. Irregular ones do.
_IRREGULAR_WANDER, _IRREGULAR_ROWS = 0.4, 4
# A clock that is coarser than the sampling repeats at least this share of its stamps.
_COARSE_SHARE = 0.02
# With fewer rows to a stamp than this, the repeats may be rows that were logged twice.
_FEW_REPEATS = 1.4
# Rows on each side of a long step whose median lateness tells a gap from one late stamp.
_WITNESSES = 7
# Evenness is checked over this many stamps: jitter averages out in them, a change of rate does not.
_CHECKED_SPAN = 32
# Steps that vary by less than this share are as even as a fine grid would leave them.
_NEGLIGIBLE_JITTER = 0.1
# Jitter is real if this many readings, at their stamps, have this share of their misfit at most.
_FEWEST_JUDGED, _CLEARLY_BETTER = 40, 0.95
# Up to this many rows with one stamp were taken at once. More were taken in turn, and stamped late.
_MOST_AT_ONCE = 3
# A fine grid has this many slots in a usual step, or more to keep all but this share of the rows
# apart. Rounding to it changes a wave of ten rows a period by less than a twentieth.
_SLOTS_A_STEP, _CROWDED_SHARE = 4, 0.05
# Readings are slow if the variance of their change over three rows is within this factor of that
# over one. Rounding to a grid this much coarser then errs by under a hundredth of the noise.
_SLOW, _COARSER = 1.3, 2.5
# A rate is rounded no further than this, however rough its stamps.
_LOOSEST_ROUNDING = 0.005
# More slots than float64 counts exactly. A gap so long is shortened whatever its true size.
_COUNTLESS = 2.0**52


class Grid(NamedTuple):
    """`step` is in the stamps' unit, and is known to the relative `tolerance`."""

    slots: Integers
    step: float
    tolerance: float = 1e-13
    rows_per_stamp: float = 1
    # False if it is only a fine grid to which the times are rounded.
    even: bool = True


def round_rate(rate: float, tolerance: float = 1e-13) -> float:
    """The rate, or the rate of the interval, with the fewest digits that the stamps allow."""
    for digits in range(12):
        candidates = (float(f"{rate:.{digits}e}"), 1 / float(f"{1 / rate:.{digits}e}"))
        nearest = min(candidates, key=lambda candidate: abs(candidate - rate))
        if abs(nearest - rate) <= tolerance * rate:
            # 1 / 2e-9 falls one bit short of 5e8.
            return candidates[0] if math.isclose(*candidates, rel_tol=1e-15) else nearest
    return rate


def fit_grid(times: Floats, signals: list[Floats]) -> Grid:
    """Of finite times that never fall and are not all the same, with readings at them."""
    if (grid := _even_grid(times)) and not _is_jitter_real(times, grid, signals):
        return grid
    if repeats := not np.diff(times).all():
        times = _spread_repeats(times)
    is_new = np.append(True, np.diff(times) > 0)
    grid = (_even_grid(times[is_new]) if repeats else None) or _fine_grid(times[is_new], signals)
    return grid._replace(slots=grid.slots[np.cumsum(is_new) - 1])


def grid_of_slots(stamps: Floats, slots: Integers, rows_per_stamp: float = 1) -> Grid:
    """The step by least squares, and how well it is known."""
    times, centred = stamps - stamps[0], slots - slots.mean()
    step = float(np.sum(centred * times) / np.sum(centred**2))
    scatter = np.ptp(times - step * slots) / 2 + 2 * np.spacing(np.abs(stamps).max())
    tolerance = scatter / times[-1] + 1e-13
    if rows_per_stamp > 1:
        # The ticks are far apart but their errors average out: this is three standard errors.
        tolerance *= min(1, 6 / math.sqrt(len(times) / rows_per_stamp))
    return Grid(slots, step, min(tolerance, _LOOSEST_ROUNDING), rows_per_stamp)


def _even_grid(stamps: Floats) -> Grid | None:
    times = stamps - stamps[0]
    ticks = np.flatnonzero(steps := np.diff(times))
    coarse = len(steps) - len(ticks) > max(2, _COARSE_SHARE * len(steps))
    rows_per_stamp = len(steps) / len(ticks) if coarse else 1
    long = steps > _longest_ordinary_step(times, steps[ticks], coarse)
    step = steps[~long].mean()
    # Of a coarse clock, only whole ticks count: not the first or last, nor those beside a gap.
    if coarse and (whole := ~long[ticks[:-1]] & ~long[ticks[1:]]).any():
        step = steps[ticks[1:]][whole].sum() / np.diff(ticks)[whole].sum()
    lateness = times / max(step, times[-1] / _COUNTLESS) - np.arange(len(times))
    missing = np.zeros(len(times), np.int64)
    missing[1:][long] = _missing_rows(lateness, np.flatnonzero(long), rows_per_stamp)
    lateness -= (missing := np.cumsum(missing))
    if not _is_even(lateness, rows_per_stamp) or _has_extra_rows(lateness, steps, rows_per_stamp):
        return None
    return grid_of_slots(stamps, np.arange(len(times)) + missing, rows_per_stamp)


def _longest_ordinary_step(times: Floats, steps: Floats, coarse: bool) -> float:
    """Jitter shortens steps as much as it lengthens them, so the short ones tell its reach."""
    steps = steps[spread(len(steps), _JUDGED_ROWS)]
    shortest, short, usual = np.quantile(steps, [0.05, 0.1, 0.5], method="nearest")
    unit = np.median(steps[steps <= 1.7 * short])
    multiples = np.minimum(steps, 5 * unit) / unit
    if np.mean(np.abs(multiples - np.rint(multiples)) < _CLEAN_DISTANCE) >= _CLEAN_SHARE:
        usual = unit
        # Steps of 1, 1, 1, 2 ms that keep to one line are 800 Hz, rounded, with no gaps.
        many = not coarse and (multiples > _GAP_STEPS).sum() >= max(8, len(steps) / 8)
        if many and np.ptp(times - np.linspace(0, times[-1], len(times))) < 1.5 * unit:
            return 3 * unit
    return max(_GAP_STEPS * usual, usual + _JITTER_REACH * (usual - shortest))


def _missing_rows(lateness: Floats, before: Integers, rows_per_stamp: float) -> Floats:
    """How many rows are missing after each of the rows `before`."""
    reach = np.arange(max(_WITNESSES, round(rows_per_stamp)))
    firsts, lasts = np.append(0, before + 1), np.append(before, len(lateness) - 1)
    earlier = np.maximum(before[:, None] - reach, firsts[:-1, None])
    later = np.minimum(before[:, None] + 1 + reach, lasts[1:, None])
    jumps = np.median(lateness[later], axis=1) - np.median(lateness[earlier], axis=1)
    return np.clip(np.rint(jumps), 0, _COUNTLESS)


def _is_even(lateness: Floats, rows_per_stamp: float) -> bool:
    stamps = min(_CHECKED_SPAN, max(len(lateness) / rows_per_stamp / 4, 1))
    span = min(round(stamps * rows_per_stamp), len(lateness) - 1)
    drift = np.abs(lateness[span:] - lateness[:-span])
    allowed = rows_per_stamp * (1 + stamps / _CHECKED_SPAN)
    lag = min(_IRREGULAR_ROWS, len(lateness) - 1)
    wander = np.median(np.abs(lateness[lag:] - lateness[:-lag])) if rows_per_stamp == 1 else 0
    # A few hiccups do not make a long log uneven, unless one is large.
    drifts = (drift > allowed).sum() > max(len(drift) / 20, min(8, len(drift) / 3))
    return not (wander > _IRREGULAR_WANDER or drifts or drift.max() > 4 * allowed)


def _has_extra_rows(lateness: Floats, steps: Floats, rows_per_stamp: float) -> bool:
    """Whether stamps repeat, and neither to catch up after late ones nor for a coarse clock."""
    repeats = np.flatnonzero(steps == 0)
    if rows_per_stamp > 1:
        # Where few repeat, a coarse clock spaces them evenly, and rows sent twice come anywhere.
        short, long = np.quantile(np.diff(repeats), [0.15, 0.85])
        return bool(rows_per_stamp < _FEW_REPEATS and long > 2 * short + 1)
    earlier = np.maximum(repeats[:, None] - np.arange(2 * _WITNESSES), 0)
    return bool((lateness[repeats + 1] - np.median(lateness[earlier], axis=1) < -0.75).any())


def _is_jitter_real(times: Floats, grid: Grid, signals: list[Floats]) -> bool:
    """Whether the readings were taken when their stamps say, and not evenly with rough stamps."""
    steps, slots = np.diff(times := times[:_JUDGED_ROWS]), grid.slots[:_JUDGED_ROWS]
    may_tell = len(times) >= _FEWEST_JUDGED and steps.all()
    if not may_tell or np.std(steps / grid.step - np.diff(slots)) < _NEGLIGIBLE_JITTER:
        return False

    def misfit(at: Floats | Integers, values: Floats) -> float:
        """How far the values lie from the lines between their neighbours."""
        share, y = (at[1:-1] - at[:-2]) / (at[2:] - at[:-2]), values[: len(at)] / len(at) / 2
        return np.nansum(np.abs(y[1:-1] - (1 - share) * y[:-2] - share * y[2:]))

    return any(misfit(times, x) < _CLEARLY_BETTER * misfit(slots, x) for x in signals[:4])


def _spread_repeats(times: Floats) -> Floats:
    """The rows of one tick of a coarse or stalled clock, spread over that tick."""
    ticks, firsts, counts = np.unique(times, return_index=True, return_counts=True)
    usual, usual_count = np.median(steps := np.diff(ticks)), np.median(counts)
    widths = np.minimum(np.append(steps, usual), usual * np.maximum(counts / usual_count, 1))
    widths *= (counts > _MOST_AT_ONCE) | (usual_count > 1)
    turns = np.arange(len(times)) - np.repeat(firsts, counts)
    return times + turns * np.repeat(widths / counts, counts)


def _fine_grid(times: Floats, signals: list[Floats]) -> Grid:
    steps = np.diff(times)
    crowded = np.quantile(steps + np.roll(steps, 1), _CROWDED_SHARE) / 2
    step = float(max(min(np.median(steps) / _SLOTS_A_STEP, crowded), np.ptp(times) / _COUNTLESS))
    # Times that are whole numbers of their shortest step keep it, unless it is far finer.
    if _SLOTS_A_STEP * steps.min() > step:
        multiples = steps / steps[steps < 1.5 * steps.min()].mean()
        if np.abs(multiples - np.rint(multiples)).max() < 0.1:
            return grid_of_slots(times, np.append(0, np.rint(multiples).cumsum()).astype(np.int64))
    if len(times) > _JUDGED_ROWS and all(map(_is_slow, signals)):
        step *= _COARSER
    step = 1 / round_rate(1 / step, tolerance=0.05)
    return Grid(np.rint((times - times[0]) / step).astype(np.int64), step, even=False)


def _is_slow(values: Floats) -> bool:
    with np.errstate(all="ignore"):
        changes = [np.nansum((values[lag:] - values[:-lag]) ** 2) for lag in (1, 2, 3)]
        return bool(max(changes) <= _SLOW * min(changes))
