"""Bytes to a table of named columns, in whichever format they are."""

import io
from importlib import import_module

from bayesden.errors import BayesdenError, UsageError, naming
from bayesden.files.inputs import MAX_TABLE_BYTES, check_table_size
from bayesden.files.table.containers.columns import read_npy
from bayesden.files.table.delimited.delimiter import given_delimiter
from bayesden.files.table.delimited.table import DelimitedTable
from bayesden.files.table.formats import COMPRESSORS, binary_table_format, using_library
from bayesden.files.table.table import Table

__all__ = ["Table", "read_table"]

_DECIMALS = {".": ".", ",": ",", "point": ".", "dot": ".", "comma": ",", None: None}
# A file that unpacks to more is measured first, so that one past the limit takes no memory.
_UNMEASURED_BYTES = 1 << 27


def read_table(
    data: bytes,
    name: str,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Find the table in `data`. `name` is the file's, for errors; the options are found if None."""
    if decimal not in _DECIMALS:
        raise UsageError(f"--decimal {decimal!r} is not a decimal mark", "give . or ,")
    delimiter = None if delimiter is None else given_delimiter(delimiter)
    format = binary_table_format(data) or "csv"
    with naming(name):
        # On a damaged file, the libraries raise errors of any type.
        with using_library(format, damage=Exception):
            content = _unpacked(data, format, name, _DECIMALS[decimal])
        if isinstance(content, Table):
            return content
        table = DelimitedTable(name, content, delimiter, _DECIMALS[decimal], encoding)
        table.format = format
        return table


def _unpacked(data: bytes, format: str, name: str, decimal: str | None) -> Table | bytes:
    """The table, or the text that holds it."""
    if format == "xls":
        problem = "is an old or a password-protected Office file"
        raise BayesdenError(problem, "save it as .xlsx or CSV")
    if format == "npy":
        return read_npy(name, data)
    if format == "parquet":
        from bayesden.files.table.containers.parquet import ParquetTable

        return ParquetTable(name, data)
    if format == "csv.zip":
        from zipfile import ZipFile

        archive = ZipFile(io.BytesIO(data))
        check_table_size(sum(member.file_size for member in archive.infolist()))
        names = [x for x in archive.namelist() if not x.endswith("/") and "__MACOSX/" not in x]
        if "xl/workbook.xml" in names:
            with using_library("xlsx", damage=Exception):
                from bayesden.files.table.containers.workbook import Workbook

                return Workbook(name, data, decimal)
        if len(names) != 1 or names[0].endswith(".npy"):
            problem = "is an archive, but neither an .xlsx workbook nor one file of text"
            raise BayesdenError(problem, "unpack it, or save it as .xlsx or CSV")
        return archive.read(names[0])
    if format in COMPRESSORS:
        with import_module(COMPRESSORS[format]).open(io.BytesIO(data)) as file:
            data = file.read(_UNMEASURED_BYTES)
            check_table_size(file.seek(MAX_TABLE_BYTES + 1))
            file.seek(len(data))
            return data + file.read()
    return data
