"""The even sampling under time stamps, if there is one: each row's slot, and the step.

Stamps are rounded, jittered and sometimes late, while the sampling under them is even. So a row
takes the next slot unless the rows after it stay late, which is what missing rows look like.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.files.table.kinds import spread

# A step this many times the usual one may hide a missing row. Rounding alone gives 1.5 (2, 2, 3).
_GAP_STEPS = 1.7
# Under jitter a gap may be shorter, just past halfway. Jitter must be small to tell it.
_JITTERED_GAP_STEPS, _LITTLE_JITTER = 1.51, 0.28
# Stamps that each lie within half a step of the grid seldom have steps this far from the usual.
_IRREGULAR_STEP = 0.4
# The usual step is judged by this many.
_SAMPLE_STEPS = 20_000
# Stamps are clean if this share of their steps lie this near to a whole number of usual steps.
_CLEAN_SHARE, _CLEAN_DISTANCE = 0.9, 0.25
# A clock that is coarser than the sampling repeats at least this share of its stamps.
_COARSE_SHARE = 0.02
# With fewer rows to a stamp than this, the repeats may be rows that were logged twice.
_FEW_REPEATS = 1.4
# Rows on each side of a long step whose median lateness tells a gap from one late stamp.
_WITNESSES = 7
# Evenness is checked over this many stamps: jitter averages out in them, a change of rate does not.
_CHECKED_SPAN = 32
# A rate is rounded no further than this, however rough its stamps.
_LOOSEST_ROUNDING = 0.005
# More slots than float64 counts exactly. A gap so long is shortened whatever its true size.
COUNTLESS = 2.0**52


class Grid(NamedTuple):
    """`step` is in the stamps' unit, and is known to the relative `tolerance`.

    Unless the sampling is `even`, the grid is only a fine one to which the times are rounded.
    """

    slots: Integers
    step: float
    tolerance: float = 1e-13
    rows_per_stamp: float = 1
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


def even_grid(stamps: Floats) -> Grid | None:
    """Of finite stamps that never fall, and are not all the same."""
    times = stamps - stamps[0]
    steps = np.diff(times)
    repeats = float(np.mean(steps == 0))
    coarse = repeats > _COARSE_SHARE and (steps == 0).sum() > 2
    rows_per_stamp = 1 / (1 - repeats) if coarse else 1.0
    limits = _gap_thresholds(times, steps, coarse)
    choices = {int((steps > limit).sum()): limit for limit in limits}.values()
    placings = [_place(times, steps, steps > limit, rows_per_stamp) for limit in choices]
    slots, lateness = placings[0]
    if len(placings) > 1 and _is_evener(placings[1][1], lateness):
        slots, lateness = placings[1]
    if not _is_even(lateness, rows_per_stamp) or _has_extra_rows(lateness, steps, rows_per_stamp):
        return None
    return fitted_grid(stamps, slots, rows_per_stamp)


def fitted_grid(stamps: Floats, slots: Integers, rows_per_stamp: float = 1) -> Grid:
    """The step by least squares, and how well it is known."""
    times = stamps - stamps[0]
    centred = slots - slots.mean()
    step = float(np.sum(centred * times) / np.sum(np.square(centred, out=centred)))
    del centred
    scatter = np.ptp(times - step * slots) / 2 + 2 * np.spacing(np.abs(stamps).max())
    tolerance = scatter / times[-1] + 1e-13
    if rows_per_stamp > 1:
        # The ticks are far apart but their errors average out: this is three standard errors.
        tolerance *= min(1, 6 / math.sqrt(len(times) / rows_per_stamp))
    return Grid(slots, step, min(tolerance, _LOOSEST_ROUNDING), rows_per_stamp)


def _gap_thresholds(times: Floats, steps: Floats, coarse: bool) -> list[float]:
    """Steps longer than this may be gaps: a cautious length, then perhaps a bolder one to try."""
    moving = spread(steps[steps > 0], _SAMPLE_STEPS)
    short, middle, long = np.quantile(moving, [0.1, 0.5, 0.9], method="nearest")
    usual = float(np.median(moving[moving <= _GAP_STEPS * short]))
    multiples = np.minimum(moving, 5 * usual) / usual
    clean = np.mean(np.abs(multiples - np.rint(multiples)) < _CLEAN_DISTANCE) >= _CLEAN_SHARE
    if clean and not coarse and _is_rounded(times, steps, usual):
        return [3 * usual]
    if coarse:
        return [_GAP_STEPS * usual if clean else min(1.5 * long, 3 * middle)]
    if clean:
        return [_GAP_STEPS * usual, _JITTERED_GAP_STEPS * usual]
    # Among rough stamps, anything up to half as long again as a long step is ordinary.
    return [min(1.5 * long, 3 * middle), _JITTERED_GAP_STEPS * middle]


def _place(
    times: Floats, steps: Floats, long: Mask, rows_per_stamp: float
) -> tuple[Integers, Floats]:
    """Each row's slot if only the `long` steps may be gaps, and its stamp's lateness in steps."""
    step = max(_ordinary_step(steps, long, rows_per_stamp > 1), times[-1] / COUNTLESS)
    advances = np.ones(len(times), np.int64)
    advances[0] = 0
    advances[1:][long] += _missing_rows(times / step, np.flatnonzero(long), rows_per_stamp)
    slots = np.cumsum(advances)
    return slots, times / step - slots


def _is_evener(bold: Floats, cautious: Floats) -> bool:
    """Whether the reading with more gaps leaves little jitter, and less drift near and far."""
    spans = (min(_WITNESSES, len(bold) - 1), len(bold) // 2)
    drifts = [sum(np.std(x[span:] - x[:-span]) for span in spans) for x in (bold, cautious)]
    return bool(drifts[0] < drifts[1] and np.std(np.diff(bold)) < _LITTLE_JITTER)


def _is_rounded(times: Floats, steps: Floats, usual: float) -> bool:
    """Whether double steps come from rounding, as 1, 1, 1, 2 ms do at 800 Hz, and are no gaps."""
    doubles = steps > _GAP_STEPS * usual
    if doubles.sum() < max(8, len(steps) / 8):
        return False
    return bool(np.ptp(times - np.linspace(0, times[-1], len(times))) < 1.5 * usual)


def _ordinary_step(steps: Floats, long: Mask, coarse: bool) -> float:
    if coarse:
        # Only whole ticks of the clock count: not the first or last, nor those beside a gap.
        ticks = np.flatnonzero(steps > 0)
        whole = ~long[ticks[:-1]] & ~long[ticks[1:]]
        if whole.any():
            return float(steps[ticks[1:]][whole].sum() / np.diff(ticks)[whole].sum())
    return float(steps[~long].mean())


def _missing_rows(times: Floats, before: Integers, rows_per_stamp: float) -> Integers:
    """How many rows are missing after each of the rows `before`. `times` are in steps."""
    lateness = times - np.arange(len(times))
    reach = np.arange(max(_WITNESSES, round(rows_per_stamp)))
    firsts, lasts = np.append(0, before + 1), np.append(before, len(times) - 1)
    earlier = np.maximum(before[:, None] - reach, firsts[:-1, None])
    later = np.minimum(before[:, None] + 1 + reach, lasts[1:, None])
    jumps = np.median(lateness[later], axis=1) - np.median(lateness[earlier], axis=1)
    return np.clip(np.rint(jumps), 0, COUNTLESS).astype(np.int64)


def _has_extra_rows(lateness: Floats, steps: Floats, rows_per_stamp: float) -> bool:
    """Whether stamps repeat, and neither to catch up after late ones nor for a coarse clock."""
    if rows_per_stamp > 1:
        # Where few repeat, a coarse clock spaces them evenly, and rows sent twice come anywhere.
        spacings = np.diff(np.flatnonzero(steps == 0))
        short, long = np.quantile(spacings, [0.15, 0.85])
        return bool(rows_per_stamp < _FEW_REPEATS and long > 2 * short + 1)
    repeats = np.flatnonzero(steps == 0)
    earlier = np.maximum(repeats[:, None] - np.arange(2 * _WITNESSES), 0)
    return bool((lateness[repeats + 1] - np.median(lateness[earlier], axis=1) < -0.75).any())


def _is_even(lateness: Floats, rows_per_stamp: float) -> bool:
    stamps = min(_CHECKED_SPAN, max(len(lateness) / rows_per_stamp / 4, 1))
    span = min(round(stamps * rows_per_stamp), len(lateness) - 1)
    drift = np.abs(lateness[span:] - lateness[:-span])
    allowed = rows_per_stamp * (1 + stamps / _CHECKED_SPAN)
    irregular = rows_per_stamp == 1 and np.mean(np.abs(np.diff(lateness)) > _IRREGULAR_STEP) > 0.5
    # A few hiccups do not make a long log uneven, unless one is large.
    drifts = (drift > allowed).sum() > max(len(drift) / 20, min(8, len(drift) / 3))
    return not (irregular or drifts or drift.max() > 4 * allowed)
