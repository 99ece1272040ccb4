"""Reading uncompressed samples from a file or a pipe, as far as they really go."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.errors import UsageError
from bayesden.files.audio import aiff, wav
from bayesden.files.audio.audio_input import (
    MAX_CHANNELS,
    MAX_RATE,
    AudioInput,
    Metadata,
    Shape,
    block_frames,
    recovered,
)
from bayesden.files.audio.chunks import LARGE_MAGICS, UNKNOWN_SIZE, ChunkReader
from bayesden.files.audio.encoding import RAW_ENCODINGS, Encoding
from bayesden.files.inputs import Input
from bayesden.notation import frequency

# By their first bytes: the format, and how to read what describes the samples.
_CONTAINERS = {
    **dict.fromkeys((b"RIFF", b"RIFX"), ("wav", wav.parse_wav)),
    **dict.fromkeys(LARGE_MAGICS, ("rf64", wav.parse_wav)),
    b"riff": ("w64", wav.parse_wav),
    b"FORM": ("aiff", aiff.parse_aiff),
    b"caff": ("caf", aiff.parse_caf),
    b".snd": ("au", aiff.parse_au),
}
_DESCRIBING_IDS = (b"fmt ", b"COMM", b"desc", b".snd")
# How far from its end a file of unknown length is searched for closing chunks. A pipe has to
# hold that much back, so it gets less, and a live one none.
_CLOSING_BYTES_FILE = 1 << 20
_CLOSING_BYTES_PIPE = 1 << 12


class PcmReader:
    """The samples lie from `start` to `end`. If they are compressed, `shape` has no encoding."""

    def __init__(self, source: Input, live: bool = False) -> None:
        self._source, self._live = source, live
        self.chunks = chunks = ChunkReader(source)
        self.metadata, self.warnings, self.start = chunks.metadata, chunks.warnings, chunks.start
        self.format, parse = _CONTAINERS[self.metadata.magic]
        is_described = any(map(self.metadata.find, _DESCRIBING_IDS))
        encoding = parse(self.metadata).encoding if is_described else None
        if not live and (encoding is None or _has_padding(encoding)):
            source.spool()
        self.end = self._declared_end = self.start + chunks.declared_size
        if source.size is not None and not chunks.ends_as_declared():
            search_from = max(self.start, source.size - _CLOSING_BYTES_FILE)
            self.end = max(self.start, chunks.end_of_samples(search_from, source.size))
        self.shape = parse(self.metadata)

    def audio(self, encoding: Encoding) -> AudioInput:
        frame_bytes, on_disk = encoding.width * self.shape.channels, self._source.size is not None
        full = replace(encoding, bits=8 * encoding.width)
        if _has_padding(encoding) and (not on_disk or self._uses_padding(full, encoding.bits)):
            encoding = full
        if on_disk:
            self.check_length(frame_bytes)
            stream = _stream(self._source, self.start, self.end, encoding, self.shape)
        else:
            _, rate, channels, _ = self.shape
            stream = Stream(
                rate, channels, None, encoding.dtype, lambda: self._from_pipe(encoding), False
            )
        magic = self.metadata.magic
        name = magic.decode() if magic in (b"RIFX", b"BW64") else self.format.upper()
        rest = (encoding, self.warnings, self.metadata, self.shape.speakers)
        return AudioInput(stream, self.format, f"{name}, {encoding}", *rest)

    def check_length(self, frame_bytes: float) -> None:
        declared, found = (
            int((end - self.start) / frame_bytes) for end in (self._declared_end, self.end)
        )
        if found != declared and not self.chunks.size_is_placeholder:
            self.warnings.append(recovered(declared, found, self.shape.rate))

    def _uses_padding(self, full: Encoding, bits: int) -> bool:
        """Some files hold more bits than they declare. Rounding those away would lose them."""
        for block in _stream(self._source, self.start, self.end, full, self.shape).blocks():
            steps = block * 2.0 ** (bits - 1)
            if not np.array_equal(steps, np.rint(steps)):
                return True
        return False

    def _from_pipe(self, encoding: Encoding) -> Iterator[Block]:
        """The declared size is only a place to look for the end."""
        source, chunks, channels = self._source, self.chunks, self.shape.channels
        frame_bytes = encoding.width * channels
        held = 0 if self._live else _CLOSING_BYTES_PIPE
        offset = self.start
        if not chunks.size_is_placeholder:
            offset = yield from _arriving(source, offset, self.end, encoding, channels, held)
            if chunks.ends_as_declared():
                yield from _arriving(source, offset, self.end, encoding, channels)
                return
        offset = yield from _arriving(source, offset, None, encoding, channels, held)
        self.end = chunks.end_of_samples(offset, offset + source.available(offset))
        self.check_length(frame_bytes)
        yield from _arriving(source, offset, self.end, encoding, channels)


def read_raw(source: Input, spec: str) -> AudioInput:
    encoding, shape = _parse_raw(spec)
    warnings: list[str] = []
    frame_bytes = encoding.width * shape.channels

    def check_rest(size: int) -> None:
        if rest := size % frame_bytes:
            warnings.append(f"its last {rest} byte(s) are no whole frame of {spec}: left out")

    def from_pipe() -> Iterator[Block]:
        offset = yield from _arriving(source, 0, None, encoding, shape.channels)
        check_rest(source.available(offset))

    if source.size is None:
        stream = Stream(shape.rate, shape.channels, None, encoding.dtype, from_pipe, False)
    else:
        check_rest(source.size)
        stream = _stream(source, 0, source.size, encoding, shape)
    return AudioInput(stream, "raw", f"raw, {encoding}", encoding, warnings, Metadata())


def _parse_raw(spec: str) -> tuple[Encoding, Shape]:
    parts = spec.split(":")
    if len(parts) != 3:
        raise UsageError(f"--raw is {spec!r}", "give FORMAT:RATE:CHANNELS, like s16le:16000:1")
    name, rate, channels = parts[0].replace("_", ""), frequency(parts[1], "--raw"), parts[2]
    if name not in RAW_ENCODINGS:
        raise UsageError(f"--raw has no format {name!r}", f"choose from {', '.join(RAW_ENCODINGS)}")
    if not (channels.isdecimal() and 1 <= int(channels) <= MAX_CHANNELS):
        raise UsageError(f"--raw has {channels!r} channels", f"give 1 to {MAX_CHANNELS:,}")
    if rate % 1 or rate > MAX_RATE:
        raise UsageError(f"--raw has a rate of {rate:g} Hz", "give a whole number up to 1 GHz")
    return RAW_ENCODINGS[name], Shape(RAW_ENCODINGS[name], int(rate), int(channels))


def _stream(source: Input, start: int, end: int, encoding: Encoding, shape: Shape) -> Stream:
    """The whole frames in this part of a file."""
    frame_bytes = encoding.width * shape.channels
    frames, step = (end - start) // frame_bytes, block_frames(shape.channels, encoding.dtype)

    def blocks() -> Iterator[Block]:
        for first in range(0, frames, step):
            size = min(step, frames - first) * frame_bytes
            yield encoding.decode(source.read(start + first * frame_bytes, size), shape.channels)

    return Stream(shape.rate, shape.channels, frames, encoding.dtype, blocks)


def _arriving(
    source: Input, offset: int, end: int | None, encoding: Encoding, channels: int, held: int = 0
) -> Generator[Block, None, int]:
    """A pipe's whole frames as soon as `held` more bytes follow them. Returns where it stopped."""
    frame_bytes = encoding.width * channels
    while source.read(offset + frame_bytes + held - 1, 1):
        size = min(source.available(offset) - held, UNKNOWN_SIZE if end is None else end - offset)
        frames = min(size // frame_bytes, block_frames(channels, encoding.dtype))
        if not frames:
            break
        yield encoding.decode(source.read(offset, frames * frame_bytes), channels)
        offset += frames * frame_bytes
        # The last byte stays, to show later that the pipe got this far.
        source.release(offset - 1)
    return offset


def _has_padding(encoding: Encoding) -> bool:
    return encoding.bits < 8 * encoding.width
