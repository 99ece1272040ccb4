"""The chunks of WAV, Wave64, AIFF and CAF, and where their samples really end."""

import re
import struct
from typing import Literal, NamedTuple

from bayesden.errors import BayesdenError
from bayesden.files.audio.audio_input import MAX_METADATA_BYTES, Chunk, Metadata, check_metadata
from bayesden.files.inputs import Input

UNKNOWN_SIZE = 0xFFFFFFFF
# RF64 has no value for "unknown". This is beyond any recording, and overflows no reader.
UNKNOWN_LARGE_SIZE = 1 << 48
LARGE_MAGICS = (b"RF64", b"BW64")
W64_MAGIC = b"riff" + bytes.fromhex("2e91cf11a5d628db04c10000")
CHUNKED_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....WAVE|riff\.\x91\xcf\x11|FORM....AIF[FC]|caff\0\x01|\.snd\0", re.S
)

_CHUNK_ID = re.compile(rb"[ -~]{4}")
_CLOSING_ID = re.compile(rb"LIST|list|cue |smpl|iXML|bext|id3 |ID3 |_PMX")
# Taggers append these to any kind of file, outside its chunks.
_APPENDED_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|TAG.{125}\Z", re.S)
# Recorders pad a file to a whole cluster with zeros. More zeros than this are silence.
_MAX_PADDING = 1 << 16
# Programs that write to a pipe give a size at or just under one of these.
_PLACEHOLDERS = (0x7F000000, 1 << 31, 1 << 32)


class Framing(NamedTuple):
    """A chunk is its id, its size in `size_code`, and a body padded to a multiple of `align`."""

    order: Literal["<", ">"]
    first_chunk: int = 12
    size_code: str = "I"
    align: int = 2
    samples_id: bytes = b"data"
    # The samples' chunk opens with this many other bytes.
    lead: int = 0
    # Wave64 lengthens each id to a GUID, and counts the header in the size.
    id_tail: bytes = b""

    @property
    def header_bytes(self) -> int:
        return 4 + len(self.id_tail) + struct.calcsize(self.size_code)

    def header(self, name: bytes, size: int) -> bytes:
        size += self.header_bytes * bool(self.id_tail)
        return name + self.id_tail + struct.pack(self.order + self.size_code, size)

    def parse(self, header: bytes) -> tuple[bytes, int]:
        layout = f"{self.order}4s{len(self.id_tail)}x{self.size_code}"
        name, size = struct.unpack(layout, header.ljust(self.header_bytes, b"\0"))
        return name, max(0, size - self.header_bytes * bool(self.id_tail))

    def padding(self, size: int) -> bytes:
        return bytes(-size % self.align)

    def pack(self, chunks: list[Chunk]) -> bytes:
        return b"".join(
            self.header(name, len(body)) + body + self.padding(len(body)) for name, body in chunks
        )


FRAMINGS = {
    **dict.fromkeys((b"RIFF", *LARGE_MAGICS), Framing("<")),
    **dict.fromkeys((b"RIFX", b".snd"), Framing(">")),
    b"riff": Framing("<", 40, "Q", 8, id_tail=bytes.fromhex("f3acd3118cd100c04f8edb8a")),
    b"FORM": Framing(">", samples_id=b"SSND", lead=8),
    b"caff": Framing(">", 8, "Q", 1, lead=4),
}


