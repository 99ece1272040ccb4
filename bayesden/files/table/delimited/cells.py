"""Where every cell lies in the text, so that it can be read, or replaced with nothing else moved.

No CSV library reports offsets. So each delimiter and line end is a possible boundary, and the
`csv` module says which of them lie inside quotes.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from bayesden.arrays import Integers, Mask
from bayesden.errors import BayesdenError
from bayesden.files.table.pieces import Bytes, Pieces, as_bytes, batches, gather
from bayesden.files.table.spelling import unquote

# Spreadsheets stop at 16,384 columns.
MAX_COLUMNS = 50_000
# 50,000 columns of full-precision numbers take under 2 MiB.
MAX_LINE_BYTES = 8 * 2**20
# The csv module's own limit.
MAX_CELL_BYTES = 131_072
# Bytes searched at a time, which keeps the temporaries in the cache.
_STRIDE = 2**18
# Stands for the delimiter, whatever it is, in the text that the csv module sees.
_MARK = "\x1f"
_NEUTRAL = bytes.maketrans(b"\0\x1f\t\r\n", b"??   ")
# As a serial plotter prints values, perhaps after a time stamp that has no label.
LABELLED_VALUE = re.compile(
    rb"(?m)^\[?\d[\d:./T-]*(?: \d\d?:[\d:.]+)?[]Z]?(?=[ \t,;])"
    rb"|\b[A-Za-z_]\w*(?: \d)?(?: ?[(\[][^)\]\n]{1,12}[)\]])? ?[:=][ \t]*"
    rb"((?:[-+.\d]|(?i:nan))[^\s,;|]*)"
)
# Stands for the delimiter of such text.
LABELS = "labels"
_CR, _LF, _SPACE, _TAB = b"\r\n \t"


@dataclass(frozen=True)
class Cells:
    """Cell k lies between the offsets `bounds[k]` and `bounds[k + 1]`, with its padding and quotes.

    Row r holds the cells from `firsts[r]` up to `firsts[r + 1]`. Rows may differ in length.
    In `labelled` text, such as `left:1.5 right:2.5`, labels and values are cells by turns.
    """

    text: bytes
    delimiter: str | None
    bounds: Integers
    firsts: Integers
    labelled: bool = False

    def __len__(self) -> int:
        return len(self.firsts) - 1

    def counts(self, rows: Integers) -> Integers:
        return self.firsts[rows + 1] - self.firsts[rows]

    def spans(self, rows: Integers, columns: Integers | int) -> tuple[Integers, Integers]:
        """Starts and ends. A cell that a short row lacks is empty, at the end of that row."""
        past_row = self.firsts.take(rows + 1)
        cells = self.firsts.take(rows) + np.asarray(columns, np.intp)
        ends = self.bounds.take(np.minimum(cells + 1, past_row)).astype(np.intp)
        return np.minimum(self.bounds.take(np.minimum(cells, past_row)) + 1, ends), ends

    def column(self, rows: Integers, column: int) -> Iterator[tuple[slice, bytes]]:
        """Batches of a column's raw cells, with a NUL between each and the next."""
        for batch in batches(len(rows)):
            starts, ends = self.spans(rows[batch], column)
            lengths = ends - starts + 1
            joined = gather(Pieces(as_bytes(self.text), starts, lengths))
            if not joined.all():
                joined[joined == 0] = ord("?")
            joined[np.cumsum(lengths) - 1] = 0
            yield batch, joined[:-1].tobytes()

    def line(self, row: int) -> str:
        before, end = self.bounds[self.firsts[row : row + 2]]
        return self.text[before + 1 : end].decode()

    def row(self, row: int) -> list[str]:
        bounds = self.bounds[self.firsts[row] : self.firsts[row + 1] + 1].tolist()
        return [unquote(self.text[before + 1 : end].decode()) for before, end in pairwise(bounds)]


def trim(text: bytes, starts: Integers, ends: Integers, padding: bytes) -> None:
    """Narrow the spans, in place, to leave out the `padding` bytes at either end."""
    codes, is_padding = as_bytes(text), np.zeros(256, bool)
    is_padding[as_bytes(padding)] = True
    starts, ends = starts.reshape(-1), ends.reshape(-1)
    for edge, inside, step in ((ends, -1, -1), (starts, 0, 1)):
        moving = np.flatnonzero(is_padding.take(codes.take(edge + inside)) & (starts < ends))
        while len(moving):
            edge[moving] += step
            padded = is_padding[codes[edge[moving] + inside]]
            moving = moving[padded & (starts[moving] < ends[moving])]


