"""Writing a table back with some cells replaced, and every other byte as it was."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayesden.arrays import Floats, Integers, Mask
from bayesden.files.table.delimited.cells import PRINTED, Cells, as_bytes, gather, trim
from bayesden.files.table.plain import spell_numbers, text_cell
from bayesden.files.table.table import Edits, Table, batches

# Runs of a text, by their starts and lengths. These broadcast to (rows, edits).
Runs = tuple[bytes, Any, Any]

# A batch of a wide table has too few rows to be worth a visit to each column.
_BATCHES_AT_ONCE = 32


def spliced(table: Table, cells: Cells, edits: Edits, length: int) -> Iterator[bytes]:
    """The new text, which stands for the first `length` bytes of the old.

    Each row has one edit for each replaced column, from left to right, then each added one.
    """
    replaced, added, width = sorted(edits.values), list(edits.deviations), len(table.names)
    values = [*(edits.values[at] for at in replaced), *edits.deviations.values()]
    names = [table.deviation_name(at) for at in added]
    # The column that each edit is in, or comes after.
    columns = np.array(replaced + [width - 1] * len(added))
    is_added = np.arange(len(columns)) >= len(replaced)
    spellings = [table.spelling(at) for at in replaced + added]
    commas = np.array([spelling.decimal == "," for spelling in spellings])
    mark = "," if cells.delimiter == PRINTED else cells.delimiter or (";" if commas.any() else ",")
    if cells.delimiter == PRINTED and any(table.header.labels):
        for at, name in enumerate(names, len(replaced)):
            spellings[at] = spellings[at]._replace(before=f"{name}:")
    # A number that holds the delimiter needs quotes, whether or not the old one had them.
    quoted = [mark in spelling.decimal + spelling.after for spelling in spellings]
    before = _runs(['"' * quote + x.before for quote, x in zip(quoted, spellings, strict=True)])
    after = _runs([x.after + '"' * quote for quote, x in zip(quoted, spellings, strict=True)])
    has_quotes, done = b'"' in cells.text or b"'" in cells.text, 0

    if names and table.header.row is not None:
        row = np.array([table.header.row])
        # Among spaces, a name may be several cells, so the new ones go at the end of the line.
        done = int(cells.spans(row, len(cells.text) if mark == " " else width - 1)[1][0])
        lacking = 0 if mark == " " else max(width - int(cells.counts(row)[0]), 0)
        header = [b""] * lacking + [text_cell(name, mark) for name in names]
        yield mark.encode().join([cells.text[:done], *header])
    for rows, new in _batched(table.rows, values):
        written = ~np.isnan(new)
        starts, ends = cells.spans(rows[:, None], columns)
        starts[:, is_added] = ends[:, is_added]
        trim(cells.text, starts, ends, b" \t\n")
        if has_quotes:
            starts, ends = _inside_quotes(cells.text, starts, ends, np.array(quoted))
        ends = np.where(written, ends, starts)
        resumes = np.append(done, ends.ravel()[:-1]).reshape(ends.shape)
        # One delimiter before each added cell, and as many as a short row lacks to reach an edit.
        marks, counts = is_added, cells.counts(rows)
        if counts.min() <= columns[-1]:
            lacks = np.maximum(columns + 1 - counts[:, None], 0) * (written | is_added)
            marks = is_added + np.diff(np.maximum.accumulate(lacks, axis=1), axis=1, prepend=0)
        yield _interleave(
            (cells.text[done : ends[-1, -1]], resumes - done, starts - resumes),
            (mark.encode() * (width + 1), 0, marks),
            _where(written, before),
            _numbers(new, commas),
            _where(written, after),
            # Spaces cannot show an empty cell.
            (b"NaN", 0, 3 * (~written & is_added) if mark == " " else 0),
        )
        done = ends[-1, -1]
    yield cells.text[done:length]


def _batched(rows: Integers, columns: list[Floats]) -> Iterator[tuple[Integers, Floats]]:
    for many in batches(len(rows), len(columns) // _BATCHES_AT_ONCE):
        values = np.array([column[many] for column in columns]).T
        for few in batches(*values.shape):
            yield rows[many][few], np.ascontiguousarray(values[few])


def _inside_quotes(text: bytes, starts: Integers, ends: Integers, requoted: Mask) -> Integers:
    """The quotes of a cell stay, unless it is empty or is `requoted`."""
    outer, inner = np.array([starts, ends]), np.array([starts, ends])
    trim(text, inner[0], inner[1], b" \"'")
    return np.where(requoted | (inner[0] == inner[1]), outer, inner)


def _runs(texts: list[str]) -> Runs:
    lengths = np.array([len(text.encode()) for text in texts])
    return "".join(texts).encode(), np.cumsum(lengths) - lengths, lengths


def _where(written: Mask, runs: Runs) -> Runs:
    text, starts, lengths = runs
    return text, starts, lengths * written if text else 0


def _numbers(values: Floats, commas: Mask) -> Runs:
    text = spell_numbers(values.ravel()) + b","
    ends = np.flatnonzero(as_bytes(text) == ord(",")).reshape(values.shape)
    lengths = np.diff(ends.ravel(), prepend=-1).reshape(values.shape) - 1
    if not commas.any():
        return text, ends - lengths, lengths
    return text + text.replace(b".", b","), ends - lengths + len(text) * commas, lengths


def _interleave(*parts: Runs) -> bytes:
    """The first run of every part, then the second of every part, and so on."""
    used = [part for part in parts if np.any(part[2])]
    starts, lengths = np.empty((2, *parts[0][2].shape, len(used)), np.intp)
    pool = b""
    for at, (text, own_starts, own_lengths) in enumerate(used):
        starts[..., at], lengths[..., at] = own_starts + len(pool), own_lengths
        pool += text
    return gather(pool, starts.ravel(), lengths.ravel()).tobytes()
