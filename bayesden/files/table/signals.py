"""From a table to its signals: the time, the columns, the groups, and each row's place."""

import numpy as np

from bayesden.arrays import Integers
from bayesden.errors import BayesdenError, NotASeries, UsageError
from bayesden.files.table.angles import given_periods
from bayesden.files.table.choice import DOUBTFUL, ID, LABELS, why_not_signal
from bayesden.files.table.groups import Groups, find_groups, group_by
from bayesden.files.table.kinds import Kind
from bayesden.files.table.missing import readings, without_codes
from bayesden.files.table.rate import clock_rate, is_same_rate, settle_rate
from bayesden.files.table.reader import read_table
from bayesden.files.table.samples import Signals, to_samples
from bayesden.files.table.table import ReadColumns, Table, counted, listing
from bayesden.files.table.time_axis import Clocks, Timing, place_rows, without_times
from bayesden.recipe import Recipe

__all__ = ["Signals", "find_signals", "read_signals"]

# A table this flat, with no names, is an array saved on its side.
_FEW_ROWS, _MANY_COLUMNS = 9, 64
# With gaps after more than this share of the rows, the grid may be only the stamps' last digit.
_MOST_GAPS = 0.6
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
    numbers = ReadColumns(table)
    clocks = Clocks(table, numbers, time, [*chosen, *labels, *periods])
    if clocks.errors and not clocks.first:
        _set_time_aside(table, clocks.errors[0], recipe.rate)

    reasons = dict.fromkeys(table.index_columns, ID) | dict.fromkeys(
        clocks.columns, "time or index"
    )
    reasons |= dict.fromkeys(labels, "a label")
    if not chosen:
        chosen = _choose(table, numbers, reasons, list(periods), recipe, timed=bool(clocks.first))
    values = {at: readings(table, at, recipe.missing, table.warnings, numbers[at]) for at in chosen}
    judged = list(values.values())[:_JUDGED_COLUMNS]
    groups = group_by(table, labels)
    if not labels:
        # Columns that --columns leaves out are not read as numbers, and may hold anything.
        labels = [
            at
            for at in table.columns_of(Kind.TEXT, Kind.NUMBER)
            if at not in values and at not in clocks.columns and reasons.get(at) in (None, *LABELS)
        ]
        times = clocks.first.values if clocks.first else None
        groups = find_groups(table, labels, times, judged)
    numbers.clear()

    timing = place_rows(table, clocks, groups.codes, judged)
    del judged
    if recipe.rate and _is_overruled(timing, recipe.rate):
        table.warnings.append("the times are irregular; with --rate the rows are evenly spaced")
        timing = without_times(timing, groups.codes)
    rate = settle_rate(table, timing, recipe.rate)
    columns, names, samples = to_samples(table, timing, groups, values, periods)
    signals = Signals(table, timing, columns, names, samples, rate.hertz, recipe.fill_gaps)

    table.notes += [f"columns: {listing([table.names[at] for at in chosen])}", rate.note]
    used = {*chosen, *groups.columns, *(timing.clock.columns if timing.clock else ())}
    if not recipe.columns and (left := _left_out(table, reasons, used)):
        table.notes.append(f"left as they were: {left}")
    table.notes += _placing_notes(signals, groups)
    table.warnings += [*rate.warnings, *_untimed_warning(table, timing)]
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


def _set_time_aside(table: Table, error: BayesdenError, rate: float | None) -> None:
    if not rate:
        remedy = f"{error.remedy}, or give --rate to take the rows as evenly spaced"
        raise BayesdenError(error.problem, remedy, table.name)
    table.warnings.append(f"{error.problem}; the rows are taken as evenly spaced")


def _choose(
    table: Table,
    numbers: ReadColumns,
    reasons: dict[int, str],
    angles: list[int],
    recipe: Recipe,
    timed: bool,
) -> list[int]:
    """The signals. `reasons` gains why each other numeric column is none."""
    numeric = [at for at in table.numeric_columns() if at not in reasons]
    for at in numeric:
        values = without_codes(numbers[at], recipe.missing)
        reason = why_not_signal(table, at, values, may_be_axis=at == numeric[0] and not timed)
        if reason and at not in angles:
            reasons[at] = reason
    chosen = [at for at in numeric if at not in reasons]
    # A quiet channel, or the only column in the file, is what the user meant if nothing else is.
    chosen = chosen or [at for at in numeric if reasons[at] in DOUBTFUL or len(table.names) == 1]
    if not chosen:
        left = _left_out(table, reasons, {at for at in reasons if at not in numeric})
        problem = "no column looks like a signal" + (
            f", only {left}" if left else " beside the time"
        )
        raise NotASeries(problem, "name one with --columns", table.name)
    return chosen


def _left_out(table: Table, reasons: dict[int, str], used: set[int]) -> str:
    left = [at for at in table.columns_of(Kind.NUMBER, Kind.STAMP, Kind.TEXT) if at not in used]
    return listing([f"{table.names[at]} ({reasons.get(at, 'text')})" for at in left])


def _is_overruled(timing: Timing, rate: float) -> bool:
    """Whether --rate tells the spacing of the rows better than their times do."""
    grid, found = timing.placing.grid, clock_rate(timing)
    if not grid or not grid.even:
        return grid is not None
    sparse = np.mean(np.diff(grid.slots) > 1) > _MOST_GAPS
    return bool(sparse and not (found and is_same_rate(found, rate)))


def _placing_notes(signals: Signals, groups: Groups) -> list[str]:
    table, placing, notes = signals.table, signals.timing.placing, []
    if groups.columns:
        by = " and ".join(repr(table.names[at]) for at in groups.columns)
        notes.append(f"{groups.codes.max() + 1:,} series, by {by}: {listing(groups.names(table))}")
    if angles := [(table.names[x.at], x.angle.period) for x in signals.columns if x.angle]:
        notes.append(
            "angles: " + listing([f"{name} (a turn is {turn:.4g})" for name, turn in angles])
        )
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
    for at in table.value_columns():
        for position in left[np.array(table.texts(at, left), object) != ""][:1]:
            row = table.rows[position] + 1
            return [f"row {row} has no time; such rows at the ends stay as they were"]
    return []
