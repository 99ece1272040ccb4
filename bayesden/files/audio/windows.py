"""Parts of an input as files, and searching them."""

import io
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from bayesden.files.inputs import Input

# A search mostly ends soon. A match is at most `_OVERLAP` bytes long.
_STEP, _OVERLAP = 4096, 16


class Seekable(io.RawIOBase):
    """A position in `size` bytes."""

    def __init__(self, size: int) -> None:
        self.size, self.position = size, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position


class Window(Seekable):
    """Each has a position of its own, so that several passes can read one input."""

    def __init__(self, source: Input, start: int, end: int) -> None:
        super().__init__(end - start)
        self._source, self._start = source, start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self.size - self.position))
        data = self._source.read(self._start + self.position, count) if count else b""
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def buffered(source: Input, end: int) -> BinaryIO:
    return cast(BinaryIO, io.BufferedReader(Window(source, 0, end), 16 * _STEP))


def find_all(source: Input, pattern: re.Pattern[bytes], start: int, end: int) -> Iterator[int]:
    for offset in range(start, end, _STEP):
        matches = pattern.finditer(source.read(offset, min(_STEP + _OVERLAP, end - offset)))
        yield from (offset + match.start() for match in matches if match.start() < _STEP)
