"""Where every cell lies in the text, so that it can be read, or replaced with nothing else moved.

No CSV library reports offsets. So each delimiter and line end is a possible boundary, and the
`csv` module says which of them lie inside quotes.
"""

import csv
import io
import re
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesden.arrays import Integers, Mask
from bayesden.errors import BayesdenError
from bayesden.files.table.spelling import unquote

# Spreadsheets stop at 16,384 columns. 50,000 of full-precision numbers take under 2 MiB.
MAX_COLUMNS, MAX_LINE_BYTES = 50_000, 8 * 2**20
# The csv module's own limit.
MAX_CELL_BYTES = 131_072
# Stands for the delimiter of lines that a program prints, in which each value is a cell.
PRINTED = "printed"
# A time stamp that leads the line, or a value that may have a label, as in `left:1.5`.
PRINTED_VALUE = re.compile(
    rb"(?m)^(?:\[(?![\d.]+[ ,]))?\d[\d:./T-]*(?: \d\d?:[\d:.]+)?[]Z]?(?=[ \t,;])"
    rb"|(?P<label>\b[A-Za-z_]\w*(?: \d)?(?: ?[(\[][^)\]\n]{1,12}[)\]])? ?[:=][ \t]*)"
    rb"(?P<labelled>(?:[-+.\d]|(?i:nan))[^\s,;|]*)"
    rb"|(?<![^\s,;(\[]) {0,24}(?:-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|nan)(?=[\s,;)\]])"
)
_CR, _LF, _SPACE, _TAB = b"\r\n \t"
# Stands for the delimiter, whatever it is, in the text that the csv module sees.
_MARK = 0x1F
_NEUTRAL = bytes.maketrans(b"\0\x1f\t\r\n", b"??   ")


class Cells(NamedTuple):
    """Cell k lies between the offsets `bounds[k]` and `bounds[k + 1]`, with its padding and quotes.

    Row r holds the cells from `firsts[r]` up to `firsts[r + 1]`. Rows may differ in length.
    The LF of a CRLF is padding of the next row.
    """

    text: bytes
    delimiter: str | None
    bounds: Integers
    firsts: Integers

    @property
    def row_count(self) -> int:
        return len(self.firsts) - 1

    def counts(self, rows: Integers) -> Integers:
        return self.firsts[rows + 1] - self.firsts[rows]

    def spans(self, rows: Integers, columns: Integers | int) -> tuple[Integers, Integers]:
        """Starts and ends. A cell that a short row lacks is empty, at the end of that row."""
        past_row = self.firsts.take(rows + 1)
        cells = self.firsts.take(rows) + np.asarray(columns, np.intp)
        ends = self.bounds.take(np.minimum(cells + 1, past_row)).astype(np.intp)
        return np.minimum(self.bounds.take(np.minimum(cells, past_row)) + 1, ends), ends

    def line(self, row: int) -> str:
        before, end = self.bounds[self.firsts[row : row + 2]]
        return self.text[before + 1 : end].decode().lstrip("\n")

    def row(self, row: int) -> list[str]:
        bounds = self.bounds[self.firsts[row] : self.firsts[row + 1] + 1].tolist()
        return [unquote(self.text[before + 1 : end].decode()) for before, end in pairwise(bounds)]


def as_bytes(text: bytes | bytearray) -> NDArray[np.uint8]:
    return np.frombuffer(text, np.uint8)


def gather(text: bytes, starts: Integers, lengths: Integers) -> NDArray[np.uint8]:
    """These runs of the text, end to end."""
    sources = np.repeat(starts + lengths - np.cumsum(lengths), lengths)
    sources += np.arange(len(sources))
    return as_bytes(text).take(sources)


def trim(text: bytes, starts: Integers, ends: Integers, padding: bytes) -> None:
    """Narrow the spans, in place, to leave out the `padding` bytes at either end."""
    codes, is_padding = as_bytes(text), np.bincount(as_bytes(padding), minlength=256) > 0
    starts, ends = starts.reshape(-1), ends.reshape(-1)
    for edge, inside, step in ((starts, 0, 1), (ends, -1, -1)):
        moving = np.flatnonzero(is_padding.take(codes.take(edge + inside)) & (starts < ends))
        while len(moving):
            edge[moving] += step
            padded = is_padding[codes[edge[moving] + inside]]
            moving = moving[padded & (starts[moving] < ends[moving])]


