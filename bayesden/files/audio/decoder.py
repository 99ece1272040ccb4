"""One libsndfile decoder over a span of an input."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import soundfile

from bayesden.arrays import Block
from bayesden.files.audio.audio_input import block_frames, check_shape, unreadable
from bayesden.files.audio.encoding import ENCODINGS
from bayesden.files.audio.libsndfile import (
    SUBTYPES,
    LibraryThread,
    Sequential,
    VirtualFile,
    carrier,
)
from bayesden.files.audio.mp3 import ID3V1_BYTES
from bayesden.files.audio.ogg import WAV_CHANNEL_PLACES
from bayesden.files.inputs import Input

# Stands for the end of a pipe. libsndfile's count of frames is even larger where it knows none.
ENDLESS = 1 << 60

_LOSSLESS = {subtype: ENCODINGS[name] for name, subtype in SUBTYPES.items()} | {
    "PCM_U8": ENCODINGS["pcm8"],
    "ALAC_16": ENCODINGS["pcm16"],
    "ALAC_20": ENCODINGS["pcm24"],
    "ALAC_24": ENCODINGS["pcm24"],
    "ALAC_32": ENCODINGS["pcm32"],
}
# A read returns only when it is full, so a live pipe gets short ones.
_PIPE_FRAMES = 8192


@dataclass(frozen=True)
class Span:
    """Bytes shown to libsndfile as a whole file, with `patch` in place at `patch_at`.

    Only MP3 has a `told_size` other than the true one.
    """

    start: int
    end: int
    told_size: int | None = None
    patch_at: int = 0
    patch: bytes = b""


class Decoder:
    def __init__(self, source: Input, span: Span, thread: LibraryThread) -> None:
        self._source, self._thread = source, thread
        self._bytes = _SpanFile(source, span)
        self._done = 0
        self._exhausted = False
        self.span = span
        with self._failing("is in no format that can be read here"):
            self.sound = thread.submit(lambda: Sequential(self._bytes)).result()
        self._bytes.opening = False
        check_shape(source.name, self.sound.samplerate, self.sound.channels)
        self.declared: int | None = self.sound.frames if self.sound.frames < ENDLESS else None
        self.encoding = _LOSSLESS.get(self.sound.subtype)
        self.carrier, self._dtype = carrier(self.encoding or ENCODINGS["float32"])

    @property
    def offset(self) -> int:
        """How far the input has been read."""
        return self.span.start + self._bytes.position

    def blocks(self) -> Iterator[Block]:
        """Each block is decoded while the caller works on the last."""
        pending = self._thread.submit(self._read)
        while (block := pending.result()).size:
            pending = self._thread.submit(self._read)
            yield block

    def _read(self) -> Block:
        channels = self.sound.channels
        count = block_frames(channels, self.carrier.dtype)
        count = min(count, _PIPE_FRAMES if self._source.size is None else ENDLESS)
        # Asked for more than there is, the FLAC decoder stumbles over a tag after the audio.
        count = min(count, self.sound.frames - self._done)
        seconds = self._done / self.sound.samplerate
        with self._failing(f"is damaged or cut short soon after {seconds:.1f} s"):
            frames = self._read_mp3(count) if self.span.told_size else self._read_frames(count)
        self._source.release(self.offset)
        self._done += len(frames)
        block = self.carrier.decode(frames.ravel().view("u1").data, channels)
        if self.sound.format == "OGG" and channels in WAV_CHANNEL_PLACES:
            return block[WAV_CHANNEL_PLACES[channels]]
        return block

    def _read_frames(self, count: int) -> np.ndarray[Any, Any]:
        return self.sound.read(count, self._dtype, always_2d=True)

    def _read_mp3(self, count: int) -> np.ndarray[Any, Any]:
        """MP3s often end inside a frame. The decoder then fails without saying what it decoded."""
        frames = np.full((0 if self._exhausted else count, self.sound.channels), np.nan, "f4")
        try:
            return self.sound.read(out=frames) if frames.size else frames
        except soundfile.LibsndfileError:
            if self.offset < self.span.end:
                raise
            self._exhausted = True
            return frames[~np.isnan(frames[:, 0])]

    @contextmanager
    def _failing(self, problem: str) -> Iterator[None]:
        try:
            yield
        except soundfile.LibsndfileError as error:
            raise unreadable(self._source.name, problem) from error
        finally:
            self._bytes.check()


class _SpanFile(VirtualFile):
    def __init__(self, source: Input, span: Span) -> None:
        super().__init__(span.told_size or span.end - span.start)
        self._source, self._span = source, span
        self.opening = True

    def read(self, count: int) -> bytes:
        data = self.attempt(lambda: self._at(self._span.start + self.position, count), b"")
        self.position += len(data)
        return data

    def _at(self, offset: int, count: int) -> bytes:
        span = self._span
        if self.opening and span.told_size and self.position == self.size - ID3V1_BYTES:
            return bytes(count)  # The MP3 decoder looks for a tag at the end that it was told.
        if offset >= span.end:
            return b""
        data = self._source.read(offset, min(count, span.end - offset))
        place = span.patch_at - offset
        if -len(span.patch) < place < len(data):
            rest = data[place + len(span.patch) :]
            return (data[: max(place, 0)] + span.patch[max(-place, 0) :] + rest)[: len(data)]
        return data
