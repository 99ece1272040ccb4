"""Tables whose columns have types of their own: arrays, and the base of Parquet and data frames."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError
from bayesden.files.table.kinds import Kind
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

    def _cells(self, column: int, rows: Integers) -> bytes:
        cells = self.columns[column][rows]
        if cells.dtype.kind == "M":
            return b"\0".join(cells.astype("S").tolist())
        texts = ("" if cell is None else str(cell).replace("\0", "?") for cell in cells.tolist())
        return "\0".join(texts).encode(errors="replace")

    def _numbers(self, column: int) -> Floats:
        values = self.columns[column]
        if values.dtype.kind not in "fiub":
            raise BayesdenError(f"column {self.names[column]!r} is not of numbers", file=self.name)
        if np.isinf(values).any():
            raise self.cell_error(int(np.isinf(values).argmax()), column, "is not finite")
        return values.astype(float)

    def _kind(self, column: int) -> Kind:
        kind = super()._kind(column)
        is_text = kind is Kind.NUMBER and self.columns[column].dtype.kind not in "fiu"
        return Kind.TEXT if is_text else kind

    def typed(self, edits: Edits) -> Edits:
        """The edited columns in full. Whole numbers become float64; floats keep their type."""
        old = self.columns
        values = {at: np.where(np.isnan(x), old[at], x) for at, x in edits.values.items()}
        types = {at: old[at].dtype if old[at].dtype.kind == "f" else float for at in values}
        parts = (values, edits.deviations)
        return Edits(*({at: x.astype(types[at]) for at, x in part.items()} for part in parts))


class ArrayTable(ColumnTable):
    """An array of (rows,) or (rows, columns), or of records."""

    format = "npy"

    def __init__(self, name: str, array: Array) -> None:
        self._fields, self._is_flat = array.dtype.names or (), array.ndim == 1
        self._parts = [array[field] for field in self._fields]
        if {part.ndim for part in self._parts} != {1}:
            self._parts = list(as_columns(array, name).T)
        super().__init__(name, list(self._fields) or [""] * len(self._parts), self._parts)

    def write(self, file: BinaryIO, edits: Edits) -> None:
        values, deviations = self.typed(edits)
        names = self._fields or self.names
        columns = {names[at]: values.get(at, part) for at, part in enumerate(self._parts)}
        columns |= {self.deviation_name(at): x for at, x in deviations.items()}
        write_npy(file, columns, as_records=bool(self._fields), flat=self._is_flat)


def read_npy(name: str, data: bytes) -> ArrayTable:
    return ArrayTable(name, np.load(io.BytesIO(data), allow_pickle=False))


def write_npy(
    file: BinaryIO, columns: Mapping[str, Array], as_records: bool = False, flat: bool = True
) -> None:
    """A plain array of numbers, unless some column holds other things."""
    parts = {name: x.astype(str) if x.dtype == object else x for name, x in columns.items()}
    values = list(parts.values())
    if as_records or any(x.dtype.kind not in "fiu" for x in values):
        array: Array = np.rec.fromarrays(values, [(name, x.dtype) for name, x in parts.items()])
    else:
        array = values[0] if flat and len(values) == 1 else np.column_stack(values)
    # numpy would write past the file object, straight to its descriptor.
    with warnings.catch_warnings(action="ignore"):  # That names beyond Latin-1 need numpy 1.17.
        np.save(packed := io.BytesIO(), array, allow_pickle=False)
    file.write(packed.getbuffer())
