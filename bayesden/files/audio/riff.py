"""The chunks of a WAV file, and where its samples really end."""

import re
import struct
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bayesden.errors import BayesdenError
from bayesden.files.inputs import Input

# Metadata is held in memory. Cover art reaches a few megabytes, and markers share one chunk.
MAX_METADATA_BYTES = 64 << 20
MAX_CHUNKS = 10_000

UNKNOWN_SIZE = 0xFFFFFFFF
# RF64 has no value for "unknown". This is beyond any recording, and overflows no reader.
UNKNOWN_LARGE_SIZE = 1 << 48
LARGE_MAGICS = (b"RF64", b"BW64")
WAV_SIGNATURE = re.compile(rb"(RIFF|RIFX|RF64|BW64)....WAVE", re.S)

_CHUNK_ID = re.compile(rb"[ -~]{4}")
_CLOSING_ID = re.compile(rb"LIST|list|cue |smpl|iXML|bext|id3 |ID3 |_PMX")
# Taggers append these to any kind of file, outside its chunks.
_APPENDED_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|TAG.{125}\Z", re.S)
# Recorders pad a file to a whole cluster with zeros. More zeros than this are silence.
_MAX_PADDING = 1 << 16


class Chunk(NamedTuple):
    id: bytes
    body: bytes


@dataclass
class Riff:
    """A WAV file but for its samples. On a pipe, `after` is filled once they have been read."""

    magic: bytes = b"RIFF"
    before: list[Chunk] = field(default_factory=list)
    after: list[Chunk] = field(default_factory=list)

    @property
    def order(self) -> Literal["<", ">"]:
        return ">" if self.magic == b"RIFX" else "<"

    def find(self, chunk_id: bytes) -> bytes | None:
        return next((body for found, body in self.before + self.after if found == chunk_id), None)

    def pack(self, chunks: list[Chunk]) -> bytes:
        return b"".join(
            struct.pack(f"{self.order}4sI", name, len(body)) + body + bytes(len(body) % 2)
            for name, body in chunks
        )


class RiffReader:
    """Reads up to the samples. Sizes are claims, checked against what is there."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self.riff = Riff(source.head[:4])
        self.warnings: list[str] = []
        self._riff_end = 8 + self._header_at(0)[1]
        self.riff.before, offset = self._chunks_from(12)
        name, self.declared_size = self._header_at(offset)
        if name != b"data":
            problem = f"is cut short or damaged at byte {offset}, before any samples"
            raise BayesdenError(problem, "copy or export it again", source.name)
        self.data_start = offset + 8
        sizes = self.riff.find(b"ds64") or b""
        if self.riff.magic in LARGE_MAGICS and len(sizes) >= 16:
            riff_size, data_size = struct.unpack_from("<QQ", sizes)
            self._riff_end = 8 + riff_size
            if self.declared_size == UNKNOWN_SIZE or data_size:
                self.declared_size = data_size

    @property
    def size_is_placeholder(self) -> bool:
        """Programs that write to a pipe give a size at or just under 2 or 4 GiB."""
        if self.declared_size >= UNKNOWN_LARGE_SIZE:
            return True
        return any(0 <= top - self.declared_size <= 1 << 16 for top in (1 << 31, 1 << 32))

    def ends_as_declared(self) -> bool:
        """Whether the declared samples are followed by metadata or nothing, not by more samples."""
        end = self.data_start + self.declared_size
        if self.declared_size and not self._source.read(end - 1, 1):
            return False
        start = self._aligned(end, self.declared_size)
        if WAV_SIGNATURE.match(self._source.read(start, 12)):
            problem = f"holds a second WAV file from byte {start}"
            raise BayesdenError(problem, "join them with sox, not cat", self._source.name)
        chunks, offset = self._chunks_from(start)
        rest = self._source.read(offset, _MAX_PADDING)
        padding = len(rest) < _MAX_PADDING and not rest.strip(b"\0")
        if padding and (chunks or self.declared_size):
            self.riff.after = chunks
            return True
        declared_chunks = offset <= self._riff_end if chunks else self._fits_riff(offset)
        if not (_APPENDED_TAG.match(rest) or (declared_chunks and not self.size_is_placeholder)):
            return False
        self.riff.after = chunks
        self.warnings.append(f"what follows byte {offset} is no whole chunk, and is left out")
        return True

    def end_of_samples(self, start: int, end: int) -> int:
        """For samples of unknown size: where chunks begin that run exactly to the file's `end`."""
        found = _CLOSING_ID.finditer(self._source.read(start, end - start))
        # A few tries are enough for chance matches, and keep the search linear.
        for _, match in zip(range(16), found, strict=False):
            chunks, offset = self._chunks_from(start + match.start())
            if chunks and offset >= end:
                self.riff.after = chunks
                return start + match.start()
        return end

    def _chunks_from(self, start: int) -> tuple[list[Chunk], int]:
        """The whole chunks from `start` on, other than data, and where they stop."""
        chunks: list[Chunk] = []
        offset = start
        while True:
            name, size = self._header_at(offset)
            if name == b"data" or not _CHUNK_ID.match(name):
                return chunks, offset
            end = offset + 8 + size
            if end - start > MAX_METADATA_BYTES or len(chunks) == MAX_CHUNKS:
                if end <= (self._source.size or self._riff_end) and not self._is_open_ended(start):
                    raise too_much_metadata(self._source.name)
                return chunks, offset
            body = self._source.read(offset + 8, size)
            if len(body) < size:
                return chunks, offset
            chunks.append(Chunk(name, body))
            offset = self._aligned(end, size)

    def _is_open_ended(self, start: int) -> bool:
        """Past the header of such a file, what looks like a huge chunk is only loud samples."""
        return start > 12 and (self.size_is_placeholder or start >= self._riff_end)

    def _aligned(self, end: int, size: int) -> int:
        """An odd size is followed by a pad byte, which some programs forget."""
        forgotten = size % 2 and (self._header_at(end)[0] == b"data" or self._fits_riff(end))
        return end if forgotten else end + size % 2

    def _fits_riff(self, offset: int) -> bool:
        name, size = self._header_at(offset)
        return bool(_CHUNK_ID.match(name)) and offset + 8 + size <= self._riff_end

    def _header_at(self, offset: int) -> tuple[bytes, int]:
        return struct.unpack(f"{self.riff.order}4sI", self._source.read(offset, 8).ljust(8, b"\0"))


def too_much_metadata(name: str) -> BayesdenError:
    limit = f"{MAX_METADATA_BYTES >> 20} MiB or {MAX_CHUNKS:,} chunks"
    return BayesdenError(f"claims more than {limit} of metadata", "strip it with sox", name)
