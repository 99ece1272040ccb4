"""Where libsndfile's output goes, and what is changed on the way."""

import os
from typing import BinaryIO

from bayesden.files.audio import aiff, flac, ogg
from bayesden.files.audio.libsndfile import VirtualFile
from bayesden.files.outputs import writing


class Sink(VirtualFile):
    """Stores the bytes as they come. libsndfile itself would overlook a failure in the last."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(0)
        self.abandoned = False
        self.frames = 0
        self.start = file.tell() if file.seekable() else None
        self.file, self.name = file, name

    def write(self, data: bytes) -> int:
        if not self.abandoned:
            self.attempt(lambda: self._store(data), None)
        self.position += len(data)
        self.size = max(self.size, self.position)
        return len(data)

    def _store(self, data: bytes) -> None:
        if self.position == self.size:
            self._append(data)
        elif self.start is not None:
            with writing(self.name):
                self.file.seek(self.start + self.position)
                self.file.write(data)
                self.file.seek(0, os.SEEK_END)

    def _append(self, data: bytes) -> None:
        with writing(self.name):
            self.file.write(data)
            if self.start is None:
                self.file.flush()


class AiffSink(Sink):
    """Mends the length each time that the header is written."""

    def __init__(self, file: BinaryIO, name: str, frame_bytes: int) -> None:
        super().__init__(file, name)
        self._frame_bytes = frame_bytes

    def _store(self, data: bytes) -> None:
        if self.position == 0:
            data = aiff.with_true_length(data, self.frames, self.frames * self._frame_bytes)
        super()._store(data)


class OggSink(Sink):
    """Replaces the random serial number, so that one command always writes the same bytes."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file, name)
        self._unsent = bytearray()

    def _append(self, data: bytes) -> None:
        self._unsent += data
        for page in ogg.take_pages(self._unsent):
            super()._append(bytes(ogg.with_serial(page, 1)))


class FlacSink(Sink):
    """Puts the input's metadata in, after the first block: the only one that the encoder revisits.

    The encoder writes each block and each frame in one call.
    """

    def __init__(self, file: BinaryIO, name: str, kept: list[bytes], frames: int | None) -> None:
        super().__init__(file, name)
        self._kept, self._frames = kept, frames
        self._head: bytes | None = b""

    def _append(self, data: bytes) -> None:
        if self._head is None:
            super()._append(data)
        elif data.startswith(flac.FRAME_SYNC):
            super()._append(flac.new_head(self._head, self._kept, self._frames, self.name) + data)
            self._head = None
        else:
            self._head += data
