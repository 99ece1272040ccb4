"""Reading uncompressed samples from a file or a pipe, as far as they really go."""

from collections.abc import Generator, Iterator
from functools import partial

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.errors import UsageError
from bayesden.files.audio import audio_input
from bayesden.files.audio.audio_input import MAX_CHANNELS, AudioInput, Metadata, length_warning
from bayesden.files.audio.chunks import ChunkReader
from bayesden.files.audio.encoding import RAW_ENCODINGS, Encoding
from bayesden.files.audio.headers import DESCRIBING_IDS, parse_shape
from bayesden.files.inputs import ENDLESS, Input
from bayesden.notation import frequency

# How far from its end a file of unknown length is searched for closing chunks. A pipe has to
# hold that much back, so it gets less, and a live one none.
_CLOSING_BYTES_FILE = 1 << 20
_CLOSING_BYTES_PIPE = 1 << 12


class PcmReader(ChunkReader):
    """The samples lie from `start` to `end`. If they are compressed, `shape` has no encoding."""

    def __init__(self, source: Input, live: bool = False) -> None:
        super().__init__(source)
        self._held = 0 if live else _CLOSING_BYTES_PIPE
        if not (live or self._can_stream()):
            source.spool()
        self.end = self.start + self.declared_size
        if source.size is not None and not self.ends_as_declared():
            search_from = max(self.start, source.size - _CLOSING_BYTES_FILE)
            self.end = max(self.start, self.end_of_samples(search_from, source.size))
        self.shape = parse_shape(self.metadata)

    def audio(self, encoding: Encoding) -> AudioInput:
        (_, rate, channels, speakers), is_file = self.shape, self.source.size is not None
        full = encoding._replace(bits=8 * encoding.width)
        if encoding != full:
            # Some files hold more bits than they declare. Rounding those away would lose them.
            steps = (block / encoding.step for block in self._blocks(full))
            if not (is_file and all(np.array_equal(each, np.rint(each)) for each in steps)):
                encoding = full
        frames = self.check_length(encoding.width * channels) if is_file else None
        blocks = partial(self._blocks, encoding)
        stream = Stream(rate, channels, frames, encoding.dtype, blocks, is_file)
        format, magic = self.framing.format, self.metadata.magic
        kind = f"{magic.decode() if magic in (b'RIFX', b'BW64') else format.upper()}, {encoding}"
        return AudioInput(stream, format, kind, encoding, self.warnings, self.metadata, speakers)

    def check_length(self, frame_bytes: float) -> int:
        """The number of frames, with a warning if another is declared."""
        declared = int(self.declared_size / frame_bytes)
        found = int((self.end - self.start) / frame_bytes)
        if found != declared and not self.size_is_placeholder:
            self.warnings.append(length_warning(declared, found, self.shape.rate))
        return found

    def _can_stream(self) -> bool:
        """Not if the samples are compressed, have spare bits, or are described only after them."""
        if self.source.size or not any(map(self.metadata.find, DESCRIBING_IDS)):
            return False
        encoding = parse_shape(self.metadata).encoding
        return encoding is not None and encoding.bits == 8 * encoding.width

    def _blocks(self, encoding: Encoding) -> Iterator[Block]:
        """In a pipe, the declared size is only a place to look for the end."""
        source, offset = self.source, self.start
        read = partial(_frames, source, encoding, self.shape.channels)
        if source.size is None:
            if not self.size_is_placeholder:
                offset = yield from read(offset, self.end, self._held)
            if self.size_is_placeholder or not self.ends_as_declared():
                offset = yield from read(offset, ENDLESS, self._held)
                self.end = self.end_of_samples(offset, offset + source.available(offset))
                self.check_length(encoding.width * self.shape.channels)
        yield from read(offset, self.end)


def read_raw(source: Input, spec: str) -> AudioInput:
    encoding, rate, channels = _parse_raw(spec)
    warnings: list[str] = []

    def blocks() -> Iterator[Block]:
        offset = yield from _frames(source, encoding, channels, 0, ENDLESS)
        if rest := source.available(offset):
            warnings.append(f"its last {rest} byte(s) are no whole frame of {spec}: left out")

    frames = source.size and source.size // (encoding.width * channels)
    stream = Stream(rate, channels, frames, encoding.dtype, blocks, frames is not None)
    return AudioInput(stream, "raw", f"raw, {encoding}", encoding, warnings, Metadata([], []))


def _parse_raw(spec: str) -> tuple[Encoding, int, int]:
    if len(parts := spec.split(":")) != 3:
        raise UsageError(f"--raw is {spec!r}", "give FORMAT:RATE:CHANNELS, like s16le:16000:1")
    name, rate, channels = parts[0].replace("_", ""), frequency(parts[1], "--raw"), parts[2]
    if name not in RAW_ENCODINGS:
        raise UsageError(f"--raw has no format {name!r}", f"choose from {', '.join(RAW_ENCODINGS)}")
    if not (channels.isdecimal() and 1 <= int(channels) <= MAX_CHANNELS):
        raise UsageError(f"--raw has {channels!r} channels", f"give 1 to {MAX_CHANNELS:,}")
    if rate % 1 or rate > audio_input.MAX_RATE:
        raise UsageError(f"--raw has a rate of {rate:g} Hz", "give a whole number up to 1 GHz")
    return RAW_ENCODINGS[name], int(rate), int(channels)


def _frames(
    source: Input, encoding: Encoding, channels: int, offset: int, end: int, held: int = 0
) -> Generator[Block, None, int]:
    """Whole frames, as soon as `held` more bytes follow them. Returns where it stopped."""
    frame_bytes = encoding.width * channels
    most = audio_input.block_frames(channels, encoding.dtype)
    while offset + frame_bytes <= end and source.read(offset + frame_bytes + held - 1, 1):
        size = min(source.available(offset) - held, end - offset)
        size = min(size // frame_bytes, most) * frame_bytes
        yield encoding.decode(source.read(offset, size), channels)
        offset += size
        # The last byte stays, to show later that the pipe got this far.
        source.release(offset - 1)
    return offset
