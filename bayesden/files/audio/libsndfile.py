"""Driving libsndfile through Python callbacks, so that every failed read or write is seen."""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

import soundfile

from bayesden.files.audio.encoding import Encoding

Result = TypeVar("Result")

CONTAINERS = {
    "flac": "FLAC",
    "aiff": "AIFF",
    "ogg": "OGG",
    "opus": "OGG",
    "mp3": "MP3",
    "w64": "W64",
    "caf": "CAF",
    "au": "AU",
}
SUBTYPES = {
    "pcm8": "PCM_S8",
    "pcm16": "PCM_16",
    "pcm24": "PCM_24",
    "pcm32": "PCM_32",
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "ulaw": "ULAW",
    "alaw": "ALAW",
}


def carrier(encoding: Encoding) -> tuple[Encoding, str]:
    """The layout in which libsndfile passes such samples unchanged, and soundfile's name for it.

    Its own conversion from floats rounds down, and wraps round in µ-law.
    """
    if encoding.kind == "float":
        return Encoding("float", encoding.width, encoding.bits), encoding.name
    bits = encoding.bits if encoding.kind == "pcm" else 16
    width = 2 if encoding.width <= 2 else 4
    return Encoding("pcm", width, bits), f"int{8 * width}"


class Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read, which fails on FLAC of unknown length and slows MP3."""

    def seekable(self) -> bool:
        return False


class VirtualFile:
    """A position in `size` bytes. A callback cannot raise, so its error waits for `check`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.position = 0
        self._error: Exception | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        self.position = max(0, offset + (0, self.position, self.size)[whence])

    def tell(self) -> int:
        return self.position

    def check(self) -> None:
        if self._error:
            raise self._error

    def attempt(self, action: Callable[[], Result], otherwise: Result) -> Result:
        try:
            return otherwise if self._error else action()
        except Exception as error:
            self._error = error
            return otherwise


class Pending(Generic[Result]):
    """A call that runs on the `LibraryThread`."""

    def __init__(self, call: Callable[[], Result]) -> None:
        self._call = call
        self._error: Exception | None = None
        self._done = threading.Event()

    def run(self) -> None:
        try:
            self._value = self._call()
        except Exception as error:
            self._error = error
        self._done.set()

    def result(self) -> Result:
        self._done.wait()
        if self._error:
            raise self._error
        return self._value


class LibraryThread:
    """Runs libsndfile's calls in order, away from the main thread.

    There, Ctrl-C would be raised inside a callback, swallowed, and taken for the end of the file.
    The codec also gets a core of its own. Unlike an executor's, this thread is not joined at exit,
    when it may be waiting on a pipe.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[Pending[Any] | None] = SimpleQueue()
        self._stopped = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, call: Callable[[], Result]) -> Pending[Result]:
        if self._stopped:
            raise ValueError("the audio file is closed")
        pending = Pending(call)
        self._calls.put(pending)
        return pending

    def stop(self, wait: bool) -> None:
        self._stopped = True
        self._calls.put(None)
        if wait:
            self._thread.join()

    def _serve(self) -> None:
        while pending := self._calls.get():
            pending.run()
