"""A table's sample rate: from --rate, else its time column, else its heading."""

import math
from typing import NamedTuple

from bayesden.files.table.grid.even import round_rate
from bayesden.files.table.table import Table
from bayesden.files.table.time_axis import Timing
from bayesden.notation import spoken_duration

# Rates closer than this are the same rate, rounded differently.
_SAME_RATE = 0.01


class Rate(NamedTuple):
    hertz: float | None
    note: str
    warnings: tuple[str, ...] = ()


def clock_rate(timing: Timing) -> float | None:
    clock, grid = timing.clock, timing.placing.grid
    if clock and grid and clock.timed:
        return round_rate(1 / (grid.step * (clock.unit or 1)), grid.tolerance)
    return None


def is_same_rate(one: float, other: float) -> bool:
    return abs(one / other - 1) < _SAME_RATE


def settle_rate(table: Table, timing: Timing, given: float | None) -> Rate:
    found, source, certain = clock_rate(timing), "", True
    clock, grid = timing.clock, timing.placing.grid
    names = " and ".join(repr(table.names[at]) for at in clock.columns) if clock else ""
    if found and clock and grid:
        source = f"from {names}" + (f" ({clock.reading})" if clock.reading else "")
        if grid.rows_per_stamp > 1:
            source += f", with {grid.rows_per_stamp:.3g} rows to each stamp"
        certain = clock.unit is not None
    stated = None if found and (certain or (grid and not grid.even)) else table.stated_rate()
    if stated and found and is_same_rate(found, stated.hertz):
        certain = True
    elif stated and (found is None or _explains(stated.hertz, found)):
        found, certain = round_rate(stated.hertz), True
        source = f"from {stated.label!r} in the heading"
    if given:
        differs = found and certain and not is_same_rate(found, given)
        warning = f"--rate {given:g} is used, but the rate {source} is {found or 0:g} Hz"
        return Rate(given, f"rate: {given:.10g} Hz, as given", (warning,) if differs else ())
    if found:
        kind, remedy = "rate: ", "give --rate"
        if grid and not grid.even:
            kind, remedy = "irregular times, rounded to a grid: ", "put its unit in its name"
        assumed = "" if certain else f", taken as seconds ({remedy} if it is not)"
        return Rate(found, f"{kind}{_described(found)}, {source}{assumed}")
    lack = f"the rows run along {names}, which is no time" if names else "no time column or --rate"
    return Rate(None, f"{lack}: frequencies are in cycles per sample")


def _explains(stated: float, found: float) -> bool:
    """Whether a time column of unknown unit counts samples, or decimal parts of a second."""
    return found == 1 or is_same_rate(10 ** math.remainder(math.log10(stated / found), 1), 1)


def _described(rate: float) -> str:
    if rate >= 1:
        return f"{rate:.10g} Hz"
    return f"a step every {spoken_duration(1 / rate).removeprefix('1 ')} ({rate:.4g} Hz)"
