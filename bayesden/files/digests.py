"""SHA-256 of what was read and written, for a recipe's record."""

import hashlib
import io
from collections.abc import Callable
from typing import Any, BinaryIO, cast

from bayesden.files.inputs import Input


def sha256_of(source: Input) -> str:
    """Of a file, or of a pipe that was spooled."""
    digest = hashlib.sha256()
    for piece in source.pieces(0, source.size or 0):
        digest.update(piece)
    return digest.hexdigest()


def hashed(file: BinaryIO) -> tuple[BinaryIO, Callable[[], str]]:
    """The file to write to, and a function that gives its hash once it is complete."""
    if not file.readable():
        passing = _Passing(file)
        return cast(BinaryIO, passing), passing.digest.hexdigest

    def read_back() -> str:
        file.seek(0)
        return hashlib.file_digest(cast(io.BufferedIOBase, file), "sha256").hexdigest()

    return file, read_back


class _Passing(io.BufferedIOBase):
    """Hashes bytes on their way to a target that cannot be read back. It cannot seek."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.digest = hashlib.sha256()

    def write(self, data: Any) -> int:
        self.digest.update(data)
        count = self._file.write(data)
        self._file.flush()
        return count

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._file.fileno()

    def isatty(self) -> bool:
        return self._file.isatty()
