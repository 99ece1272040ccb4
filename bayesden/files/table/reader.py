"""Bytes to a table of named columns, in whichever format they are."""

from bayesden.errors import BayesdenError, UsageError, naming
from bayesden.files.table.containers.archives import is_workbook, unpack
from bayesden.files.table.delimited.cells import find_line_ends, split_cells
from bayesden.files.table.delimited.delimiter import find_delimiter, given_delimiter
from bayesden.files.table.delimited.table import DelimitedTable
from bayesden.files.table.delimited.text import decode
from bayesden.files.table.formats import binary_table_format, reading_as
from bayesden.files.table.table import Table

__all__ = ["Table", "read_table"]

_DECIMALS = {".": ".", ",": ",", "point": ".", "dot": ".", "comma": ","}


def read_table(
    data: bytes,
    name: str,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Find the table in `data`. `name` is the file's, for errors; the options are found if None."""
    if decimal is not None and decimal not in _DECIMALS:
        raise UsageError(f"--decimal {decimal!r} is not a decimal mark", "give . or ,")
    decimal = decimal and _DECIMALS[decimal]
    delimiter = None if delimiter is None else given_delimiter(delimiter)
    format = binary_table_format(data) or "csv"
    with naming(name):
        if format == "xls":
            problem = "is an old or a password-protected Office file"
            raise BayesdenError(problem, "save it as .xlsx or CSV")
        if format == "csv.zip" and is_workbook(data):
            with reading_as("xlsx"):
                from bayesden.files.table.containers.workbook import Workbook

                return Workbook(name, data, decimal)
        with reading_as(format):
            if format == "parquet":
                from bayesden.files.table.containers.parquet import ParquetTable

                return ParquetTable(name, data)
            if format == "npy":
                from bayesden.files.table.containers.columns import read_npy

                return read_npy(name, data)
            data = data if format == "csv" else unpack(data, format)
        if not data:
            raise BayesdenError("the file is empty")
        text = decode(data, encoding)
        line_ends = find_line_ends(text.body)
        delimiter = delimiter or find_delimiter(text.body, line_ends, decimal)
        table = DelimitedTable(name, text, split_cells(text.body, line_ends, delimiter), decimal)
        table.format = format
        return table
