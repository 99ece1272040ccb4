"""Driving libsndfile through Python callbacks, so that every failed read or write is seen.

Its calls run on a thread of their own. On the main thread, Ctrl-C would be raised inside a
callback, swallowed, and taken for the end of the file. The codec also gets a core that way.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import soundfile

from bayesden.files.audio.audio_input import Metadata
from bayesden.files.audio.encoding import Encoding
from bayesden.files.inputs import Input


class Link(NamedTuple):
    """Bytes that libsndfile decodes as one file, and which of their frames count."""

    start: int
    end: int
    skip: int = 0
    frames: int | None = None
    # So many zeros seem to follow the bytes.
    padding: int = 0


class Compressed(NamedTuple):
    """What walking a file has found. `source` may be a mended copy. See `AudioInput`."""

    source: Input
    links: list[Link]
    metadata: Metadata
    warnings: list[str]
    speakers: int | None = None
    bitrate: float | None = None


def carrier(encoding: Encoding | None) -> tuple[Encoding, str]:
    """The layout in which libsndfile passes such samples unchanged, and soundfile's name for it.

    Its own conversion from floats rounds down.
    """
    if encoding is None or encoding.kind == "float":
        bits = encoding.bits if encoding else 32
        return Encoding("float", bits // 8, bits), f"float{bits}"
    bits = encoding.bits if encoding.kind == "pcm" else 16
    width = 2 if encoding.width <= 2 else 4
    return Encoding("pcm", width, bits), f"int{8 * width}"


class Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read, which fails on FLAC of unknown length and slows MP3."""

    def seekable(self) -> bool:
        return False


class VirtualFile:
    """`transfer` takes a position and a buffer, reads or writes there, and gives the count.

    A callback cannot raise, so its error waits for the end of a `with` block.
    """

    def __init__(self, transfer: Callable[[int, Any], int], size: int = 0) -> None:
        self._transfer, self._size, self._position = transfer, size, 0
        self._error: Exception | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._error:
            raise self._error

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        self._position = max(0, offset + (0, self._position, self._size)[whence])

    def readinto(self, buffer: Any) -> int:
        return self._advance(buffer)

    def write(self, data: bytes) -> int:
        self._advance(data)
        return len(data)

    def _advance(self, buffer: Any) -> int:
        try:
            count = 0 if self._error else self._transfer(self._position, buffer)
        except Exception as error:
            self._error, count = error, 0
        self._position += count
        self._size = max(self._size, self._position)
        return count
