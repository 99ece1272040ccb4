"""Columns that wrap round, such as a heading that passes north."""

import math
import re
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import UsageError
from bayesden.files.table.table import Table
from bayesden.files.table.units import is_unit

_NAME = re.compile(
    r"angle|winkel|heading|hdg|azimuth|azi?|bearing|course|cog|yaw|roll|phase|direction|richtung"
    r"|w?dir|wd|wind ?dir|lon|lng|longitude|hue|theta|phi|psi|euler|orientation"
)
_UNIT = re.compile(r"(?i)°[TM]?|deg(?:rees?)?(?: ?t| true)?|grad|rad(?:ians?)?")
_PERIODS = {"pi": math.pi, "2pi": 2 * math.pi, "π": math.pi, "2π": 2 * math.pi}
# Values that wrap jump by a whole turn less a small share of one. And they come within a few of
# their own steps of both ends, as a square wave's do not. That share and those steps may be larger
# if the name or unit is an angle's.
_IF_NAMED, _IF_UNNAMED = (1 / 3, 3), (1 / 8, 0.5)
# Turns are counted on the mean direction of this many readings, which one wild reading cannot spin.
_WINDOW = 5


class Angle(NamedTuple):
    """The column's values lie from `least` to `most`, within one `period`."""

    period: float
    least: float
    most: float

    def wrap(self, values: Floats) -> Floats:
        seam = (self.least + self.most - self.period) / 2
        return np.clip((values - seam) % self.period + seam, self.least, self.most)


def given_periods(table: Table, options: tuple[str, ...]) -> dict[int, float]:
    """By column, from COLUMN or COLUMN:PERIOD."""
    periods = {}
    for option in options:
        column, colon, period = option.rpartition(":")
        if not colon or option in table.names:
            column, period = option, ""
        at = table.find(column)
        usual = 2 * math.pi if table.unit(at).casefold().startswith("rad") else 360
        try:
            periods[at] = _PERIODS.get(period) or float(period or usual)
        except ValueError:
            periods[at] = math.nan
        if not 0 < periods[at] < math.inf:
            problem = f"the period in --angle {option} is no positive number"
            raise UsageError(problem, "try 360 or 2pi")
    return periods


def unwrapped(table: Table, column: int, lanes: Floats, period: float | None) -> Angle | None:
    """Unwraps the column's series in place, if a `period` is given or they are seen to wrap."""
    least, most = (float(pick.reduce(lanes, None, initial=np.nan)) for pick in (np.fmin, np.fmax))
    if period and most - least > 1.01 * period:
        problem = f"{table.names[column]!r} spans {most - least:g}, more than a turn of {period:g}"
        raise UsageError(problem, "give --angle COLUMN:PERIOD, or leave it out", table.name)
    angle = Angle(period or (360.0 if most - least > 7 else 2 * math.pi), least, most)
    if math.isnan(least) or not (period or _wraps(table, column, lanes, angle)):
        return None
    for series in lanes:
        known, radians = ~np.isnan(series), 2 * np.pi / angle.period
        values = series[known]
        phasors = np.convolve(np.exp(1j * radians * values), np.hamming(_WINDOW))
        course = np.unwrap(np.angle(phasors[_WINDOW // 2 :][: len(values)])) / radians
        series[known] += angle.period * np.rint((course - values) / angle.period)
    return angle


def _wraps(table: Table, column: int, lanes: Floats, angle: Angle) -> bool:
    period, least, most = angle
    low, unit = (-period / 2 if least < 0 else 0), table.unit(column)
    # Rounded, π is 3.142.
    on_circle = 1.002 * low <= least and most <= 1.002 * (low + period)
    if not on_circle or most - least < period / 2 or (is_unit(unit) and not _UNIT.fullmatch(unit)):
        return False
    steps = np.abs(np.diff(values := lanes[~np.isnan(lanes)]))
    jumps, others = period - steps[steps > period / 2], steps[(steps > 0) & (steps <= period / 2)]
    if not len(jumps) or not len(others):
        return False
    named = _UNIT.fullmatch(unit) or table.has_word(column, _NAME)
    longest_jump, widest_seam = _IF_NAMED if named else _IF_UNNAMED
    jump, seam = np.median(jumps), period - (most - least)
    if jump >= longest_jump * period or seam > widest_seam * min(jump, 2 * others.mean()):
        return False
    # A fast wave jumps too, but the two readings before predict each better than steady turning.
    past = np.column_stack([values[1:-1], values[:-2], np.ones(len(values) - 2)])
    as_wave = values[2:] - past @ np.linalg.lstsq(past, values[2:])[0]
    as_turn = (np.diff(values) + period / 2) % period
    return bool(as_wave.std() > as_turn.std() / 2)