class ChunkReader:
    """Reads up to the samples, which begin at `start`. Sizes are claims, to be checked."""

    def __init__(self, source: Input) -> None:
        self._source = source
        magic = source.head[:4]
        self.metadata, self.framing = Metadata(magic), FRAMINGS[magic]
        self.warnings: list[str] = []
        if magic == b".snd":  # One header, and no chunks.
            self.metadata.before = [Chunk(magic, header := source.read(0, 24).ljust(24, b"\0"))]
            self.start, self.declared_size = struct.unpack_from(">II", header, 4)
            self._end = self.start + self.declared_size
            return
        self._end = self.framing.header_bytes + self._header_at(0)[1]
        if magic == b"caff":  # It states no size of its own.
            self._end = source.size or UNKNOWN_LARGE_SIZE
        self.metadata.before, offset = self._chunks_from(self.framing.first_chunk)
        name, size = self._header_at(offset)
        if name != self.framing.samples_id:
            problem = f"is cut short or damaged at byte {offset}, before any samples"
            raise BayesdenError(problem, "copy or export it again")
        body, lead = offset + self.framing.header_bytes, self.framing.lead
        lead += int.from_bytes(source.read(body, 4)) if magic == b"FORM" else 0
        self.start, self.declared_size = body + lead, max(0, size - lead)
        sizes = self.metadata.find(b"ds64")
        if magic in LARGE_MAGICS and len(sizes) >= 16:
            riff_size, data_size = struct.unpack_from("<QQ", sizes)
            self._end = 8 + riff_size
            if self.declared_size == UNKNOWN_SIZE or data_size:
                self.declared_size = data_size

    @property
    def size_is_placeholder(self) -> bool:
        size = self.declared_size
        if size >= UNKNOWN_LARGE_SIZE or (self._source.is_pipe and not size):
            return True
        return any(0 <= top - size <= 1 << 16 for top in _PLACEHOLDERS)

    def ends_as_declared(self) -> bool:
        """Whether the declared samples are followed by metadata or nothing, not by more samples."""
        end = self.start + self.declared_size
        if self.declared_size and not self._source.read(end - 1, 1):
            return False
        chunks, offset = self._chunks_from(self._aligned(end, self.declared_size))
        for place in {end, offset}:
            if CHUNKED_SIGNATURE.match(self._source.read(place, 12)):
                problem = f"holds a second file from byte {place}"
                raise BayesdenError(problem, "join them with sox, not cat")
        rest = self._source.read(offset, _MAX_PADDING)
        padding = len(rest) < _MAX_PADDING and not rest.strip(b"\0")
        if padding and (chunks or self.declared_size):
            self.metadata.after = chunks
            return True
        declared_chunks = offset <= self._end if chunks else self._is_declared_chunk(offset)
        if not (_APPENDED_TAG.match(rest) or (declared_chunks and not self.size_is_placeholder)):
            return False
        self.metadata.after = chunks
        self.warnings.append(f"what follows byte {offset} is no whole chunk, and is left out")
        return True

    def end_of_samples(self, start: int, end: int) -> int:
        """For samples of unknown size: where chunks begin that run exactly to the file's `end`."""
        found = _CLOSING_ID.finditer(self._source.read(start, end - start))
        # A few tries are enough for chance matches, and keep the search linear.
        for _, match in zip(range(16), found, strict=False):
            chunks, offset = self._chunks_from(start + match.start())
            if chunks and offset >= end:
                self.metadata.after = chunks
                return start + match.start()
        return end

    def _chunks_from(self, start: int) -> tuple[list[Chunk], int]:
        """The whole chunks from `start` on, other than samples, and where they stop."""
        chunks: list[Chunk] = []
        offset = start
        while True:
            name, size = self._header_at(offset)
            if name == self.framing.samples_id or name in FRAMINGS or not _CHUNK_ID.match(name):
                return chunks, offset
            end = offset + self.framing.header_bytes + size
            if end - start > MAX_METADATA_BYTES and not self._is_plausible(start, end):
                return chunks, offset
            check_metadata(end - start, len(chunks) + 1)
            body = self._source.read(end - size, size)
            if len(body) < size:
                return chunks, offset
            chunks.append(Chunk(name, body))
            offset = self._aligned(end, size)

    def _is_plausible(self, start: int, end: int) -> bool:
        """In a file of unknown length, what looks like a huge chunk is only loud samples."""
        is_header = start == self.framing.first_chunk
        is_declared = is_header or (start < self._end and not self.size_is_placeholder)
        return is_declared and end <= (self._source.size or self._end)

    def _aligned(self, end: int, size: int) -> int:
        """Some programs forget the padding."""
        padding = -size % self.framing.align
        forgotten = padding and (
            self._header_at(end)[0] == self.framing.samples_id or self._is_declared_chunk(end)
        )
        return end if forgotten else end + padding

    def _is_declared_chunk(self, offset: int) -> bool:
        name, size = self._header_at(offset)
        end = offset + self.framing.header_bytes + size
        return bool(_CHUNK_ID.match(name)) and end <= self._end

    def _header_at(self, offset: int) -> tuple[bytes, int]:
        return self.framing.parse(self._source.read(offset, self.framing.header_bytes))
