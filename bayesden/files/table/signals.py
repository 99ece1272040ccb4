"""The columns of a table that are signals, on a uniform time grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from bayesden.arrays import Block
from bayesden.files.table.reader import Table


@dataclass
class Signals:
    table: Table
    columns: list[int]
    samples: Block
    names: list[str]
    rate: float | None
    notes: list[str]
    warnings: list[str]

    def write(self, file: BinaryIO, values: Block, deviation: Block | None = None) -> None:
        rows = [list(row) for row in self.table.rows]
        for index, new, old in zip(self.columns, values, self.samples, strict=True):
            for at in np.flatnonzero((new != old) & ~np.isnan(old)):
                rows[at][index] = repr(float(new[at]))
        file.write("".join(",".join(row) + "\n" for row in self.table.heading + rows).encode())


def find_signals(
    table: Table,
    *,
    columns: Sequence[str] = (),
    time_column: str | None = None,
    rate: float | None = None,
) -> Signals:
    time = table.find(time_column) if time_column else None
    if time is None and table.names[0].casefold() in ("time", "t", "day"):
        time = 0
    if time is not None and rate is None:
        stamps = table.numbers(time)
        rate = float(f"{(len(stamps) - 1) / (stamps[-1] - stamps[0]):.7g}")
    chosen = [table.find(c) for c in columns] or [i for i in table.numeric_columns() if i != time]
    samples = np.array([table.numbers(i) for i in chosen])
    return Signals(table, chosen, samples, [table.names[i] for i in chosen], rate, [], [])
