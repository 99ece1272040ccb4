"""Parquet files, through pyarrow."""

import json
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bayesden.files.inputs import check_table_size
from bayesden.files.table.containers.columns import Array, ColumnTable
from bayesden.files.table.table import Edits

_BATCH_ROWS = 16384


class ParquetTable(ColumnTable):
    format = "parquet"

    def __init__(self, name: str, data: bytes) -> None:
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        groups = [about.row_group(at) for at in range(about.num_row_groups)]
        check_table_size(sum(group.total_byte_size for group in groups))
        check_table_size(about.num_rows * about.num_columns * np.dtype(float).itemsize)
        # A long text that is stored once may stand in every row.
        parts, size = [], 0
        for part in file.iter_batches(_BATCH_ROWS):
            check_table_size(size := size + part.nbytes)
            parts.append(part)
        self._table = pa.Table.from_batches(parts, file.schema_arrow)
        names = self._table.column_names
        labels = ["" if name.startswith("__index_level_") else name for name in names]
        super().__init__(name, labels, [_to_numpy(column) for column in self._table.columns])
        codec = groups[0].column(0).compression
        self._compression = "NONE" if codec == "UNCOMPRESSED" else codec
        index = (self._table.schema.pandas_metadata or {}).get("index_columns", [])
        self.index_columns = frozenset(at for at, name in enumerate(names) if name in index)

    def write(self, file: BinaryIO, edits: Edits) -> None:
        table, (values, deviations) = self._table, self.typed(edits)
        for at, new in values.items():
            column = pa.array(new, mask=table.column(at).is_null().to_numpy() & np.isnan(new))
            table = table.set_column(at, table.field(at).with_type(column.type), column)
        retyped = {
            table.field(at).name for at in values if table.field(at) != self._table.field(at)
        }
        for at, new in deviations.items():
            table = table.append_column(self.deviation_name(at), pa.array(new, from_pandas=True))
        # pandas would turn such columns back into whole numbers.
        if retyped and (about := table.schema.pandas_metadata):
            for entry in about["columns"]:
                if entry.get("field_name") in retyped:
                    entry.update(pandas_type="float64", numpy_type="float64", metadata=None)
            metadata = table.schema.metadata | {b"pandas": json.dumps(about)}
            table = table.replace_schema_metadata(metadata)
        _write(file, table, compression=self._compression)


def write_parquet(file: BinaryIO, columns: Mapping[str, Array]) -> None:
    _write(file, pa.table({name: pa.array(x, from_pandas=True) for name, x in columns.items()}))


def _write(file: BinaryIO, table: Any, **options: str) -> None:
    pq.write_table(table, packed := pa.BufferOutputStream(), **options)
    file.write(packed.getvalue())


def _to_numpy(column: Any) -> Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    return column.to_numpy()
