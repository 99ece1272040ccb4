"""Decoding FLAC, Ogg, MP3 and compressed WAV with libsndfile, and checking its lengths.

Its calls run on a thread of their own. On the main thread, Ctrl-C would be raised inside one of its
callbacks, swallowed, and taken for the end of the file. The codec also gets a core that way.
"""

import os
import re
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import soundfile

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.files.audio import audio_input
from bayesden.files.audio.audio_input import AudioInput, Metadata, block_frames, length_warning
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.inputs import ENDLESS, Input

_LOSSLESS = {
    "PCM_S8": "pcm8", "PCM_U8": "pcm8", "PCM_16": "pcm16", "PCM_24": "pcm24", "PCM_32": "pcm32",
    "ALAC_16": "pcm16", "ALAC_20": "pcm24", "ALAC_24": "pcm24", "ALAC_32": "pcm32",
    "FLOAT": "float32", "DOUBLE": "float64", "ULAW": "ulaw", "ALAW": "alaw",
}  # fmt: skip
# A read returns only when it is full, so a pipe gets short ones.
_PIPE_FRAMES = 8192
# FLAC's decoder reads no further ahead than this.
_READ_AHEAD = 1 << 16
# Fewer unread bytes than this are a tag or padding.
_SHORT_TAG = 1 << 10


class Part(NamedTuple):
    """Bytes that libsndfile decodes as one file, and which of their frames count."""

    start: int
    end: int
    skip: int = 0
    frames: int | None = None
    # So many zeros seem to follow the bytes.
    padding: int = 0


class Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read, which fails on FLAC of unknown length and slows MP3."""

    def seekable(self) -> bool:
        return False


def carrier(encoding: Encoding | None) -> tuple[Encoding, str]:
    """The layout in which libsndfile passes such samples unchanged, and soundfile's name for it.

    Its own conversion from floats rounds down.
    """
    if encoding is None or encoding.kind == "float":
        name = encoding.name if encoding else "float32"
        return ENCODINGS[name], name
    width, bits = 2 if encoding.width <= 2 else 4, encoding.bits if encoding.kind == "pcm" else 16
    return Encoding("pcm", width, bits), f"int{8 * width}"


def decode(source: Input, format: str, parts: list[Part], metadata: Metadata) -> AudioInput:
    """The parts, one after another."""
    thread, warnings = ThreadPoolExecutor(1), list[str]()
    source.cleanup.callback(lambda: thread.shutdown(wait=source.size is not None))

    def decoded(part: Part) -> Iterator[Block]:
        decoder = _Decoder(source, part, warnings)
        if (decoder.sound.samplerate, decoder.sound.channels) != (rate, channels):
            raise decoder.failure("changes its rate or channels part of the way")
        return decoder.blocks()

    def blocks() -> Iterator[Block]:
        """Each is decoded while the caller works on the last."""
        remaining = chain.from_iterable(map(decoded, parts))
        pending = thread.submit(next, remaining, None)
        while (block := pending.result()) is not None:
            pending = thread.submit(next, remaining, None)
            yield block

    first = thread.submit(_Decoder, source, parts[0], warnings).result()
    sound, encoding = first.sound, first.encoding
    rate, channels, dtype = sound.samplerate, sound.channels, carrier(encoding)[0].dtype
    audio_input.check_shape(rate, channels)
    if len(parts) == 1 and source.size and first.stop <= block_frames(channels, dtype):
        # A short clip is decoded once, however many passes there are.
        clip = thread.submit(list[Block], first.blocks()).result()
        stream = Stream(rate, channels, sum(b.shape[1] for b in clip), dtype, lambda: iter(clip))
    else:
        frames = sum(part.frames or 0 for part in parts) or thread.submit(first.length).result()
        stream = Stream(rate, channels, frames, dtype, blocks, source.size is not None)
    description = f"{sound.format}, {encoding or sound.subtype_info.removeprefix('MPEG ')}"
    return AudioInput(stream, format, description, encoding, warnings, metadata)


class _Decoder:
    """Of one part. It is also the file that libsndfile reads, through `tell`, `seek` and `read`."""

    def __init__(self, source: Input, part: Part, warnings: list[str]) -> None:
        self._source, self._part, self._warnings = source, part, warnings
        self._offset = part.start
        self._error: BayesdenError | None = None
        try:
            with self._calling():
                self.sound = Sequential(self, "r")
        except soundfile.LibsndfileError:
            raise audio_input.NeedsFfmpeg("is in no format that can be read") from None
        self.encoding = ENCODINGS.get(_LOSSLESS.get(self.sound.subtype, ""))
        self.stop = self.sound.frames if part.frames is None else part.skip + part.frames

    def tell(self) -> int:
        return self._offset - self._part.start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        start, end, *_, padding = self._part
        self._offset = max(start, offset + (start, self._offset, end + padding)[whence])

    def read(self, count: int) -> bytes:
        try:
            data = self._source.read(self._offset, min(count, self._part.end - self._offset))
        except BayesdenError as error:
            self._error, data = error, b""
        data = data.ljust(count, b"\0") if self._part.padding else data
        self._offset += len(data)
        return data

    def length(self) -> int | None:
        """Where it is sure. FLAC's header stays as it was when the file is cut."""
        with self.sound as sound, suppress(soundfile.LibsndfileError):
            if sound.format == "FLAC" and self._source.size and self.stop < ENDLESS:
                return sound.seek(self.stop - 1) + 1
        return None if sound.format in ("FLAC", "OGG", "MP3") else self.stop

    def blocks(self) -> Iterator[Block]:
        source, sound, (encoding, dtype) = self._source, self.sound, carrier(self.encoding)
        rate, stated = sound.samplerate, self.stop if self.stop < ENDLESS else None
        step = block_frames(sound.channels, encoding.dtype) if source.size else _PIPE_FRAMES
        done, count, is_cut = 0, 1, False
        while count and done < self.stop and not is_cut:
            # Asked for more than there is, the FLAC decoder stumbles over a tag after the audio.
            frames = np.empty((min(step, self.stop - done), sound.channels), dtype)
            try:
                with self._calling():
                    count = len(sound.read(out=frames))
            except soundfile.LibsndfileError as error:
                count, is_cut = sound.tell() - done, True
                if done + count >= self.stop or self.read(1):
                    whole = f" of {stated / rate:.1f} s" if stated else ""
                    problem = f"is damaged soon after {(done + count) / rate:.1f} s{whole}"
                    raise self.failure(problem) from error
            source.release(self._offset - _READ_AHEAD)
            if len(wanted := frames[max(0, self._part.skip - done) : count]):
                yield encoding.decode(wanted.ravel().view("u1").data, sound.channels)
            done += count
        sound.close()
        if is_cut or done < (stated or 0):
            self._warnings.append(length_warning(stated, done, rate))
        if sound.format == "FLAC" and self._flac_goes_on():
            raise self.failure(f"goes on past its declared end, near byte {self._offset}")

    def failure(self, problem: str) -> BayesdenError:
        name = "FILE" if self._source.name == "standard input" else shlex.quote(self._source.name)
        pipe = f"ffmpeg -i {name} -c:a pcm_s24le -f wav - | bayesden denoise -o clean.wav"
        return BayesdenError(problem, f"let ffmpeg decode it: {pipe}")

    def _flac_goes_on(self) -> bool:
        """Its decoder stops at the declared length, whatever follows."""
        source, rest = self._source, self._source.read(self._offset, _READ_AHEAD)
        closing = source.read(max(0, source.size - _SHORT_TAG), _SHORT_TAG) if source.size else b""
        is_tag = rest.startswith(b"ID3") or b"APETAGEX" in closing or b"LYRICS200" in closing
        around = source.read(max(self._part.start + 1, self._offset - _READ_AHEAD), 2 * _READ_AHEAD)
        has_second = re.search(rb"fLaC[\0\x80]\0\0\x22", around) is not None
        return has_second or (len(rest) - rest.count(0) > _SHORT_TAG and not is_tag)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """A callback cannot raise, so its error waits."""
        try:
            yield
        finally:
            if self._error:
                raise self._error
