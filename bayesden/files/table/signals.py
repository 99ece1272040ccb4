"""From a table to its signals: the time, the columns, the groups, and each row's place."""

import math
from itertools import chain, islice

import numpy as np

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.table.angles import given_periods
from bayesden.files.table.choice import ID, LABELS, choose_signals, left_out
from bayesden.files.table.clocks.clock import find_clocks
from bayesden.files.table.grid.fitting import round_rate
from bayesden.files.table.grid.placing import Placing, are_same, place_rows
from bayesden.files.table.groups import find_groups, group_by
from bayesden.files.table.kinds import VALUES, Kind
from bayesden.files.table.missing import readings
from bayesden.files.table.reader import read_table
from bayesden.files.table.samples import Signals, to_samples
from bayesden.files.table.table import Table, counted, listing
from bayesden.notation import spoken_duration
from bayesden.recipe import Recipe

__all__ = ["Signals", "find_signals", "read_signals"]

# A table this flat, with no names, is an array saved on its side.
_FEW_ROWS, _MANY_COLUMNS = 9, 64


def read_signals(data: bytes, name: str, recipe: Recipe) -> Signals:
    options = {"delimiter": recipe.delimiter, "decimal": recipe.decimal}
    return find_signals(read_table(data, name, **options, encoding=recipe.encoding), recipe)


def find_signals(table: Table, recipe: Recipe) -> Signals:
    """The recipe's `columns`, or else all that are signals. What was found joins the notes."""
    chosen = list(dict.fromkeys(map(table.find, recipe.columns)))
    labels = list(dict.fromkeys(map(table.find, recipe.group_by)))
    time = None if recipe.time_column is None else table.find(recipe.time_column)
    periods = given_periods(table, recipe.angle)
    _check_roles(table, chosen, time, labels)
    in_time: set[int] = set()
    clocks = find_clocks(table, time, {*chosen, *labels, *periods}, bool(recipe.rate), in_time)
    first = list(islice(clocks, 1))
    times = first[0].values if first else None

    # Why columns are no signals.
    reasons = dict.fromkeys(table.index_columns, ID) | dict.fromkeys(in_time, "time or index")
    reasons |= dict.fromkeys(labels, "a label")
    chosen = chosen or choose_signals(table, reasons, periods, recipe.missing, times)
    values = {at: readings(table, at, recipe.missing) for at in chosen}
    # Columns that --columns leaves out are not read as numbers, and may hold anything.
    others = [at for at in table.columns_of(Kind.TEXT, Kind.NUMBER) if at not in values]
    others = [at for at in others if reasons.get(at) in (None, *LABELS)]
    groups = group_by(table, labels) if labels else find_groups(table, others, times, values)
    table.forget_numbers()
    placing = place_rows(table, chain(first, clocks), groups.codes, [*values.values()], recipe.rate)
    del first, times, clocks

    table.notes.append(f"columns: {listing([table.names[at] for at in chosen])}")
    rate = _settle_rate(table, placing, recipe.rate)
    used = {*chosen, *groups.columns, *(placing.clock.columns if placing.clock else ())}
    if not recipe.columns and (left := left_out(table, reasons, used)):
        table.notes.append(f"left as they were: {left}")
    if series := groups.names(table):
        by = " and ".join(repr(table.names[at]) for at in groups.columns)
        table.notes.append(f"{len(series):,} series, by {by}: {listing(series)}")
    columns, names, samples = to_samples(table, placing, series, values, periods)
    signals = Signals(table, placing, columns, names, samples, rate, recipe.fill_gaps)
    _note_gaps(signals, is_grouped=bool(series))
    return signals


def _check_roles(table: Table, chosen: list[int], time: int | None, labels: list[int]) -> None:
    for at in set(chosen) & {time, *labels}:
        option = "--time-column" if at == time else "--group-by"
        problem = f"{table.names[at]!r} is both the {option} and one of the --columns"
        raise UsageError(problem, "take it out of --columns", table.name)
    is_flat = table.row_count < _FEW_ROWS and len(table.names) > _MANY_COLUMNS
    if not chosen and table.header.row is None and is_flat:
        size = f"{len(table.names):,} columns in {counted(table.row_count, 'row')}"
        remedy = "put each signal in a column, or choose some with --columns"
        raise BayesdenError(f"{size} look transposed", remedy, table.name)


def _settle_rate(table: Table, placing: Placing, given: float | None) -> float | None:
    """The rate `given`, else the clock's, else the heading's. The notes say which."""
    found, clock, grid = placing.rate, placing.clock, placing.grid
    names = " and ".join(repr(table.names[at]) for at in clock.columns) if clock else ""
    source, certain, irregular = names, bool(clock and clock.unit), grid and not grid.even
    source += f" ({clock.reading})" if clock and clock.reading else ""
    if grid and grid.rows_per_stamp > 1:
        source += f", with {grid.rows_per_stamp:.3g} rows to each stamp"
    if not (found and (certain or irregular)) and (stated := table.stated_rate()):
        # A time column of unknown unit may count samples, or decimal parts of a second.
        decades = math.log10(stated[0] / (found or 1))
        if found and are_same(found, stated[0]):
            certain = True
        elif found in (None, 1) or are_same(10 ** math.remainder(decades, 1), 1):
            found, source, certain = round_rate(stated[0]), f"{stated[1]!r} in the heading", True
    if given:
        table.notes.append(f"rate: {given:.10g} Hz, as given")
        if found and certain and not are_same(found, given):
            differs = f"the rate from {source} is {found:g} Hz"
            table.warnings.append(f"--rate {given:g} is used, but {differs}")
    elif found:
        kind = "irregular times, rounded to a grid" if irregular else "rate"
        slow = f"a step every {spoken_duration(1 / found).removeprefix('1 ')} ({found:.4g} Hz)"
        remedy = "put its unit in its name" if irregular else "give --rate"
        source += "" if certain else f", taken as seconds ({remedy} if it is not)"
        table.notes.append(f"{kind}: {slow if found < 1 else f'{found:.10g} Hz'}, from {source}")
    else:
        axis = f"the rows run along {names}, which is no time"
        lack = axis if names else "no time column or --rate"
        table.notes.append(f"{lack}: frequencies are in cycles per sample")
    return given or found


def _note_gaps(signals: Signals, is_grouped: bool) -> None:
    table, placing, grid = signals.table, signals.timing, signals.timing.grid
    if placing.restarts:
        table.notes.append(f"{placing.restarts + 1:,} stretches, parted where the rows turn back")
    empty = sum(int((~x.known & (x.places >= 0)).sum()) for x in signals.columns)
    counts = {"missing row": 0, "empty cell": empty}
    if grid and grid.even and not (is_grouped or placing.restarts):
        counts["missing row"] = int(grid.slots[-1] - np.count_nonzero(np.diff(grid.slots)))
    if gaps := [counted(count, what) for what, count in counts.items() if count]:
        filled = "; the cells are filled" if empty and signals.fills_gaps else ""
        table.notes.append(f"gaps: {' and '.join(gaps)}{filled}")
    if placing.shortened_gaps:
        table.notes.append(f"{counted(placing.shortened_gaps, 'long gap')} taken as shorter")
    left = np.flatnonzero(placing.slots < 0)
    for at in table.columns_of(*VALUES) if len(left) else []:
        for row in table.rows[left[np.array(table.texts(at, left), object) != ""]] + 1:
            table.warnings.append(f"row {row} has no time; such rows at the ends stay as they were")
            return