def find_line_ends(text: bytes) -> Integers:
    """The offset of the last byte of each LF, CRLF or CR."""
    ends = _offsets(text, lambda _, at, after: (at == _LF) | ((at == _CR) & (after != _LF)))
    lengths = np.diff(ends, prepend=np.int32(0))
    if lengths.max() > MAX_LINE_BYTES:
        raise BayesdenError(
            f"line {lengths.argmax() + 1} has {lengths.max():,} bytes, over the limit of 8 MiB",
            "put each sample on a row of its own",
        )
    return ends


def split_cells(text: bytes, line_ends: Integers, delimiter: str | None) -> Cells:
    """A `delimiter` of " " is any run of spaces and tabs, and None leaves each row whole."""
    found = [np.array([-1], np.int32), line_ends]
    labelled = delimiter == LABELS
    if delimiter == " ":
        found.append(_offsets(text, _starts_blank_run))
    elif labelled:
        delimiter = ","
        edges = [(match.start(1) - 1, match.end()) for match in LABELLED_VALUE.finditer(text)]
        places = np.array(edges, np.int32).ravel()
        found.append(places[(places >= 0) & ~_is_line_end(as_bytes(text)[places])])
    elif delimiter:
        found.append(_offsets(text, lambda _, at, __: at == ord(delimiter)))
    bounds = np.concatenate(found)
    bounds.sort(kind="stable")
    if b'"' in text and not labelled:
        bounds = _drop_quoted(text, bounds)
    ends_row = _is_line_end(as_bytes(text)[bounds])
    cells = Cells(text, delimiter, bounds, np.flatnonzero(ends_row).astype(np.int32), labelled)
    _check_limits(cells)
    return cells


def _offsets(text: bytes, test: Callable[[Bytes, Bytes, Bytes], Mask]) -> Integers:
    """Where `test(byte before, byte, byte after)` holds."""
    found = []
    for start in range(0, len(text), _STRIDE):
        before = text[start - 1 : start] if start else b"\n"
        after = text[start + _STRIDE : start + _STRIDE + 1] or b" "
        window = as_bytes(before + text[start : start + _STRIDE] + after)
        hits = np.flatnonzero(test(window[:-2], window[1:-1], window[2:]))
        found.append((hits + start).astype(np.int32))
    return np.concatenate(found)


def _starts_blank_run(before: Bytes, at: Bytes, _: Bytes) -> Mask:
    return ((at == _SPACE) | (at == _TAB)) & (before > _SPACE)


def _is_line_end(codes: Bytes) -> Mask:
    return (codes == _LF) | (codes == _CR)


def _drop_quoted(text: bytes, bounds: Integers) -> Integers:
    """The bounds that remain after the csv module has read up to the last quote."""
    ends_line = _is_line_end(as_bytes(text)[bounds])
    last = int(np.searchsorted(bounds, text.rindex(b'"')))
    last += int(ends_line[last:].argmax())
    marked = bytearray(text[: bounds[last] + 1].translate(_NEUTRAL))
    as_bytes(marked)[bounds[1 : last + 1]] = np.where(ends_line[1 : last + 1], _LF, ord(_MARK))
    lines = io.TextIOWrapper(io.BytesIO(marked), "latin-1", newline="\n")
    reader = csv.reader(lines, delimiter=_MARK, skipinitialspace=True)
    keep, done = np.ones(len(bounds), bool), 1
    unclosed = False
    try:
        # With NULs between the fields, any delimiter or line end that remains was inside one.
        while records := list(map("\0".join, islice(reader, 1024))):
            fields = as_bytes("\0".join([*records, ""]).encode("latin-1"))
            real = fields[(fields == 0) | (fields == _LF) | (fields == ord(_MARK))] == 0
            unclosed = done + len(real) > last + 1
            real = real[: last + 1 - done]
            keep[done : done + len(real)] = real
            done += len(real)
    except csv.Error:
        raise _overlong_cell(reader.line_num) from None
    if unclosed:
        opening = np.flatnonzero(keep[: last + 1])[-1]
        raise BayesdenError(
            f"line {ends_line[: opening + 1].sum()} opens a quote that is never closed",
            'close it, or remove the "',
        )
    return bounds[keep]


def _check_limits(cells: Cells) -> None:
    counts = np.diff(cells.firsts)
    if counts.max() > MAX_COLUMNS:
        raise BayesdenError(
            f"row {counts.argmax() + 1} has {counts.max():,} columns, "
            f"over the limit of {MAX_COLUMNS:,}",
            "put each signal in a column, with a row for each sample",
        )
    sizes = np.diff(cells.bounds)
    if sizes.max() > MAX_CELL_BYTES:
        raise _overlong_cell(int(np.searchsorted(cells.firsts, sizes.argmax(), "right")))


def _overlong_cell(line: int) -> BayesdenError:
    return BayesdenError(
        f"by line {line}, a cell is over the limit of {MAX_CELL_BYTES:,} bytes",
        "look for a quote that is never closed, or give the --delimiter",
    )
