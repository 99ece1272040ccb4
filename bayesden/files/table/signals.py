"""The columns of a table that are signals, on an even time grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from bayesden.arrays import Block, Floats, Integers
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.table.choice import QUIET, why_not_signal
from bayesden.files.table.kinds import Kind
from bayesden.files.table.missing import readings
from bayesden.files.table.rate import settle_rate
from bayesden.files.table.reader import ReadColumns, Table, listing, read_table
from bayesden.files.table.splice import splice
from bayesden.files.table.time_axis import NO_SLOT, TimeAxis, find_time_axis
from bayesden.recipe import Recipe

# A table this flat, with no names, is an array saved on its side.
_FEW_ROWS, _MANY_COLUMNS = 9, 64


@dataclass(frozen=True)
class Signals:
    """`samples` is (columns, frames) in rising time, with NaN at empty cells and missing rows.

    `rate` is in Hz, or None if the table has no time. `slots` has each row's frame.
    """

    table: Table
    columns: list[int]
    slots: Integers
    samples: Block
    rate: float | None
    notes: list[str]
    warnings: list[str]

    @property
    def names(self) -> list[str]:
        return [self.table.names[at] for at in self.columns]

    def write(
        self,
        file: BinaryIO,
        values: Block,
        deviation: Block | None = None,
        format: str | None = None,
        is_residual: bool = False,
    ) -> None:
        """Write the file as it was, with `values` in the cells where they differ from `samples`.

        `deviation` is added as a `<name>_sd` column for each signal.
        """

        def cells_of(rows: slice) -> Floats:
            slots = self.slots[rows]
            old, new = self.samples[:, slots], values[:, slots].astype(np.float64)
            empty = np.isnan(old) | (slots == NO_SLOT)
            new[empty | (new == old)] = np.nan
            if deviation is not None:
                spread = np.broadcast_to(deviation, self.samples.shape)[:, slots]
                new = np.concatenate([new, np.where(empty, np.nan, spread)])
            return new.T

        added = [] if deviation is None else [f"{name}_sd" for name in self.names]
        splice(file, self.table, self.columns, added, cells_of)


def read_signals(data: bytes, name: str, recipe: Recipe) -> Signals:
    table = read_table(
        data, name, delimiter=recipe.delimiter, decimal=recipe.decimal, encoding=recipe.encoding
    )
    return find_signals(
        table, columns=recipe.columns, time_column=recipe.time_column, rate=recipe.rate
    )


def find_signals(
    table: Table,
    *,
    columns: Sequence[str] = (),
    time_column: str | None = None,
    rate: float | None = None,
) -> Signals:
    """The signals named by `columns`, or else all of them. `rate` overrules the table's own."""
    chosen = list(dict.fromkeys(table.find(column) for column in columns))
    time = None if time_column is None else table.find(time_column)
    if time in chosen:
        problem = f"{time_column!r} is both the --time-column and one of the --columns"
        raise UsageError(problem, "take it out of --columns", table.name)
    if not chosen:
        _check_upright(table)
    numbers = ReadColumns(table)
    axis = find_time_axis(table, numbers, chosen, time, insist=rate is None)
    settled = settle_rate(table, axis.timing, rate)
    notes, warnings = [settled.note], [*axis.warnings, *settled.warnings]
    chosen = chosen or _choose(table, numbers, axis, notes)
    placed = axis.slots != NO_SLOT
    slots = axis.slots[placed]
    samples = np.full((len(chosen), slots.max() + 1), np.nan)
    for signal, at in zip(samples, chosen, strict=True):
        signal[slots] = readings(table, at, (), warnings, numbers[at])[placed]
        del numbers[at]
    notes += _gap_notes(samples, len(slots))
    untimed = next((row for row in table.rows[~placed] if any(table.cells.row(row))), None)
    if untimed is not None:
        warnings.append(f"row {untimed + 1} has no time; such rows at the ends stay as they were")
    return Signals(table, chosen, axis.slots, samples, settled.hertz, notes, warnings)


def _check_upright(table: Table) -> None:
    columns = len(table.layout.pattern)
    if table.header.row is None and table.row_count < _FEW_ROWS and columns > _MANY_COLUMNS:
        raise BayesdenError(
            f"{columns:,} columns in {_count(table.row_count, 'row')} look transposed",
            "put each signal in a column, or choose some with --columns",
            table.name,
        )


def _choose(table: Table, numbers: ReadColumns, axis: TimeAxis, notes: list[str]) -> list[int]:
    numeric = [at for at in table.numeric_columns() if at not in axis.columns]
    reasons = {at: why_not_signal(table, at, numbers[at]) for at in numeric}
    chosen = [at for at in numeric if reasons[at] is None]
    # A quiet channel, or the only column in the file, is what the user meant if nothing else is.
    chosen = chosen or [at for at in numeric if reasons[at] in QUIET or len(table.names) == 1]
    reasons |= dict.fromkeys(axis.columns, "time or index")
    used = {*chosen, *(axis.timing[0].columns if axis.timing and axis.timing[0].timed else ())}
    left = [
        f"{name} ({reasons.get(at, 'text')})"
        for at, name in enumerate(table.names)
        if at not in used and table.kind(at) is not Kind.MISSING
    ]
    if not chosen:
        others = f", only {listing(left)}" if left else " beside the time"
        raise BayesdenError(
            f"no column looks like a signal{others}", "name one with --columns", table.name
        )
    if left:
        notes.append(f"left as they were: {listing(left)}")
    return chosen


def _gap_notes(samples: Block, rows: int) -> list[str]:
    missing_rows = samples.shape[1] - rows
    empty_cells = int(np.isnan(samples).sum()) - missing_rows * len(samples)
    counts = {"missing row": missing_rows, "empty cell": empty_cells}
    gaps = [_count(count, what) for what, count in counts.items() if count]
    return [f"gaps: {' and '.join(gaps)}"] if gaps else []


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
