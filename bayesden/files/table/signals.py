"""The columns of a table that are signals, on an even time grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from bayesden.arrays import Block, Floats, Integers
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.table.choice import fill_values, why_not_signal
from bayesden.files.table.kinds import Kind
from bayesden.files.table.reader import Table, listing
from bayesden.files.table.splice import splice
from bayesden.files.table.time_axis import NO_SLOT, TimeAxis, find_time_axis
from bayesden.files.table.time_column import read_once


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

    def write(self, file: BinaryIO, values: Block, deviation: Block | None = None) -> None:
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


def find_signals(
    table: Table,
    *,
    columns: Sequence[str] = (),
    time_column: str | None = None,
    rate: float | None = None,
) -> Signals:
    """The signals named by `columns`, or else all of them. `rate` overrules the table's own."""
    chosen = list(dict.fromkeys(table.find(column) for column in columns))
    if time_column is not None and table.find(time_column) in chosen:
        problem = f"{time_column!r} is both the --time-column and one of the --columns"
        raise UsageError(problem, "take it out of --columns", table.name)
    numbers = {at: table.numbers(at) for at in chosen or table.numeric_columns()}
    axis = find_time_axis(table, numbers, chosen, time_column, rate)
    chosen = chosen or _choose(table, numbers, axis)
    placed = slice(None) if axis.slots.min() != NO_SLOT else axis.slots != NO_SLOT
    samples = np.full((len(chosen), axis.slots.max() + 1), np.nan)
    empty_cells = 0
    for signal, at in zip(samples, chosen, strict=True):
        values = _without_fill_values(table, at, read_once(table, at, numbers), axis)[placed]
        empty = int(np.isnan(values).sum())
        if empty == len(values):
            problem = f"column {table.names[at]!r} holds no numbers"
            raise BayesdenError(problem, "choose others with --columns", table.name)
        signal[axis.slots[placed]] = values
        empty_cells += empty
        del numbers[at]
    _note_gaps(table, axis, empty_cells)
    return Signals(table, chosen, axis.slots, samples, axis.rate, axis.notes, axis.warnings)


def _choose(table: Table, numbers: dict[int, Floats], axis: TimeAxis) -> list[int]:
    numeric = [at for at in table.numeric_columns() if at not in axis.columns]
    reasons = {at: why_not_signal(table, at, numbers[at]) for at in numeric}
    chosen = [at for at in numeric if reasons[at] is None]
    # A dead channel, or the only column in the file, is what the user meant if nothing else is.
    chosen = chosen or [at for at in numeric if reasons[at] == "constant" or len(table.names) == 1]
    left, taken = [], set(chosen)
    for at, name in enumerate(table.names):
        if at not in taken and at not in axis.columns and table.kind(at) is not Kind.MISSING:
            left.append(f"{name} ({reasons.get(at, 'text')})")
    if not chosen:
        others = f", only {listing(left)}" if left else " beside the time"
        raise BayesdenError(
            f"no column looks like a signal{others}", "name one with --columns", table.name
        )
    if left:
        axis.notes.append(f"left as they were: {listing(left)}")
    return chosen


def _without_fill_values(table: Table, column: int, values: Floats, axis: TimeAxis) -> Floats:
    filled = fill_values(values)
    if filled.any():
        axis.warnings.append(
            f"{values[filled][0]:g} in column {table.names[column]!r} is taken to mean "
            f"'no reading', and is left as it is ({_count(filled.sum(), 'cell')})"
        )
        values[filled] = np.nan
    return values


def _note_gaps(table: Table, axis: TimeAxis, empty_cells: int) -> None:
    unplaced = table.rows[axis.slots == NO_SLOT]
    missing_rows = axis.slots.max() + 1 - (table.row_count - len(unplaced))
    gaps = [
        _count(count, what)
        for count, what in ((missing_rows, "missing row"), (empty_cells, "empty cell"))
        if count
    ]
    if gaps:
        axis.notes.append(f"gaps: {' and '.join(gaps)}")
    untimed = [row for row in unplaced[-1:] if any(table.cells.row(row))]
    if untimed:
        axis.warnings.append(
            f"the data ends without a time at row {untimed[0] + 1}, left as it was"
        )


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
