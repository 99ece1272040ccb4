"""New CSV files: UTF-8, commas and decimal points."""

from collections.abc import Iterable, Mapping, Sequence
from typing import BinaryIO, TypeAlias

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.files.table.pieces import Pieces, batches, from_numbers, from_texts, interleave

Column: TypeAlias = Floats | Integers | Sequence[str]


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will show as it is, and not run as a formula."""
    runs = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if runs else text


def text_cell(text: str, delimiter: str = ",") -> bytes:
    """A cell that holds `text`, whichever of the usual delimiters a spreadsheet splits at."""
    text = spreadsheet_text(text)
    if text.startswith("#") or any(mark in text for mark in delimiter + ',;\t"\r\n'):
        text = '"' + text.replace('"', '""') + '"'
    # A file name that is not UTF-8 reaches us with surrogates in it.
    return text.encode(errors="backslashreplace")


def write_columns(file: BinaryIO, columns: Mapping[str, Column], header: bool = True) -> None:
    """Write columns of one length. Numbers read back exactly, and NaN is an empty cell."""
    if header:
        _write_header(file, columns)
    _write_rows(file, list(columns.values()))


def _write_header(file: BinaryIO, names: Iterable[str]) -> None:
    file.write(b",".join(map(text_cell, names)) + b"\n")


def _write_rows(file: BinaryIO, columns: Sequence[Column]) -> None:
    (row_count,) = {len(column) for column in columns}
    separators = [from_texts([b","])] * (len(columns) - 1) + [from_texts([b"\n"])]
    for rows in batches(row_count):
        cells = [_cells(column[rows]) for column in columns]
        file.write(interleave([x for pair in zip(cells, separators, strict=True) for x in pair]))


def _cells(column: Column) -> Pieces:
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiu":
        return from_numbers(column)
    written = {text: text_cell(str(text)) for text in set(column)}
    return from_texts([written[text] for text in column])
