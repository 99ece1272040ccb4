"""A table with new values, in its own format or in another."""

from contextlib import suppress
from typing import BinaryIO

import numpy as np

from bayesden.errors import BayesdenError
from bayesden.files.table.containers.archives import packing
from bayesden.files.table.containers.columns import Array, ColumnTable, write_npy
from bayesden.files.table.formats import needing_library
from bayesden.files.table.kinds import Kind
from bayesden.files.table.plain import write_columns
from bayesden.files.table.table import Edits, Table

# Whole numbers below this are exact in a float64. Longer ones, such as IDs, stay text.
_EXACT = 2**53


def write_table(file: BinaryIO, table: Table, edits: Edits, format: str | None) -> None:
    format = format or table.format
    own, wanted = (name.partition(".")[0] for name in (table.format, format))
    with packing(file, format, table.name) as target, needing_library(wanted):
        if wanted == own:
            table.write(target, edits)
            return
        columns = _converted(table, edits)
        if wanted == "xlsx":
            from bayesden.files.table.containers.workbook import write_xlsx

            write_xlsx(target, columns)
        elif wanted == "parquet":
            from bayesden.files.table.containers.parquet import write_parquet

            write_parquet(target, columns)
        elif wanted == "npy":
            write_npy(target, columns)
        else:
            write_columns(target, {name: _for_text(x) for name, x in columns.items()})
    if table.has_other_rows:
        table.warnings.append(f"headings, comments and footers are left out of the {wanted} file")


def _converted(table: Table, edits: Edits) -> dict[str, Array]:
    columns = {}
    for at, name in enumerate(table.names):
        if at in edits.values:
            columns[name] = np.where(
                np.isnan(edits.values[at]), table.numbers(at), edits.values[at]
            )
        elif isinstance(table, ColumnTable):
            columns[name] = table.columns[at]
        elif table.header.labels[at] or table.kind(at) is not Kind.MISSING:
            columns[name] = _typed(table, at)
    return columns | {table.deviation_name(at): x for at, x in edits.deviations.items()}


def _typed(table: Table, column: int) -> Array:
    """A column of text as numbers, if that loses nothing."""
    padded = any(cell[0] == "0" and cell[1:2].isdigit() for cell in table.sample(column))
    with suppress(BayesdenError):
        if table.kind(column) is Kind.NUMBER and not padded:
            values = table.numbers(column)
            if not (values % 1 == 0).all():
                return values
            if np.abs(values).max() < _EXACT:
                return values.astype(np.int64)
    return np.array(table.texts(column), object)


def _for_text(column: Array) -> Array:
    if column.dtype.kind in "fiu":
        return column
    cells = column.astype(str) if column.dtype.kind == "M" else column
    return np.array(["" if x is None else str(x) for x in cells], object)
