"""New CSV files: UTF-8, commas and decimal points."""

from collections.abc import Iterable, Mapping, Sequence
from typing import BinaryIO

import numpy as np

from bayesden.arrays import Block, Floats, Integers


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will show as it is, and not run as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _quoted(text: str) -> str:
    text = spreadsheet_text(text)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',;"\r\n\t') else text


def write_columns(
    file: BinaryIO, columns: Mapping[str, Floats | Integers | Sequence[str]], header: bool = True
) -> None:
    if header:
        file.write((",".join(map(_quoted, columns)) + "\n").encode())
    cells = [
        ["" if x != x else str(x) for x in column]
        if isinstance(column, np.ndarray)
        else [_quoted(text) for text in column]
        for column in columns.values()
    ]
    file.write("".join(",".join(row) + "\n" for row in zip(*cells, strict=True)).encode())


def write_samples(
    file: BinaryIO, blocks: Iterable[Block], rate: float, names: Sequence[str]
) -> None:
    write_columns(file, {name: [] for name in ["time", *names]})
    done = 0
    for block in blocks:
        time = (done + np.arange(block.shape[1])) / rate
        write_columns(file, {"time": time, **dict(zip(names, block, strict=True))}, header=False)
        done += block.shape[1]
