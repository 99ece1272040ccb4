"""Reading uncompressed samples from a file or a pipe, as far as they really go."""

from collections.abc import Callable, Generator, Iterator
from functools import partial

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.errors import UsageError
from bayesden.files.audio import aiff, audio_input, wav
from bayesden.files.audio.audio_input import AudioInput, Metadata, Shape, block_frames, recovered
from bayesden.files.audio.chunks import LARGE_MAGICS, ChunkReader
from bayesden.files.audio.encoding import RAW_ENCODINGS, Encoding
from bayesden.files.inputs import ENDLESS, Input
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
        if not live and (encoding is None or encoding != encoding.unpadded):
            source.spool()
        self.end = self._declared_end = self.start + chunks.declared_size
        if source.size is not None and not chunks.ends_as_declared():
            search_from = max(self.start, source.size - _CLOSING_BYTES_FILE)
            self.end = max(self.start, chunks.end_of_samples(search_from, source.size))
        self.shape = parse(self.metadata)

    def audio(self, encoding: Encoding) -> AudioInput:
        if encoding != encoding.unpadded and (
            not self._source.size or self._uses_padding(encoding)
        ):
            encoding = encoding.unpadded
        if self._source.size is not None:
            self.check_length(encoding.width * self.shape.channels)
        size = None if self._source.size is None else self.end - self.start
        stream = _stream(encoding, self.shape, size, lambda: self._blocks(encoding))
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

    def _uses_padding(self, encoding: Encoding) -> bool:
        """Some files hold more bits than they declare. Rounding those away would lose them."""
        scale = 2.0 ** (encoding.bits - 1)
        steps = (block * scale for block in self._blocks(encoding.unpadded))
        return not all(np.array_equal(each, np.rint(each)) for each in steps)

    def _blocks(self, encoding: Encoding) -> Iterator[Block]:
        """In a pipe, the declared size is only a place to look for the end."""
        source, chunks, offset = self._source, self.chunks, self.start
        read = partial(_frames, source, encoding, self.shape.channels)
        if source.size is None:
            held = 0 if self._live else _CLOSING_BYTES_PIPE
            if not chunks.size_is_placeholder:
                offset = yield from read(offset, self.end, held)
            if chunks.size_is_placeholder or not chunks.ends_as_declared():
                offset = yield from read(offset, ENDLESS, held)
                self.end = chunks.end_of_samples(offset, offset + source.available(offset))
                self.check_length(encoding.width * self.shape.channels)
        yield from read(offset, self.end)


def read_raw(source: Input, spec: str) -> AudioInput:
    encoding, shape = _parse_raw(spec)
    warnings: list[str] = []

    def blocks() -> Iterator[Block]:
        offset = yield from _frames(source, encoding, shape.channels, 0, ENDLESS)
        if rest := source.available(offset):
            warnings.append(f"its last {rest} byte(s) are no whole frame of {spec}: left out")

    stream = _stream(encoding, shape, source.size, blocks)
    return AudioInput(stream, "raw", f"raw, {encoding}", encoding, warnings, Metadata())


def _parse_raw(spec: str) -> tuple[Encoding, Shape]:
    parts = spec.split(":")
    if len(parts) != 3:
        raise UsageError(f"--raw is {spec!r}", "give FORMAT:RATE:CHANNELS, like s16le:16000:1")
    name, rate, channels = parts[0].replace("_", ""), frequency(parts[1], "--raw"), parts[2]
    if name not in RAW_ENCODINGS:
        raise UsageError(f"--raw has no format {name!r}", f"choose from {', '.join(RAW_ENCODINGS)}")
    most = audio_input.MAX_CHANNELS
    if not (channels.isdecimal() and 1 <= int(channels) <= most):
        raise UsageError(f"--raw has {channels!r} channels", f"give 1 to {most:,}")
    if rate % 1 or rate > audio_input.MAX_RATE:
        raise UsageError(f"--raw has a rate of {rate:g} Hz", "give a whole number up to 1 GHz")
    return RAW_ENCODINGS[name], Shape(RAW_ENCODINGS[name], int(rate), int(channels))


def _stream(
    encoding: Encoding, shape: Shape, size: int | None, blocks: Callable[[], Iterator[Block]]
) -> Stream:
    """`size` counts the samples' bytes in a file. A pipe has none."""
    frames = size and size // (encoding.width * shape.channels)
    return Stream(shape.rate, shape.channels, frames, encoding.dtype, blocks, size is not None)


def _frames(
    source: Input, encoding: Encoding, channels: int, offset: int, end: int, held: int = 0
) -> Generator[Block, None, int]:
    """Whole frames, as soon as `held` more bytes follow them. Returns where it stopped."""
    frame_bytes = encoding.width * channels
    while offset + frame_bytes <= end and source.read(offset + frame_bytes + held - 1, 1):
        size = min(source.available(offset) - held, end - offset)
        size = min(size // frame_bytes, block_frames(channels, encoding.dtype)) * frame_bytes
        yield encoding.decode(source.read(offset, size), channels)
        offset += size
        # The last byte stays, to show later that the pipe got this far.
        source.release(offset - 1)
    return offset
