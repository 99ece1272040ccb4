"""The formats that a table comes in. Imports nothing heavy, so that `--help` can list them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from bayesden.errors import BayesdenError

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
# The module of the standard library for each.
COMPRESSORS = {"csv.gz": "gzip", "csv.bz2": "bz2", "csv.xz": "lzma"}

# A workbook is a zip archive too.
_SIGNATURES = {
    "csv.gz": rb"\x1f\x8b\x08",
    "csv.bz2": rb"BZh[1-9]1AY&SY",
    "csv.xz": rb"\xfd7zXZ\x00",
    "csv.zip": rb"PK\x03\x04",
    "parquet": rb"PAR1\x15",
    "npy": rb"\x93NUMPY",
    "xls": rb"\xd0\xcf\x11\xe0",
}


def binary_table_format(head: bytes) -> str | None:
    """The format of a table that begins with these bytes, unless it is plain text."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head)), None)


@contextmanager
def using_library(format: str, damage: type[Exception] = ImportError) -> Iterator[None]:
    """Names a library that is missing. An error of the type `damage` is the file's fault."""
    try:
        yield
    except BayesdenError:
        raise
    except ImportError as error:
        remedy = "in bayesden's folder, run: pip install '.[tables]'"
        raise BayesdenError(f"{format} needs {error.name}, which is missing", remedy) from None
    except damage as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise BayesdenError(f"cannot be read as {format}: {reason}", "save it again") from None
