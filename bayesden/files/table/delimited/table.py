"""A table of delimited text."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import BinaryIO

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError
from bayesden.files.table.delimited.cells import Cells
from bayesden.files.table.delimited.header import find_header
from bayesden.files.table.delimited.heading import StatedRate, heading_row, stated_rate
from bayesden.files.table.delimited.layout import find_layout
from bayesden.files.table.delimited.splice import Splicer
from bayesden.files.table.delimited.text import Text
from bayesden.files.table.kinds import Kind, decimal_votes, kind_of
from bayesden.files.table.spelling import (
    Spelling,
    read_number,
    read_numbers,
    usual_spelling,
)
from bayesden.files.table.table import Edits, Table

# The table's decimal mark, for columns that do not show theirs, is judged by this many columns.
_SAMPLE_COLUMNS = 32
# The rate is looked for in this many rows above the data, and this many beside it.
_HEADING_ROWS, _SIDE_ROWS = 400, 32
# A mark that cannot be grouping thousands, because it follows a lone zero or no three digits do.
_PLAINLY_DECIMAL = re.compile(rb"([.,])(?:(?<=\b0.)|(?<=\d{4}.)|(?!\d{3}\b))(?=\d)")


class DelimitedTable(Table):
    """The block of values in a text, which is found among its headings and footers."""

    def __init__(self, name: str, text: Text, cells: Cells, decimal: str | None) -> None:
        self.text, self.cells, self._decimal = text, cells, decimal
        header, self.layout = find_header(cells, find_layout(cells, text.added_line_end))
        super().__init__(name, header, self.layout.rows)
        self.has_other_rows = len(cells) > self.row_count + (header.row is not None)
        self._has_no_commas = cells.delimiter == "," and b'"' not in text.body
        self._spellings: dict[int, Spelling] = {}
        self._check_row_lengths()

    def raw_cells(self, rows: Integers, index: int) -> Iterator[tuple[slice, bytes]]:
        return self.cells.column(rows, index)

    def _read_numbers(self, index: int) -> Floats:
        spelling, values = self.spelling(index), np.empty(self.row_count)
        for batch, joined in self.raw_cells(self.rows, index):
            values[batch] = read_numbers(joined, spelling)
            if (stray := np.isinf(values[batch])).any():
                raise self._stray(batch.start + int(stray.argmax()), index, spelling)
        return values

    def write(self, file: BinaryIO, edits: Edits) -> None:
        text = self.text
        file.write(text.byte_order_mark)
        for part in Splicer(self, self.cells, edits).parts(len(text.body) - text.added_line_end):
            file.write(text.encode(part))

    def stated_rate(self) -> StatedRate | None:
        if self.layout.rate:
            return StatedRate(self.layout.rate, "the second row")
        pattern = self.layout.pattern
        rows = [heading_row(self.cells, row) for row in range(min(self.rows[0], _HEADING_ROWS))]
        if len(pattern) < len(self.names):
            for row in map(self.cells.row, self.rows[:_SIDE_ROWS]):
                rows.append(["" if at in pattern else cell for at, cell in enumerate(row)])
        numeric = self.numeric_columns()
        return stated_rate(rows, self.spelling(numeric[-1]).decimal if numeric else ".")

    def spelling(self, index: int) -> Spelling:
        if index not in self._spellings:
            decimal = self._decimal or self._find_decimal(index)
            self._spellings[index] = usual_spelling(self.sample(index), decimal)
        return self._spellings[index]

    def _find_kind(self, index: int) -> Kind:
        if index in self.layout.pattern or self.header.labels[index]:
            return super()._find_kind(index)
        # Some instruments write their settings beside the first rows, in columns with no name.
        # Of `label:value`, a label that never changes is only the next column's name.
        return Kind.TEXT if len(set(self.sample(index))) > self.cells.labelled else Kind.MISSING

    def _stray(self, position: int, index: int, spelling: Spelling) -> BayesdenError:
        row = self.cells.row(self.rows[position])
        number = read_number(row[index], spelling.decimal)
        if number and np.isinf(number[0]):
            return self.cell_error(position, index, "is not finite")
        if number:
            unit = (spelling.before + spelling.after).strip() or "none"
            problem = f"differs in its unit from the rest of the column ({unit})"
            return self.cell_error(position, index, problem, f"write {number[0]:g} in that unit")
        if kind_of(row[index]) is Kind.NUMBER:
            problem = f"is not a number with the decimal mark {spelling.decimal!r}"
            return self.cell_error(position, index, problem, "correct it, or give --decimal")
        if len(row) > 1 and Kind.NUMBER not in map(kind_of, row):
            remedy = "begin the row with # if it is a remark, or split the file if it is a header"
            return self.cell_error(position, index, "is not a number", remedy)
        return self.cell_error(position, index, "is not a number")

    @cached_property
    def _table_votes(self) -> int:
        columns = list(self.layout.pattern)[:_SAMPLE_COLUMNS]
        return decimal_votes(cell for at in columns for cell in self.sample(at))

    def _find_decimal(self, index: int) -> str:
        """From the column's own cells, or else from the rest of the table."""
        if self._has_no_commas:
            return "."
        if votes := decimal_votes(self.sample(index)):
            return "," if votes > 0 else "."
        unclear: tuple[int, bytes] | None = None
        for batch, joined in self.cells.column(self.rows, index):
            if found := _PLAINLY_DECIMAL.search(joined):
                return found[1].decode()
            if not unclear and (found := re.search(rb"[.,]\d{3}", joined)):
                unclear = (batch.start + joined.count(b"\0", 0, found.start()), found[0][:1])
        if self._table_votes:
            return "," if self._table_votes > 0 else "."
        if unclear is None:
            return "."
        position, mark = unclear[0], unclear[1].decode()
        # Numbers written to three places all have the mark. Among thousands, 987 has none.
        all_marked = all(mark in cell for cell in self.sample(index))
        usual_mark = "," if self.cells.delimiter == ";" else "."
        if (all_marked and mark in (".", usual_mark)) or mark == usual_mark == ".":
            return mark
        raise self.cell_error(
            position,
            index,
            "may hold thousands or a fraction",
            "give the decimal mark: --decimal . or --decimal ,",
        )

    def _check_row_lengths(self) -> None:
        """Refuse rows whose numbers may have slipped into the wrong columns."""
        width, counts = len(self.names), self.cells.counts(self.rows)
        for batch, joined in self.cells.column(longer := self.rows[counts > width], width):
            if found := re.search(rb'(?:^|\0)[ "]*[-+]?\d[\d.]*[ "\r]*(?:\0|$)', joined):
                row = longer[batch][joined.count(b"\0", 0, found.start() + 1)]
                raise BayesdenError(
                    f"row {row + 1} has a number beyond the table's {width} columns",
                    "look for a delimiter inside a value, or two rows run together",
                )
        short = (counts <= max(self.layout.pattern)) & (counts > 0)
        if self.cells.delimiter == " " and short.any():
            raise BayesdenError(
                f"row {self.rows[short.argmax()] + 1} has too few values, "
                "and spaces do not show which is missing",
                "write NaN in its place",
            )
