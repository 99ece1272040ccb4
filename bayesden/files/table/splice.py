"""Writing a table back with some cells replaced, and every other byte as it was."""

from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.files.table.cells import trim
from bayesden.files.table.pieces import (
    Pieces,
    as_bytes,
    batches,
    from_numbers,
    from_texts,
    interleave,
)
from bayesden.files.table.plain import text_cell
from bayesden.files.table.reader import Table


def splice(
    file: BinaryIO,
    table: Table,
    columns: list[int],
    added: list[str],
    cells_of: Callable[[slice], Floats],
) -> None:
    """Replace cells of `columns`, and add a column for each of them if `added` names them.

    `cells_of` gives some rows' values, as (rows, columns and then added ones). NaN leaves a cell
    as it is, or empty if it is new.
    """
    text, edits = table.text, _Edits(table, columns, bool(added))
    done = 0
    file.write(text.byte_order_mark)
    if added and table.header.row is not None:
        done, names = edits.header(table.header.row, added)
        file.write(text.encode(text.body[:done] + names))
    for rows in batches(table.row_count, len(columns) + len(added)):
        done, part = edits.apply(done, table.rows[rows], cells_of(rows))
        file.write(text.encode(part))
    file.write(text.encode(text.body[done : len(text.body) - text.added_line_end]))


class _Edits:
    """Each row has one edit for each replaced column, from left to right, then each added one."""

    def __init__(self, table: Table, columns: list[int], adds: bool) -> None:
        self.cells, self.replaced = table.cells, len(columns)
        self.order = np.argsort(columns)
        self.columns = np.array(columns)[self.order]
        spellings = [table.spelling(at) for at in self.columns]
        if adds:
            self.order = np.append(self.order, len(columns) + np.arange(len(columns)))
            spellings += [table.spelling(at) for at in columns]
        self.commas = np.array([spelling.decimal == "," for spelling in spellings])
        self.delimiter = self.cells.delimiter or (";" if self.commas.any() else ",")
        # A number that holds the delimiter needs quotes, whether or not the old one had them.
        needs_quotes = [self.delimiter in s.decimal + s.after for s in spellings]
        self.requotes = np.array(needs_quotes[: self.replaced])
        quotes = ['"' * needs for needs in needs_quotes]
        pairs = list(zip(quotes, spellings, strict=True))
        self.before = from_texts([(quote + s.before).encode() for quote, s in pairs])
        self.after = from_texts([(s.after + quote).encode() for quote, s in pairs])
        self.width = len(table.names)

    def header(self, row: int, names: list[str]) -> tuple[int, bytes]:
        """Where the added names go in the header's row, and their text."""
        (place,), (lacking,) = self._row_ends(np.array([row]))
        cells = b"".join(self.delimiter.encode() + text_cell(n, self.delimiter) for n in names)
        return int(place), self.delimiter.encode() * lacking + cells

    def apply(self, done: int, rows: Integers, values: Floats) -> tuple[int, bytes]:
        """The text from `done` to the last edit of these rows, and where that ends."""
        values = values[:, self.order]
        written = ~np.isnan(values)
        starts, ends = self._spans(rows)
        ends = np.where(written[:, : self.replaced], ends, starts)
        numbers = self._numbers(values, written)
        parts = [numbers]
        if len(self.before.pool) or len(self.after.pool):
            before, after = (
                x._replace(lengths=x.lengths * written) for x in (self.before, self.after)
            )
            parts = [before, numbers, after]
        if added := values.shape[1] - self.replaced:
            places, lacking = self._row_ends(rows)
            places = np.repeat(places[:, None], added, axis=1)
            starts, ends = np.hstack([starts, places]), np.hstack([ends, places])
            parts.insert(0, self._delimiters(lacking, added))
        resumes = np.append(done, ends.ravel()[:-1]).reshape(ends.shape)
        end = int(ends[-1, -1])
        kept = Pieces(as_bytes(self.cells.text)[done:end], resumes - done, starts - resumes)
        return end, interleave([kept, *parts])

    def _spans(self, rows: Integers) -> tuple[Integers, Integers]:
        """The numbers themselves: their padding stays, and their quotes unless we write those."""
        starts, ends = self.cells.spans(rows[:, None], self.columns)
        trim(self.cells.text, starts, ends, b" \t\r")
        inner_starts, inner_ends = starts.copy(), ends.copy()
        trim(self.cells.text, inner_starts, inner_ends, b" \"'")
        starts = np.where(self.requotes, starts, inner_starts)
        return np.minimum(starts, self._line_ends(rows)[:, None]), np.where(
            self.requotes, ends, inner_ends
        )

    def _numbers(self, values: Floats, written: Mask) -> Pieces:
        pool, starts, lengths = from_numbers(values)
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

    def _row_ends(self, rows: Integers) -> tuple[Integers, Integers]:
        """Where added cells go, after the last column, and how many cells each row lacks."""
        line_ends = self._line_ends(rows)
        if self.delimiter == " ":
            return line_ends, np.zeros(len(rows), np.intp)
        places = np.minimum(self.cells.spans(rows, self.width - 1)[1], line_ends)
        return places, np.maximum(self.width - self.cells.counts(rows), 0)

    def _delimiters(self, lacking: Integers, added: int) -> Pieces:
        lengths = np.zeros((len(lacking), self.replaced + added), np.intp)
        lengths[:, self.replaced :] = 1
        lengths[:, self.replaced] += lacking
        return Pieces(as_bytes(self.delimiter.encode() * (self.width + 1)), lengths * 0, lengths)