def split_lines(text: bytes) -> Cells:
    """A cell for each line of a text that ends with a line end."""
    codes = as_bytes(text)
    at = np.flatnonzero(codes <= _CR)
    ends = at[(codes[at] == _CR) | ((codes[at] == _LF) & (codes[at - 1] != _CR))]
    bounds = np.append(-1, ends).astype(np.int32)
    if (lengths := np.diff(bounds)).max() > MAX_LINE_BYTES:
        raise BayesdenError(
            f"line {lengths.argmax() + 1} has {lengths.max():,} bytes, over the limit of 8 MiB",
            "put each sample on a row of its own",
        )
    return Cells(text, None, bounds, np.arange(len(bounds)))


def split_cells(lines: Cells, delimiter: str | None) -> Cells:
    """A `delimiter` of " " is any run of spaces and tabs, and None leaves each row whole."""
    text, codes, marks = lines.text, as_bytes(lines.text), np.empty(0, np.intp)
    if delimiter == PRINTED:
        spans = [x.span("labelled" if x["label"] else 0) for x in PRINTED_VALUE.finditer(text)]
        marks = np.unique(np.array(spans, np.intp).reshape(-1, 2) - [1, 0])
        marks = marks[~_is_line_end(codes[marks])]
    elif delimiter == " ":
        is_blank = (codes[1:] == _SPACE) | (codes[1:] == _TAB)
        marks = 1 + np.flatnonzero(is_blank & (codes[:-1] > _SPACE))
    elif delimiter:
        marks = np.flatnonzero(codes == ord(delimiter))
    bounds: Integers = np.concatenate([lines.bounds, marks], dtype=np.int32)
    bounds.sort(kind="stable")
    if b'"' in text and delimiter != PRINTED:
        bounds = _drop_quoted(text, bounds)
    firsts = np.flatnonzero(_is_line_end(codes[bounds])).astype(np.int32)
    if (counts := np.diff(firsts)).max() > MAX_COLUMNS:
        problem = f"row {counts.argmax() + 1} has {counts.max():,} columns"
        remedy = "put each signal in a column, with a row for each sample"
        raise BayesdenError(f"{problem}, over the limit of {MAX_COLUMNS:,}", remedy)
    if (sizes := np.diff(bounds)).max() > MAX_CELL_BYTES:
        raise _overlong_cell(int(np.searchsorted(firsts, sizes.argmax(), "right")))
    return Cells(text, delimiter, bounds, firsts)


def _is_line_end(codes: NDArray[np.uint8]) -> Mask:
    return (codes == _LF) | (codes == _CR)


def _drop_quoted(text: bytes, bounds: Integers) -> Integers:
    """The bounds that remain after the csv module has read up to the last quote."""
    ends_line = _is_line_end(as_bytes(text)[bounds])
    last = int(np.searchsorted(bounds, text.rindex(b'"')))
    last += int(ends_line[last:].argmax())
    marked = bytearray(text[: bounds[last] + 1].translate(_NEUTRAL))
    as_bytes(marked)[bounds[1 : last + 1]] = np.where(ends_line[1 : last + 1], _LF, _MARK)
    lines = io.TextIOWrapper(io.BytesIO(marked), "latin-1", newline="\n")
    reader = csv.reader(lines, delimiter=chr(_MARK), skipinitialspace=True)
    real = [np.array([True])]
    try:
        # With NULs between the fields, any delimiter or line end that remains was inside one.
        while records := list(map("\0".join, islice(reader, 1024))):
            fields = as_bytes("\0".join([*records, ""]).encode("latin-1"))
            real.append(fields[(fields == 0) | (fields == _LF) | (fields == _MARK)] == 0)
    except csv.Error:
        raise _overlong_cell(reader.line_num) from None
    dropped = np.flatnonzero(~(keep := np.concatenate(real)))
    if len(keep) > last + 1:
        line = ends_line[: np.flatnonzero(keep[:-1])[-1] + 1].sum()
        problem = f"line {line} opens a quote that is never closed"
        raise BayesdenError(problem, 'close it, or remove the "')
    return np.delete(bounds, dropped)


def _overlong_cell(line: int) -> BayesdenError:
    problem = f"by line {line}, a cell is over the limit of {MAX_CELL_BYTES:,} bytes"
    return BayesdenError(problem, "look for a quote that is never closed, or give the --delimiter")
