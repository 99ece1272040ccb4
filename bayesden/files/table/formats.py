"""The formats that a table comes in. Imports nothing heavy, so that `--help` can list them."""

import re

_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat")
EXTENSIONS_OF_TABLES = {
    "csv": _TEXT,
    **{
        f"csv.{end}": tuple(f"{text}.{end}" for text in _TEXT) for end in ("gz", "bz2", "xz", "zip")
    },
    "xlsx": (".xlsx", ".xlsm"),
    "parquet": (".parquet", ".pq"),
    "npy": (".npy",),
}
TABLE_FORMATS = tuple(EXTENSIONS_OF_TABLES)

# A workbook is a zip archive too.
_SIGNATURES = {
    "csv.gz": rb"\x1f\x8b\x08",
    "csv.bz2": rb"BZh[1-9]1AY&SY",
    "csv.xz": rb"\xfd7zXZ\0",
    "csv.zip": rb"PK\3\4",
    "parquet": rb"PAR1\x15",
    "npy": rb"\x93NUMPY",
}


def binary_table_format(head: bytes) -> str | None:
    """The format of a table that begins with these bytes, unless it is plain text."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head)), None)
