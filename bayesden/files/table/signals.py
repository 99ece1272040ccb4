"""From a table to its signals: the time, the columns, the groups, and each row's place."""

from itertools import chain, islice

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError, NotASeries, UsageError
from bayesden.files.table.angles import given_periods
from bayesden.files.table.choice import DOUBTFUL, ID, LABELS, SETTING, why_not_signal
from bayesden.files.table.clocks.clock import find_clocks
from bayesden.files.table.clocks.timing import Timing, place_rows, settle_rate
from bayesden.files.table.groups import Groups, coordinates, find_groups, group_by
from bayesden.files.table.kinds import VALUES, Kind
from bayesden.files.table.missing import readings, without_codes
from bayesden.files.table.reader import read_table
from bayesden.files.table.samples import Signals, to_samples
from bayesden.files.table.table import Table, counted, listing
from bayesden.recipe import Recipe

__all__ = ["Signals", "find_signals", "read_signals"]

# A table this flat, with no names, is an array saved on its side.
_FEW_ROWS, _MANY_COLUMNS = 9, 64
# Groups and times are checked against the readings of this many columns.
_JUDGED_COLUMNS = 4


def read_signals(data: bytes, name: str, recipe: Recipe) -> Signals:
    table = read_table(
        data, name, delimiter=recipe.delimiter, decimal=recipe.decimal, encoding=recipe.encoding
    )
    return find_signals(table, recipe)


def find_signals(table: Table, recipe: Recipe) -> Signals:
    """The recipe's `columns`, or else all that are signals. What was found joins the notes."""
    chosen, labels = (
        list(dict.fromkeys(map(table.find, names))) for names in (recipe.columns, recipe.group_by)
    )
    time = None if recipe.time_column is None else table.find(recipe.time_column)
    periods = given_periods(table, recipe.angle)
    _check_roles(table, chosen, time, labels)
    in_time, clocks = find_clocks(table, time, {*chosen, *labels, *periods}, bool(recipe.rate))
    first = list(islice(clocks, 1))
    times = first[0].values if first else None

    reasons = dict.fromkeys(table.index_columns, ID) | dict.fromkeys(in_time, "time or index")
    reasons |= dict.fromkeys(labels, "a label")
    chosen = chosen or _choose(table, reasons, list(periods), recipe, times)
    values = {at: readings(table, at, recipe.missing) for at in chosen}
    judged = list(values.values())[:_JUDGED_COLUMNS]
    groups = group_by(table, labels)
    if not labels:
        # Columns that --columns leaves out are not read as numbers, and may hold anything.
        others = [at for at in table.columns_of(Kind.TEXT, Kind.NUMBER) if at not in values]
        labels = [at for at in others if reasons.get(at) in (None, *LABELS)]
        groups = find_groups(table, labels, times, judged)
    table.forget_numbers()
    timing = place_rows(table, chain(first, clocks), groups.codes, judged, recipe.rate)
    del judged, first, times, clocks

    table.notes.append(f"columns: {listing([table.names[at] for at in chosen])}")
    rate = settle_rate(table, timing, recipe.rate)
    used = {*chosen, *groups.columns, *(timing.clock.columns if timing.clock else ())}
    if not recipe.columns and (left := _left_out(table, reasons, used)):
        table.notes.append(f"left as they were: {left}")
    columns, names, samples = to_samples(table, timing, groups, values, periods)
    signals = Signals(table, timing, columns, names, samples, rate, recipe.fill_gaps)
    table.notes += _placing_notes(signals, groups)
    table.warnings += _untimed_warning(table, timing)
    return signals


def _check_roles(table: Table, chosen: list[int], time: int | None, labels: list[int]) -> None:
    for option, columns in (("--time-column", [time]), ("--group-by", labels)):
        for at in set(chosen).intersection(columns):
            problem = f"{table.names[at]!r} is both the {option} and one of the --columns"
            raise UsageError(problem, "take it out of --columns", table.name)
    is_flat = table.row_count < _FEW_ROWS and len(table.names) > _MANY_COLUMNS
    if not chosen and table.header.row is None and is_flat:
        raise BayesdenError(
            f"{len(table.names):,} columns in {counted(table.row_count, 'row')} look transposed",
            "put each signal in a column, or choose some with --columns",
            table.name,
        )


def _choose(
    table: Table, reasons: dict[int, str], angles: list[int], recipe: Recipe, times: Floats | None
) -> list[int]:
    """The signals. `reasons` gains why each other numeric column is none."""
    numeric = [at for at in table.numeric_columns() if at not in reasons]
    for at in numeric:
        values, _ = without_codes(table.numbers(at), recipe.missing)
        reason = why_not_signal(table, at, values, times is not None, leads=at == numeric[0])
        if reason and at not in angles:
            reasons[at] = reason
    if times is not None:
        unnamed = [at for at in numeric if at not in reasons and at not in angles]
        reasons |= dict.fromkeys(coordinates(table, unnamed, times), SETTING)
    chosen = [at for at in numeric if at not in reasons]
    # A quiet channel, or the only column in the file, is what the user meant if nothing else is.
    chosen = chosen or [at for at in numeric if reasons[at] in DOUBTFUL or len(table.names) == 1]
    if not chosen:
        left = _left_out(table, reasons, {at for at in reasons if at not in numeric})
        rest = f", only {left}" if left else " beside the time"
        raise NotASeries(
            f"no column looks like a signal{rest}", "name one with --columns", table.name
        )
    return chosen


def _left_out(table: Table, reasons: dict[int, str], used: set[int]) -> str:
    left = [at for at in table.columns_of(Kind.NUMBER, Kind.STAMP, Kind.TEXT) if at not in used]
    return listing([f"{table.names[at]} ({reasons.get(at, 'text')})" for at in left])


def _placing_notes(signals: Signals, groups: Groups) -> list[str]:
    table, placing, notes = signals.table, signals.timing.placing, []
    if groups.columns:
        by = " and ".join(repr(table.names[at]) for at in groups.columns)
        notes.append(f"{groups.codes.max() + 1:,} series, by {by}: {listing(groups.names(table))}")
    if angles := [(table.names[x.at], x.angle.period) for x in signals.columns if x.angle]:
        turns = [f"{name} (a turn is {turn:.4g})" for name, turn in angles]
        notes.append(f"angles: {listing(turns)}")
    if placing.restarts:
        notes.append(f"{placing.restarts + 1:,} stretches, parted where the rows turn back")
    empty = sum(int((~x.known & (x.places >= 0)).sum()) for x in signals.columns)
    counts = {"empty cell": empty}
    if placing.grid and placing.grid.even and not (groups.columns or placing.restarts):
        missing = placing.grid.slots[-1] - np.count_nonzero(np.diff(placing.grid.slots))
        counts = {"missing row": int(missing)} | counts
    if gaps := [counted(count, what) for what, count in counts.items() if count]:
        filled = "; the cells are filled" if empty and signals.fills_gaps else ""
        notes.append(f"gaps: {' and '.join(gaps)}{filled}")
    if placing.shortened_gaps:
        notes.append(f"{counted(placing.shortened_gaps, 'long gap')} taken as shorter")
    return notes


def _untimed_warning(table: Table, timing: Timing) -> list[str]:
    if len(timing.rows) == table.row_count:
        return []
    left: Integers = np.delete(np.arange(table.row_count), timing.rows)
    for at in table.columns_of(*VALUES):
        for position in left[np.array(table.texts(at, left), object) != ""][:1]:
            row = table.rows[position] + 1
            return [f"row {row} has no time; such rows at the ends stay as they were"]
    return []
