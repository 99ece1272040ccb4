"""A table of delimited text."""

import codecs
import re
from collections import Counter
from functools import cached_property
from typing import BinaryIO

import numpy as np
from charset_normalizer import from_bytes

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.inputs import check_table_size
from bayesden.files.table.delimited import heading
from bayesden.files.table.delimited.cells import PRINTED, gather, split_cells, split_lines
from bayesden.files.table.delimited.delimiter import find_delimiter
from bayesden.files.table.delimited.header import find_header, numeric_heading_rows
from bayesden.files.table.delimited.layout import find_layout
from bayesden.files.table.delimited.splice import spliced
from bayesden.files.table.kinds import Kind, kind_of, shape_of
from bayesden.files.table.spelling import Spelling, read_number, read_numbers
from bayesden.files.table.table import Edits, Header, Table, batches

# The likeliest first: text that is valid UTF-8 is hardly ever anything else.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BYTE_ORDER_MARK = "\ufeff"
# The table's decimal mark, for columns that do not show theirs, is judged by this many columns.
_SAMPLE_COLUMNS = 32
# The rate is looked for in this many rows above the data, and this many beside it.
_HEADING_ROWS, _SIDE_ROWS = 400, 32
# A header that is written again may bring this many rows of its heading.
_REPEATED_ROWS = 32
# A mark that cannot be grouping thousands, because it follows a lone zero or no three digits do.
_PLAINLY_DECIMAL = re.compile(rb"([.,])(?:(?<=\b0.)|(?<=\d{4}.)|(?!\d{3}\b))(?=\d)")


