"""Decoding FLAC, Ogg, MP3 and compressed WAV with libsndfile, and checking its lengths.

Its calls run on a thread of their own. On the main thread, Ctrl-C would be raised inside one of its
callbacks, swallowed, and taken for the end of the file. The codec also gets a core that way.
"""

import os
import re
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import soundfile

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.files.audio import audio_input
from bayesden.files.audio.audio_input import AudioInput, Metadata, block_frames, length_warning
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.audio.speakers import OGG_PLACES
from bayesden.files.inputs import ENDLESS, Input
from bayesden.scratch import scratch_file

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
_TRIFLE = 1 << 10
_STDERR_LOCK = threading.Lock()


class Part(NamedTuple):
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
    format: str
    parts: list[Part]
    metadata: Metadata
    warnings: list[str]
    speakers: int | None = None
    bitrate: float | None = None


class Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read, which fails on FLAC of unknown length and slows MP3."""

    def seekable(self) -> bool:
        return False


class _PartFile:
    """A part as a file. libsndfile's callbacks cannot raise, so an error waits for `call`'s end."""

    def __init__(self, source: Input, part: Part) -> None:
        self._source, self._part, self.offset = source, part, part.start
        self._error: BayesdenError | None = None

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        finally:
            if self._error:
                raise self._error

    def tell(self) -> int:
        return self.offset - self._part.start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        start, end, *_, padding = self._part
        self.offset = max(start, offset + (start, self.offset, end + padding)[whence])

    def read(self, count: int) -> bytes:
        try:
            data = self._source.read(self.offset, max(0, min(count, self._part.end - self.offset)))
        except BayesdenError as error:
            self._error, data = error, b""
        data = data.ljust(count, b"\0") if self._part.padding else data
        self.offset += len(data)
        return data


def carrier(encoding: Encoding | None) -> tuple[Encoding, str]:
    """The layout in which libsndfile passes such samples unchanged, and soundfile's name for it.

    Its own conversion from floats rounds down.
    """
    if encoding is None or encoding.kind == "float":
        name = encoding.name if encoding else "float32"
        return ENCODINGS[name], name
    width = 2 if encoding.width <= 2 else 4
    return Encoding(
        "pcm", width, encoding.bits if encoding.kind == "pcm" else 16
    ), f"int{8 * width}"


def read_with_libsndfile(found: Compressed, cleanup: ExitStack) -> AudioInput:
    thread = ThreadPoolExecutor(1)
    cleanup.callback(lambda: thread.shutdown(wait=found.source.size is not None))

    def decode_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
        """Each is decoded while the caller works on the last."""
        pending = thread.submit(next, blocks, None)
        while (block := pending.result()) is not None:
            pending = thread.submit(next, blocks, None)
            yield block

    return thread.submit(_described, found, decode_ahead).result()


def _described(found: Compressed, ahead: Callable[..., Iterator[Block]]) -> AudioInput:
    source, format, parts, metadata, warnings, speakers, bitrate = found
    sound, file = _opened(found, parts[0])
    rate, channels, encoding = sound.samplerate, sound.channels, _encoding_of(sound)
    audio_input.check_shape(rate, channels)

    def decoded(part: Part) -> Iterator[Block]:
        sound, file = _opened(found, part)
        if (sound.samplerate, sound.channels) != (rate, channels):
            raise _unreadable(source, "changes its rate or channels part of the way")
        return _decoded(found, part, sound, file)

    dtype, frames = carrier(encoding)[0].dtype, parts[0].frames or sound.frames
    if len(parts) == 1 and frames <= block_frames(channels, dtype) and source.size:
        # A short clip is decoded once, however many passes there are.
        clip = list(_decoded(found, parts[0], sound, file))
        stream = Stream(rate, channels, sum(b.shape[1] for b in clip), dtype, lambda: iter(clip))
    else:
        blocks = lambda: ahead(chain.from_iterable(map(decoded, parts)))  # noqa: E731
        stream = Stream(
            rate, channels, _sure_length(found, sound), dtype, blocks, bool(source.size)
        )
    description = f"{sound.format}, {encoding or sound.subtype_info.removeprefix('MPEG ')}"
    return AudioInput(stream, format, description, encoding, warnings, metadata, speakers, bitrate)


def _opened(found: Compressed, part: Part) -> tuple[Sequential, _PartFile]:
    file = _PartFile(found.source, part)
    with _mpg123_hushed(found), suppress(soundfile.LibsndfileError):
        return file.call(Sequential, file, "r"), file
    raise audio_input.NeedsFfmpeg("is in no format that can be read")


def _encoding_of(sound: Sequential) -> Encoding | None:
    return ENCODINGS.get(_LOSSLESS.get(sound.subtype, ""))


def _sure_length(found: Compressed, sound: Sequential) -> int | None:
    if found.parts[0].frames:
        return sum(part.frames or 0 for part in found.parts)
    if sound.format not in ("FLAC", "OGG", "MP3"):
        return sound.frames
    if sound.format == "FLAC" and found.source.size and sound.frames < ENDLESS:
        with suppress(soundfile.LibsndfileError):  # Its header stays as it was when it is cut.
            return sound.seek(sound.frames - 1) + 1
    return None


def _decoded(found: Compressed, part: Part, sound: Sequential, file: _PartFile) -> Iterator[Block]:
    source, rate, channels = found.source, sound.samplerate, sound.channels
    encoding, dtype = carrier(_encoding_of(sound))
    places = OGG_PLACES.get(channels) if sound.format == "OGG" and found.speakers else None
    step = block_frames(channels, encoding.dtype) if source.size else _PIPE_FRAMES
    done, stop = 0, sound.frames if part.frames is None else part.skip + part.frames
    is_cut = False
    while done < stop and not is_cut:
        # Asked for more than there is, the FLAC decoder stumbles over a tag after the audio.
        frames = np.empty((min(step, stop - done), channels), dtype)
        try:
            with _mpg123_hushed(found):
                count = len(file.call(sound.read, out=frames))
        except soundfile.LibsndfileError as error:
            count, is_cut = sound.tell() - done, True
            if done + count >= stop or (file.offset < part.end and source.read(file.offset, 1)):
                whole = f" of {stop / rate:.1f} s" if stop < ENDLESS else ""
                problem = f"is damaged soon after {(done + count) / rate:.1f} s{whole}"
                raise _unreadable(source, problem) from error
        if not count:
            break
        source.release(file.offset - _READ_AHEAD)
        if len(wanted := frames[max(0, part.skip - done) : count]):
            block = encoding.decode(wanted.ravel().view("u1").data, channels)
            yield block[places] if places else block
        done += count
    if is_cut or done < stop < ENDLESS:
        found.warnings.append(length_warning(stop if stop < ENDLESS else None, done, rate))
    if sound.format == "FLAC":
        _check_flac_ends(source, part.start, file.offset)


def _check_flac_ends(source: Input, start: int, offset: int) -> None:
    """Its decoder stops at the declared length, whatever follows. It has read up to `offset`."""
    rest = source.read(offset, _READ_AHEAD)
    closing = source.read(max(0, source.size - _TRIFLE), _TRIFLE) if source.size else b""
    is_tag = rest.startswith(b"ID3") or b"APETAGEX" in closing or b"LYRICS200" in closing
    goes_on = len(rest) - rest.count(0) > _TRIFLE and not is_tag
    around = source.read(max(start + 1, offset - _READ_AHEAD), 2 * _READ_AHEAD)
    if goes_on or re.search(rb"fLaC[\0\x80]\0\0\x22", around):
        raise _unreadable(source, f"goes on past its declared end, near byte {offset}")


@contextmanager
def _mpg123_hushed(found: Compressed) -> Iterator[None]:
    """libsndfile lets its MP3 decoder print to standard error. We warn in our own words instead."""
    with ExitStack() as cleanup:
        if found.format in ("flac", "ogg", "opus") or sys.__stderr__ is None:
            yield
            return
        cleanup.enter_context(_STDERR_LOCK)
        printed, stderr = scratch_file(cleanup), os.dup(2)
        cleanup.callback(os.close, stderr)
        cleanup.callback(os.dup2, stderr, 2)
        os.dup2(printed.fileno(), 2)
        yield
        printed.seek(0)
        if b"] error: " in printed.read() and not found.warnings:
            found.warnings.append(
                "the file is damaged: each frame that is, of 24 to 72 ms, is muted"
            )


def _unreadable(source: Input, problem: str) -> BayesdenError:
    name = "FILE" if source.name == "standard input" else shlex.quote(source.name)
    pipe = f"ffmpeg -i {name} -c:a pcm_s24le -f wav - | bayesden denoise -o clean.wav"
    return BayesdenError(problem, f"let ffmpeg decode it: {pipe}", source.name)
