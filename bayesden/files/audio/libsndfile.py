"""Driving libsndfile through Python callbacks, so that every failed read or write is seen.

Its calls run on a thread of their own. On the main thread, Ctrl-C would be raised inside a
callback, swallowed, and taken for the end of the file. The codec also gets a core that way.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import soundfile

from bayesden.files.audio.audio_input import Metadata
from bayesden.files.audio.encoding import Encoding
from bayesden.files.audio.windows import Seekable
from bayesden.files.inputs import Input


class Link(NamedTuple):
    """Bytes that libsndfile decodes as one file, and which of their frames count."""

    start: int
    end: int
    skip: int = 0
    frames: int | None = None


class Compressed(NamedTuple):
    """What walking a file has found. `source` may be a mended copy. See `AudioInput`."""

    source: Input
    links: list[Link]
    metadata: Metadata
    warnings: list[str]
    frames: int | None = None
    speakers: int | None = None
    bitrate: float | None = None
    # For each of our channels, the decoder's.
    places: list[int] | None = None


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


class Callbacks:
    """A file for libsndfile. A callback cannot raise, so its error waits for `check`."""

    def __init__(self, file: Seekable) -> None:
        self._file = file
        self._error: Exception | None = None
        self.seek, self.tell = file.seek, file.tell

    def readinto(self, buffer: Any) -> int:
        return self._attempt(lambda: self._file.readinto(buffer) or 0)

    def write(self, data: bytes) -> int:
        self._attempt(lambda: self._file.write(data) or 0)
        return len(data)

    def check(self) -> None:
        if self._error:
            raise self._error

    def _attempt(self, action: Callable[[], int]) -> int:
        try:
            return 0 if self._error else action()
        except Exception as error:
            self._error = error
            return 0
