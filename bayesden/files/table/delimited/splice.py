"""Writing a table back with some cells replaced, and every other byte as it was."""

from collections.abc import Iterator

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.files.table.delimited.cells import Cells, trim
from bayesden.files.table.pieces import Pieces, as_bytes, batches, interleave, spell_numbers
from bayesden.files.table.plain import text_cell
from bayesden.files.table.table import Edits, Table

_BATCHES_AT_ONCE = 32


class Splicer:
    """Each row has one edit for each replaced column, from left to right, then each added one."""

    def __init__(self, table: Table, cells: Cells, edits: Edits) -> None:
        replaced, added = sorted(edits.values), list(edits.deviations)
        self.table, self.cells = table, cells
        self.replaced, self.width = len(replaced), len(table.names)
        self.values = [*(edits.values[at] for at in replaced), *edits.deviations.values()]
        self.names = [table.deviation_name(at) for at in added]
        # The column that each edit is in, or comes after.
        self.columns = np.array(replaced + [self.width - 1] * len(added))
        spellings = [table.spelling(at) for at in replaced + added]
        if self.cells.labelled:
            for at, name in enumerate(self.names, self.replaced):
                spellings[at] = spellings[at]._replace(before=f"{name}:")
        self.commas = np.array([spelling.decimal == "," for spelling in spellings])
        self.delimiter = self.cells.delimiter or (";" if self.commas.any() else ",")
        # A number that holds the delimiter needs quotes, whether or not the old one had them.
        needs_quotes = [self.delimiter in s.decimal + s.after for s in spellings]
        self.has_quotes = b'"' in self.cells.text or b"'" in self.cells.text
        self.requotes = np.array(needs_quotes[: self.replaced])
        pairs = [('"' * needs, s) for needs, s in zip(needs_quotes, spellings, strict=True)]
        self.before = Pieces.of([(quote + s.before).encode() for quote, s in pairs])
        self.after = Pieces.of([(s.after + quote).encode() for quote, s in pairs])

    def parts(self, length: int) -> Iterator[bytes]:
        """The new text, which stands for the first `length` bytes of the old."""
        table, done = self.table, 0
        if self.names and table.header.row is not None:
            rows, mark = np.array([table.header.row]), self.delimiter.encode()
            done = int(self._row_ends(rows)[0])
            lacking = 0 if mark == b" " else max(self.width - int(self.cells.counts(rows)[0]), 0)
            names = (mark + text_cell(name, self.delimiter) for name in self.names)
            yield self.cells.text[:done] + mark * lacking + b"".join(names)
        # A batch of a wide table has too few rows to be worth a visit to each column.
        for many in batches(table.row_count, len(self.values) // _BATCHES_AT_ONCE):
            rows, values = table.rows[many], np.array([column[many] for column in self.values]).T
            for few in batches(*values.shape):
                done, part = self._edited(done, rows[few], np.ascontiguousarray(values[few]))
                yield part
        yield self.cells.text[done:length]

    def _edited(self, done: int, rows: Integers, values: Floats) -> tuple[int, bytes]:
        """The text from `done` to the last edit of these rows, and where that ends."""
        written = ~np.isnan(values)
        starts, ends = self._spans(rows)
        ends = np.where(written[:, : self.replaced], ends, starts)
        parts = [self._numbers(values, written)]
        if len(self.before.pool) or len(self.after.pool):
            before, after = (
                x._replace(lengths=x.lengths * written) for x in (self.before, self.after)
            )
            parts = [before, *parts, after]
        if self.names:
            places = np.repeat(self._row_ends(rows)[:, None], len(self.names), axis=1)
            starts, ends = np.hstack([starts, places]), np.hstack([ends, places])
        if self.names or self.cells.counts(rows).min() <= self.columns[-1]:
            parts.insert(0, self._delimiters(rows, written))
        resumes = np.append(done, ends.ravel()[:-1]).reshape(ends.shape)
        end = int(ends[-1, -1])
        kept = Pieces(as_bytes(self.cells.text)[done:end], resumes - done, starts - resumes)
        return end, interleave([kept, *parts])

    def _spans(self, rows: Integers) -> tuple[Integers, Integers]:
        """The numbers themselves: their padding stays, and their quotes unless we write those."""
        starts, ends = self.cells.spans(rows[:, None], self.columns[: self.replaced])
        ends = np.minimum(ends, self._line_ends(rows)[:, None])
        starts = np.minimum(starts, ends)
        trim(self.cells.text, starts, ends, b" \t\r")
        if not self.has_quotes:
            return starts, ends
        inner_starts, inner_ends = starts.copy(), ends.copy()
        trim(self.cells.text, inner_starts, inner_ends, b" \"'")
        outer = self.requotes | (inner_starts == inner_ends)
        return np.where(outer, starts, inner_starts), np.where(outer, ends, inner_ends)

    def _numbers(self, values: Floats, written: Mask) -> Pieces:
        pool = as_bytes(spell_numbers(values.ravel()) + b",")
        ends = np.flatnonzero(pool == ord(",")).reshape(values.shape)
        lengths = np.diff(ends.ravel(), prepend=-1).reshape(values.shape) - 1
        starts = ends - lengths
        if self.commas.any():
            starts = starts + len(pool) * self.commas
            pool = np.append(pool, as_bytes(pool.tobytes().replace(b".", b",")))
        if self.delimiter == " ":
            # Spaces cannot show an empty cell.
            empty = ~written & (np.arange(values.shape[1]) >= self.replaced)
            starts, lengths = np.where(empty, len(pool), starts), np.where(empty, 3, lengths)
            pool = np.append(pool, as_bytes(b"NaN"))
        return Pieces(pool, starts, lengths)

    def _line_ends(self, rows: Integers) -> Integers:
        """Where each row's line end begins."""
        ends = self.cells.bounds[self.cells.firsts[rows + 1]]
        codes = as_bytes(self.cells.text)
        return ends - ((codes[ends] == ord("\n")) & (codes[ends - 1] == ord("\r")))

    def _row_ends(self, rows: Integers) -> Integers:
        """Where added cells go, after the last column."""
        line_ends = self._line_ends(rows)
        if self.delimiter == " ":
            return line_ends
        return np.minimum(self.cells.spans(rows, self.width - 1)[1], line_ends)

    def _delimiters(self, rows: Integers, written: Mask) -> Pieces:
        """One before each added cell, and as many as a short row lacks to reach an edit."""
        added = np.arange(len(self.columns)) >= self.replaced
        lacking = np.maximum(self.columns + 1 - self.cells.counts(rows)[:, None], 0)
        reached = np.maximum.accumulate(lacking * (written | added), axis=1)
        lengths = np.diff(reached, axis=1, prepend=0) + added
        return Pieces(as_bytes(self.delimiter.encode() * (self.width + 1)), lengths * 0, lengths)
