"""A table's sample rate: from --rate, else its time column, else its heading."""

import math
from typing import NamedTuple

from bayesden.files.table.clock import Clock
from bayesden.files.table.grid import Grid, round_rate
from bayesden.files.table.heading import StatedRate, heading_row, stated_rate
from bayesden.files.table.reader import Table

# Rates closer than this are the same rate, rounded differently.
_SAME_RATE = 0.01
# The rate is looked for in this many rows above the data, and this many beside it.
_HEADING_ROWS, _SIDE_ROWS = 400, 32


class Rate(NamedTuple):
    hertz: float | None
    note: str
    warnings: tuple[str, ...] = ()


def settle_rate(table: Table, timing: tuple[Clock, Grid] | None, given: float | None) -> Rate:
    found, source, certain = None, "", True
    if timing and timing[0].timed:
        clock, grid = timing
        found = round_rate(1 / (grid.step * (clock.unit or 1)), grid.tolerance)
        names = " and ".join(repr(table.names[at]) for at in clock.columns)
        source = f"from {names}" + (f" ({clock.reading})" if clock.reading else "")
        if grid.rows_per_stamp > 1:
            source += f", with {grid.rows_per_stamp:.3g} rows to each stamp"
        certain = clock.unit is not None
    stated = None if found and certain else _heading_rate(table)
    if stated and found and abs(found / stated.hertz - 1) < _SAME_RATE:
        certain = True
    elif stated and (found is None or _explains(stated.hertz, found)):
        found, certain = round_rate(stated.hertz), True
        source = f"from {stated.label!r} in the heading"
    if given:
        differs = found and certain and abs(found / given - 1) > _SAME_RATE
        warning = f"--rate {given:g} is used, but the rate {source} is {found or 0:g} Hz"
        return Rate(given, f"rate: {given:.10g} Hz, as given", (warning,) if differs else ())
    if found:
        assumed = "" if certain else ", taken as seconds (give --rate if it is not)"
        return Rate(found, f"rate: {found:.10g} Hz{_interval(found)}, {source}{assumed}")
    return Rate(None, "no time column or --rate: frequencies are in cycles per sample")


def _explains(stated: float, found: float) -> bool:
    """Whether a time column of unknown unit counts samples, or decimal parts of a second."""
    return found == 1 or abs(10 ** math.remainder(math.log10(stated / found), 1) - 1) < _SAME_RATE


def _interval(rate: float) -> str:
    for name, seconds in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        count = float(f"{1 / rate / seconds:.4g}")
        if count >= 1 and rate < 1:
            return f" (a row every {name})" if count == 1 else f" (a row every {count:g} {name}s)"
    return ""


def _heading_rate(table: Table) -> StatedRate | None:
    cells, pattern = table.cells, table.layout.pattern
    rows = [heading_row(cells, row) for row in range(min(table.rows[0], _HEADING_ROWS))]
    if len(pattern) < len(table.names):
        beside = map(cells.row, table.rows[:_SIDE_ROWS])
        rows += [["" if at in pattern else cell for at, cell in enumerate(row)] for row in beside]
    numeric = table.numeric_columns()
    return stated_rate(rows, table.spelling(numeric[-1]).decimal if numeric else ".")
