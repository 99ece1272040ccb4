"""Bytes to a table of named columns."""

import csv
import io
from dataclasses import dataclass

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError


def _number(cell: str) -> float | None:
    try:
        return float("nan" if cell.strip() in ("", "NA") else cell)
    except ValueError:
        return None


@dataclass
class Table:
    name: str
    names: list[str]
    heading: list[list[str]]
    rows: list[list[str]]

    @property
    def row_count(self) -> int:
        return len(self.rows)

    def find(self, column: str) -> int:
        folded = [name.casefold() for name in self.names]
        if column.casefold() in folded:
            return folded.index(column.casefold())
        if column.isdecimal() and 1 <= int(column) <= len(folded):
            return int(column) - 1
        raise BayesdenError(f"no column {column!r}", f"choose from {self.names}", self.name)

    def texts(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self.rows]

    def numbers(self, index: int) -> Floats:
        values = [_number(cell) for cell in self.texts(index)]
        if None in values:
            problem = f"row {values.index(None) + 1}, column {self.names[index]}: not a number"
            raise BayesdenError(problem, file=self.name)
        return np.array(values)

    def numeric_columns(self) -> list[int]:
        return [i for i in range(len(self.names)) if _number(self.texts(i)[0]) is not None]


def read_table(
    data: bytes,
    name: str,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    text = io.StringIO(data.decode(encoding or "utf-8", "replace"), newline="")
    rows = list(csv.reader(text, delimiter=delimiter or ","))
    if rows and all(_number(cell) is not None for cell in rows[0]):
        return Table(name, [f"column {i + 1}" for i in range(len(rows[0]))], [], rows)
    if len(rows) < 2:
        raise BayesdenError("no rows of numbers", file=name)
    return Table(name, rows[0], rows[:1], rows[1:])
