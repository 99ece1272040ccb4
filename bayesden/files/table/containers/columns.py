"""Tables whose columns have types of their own: arrays, and the base of Parquet and data frames."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError
from bayesden.files.table.kinds import Kind
from bayesden.files.table.pieces import batches
from bayesden.files.table.shape import as_columns
from bayesden.files.table.table import Edits, Header, Table

Array = NDArray[Any]


class ColumnTable(Table):
    """A column holds numbers, datetime64, timedelta64, or else objects with None where empty."""

    def __init__(self, name: str, labels: list[str], columns: Sequence[Array]) -> None:
        if not len(columns) or not len(columns[0]):
            raise BayesdenError("has no rows", file=name)
        units = ["s" if column.dtype.kind == "m" else "" for column in columns]
        header = Header(0 if any(labels) else None, labels, units)
        super().__init__(name, header, np.arange(len(columns[0])))
        self.columns = [x / np.timedelta64(1, "s") if x.dtype.kind == "m" else x for x in columns]

    def raw_cells(self, rows: Integers, index: int) -> Iterator[tuple[slice, bytes]]:
        for batch in batches(len(rows)):
            cells = self.columns[index][rows[batch]]
            if cells.dtype.kind == "M":
                yield batch, b"\0".join(cells.astype("S").tolist())
                continue
            texts = (
                "" if cell is None else str(cell).replace("\0", "?") for cell in cells.tolist()
            )
            yield batch, "\0".join(texts).encode(errors="replace")

    def _read_numbers(self, index: int) -> Floats:
        column = self.columns[index]
        if column.dtype.kind not in "fiub":
            raise BayesdenError(f"column {self.names[index]!r} is not of numbers", file=self.name)
        if np.isinf(column).any():
            raise self.cell_error(int(np.isinf(column).argmax()), index, "is not finite")
        return column.astype(float)

    def edited(self, index: int, values: Floats) -> Array:
        """Whole numbers become float64, and other floats keep their type."""
        old = self.columns[index]
        return np.where(np.isnan(values), old, values).astype(float_type(old))

    def _find_kind(self, index: int) -> Kind:
        kind = super()._find_kind(index)
        is_text = kind is Kind.NUMBER and self.columns[index].dtype.kind not in "fiu"
        return Kind.TEXT if is_text else kind


class ArrayTable(ColumnTable):
    """An array of (rows,) or (rows, columns), or of records."""

    format = "npy"

    def __init__(self, name: str, array: Array) -> None:
        self._array, fields = array, array.dtype.names
        if fields and array.ndim == 1 and all(array[field].ndim == 1 for field in fields):
            super().__init__(name, list(fields), [array[field] for field in fields])
        else:
            columns = list(as_columns(array, name).T)
            super().__init__(name, [""] * len(columns), columns)

    def write(self, file: BinaryIO, edits: Edits) -> None:
        fields = self._array.dtype.names
        old = [self._array[field] for field in fields] if fields else self.columns
        columns = dict(zip(fields or self.names, old, strict=True))
        for at, name in enumerate(list(columns)):
            if at in edits.values:
                columns[name] = self.edited(at, edits.values[at])
        for at, values in edits.deviations.items():
            columns[self.deviation_name(at)] = values.astype(float_type(old[at]))
        write_npy(file, columns, as_records=bool(fields), flat=self._array.ndim == 1)


def float_type(column: Array) -> np.dtype[Any]:
    return column.dtype if column.dtype.kind == "f" else np.dtype(float)


def read_npy(name: str, data: bytes) -> ArrayTable:
    return ArrayTable(name, np.load(io.BytesIO(data), allow_pickle=False))


def write_npy(
    file: BinaryIO, columns: Mapping[str, Array], as_records: bool = False, flat: bool = True
) -> None:
    """A plain array of numbers, unless some column holds other things."""
    parts = [x.astype(str) if x.dtype == object else x for x in columns.values()]
    if as_records or any(part.dtype.kind not in "fiu" for part in parts):
        array: Array = np.rec.fromarrays(
            parts, [*zip(columns, (x.dtype for x in parts), strict=True)]
        )
    else:
        array = parts[0] if flat and len(parts) == 1 else np.column_stack(parts)
    # numpy would write past the file object, straight to its descriptor.
    with warnings.catch_warnings(action="ignore"):  # That names beyond Latin-1 need numpy 1.17.
        np.save(packed := io.BytesIO(), array, allow_pickle=False)
    file.write(packed.getbuffer())
