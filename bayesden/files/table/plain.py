"""New CSV files: UTF-8, commas and decimal points."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import orjson

from bayesden.arrays import Floats, Integers

Column: TypeAlias = Floats | Integers | Sequence[str]

_ROWS_AT_ONCE = 4096
# What is not finite, by its sign.
_WORDS = np.array([b"", b"inf", b"-inf"], object)


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will show as it is, and not run as a formula."""
    runs = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if runs else text


def text_cell(text: str, delimiter: str = ",") -> bytes:
    """A cell that holds `text`, whichever of the usual delimiters a spreadsheet splits at."""
    text = spreadsheet_text(text)
    if text.startswith("#") or not set(text).isdisjoint(delimiter + ',;\t"\r\n'):
        text = '"' + text.replace('"', '""') + '"'
    # A file name that is not UTF-8 reaches us with surrogates in it.
    return text.encode(errors="backslashreplace")


def spell_numbers(values: Floats | Integers) -> bytes:
    """`1.5,2` or `1.5,2],[3,4`: the shortest text that reads back as each value. NaN is empty."""
    # orjson formats floats 18 times as fast as repr does. It writes null for NaN and infinity.
    listed = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    words = tuple(_WORDS[np.nan_to_num(np.sign(values[~np.isfinite(values)])).astype(int)])
    listed = listed[values.ndim : -values.ndim]
    return listed.replace(b"null", b"%b") % words if words else listed


def write_columns(file: BinaryIO, columns: Mapping[str, Column], header: bool = True) -> None:
    """Write columns of one length. Numbers read back exactly, and NaN is an empty cell."""
    if header:
        file.write(b",".join(map(text_cell, columns)) + b"\n")
    (row_count,) = {len(column) for column in columns.values()}
    for start in range(0, row_count, _ROWS_AT_ONCE):
        parts = _row_parts([column[start : start + _ROWS_AT_ONCE] for column in columns.values()])
        file.write(b"\n".join(map(b",".join, zip(*parts, strict=True))) + b"\n")


def _row_parts(columns: list[Any]) -> Iterator[list[bytes]]:
    """Each row's text for a column of text, or for neighbouring columns of one number type."""
    for kind, neighbours in groupby(columns, _number_type):
        if kind:
            yield spell_numbers(np.array(list(neighbours)).T).split(b"],[")
            continue
        for column in neighbours:
            written = {text: text_cell(str(text)) for text in set(column)}
            yield list(map(written.__getitem__, column))


def _number_type(column: Column) -> str:
    return column.dtype.str if isinstance(column, np.ndarray) and column.dtype.kind in "fiu" else ""
