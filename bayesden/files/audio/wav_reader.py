"""Reading WAV from a file or a pipe, as far as its samples really go."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.files.audio.audio_input import AudioInput, block_frames, recovered
from bayesden.files.audio.encoding import Encoding
from bayesden.files.audio.riff import LARGE_MAGICS, RiffReader
from bayesden.files.audio.wav_format import WavFormat, parse_format
from bayesden.files.audio.wav_tags import read_tags
from bayesden.files.inputs import Input

# How far from its end a file of unknown length is searched for closing chunks. A pipe has to
# hold that much back, so it gets less.
_CLOSING_BYTES_FILE = 1 << 20
_CLOSING_BYTES_PIPE = 1 << 12


class WavReader:
    def __init__(self, source: Input) -> None:
        self._source = source
        self._chunks = chunks = RiffReader(source)
        self.riff, self.warnings, self.start = chunks.riff, chunks.warnings, chunks.data_start
        if not self._can_stream():
            source.spool()
        self.end = self._declared_end = self.start + chunks.declared_size
        as_declared = source.size is None or chunks.ends_as_declared()
        self.format: WavFormat = parse_format(self.riff, source.name)
        if source.size is not None and not as_declared:
            self._recover(max(self.start, source.size - _CLOSING_BYTES_FILE), source.size)

    def audio(self, encoding: Encoding) -> AudioInput:
        """For uncompressed samples, in the `encoding` that `format` gives."""
        if _has_padding(encoding) and self._uses_padding(encoding):
            encoding = replace(encoding, bits=8 * encoding.width)
        channels, on_disk = self.format.channels, self._source.size is not None

        def blocks() -> Iterator[Block]:
            size = self._piece_bytes(encoding)
            pieces = self._file_pieces(size) if on_disk else self._pipe_pieces(size)
            return (encoding.decode(piece, channels) for piece in pieces)

        frames = self._frames(self.end) if on_disk else None
        stream = Stream(self.format.rate, channels, frames, encoding.dtype, blocks, on_disk)
        magic = self.riff.magic
        description = f"{'WAV' if magic == b'RIFF' else magic.decode()}, {encoding}"
        format = "rf64" if magic in LARGE_MAGICS else "wav"
        tags = read_tags(self.riff)
        return AudioInput(stream, format, description, encoding, self.warnings, self.riff, [], tags)

    def _can_stream(self) -> bool:
        if self.riff.find(b"fmt ") is None:
            return False
        encoding = parse_format(self.riff, self._source.name).encoding
        return encoding is not None and not _has_padding(encoding)

    def _uses_padding(self, encoding: Encoding) -> bool:
        """Some files hold more bits than they declare. Rounding those away would lose them."""
        full = replace(encoding, bits=8 * encoding.width)
        for piece in self._file_pieces(self._piece_bytes(full)):
            steps = full.decode(piece, 1) * 2.0 ** (encoding.bits - 1)
            if not np.array_equal(steps, np.rint(steps)):
                return True
        return False

    def _file_pieces(self, size: int) -> Iterator[bytes]:
        end = self.start + self._frames(self.end) * self.format.frame_bytes
        for offset in range(self.start, end, size):
            yield self._source.read(offset, min(size, end - offset))

    def _pipe_pieces(self, size: int) -> Iterator[bytes]:
        """Whole frames as they arrive. The declared size is only a place to look for the end."""
        source, frame_bytes = self._source, self.format.frame_bytes
        offset = self.start
        end: int | None = None if self._chunks.size_is_placeholder else self._declared_end
        settled = False
        while True:
            if end is not None and end - offset < frame_bytes:
                if settled or self._chunks.ends_as_declared():
                    return
                end = None
            kept = 0 if settled else _CLOSING_BYTES_PIPE
            if not settled and not source.read(offset + frame_bytes + kept - 1, 1):
                settled, end = True, offset + source.available(offset)
                if offset <= self._declared_end and self._chunks.ends_as_declared():
                    end = self._declared_end
                else:
                    self._recover(offset, end)
                    end = self.end
                continue
            count = min(source.available(offset) - kept, size)
            count = count if end is None else min(count, end - offset)
            count -= count % frame_bytes
            yield source.read(offset, count)
            offset += count
            source.release(offset - 1)

    def _recover(self, search_from: int, file_end: int) -> None:
        self.end = self._chunks.end_of_samples(search_from, file_end)
        declared, found = self._frames(self._declared_end), self._frames(self.end)
        # A pipe's writer cannot know the length, and says so with a placeholder or a zero.
        expected = self._chunks.size_is_placeholder or (self._source.is_pipe and not declared)
        if found != declared and not expected:
            self.warnings.append(recovered(declared, found, self.format.rate))

    def _frames(self, end: int) -> int:
        return round((end - self.start) // self.format.frame_bytes * self.format.packet_frames)

    def _piece_bytes(self, encoding: Encoding) -> int:
        return block_frames(self.format.channels, encoding.dtype) * self.format.frame_bytes


def _has_padding(encoding: Encoding) -> bool:
    return encoding.bits < 8 * encoding.width
