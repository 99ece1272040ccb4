"""Compressed text."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, BinaryIO

from bayesden.errors import BayesdenError
from bayesden.files.inputs import MAX_TABLE_BYTES, check_table_size
from bayesden.files.table.formats import reading_as

if TYPE_CHECKING:
    from zipfile import ZipFile

_MODULES = {"csv.gz": "gzip", "csv.bz2": "bz2", "csv.xz": "lzma"}
# A file that unpacks to more is measured first, so that one past the limit takes no memory.
_UNMEASURED_BYTES = 1 << 27
# Noisy digits pack no better at higher levels, which take several times as long.
_LEVEL = 1


def open_zip(data: bytes) -> "ZipFile":
    from zipfile import ZipFile

    archive = ZipFile(io.BytesIO(data))
    check_table_size(sum(member.file_size for member in archive.infolist()))
    return archive


def is_workbook(data: bytes) -> bool:
    with reading_as("zip"):
        return "xl/workbook.xml" in open_zip(data).namelist()


def unpack(data: bytes, format: str) -> bytes:
    if format == "csv.zip":
        archive = open_zip(data)
        names = [x for x in archive.namelist() if not x.endswith("/") and "__MACOSX/" not in x]
        if len(names) != 1 or names[0].endswith(".npy"):
            raise BayesdenError(
                "is an archive, but neither an .xlsx workbook nor one file of text",
                "unpack it, or save it as .xlsx or CSV",
            )
        return archive.read(names[0])
    with import_module(_MODULES[format]).open(io.BytesIO(data)) as file:
        text = file.read(_UNMEASURED_BYTES)
        check_table_size(file.seek(MAX_TABLE_BYTES + 1))
        if file.tell() > len(text):
            file.seek(len(text))
            text += file.read()
        return text


@contextmanager
def packing(file: BinaryIO, format: str, name: str) -> Iterator[Any]:
    """What is written goes to `file` in this format, with no date that would change its bytes."""
    with ExitStack() as closing:
        if format == "csv.zip":
            from zipfile import ZIP_DEFLATED, ZipFile

            archive = closing.enter_context(ZipFile(file, "w", ZIP_DEFLATED, compresslevel=_LEVEL))
            member = os.path.basename(name).split(".")[0] + ".csv"
            yield closing.enter_context(archive.open(member, "w", force_zip64=True))
        elif format == "csv.gz":
            from gzip import GzipFile

            yield closing.enter_context(GzipFile("", "wb", _LEVEL, file, mtime=0))
        elif format in _MODULES:
            level = {"preset" if format == "csv.xz" else "compresslevel": _LEVEL}
            yield closing.enter_context(import_module(_MODULES[format]).open(file, "wb", **level))
        else:
            yield file
