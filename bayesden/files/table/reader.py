"""Bytes to a table of named columns."""

import re
from functools import cached_property

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError, UsageError, naming
from bayesden.files.table.cells import Cells, find_line_ends, split_cells, unquote
from bayesden.files.table.delimiter import find_delimiter, given_delimiter
from bayesden.files.table.header import find_header
from bayesden.files.table.kinds import Kind, decimal_votes, kind_of, spread
from bayesden.files.table.layout import find_layout
from bayesden.files.table.spelling import (
    NotANumber,
    Spelling,
    read_number,
    read_numbers,
    usual_spelling,
)
from bayesden.files.table.text import Text, decode
from bayesden.files.table.units import split_unit

# A column's kind and spelling are judged by this many of its cells; all are checked when read.
_SAMPLE_CELLS = 24
# The table's decimal mark, for columns that do not show theirs, is judged by this many columns.
_SAMPLE_COLUMNS = 32
_LISTED_NAMES = 12
_DECIMALS = {".": ".", ",": ",", "point": ".", "dot": ".", "comma": ","}
# A mark that cannot be grouping thousands, because it follows a lone zero or no three digits do.
_PLAINLY_DECIMAL = re.compile(rb"([.,])(?:(?<=\b0.)|(?<=\d{4}.)|(?!\d{3}\b))(?=\d)")


def read_table(
    data: bytes,
    name: str,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> "Table":
    """Find the table in `data`. `name` is the file's, for errors; the options are found if None."""
    if decimal is not None and decimal not in _DECIMALS:
        raise UsageError(f"--decimal {decimal!r} is not a decimal mark", "give . or ,")
    decimal = decimal and _DECIMALS[decimal]
    delimiter = None if delimiter is None else given_delimiter(delimiter)
    with naming(name):
        if not data:
            raise BayesdenError("the file is empty")
        text = decode(data, encoding)
        line_ends = find_line_ends(text.body)
        delimiter = delimiter or find_delimiter(text.body, line_ends, decimal)
        return Table(name, text, split_cells(text.body, line_ends, delimiter), decimal)


def listing(names: list[str]) -> str:
    more = len(names) - _LISTED_NAMES
    return ", ".join(names[:_LISTED_NAMES]) + (f" and {more} more" if more > 0 else "")


class Table:
    """The block of values in a file. Columns are read when asked for, and counted from 0."""

    def __init__(self, name: str, text: Text, cells: Cells, decimal: str | None) -> None:
        self.name, self.text, self.cells, self._decimal = name, text, cells, decimal
        self.header, self.layout = find_header(cells, find_layout(cells, text.added_line_end))
        self.rows = self.layout.rows
        self.row_count = len(self.rows)
        self.names = self.header.names()
        self._has_no_commas = cells.delimiter == "," and b'"' not in text.body
        self._sample_rows = spread(self.rows, _SAMPLE_CELLS)
        self._samples: dict[int, list[str]] = {}
        self._kinds: dict[int, Kind] = {}
        self._spellings: dict[int, Spelling] = {}
        self._check_row_lengths()

    def find(self, column: str) -> int:
        """The column at this position, or of this name in any case, with or without its unit."""
        wanted = " ".join(column.split())
        for by_name in self._lookups:
            found = by_name.get(wanted.casefold(), [])
            found = [at for at in found if self.header.labels[at] == wanted] or found
            if wanted and len(found) == 1:
                return found[0]
        if re.fullmatch(r"[0-9]{1,9}", wanted) and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise BayesdenError(
            f"no column is named {column!r}",
            f"choose from {listing(self.names)}, or a position from 1 to {len(self.names)}",
            self.name,
        )

    def texts(self, index: int) -> list[str]:
        return self.cells.texts(self.rows, index)

    def numbers(self, index: int) -> Floats:
        """The column as float64, with NaN where a cell is empty or says that it is missing."""
        spelling, values = self.spelling(index), np.empty(self.row_count)
        for batch, joined in self.cells.column(self.rows, index):
            try:
                values[batch] = read_numbers(joined, spelling)
            except NotANumber as stray:
                raise self._stray(batch.start + stray.position, index, spelling) from None
        return values

    def numeric_columns(self) -> list[int]:
        return [at for at in range(len(self.names)) if self.kind(at) is Kind.NUMBER]

    def kind(self, index: int) -> Kind:
        """What most of the column's filled cells hold."""
        # Some instruments write their settings beside the first rows, in columns with no name.
        if index not in self.layout.pattern and not self.header.labels[index]:
            return Kind.TEXT if self.sample(index) else Kind.MISSING
        if index not in self._kinds:
            self._kinds[index] = max(Kind, key=list(map(kind_of, self.sample(index))).count)
        return self._kinds[index]

    def sample(self, index: int) -> list[str]:
        """Some of the column's filled cells, from first to last."""
        if index not in self._samples:
            cells = self.cells.texts(self._sample_rows, index)
            filled = [cell for cell in cells if kind_of(cell) is not Kind.MISSING]
            if 2 * len(filled) < len(cells) < self.row_count:
                filled = self._sparse_sample(index)
            self._samples[index] = filled
        return self._samples[index]

    def spelling(self, index: int) -> Spelling:
        if index not in self._spellings:
            decimal = self._decimal or self._find_decimal(index)
            self._spellings[index] = usual_spelling(self.sample(index), decimal)
        return self._spellings[index]

    def unit(self, index: int) -> str:
        """The column's unit, from its name, the row of units or its cells."""
        in_row = self.header.units[index].strip("()[]-")
        in_cells = self.spelling(index).after.strip() if self.kind(index) is Kind.NUMBER else ""
        return in_row or in_cells or split_unit(self.header.labels[index])[1]

    def cell_error(
        self, position: int, index: int, problem: str, remedy: str = "correct it or leave it empty"
    ) -> BayesdenError:
        """An error about one cell, named by its row in the file as a spreadsheet counts them."""
        (cell,) = self.cells.texts(self.rows[position : position + 1], index)
        shown = cell if len(cell) <= 40 else cell[:37] + "..."
        place = f"row {self.rows[position] + 1}, column {self.names[index]!r}"
        return BayesdenError(f"{place}: {shown!r} {problem}", remedy, self.name)

    @cached_property
    def _lookups(self) -> list[dict[str, list[int]]]:
        bare_names = [split_unit(name)[0] for name in self.names]
        lookups: list[dict[str, list[int]]] = []
        for names in (self.names, self.header.labels, bare_names, self.header.units):
            lookups.append({})
            for at, name in enumerate(names):
                lookups[-1].setdefault(name.casefold(), []).append(at)
        return lookups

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

    def _sparse_sample(self, index: int) -> list[str]:
        found: list[str] = []
        for _, joined in self.cells.column(self.rows, index):
            distinct = (unquote(raw.decode()) for raw in dict.fromkeys(joined.split(b"\0")))
            found += [cell for cell in distinct if kind_of(cell) is not Kind.MISSING]
            if len(found) >= _SAMPLE_CELLS:
                break
        return [found[at] for at in spread(np.arange(len(found)), _SAMPLE_CELLS)]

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


class ReadColumns(dict[int, Floats]):
    """A table's numbers by column, each read when it is first needed."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def __missing__(self, column: int) -> Floats:
        return self.setdefault(column, self.table.numbers(column))