class DelimitedTable(Table):
    """The block of values in a text, which is found among its headings and footers."""

    def __init__(
        self, name: str, data: bytes, delimiter: str | None, decimal: str | None, codec: str | None
    ) -> None:
        text, self._codec = _as_utf8(data, codec)
        self._has_mark, self._decimal = text.startswith(codecs.BOM_UTF8), decimal
        self._cut_short = not text.endswith((b"\n", b"\r"))
        lines = split_lines(text.removeprefix(codecs.BOM_UTF8) + b"\n" * self._cut_short)
        self.split = split_cells(lines, delimiter or find_delimiter(lines, decimal))
        if self.split.delimiter == "," and b'"' not in text:
            self._decimal = decimal or "."
        layout = find_layout(self.split, self._cut_short)
        layout = layout._replace(rows=layout.rows[numeric_heading_rows(self.split, layout) :])
        header, self._pattern = find_header(self.split, layout), layout.pattern
        super().__init__(name, header, self._without_headers(layout.rows, header))
        self.has_other_rows = self.split.row_count > self.row_count + (header.row is not None)
        self._check_row_lengths()

    def _cells(self, column: int, rows: Integers) -> bytes:
        starts, ends = self.split.spans(rows, column)
        joined = gather(self.split.text, starts, lengths := ends - starts + 1)
        if not joined.all():
            joined[joined == 0] = ord("?")
        joined[np.cumsum(lengths) - 1] = 0
        return joined[:-1].tobytes()

    def _numbers(self, column: int) -> Floats:
        spelling, values = self.spelling(column), np.empty(self.row_count)
        for batch in batches(self.row_count):
            values[batch] = read_numbers(self.cells(column, batch), spelling)
            if (stray := np.isinf(values[batch])).any():
                position = batch.start + int(stray.argmax())
                row = self.split.row(self.rows[position])
                raise self.cell_error(position, column, *_fault(row, column, spelling))
        return values

    def write(self, file: BinaryIO, edits: Edits) -> None:
        file.write(_BYTE_ORDER_MARK.encode(self._codec) if self._has_mark else b"")
        for part in spliced(self, self.split, edits, len(self.split.text) - self._cut_short):
            file.write(part if self._codec == "utf-8" else part.decode().encode(self._codec))

    def stated_rate(self) -> tuple[float, str] | None:
        if rate := heading.rate_in_second_row(self.split):
            return rate, "the second row"
        has_text = len(self._pattern) < len(self.names)
        rows = [heading.heading_row(self.split, row) for row in range(self.rows[0])[:_HEADING_ROWS]]
        for row in map(self.split.row, self.rows[:_SIDE_ROWS] if has_text else []):
            rows.append(["" if at in self._pattern else cell for at, cell in enumerate(row)])
        numeric = self.numeric_columns()
        return heading.stated_rate(rows, self.spelling(numeric[-1]).decimal if numeric else ".")

    def _kind(self, column: int) -> Kind:
        if column in self._pattern or self.header.labels[column]:
            return super()._kind(column)
        # Some instruments write their settings beside the first rows, in columns with no name.
        # Of `label:value`, a label that never changes is only the next column's name.
        is_text = len(set(self.sample(column))) > (self.split.delimiter == PRINTED)
        return Kind.TEXT if is_text else Kind.MISSING

    def _spelling(self, column: int) -> Spelling:
        """With the currency or unit that most of the cells have, if any."""
        decimal = self._decimal or self._find_decimal(column)
        dressed = [cell for cell in self.sample(column) if cell.strip("0123456789+-.,eE")]
        found = Counter(number[1] for cell in dressed if (number := read_number(cell, decimal)))
        found[Spelling(decimal)] += len(self.sample(column)) - len(dressed)
        return found.most_common(1)[0][0]

    def _find_decimal(self, column: int) -> str:
        """From a sample of the column, or else from all of it, or else from the other columns."""
        if mark := _needed_mark(self.sample(column)):
            return mark
        if plain := _PLAINLY_DECIMAL.search(cells := self.cells(column)):
            return plain[1].decode()
        if self._usual_mark or not (unclear := re.search(rb"([.,])\d{3}", cells)):
            return self._usual_mark or "."
        mark, likely = unclear[1].decode(), "," if self.split.delimiter == ";" else "."
        # Numbers written to three places all have the mark. Among thousands, 987 has none.
        all_marked = all(mark in cell for cell in self.sample(column))
        if (all_marked and mark in (".", likely)) or mark == likely == ".":
            return mark
        position = cells.count(b"\0", 0, unclear.start())
        remedy = "give the decimal mark: --decimal . or --decimal ,"
        raise self.cell_error(position, column, "may hold thousands or a fraction", remedy)

    @cached_property
    def _usual_mark(self) -> str | None:
        columns = list(self._pattern)[:_SAMPLE_COLUMNS]
        return _needed_mark([cell for at in columns for cell in self.sample(at)])

    def _without_headers(self, rows: Integers, header: Header) -> Integers:
        """A logger that starts again writes its header again, perhaps with the lines around it."""
        split, first, name_row = self.split, min(self._pattern), header.row
        # No row of data begins as the header does, up to a name over its first column of values.
        if name_row is None or kind_of(header.labels[first]) is not Kind.TEXT:
            return rows
        starts, end = split.bounds[split.firsts], split.spans(np.array(name_row), first)[1]
        lead = b"\n" + split.text[starts[name_row] + 1 : end].lstrip(b"\n")
        found = [match.end() for match in re.finditer(re.escape(lead), split.text)]
        above = np.arange(rows[0])[-_REPEATED_ROWS:]
        shifts = np.searchsorted(starts, found) - 1 - name_row
        pairs = [(x, x + by) for by in shifts for x in above if rows[0] < x + by <= rows[-1]]
        again = [new for old, new in pairs if split.line(old).startswith(split.line(new))]
        return rows[~np.isin(rows, again)] if again else rows

    def _check_row_lengths(self) -> None:
        """Refuse rows whose numbers may have slipped into the wrong columns."""
        width, counts = len(self.names), self.split.counts(self.rows)
        beyond = b"\0" + self.cells(width, longer := np.flatnonzero(counts > width)) + b"\0"
        if found := re.search(rb'\0[ "]*[-+]?\d[\d.]*[ "]*\0', beyond):
            row = self.rows[longer[beyond.count(b"\0", 0, found.start())]] + 1
            problem = f"row {row} has a number beyond the table's {width} columns"
            remedy = "look for a delimiter inside a value, or two rows run together"
            raise BayesdenError(problem, remedy)
        if self.split.delimiter == " " and (short := counts <= max(self._pattern)).any():
            row = self.rows[short.argmax()] + 1
            problem = f"row {row} has too few values, and spaces do not show which is missing"
            raise BayesdenError(problem, "write NaN in its place")


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text, and a codec that gives the same `data` again."""
    if not data:
        raise BayesdenError("the file is empty")
    # The library's threshold would reject columns of signs and digits as garbled text.
    match = encoding or min(
        (found.encoding for found in from_bytes(data, cp_isolation=_ENCODINGS, threshold=np.inf)),
        key=_ENCODINGS.index,
        default=None,
    )
    if not match:
        problem = "not audio, nor text in UTF-8, UTF-16 or Windows-1252"
        raise BayesdenError(problem, "if it is a table, save it as CSV or give its --encoding")
    try:
        codec = codecs.lookup(match).name
        # Named with its byte order, a codec neither drops nor adds a mark.
        if codec in ("utf-16", "utf-32"):
            codec += "-be" if data.startswith(_BYTE_ORDER_MARK.encode(codec + "-be")) else "-le"
        text = data.decode(codec := codec.removesuffix("-sig")).encode()
    except LookupError:
        problem = f"--encoding {encoding!r} is not a known text encoding"
        raise UsageError(problem, "try utf-8, cp1250 or shift_jis") from None
    except UnicodeError as error:
        place = f" at byte {error.start}" if isinstance(error, UnicodeDecodeError) else ""
        raise BayesdenError(f"not {codec} text{place}", "give its --encoding") from None
    check_table_size(len(text))
    return text, codec


def _needed_mark(cells: list[str]) -> str | None:
    """The decimal mark with which more of the cells are numbers. `1,234` is one with either."""
    shapes = list(map(shape_of, cells))
    points, commas = (sum(bool(read_number(x, mark)) for x in shapes) for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def _fault(row: list[str], column: int, spelling: Spelling) -> tuple[str, ...]:
    """Why the cell is no number of its column, and perhaps a remedy."""
    if number := read_number(row[column], spelling.decimal):
        unit = (spelling.before + spelling.after).strip() or "none"
        problem = f"differs in its unit from the rest of the column ({unit})"
        finite = np.isfinite(number[0])
        return (problem, f"write {number[0]:g} in that unit") if finite else ("is not finite",)
    if kind_of(row[column]) is Kind.NUMBER:
        problem = f"is not a number with the decimal mark {spelling.decimal!r}"
        return problem, "correct it, or give --decimal"
    if len(row) > 1 and Kind.NUMBER not in map(kind_of, row):
        remedy = "begin the row with # if it is a remark, or split the file if it is a header"
        return "is not a number", remedy
    return ("is not a number",)
