"""A table with new values, in its own format or in another."""

import os
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any, BinaryIO

import numpy as np

from bayesden.errors import BayesdenError
from bayesden.files.table.containers.columns import Array, ColumnTable, write_npy
from bayesden.files.table.delimited.table import DelimitedTable
from bayesden.files.table.formats import COMPRESSORS, using_library
from bayesden.files.table.kinds import Kind
from bayesden.files.table.plain import write_columns
from bayesden.files.table.table import Edits, Table

# Noisy digits pack no better at higher levels, which take several times as long.
_LEVEL = 1


def write_table(file: BinaryIO, table: Table, edits: Edits, format: str) -> None:
    own, wanted = (name.partition(".")[0] for name in (table.format, format))
    with ExitStack() as closing, using_library(wanted):
        file = _packing(file, format, table.name, closing)
        if wanted == own:
            table.write(file, edits)
            return
        columns = _converted(table, edits)
        if wanted == "xlsx":
            from bayesden.files.table.containers.workbook import write_xlsx

            write_xlsx(file, columns)
        elif wanted == "parquet":
            from bayesden.files.table.containers.parquet import write_parquet

            write_parquet(file, columns)
        elif wanted == "npy":
            write_npy(file, columns)
        else:
            write_columns(file, {name: _for_text(x) for name, x in columns.items()})
    if isinstance(table, DelimitedTable) and table.has_other_rows:
        table.warnings.append(f"headings, comments and footers are left out of the {wanted} file")


def _packing(file: BinaryIO, format: str, name: str, closing: ExitStack) -> Any:
    """What is written to it goes to `file`, with no date that would change its bytes."""
    if format == "csv.zip":
        from zipfile import ZIP_DEFLATED, ZipFile

        archive = closing.enter_context(ZipFile(file, "w", ZIP_DEFLATED, compresslevel=_LEVEL))
        member = os.path.basename(name).split(".")[0] + ".csv"
        return closing.enter_context(archive.open(member, "w", force_zip64=True))
    if format not in COMPRESSORS:
        return file
    module = import_module(COMPRESSORS[format])
    if format == "csv.gz":
        return closing.enter_context(module.GzipFile("", "wb", _LEVEL, file, mtime=0))
    level = {"preset" if format == "csv.xz" else "compresslevel": _LEVEL}
    return closing.enter_context(module.open(file, "wb", **level))


def _converted(table: Table, edits: Edits) -> dict[str, Array]:
    columns = {}
    for at, name in enumerate(table.names):
        if (new := edits.values.get(at)) is not None:
            columns[name] = np.where(np.isnan(new), table.numbers(at), new)
        elif isinstance(table, ColumnTable):
            columns[name] = table.columns[at]
        elif table.header.labels[at] or table.kind(at) is not Kind.MISSING:
            columns[name] = _typed(table, at)
    return columns | {table.deviation_name(at): x for at, x in edits.deviations.items()}


def _typed(table: Table, column: int) -> Array:
    """A column of text as numbers, unless they lose leading zeros, or an ID's last digits."""
    padded = any(cell[0] == "0" and cell[1:2].isdigit() for cell in table.sample(column))
    with suppress(BayesdenError):
        if table.kind(column) is Kind.NUMBER and not padded:
            values = table.numbers(column)
            if (values % 1).any():
                return values
            if np.abs(values).max() < 2**53:
                return values.astype(np.int64)
    return np.array(table.texts(column), object)


def _for_text(column: Array) -> Array:
    if column.dtype.kind in "fiu":
        return column
    cells = column.astype(str) if column.dtype.kind == "M" else column
    return np.array(["" if x is None else str(x) for x in cells], object)
