"""The chunks of WAV, Wave64, AIFF and CAF, and where their samples really end."""

import re
import struct
from typing import NamedTuple

from bayesden.errors import BayesdenError
from bayesden.files.audio.audio_input import MAX_METADATA_BYTES, Chunk, Metadata, check_metadata
from bayesden.files.inputs import Input

UNKNOWN_SIZE = 0xFFFFFFFF
# RF64 has no value for "unknown". This is beyond any recording, and overflows no reader.
UNKNOWN_LARGE_SIZE = 1 << 48
CHUNKED_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....WAVE|riff\.\x91\xcf\x11|FORM....AIF[FC]|caff\0\x01|\.snd\0", re.S
)

_CHUNK_ID = re.compile(rb"[ -~]{4}")
_CLOSING_ID = rb"LIST|list|cue |smpl|iXML|bext|id3 |ID3 |_PMX"
# Taggers append these to any kind of file, outside its chunks.
_APPENDED_TAG = rb"(?s)ID3[\2-\4]\0|APETAGEX|TAG.{125}\Z"
# Recorders pad a file to a whole cluster with zeros. More zeros than this are silence.
_MAX_PADDING = 1 << 16
# Programs that write to a pipe give a size at or just under one of these.
_PLACEHOLDERS = (0x7F000000, 1 << 31, 1 << 32)


class Framing(NamedTuple):
    """A chunk is its id, its size in `size_code`, and a body padded to a multiple of `align`."""

    format: str
    order: str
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

    def header(self, id: bytes, size: int) -> bytes:
        size += self.header_bytes if self.id_tail else 0
        return id + self.id_tail + struct.pack(self.order + self.size_code, size)

    def parse(self, header: bytes) -> tuple[bytes, int]:
        layout = f"{self.order}4s{len(self.id_tail)}x{self.size_code}"
        id, size = struct.unpack(layout, header.ljust(self.header_bytes, b"\0"))
        return id, max(0, size - self.header_bytes) if self.id_tail else size

    def pack(self, chunks: list[Chunk]) -> bytes:
        return b"".join(
            self.header(id, len(body)) + body + bytes(-len(body) % self.align)
            for id, body in chunks
        )


# By a file's first bytes. A format is written with the first that it has here.
FRAMINGS = {
    b"RIFF": Framing("wav", "<"),
    b"RIFX": Framing("wav", ">"),
    b"RF64": Framing("rf64", "<"),
    b"BW64": Framing("rf64", "<"),
    b"riff": Framing("w64", "<", 40, "Q", 8, id_tail=bytes.fromhex("f3acd3118cd100c04f8edb8a")),
    b"FORM": Framing("aiff", ">", samples_id=b"SSND", lead=8),
    b"caff": Framing("caf", ">", 8, "Q", 1, lead=4),
    b".snd": Framing("au", ">"),
}


class ChunkReader:
    """Reads up to the samples, which begin at `start`. Sizes are claims, to be checked."""

    def __init__(self, source: Input) -> None:
        self.source, magic = source, source.head[:4]
        self.framing = framing = FRAMINGS[magic]
        self.warnings: list[str] = []
        if magic == b".snd":  # One header, and no chunks.
            header = source.read(0, 24).ljust(24, b"\0")
            self.metadata = Metadata([(magic, header)], [], magic)
            self.start, self.declared_size = struct.unpack_from(">II", header, 4)
            self._file_end = self.start + self.declared_size
            return
        self._file_end = framing.header_bytes + self._header_at(0)[1]
        if magic == b"caff":  # It states no size of its own.
            self._file_end = source.size or UNKNOWN_LARGE_SIZE
        before, offset = self._chunks_from(framing.first_chunk)
        self.metadata = Metadata(before, [], magic)
        id, size = self._header_at(offset)
        if id != framing.samples_id:
            check_metadata(offset + size if self._is_declared_chunk(offset) else 0)
            problem = f"is cut short or damaged at byte {offset}, before any samples"
            raise BayesdenError(problem, "copy or export it again")
        body, lead = offset + framing.header_bytes, framing.lead
        lead += int.from_bytes(source.read(body, 4)) if magic == b"FORM" else 0
        self.start, self.declared_size = body + lead, max(0, size - lead)
        if framing.format == "rf64" and len(sizes := self.metadata.find(b"ds64")) >= 16:
            riff_size, data_size = struct.unpack_from("<QQ", sizes)
            self._file_end = 8 + riff_size
            if self.declared_size == UNKNOWN_SIZE or data_size:
                self.declared_size = data_size

    @property
    def size_is_placeholder(self) -> bool:
        size = self.declared_size
        if size >= UNKNOWN_LARGE_SIZE or (self.source.is_pipe and not size):
            return True
        return any(0 <= top - size <= 1 << 16 for top in _PLACEHOLDERS)

    def ends_as_declared(self) -> bool:
        """Whether the declared samples are followed by metadata or nothing, not by more samples."""
        end = self.start + self.declared_size
        if self.declared_size and not self.source.read(end - 1, 1):
            return False
        chunks, offset = self._chunks_from(self._aligned(end, self.declared_size))
        for place in {end, offset}:
            if CHUNKED_SIGNATURE.match(self.source.read(place, 12)):
                problem = f"holds a second file from byte {place}"
                raise BayesdenError(problem, "join them with sox, not cat")
        rest = self.source.read(offset, _MAX_PADDING)
        is_padding = len(rest) < _MAX_PADDING and not rest.strip(b"\0")
        if not (is_padding and (chunks or self.declared_size)):
            is_chunk = offset <= self._file_end if chunks else self._is_declared_chunk(offset)
            if not (re.match(_APPENDED_TAG, rest) or (is_chunk and not self.size_is_placeholder)):
                return False
            self.warnings.append(f"what follows byte {offset} is no whole chunk, and is left out")
        self.metadata.after[:] = chunks
        return True

    def end_of_samples(self, start: int, end: int) -> int:
        """For samples of unknown size: where chunks begin that run exactly to the file's `end`."""
        found = re.finditer(_CLOSING_ID, self.source.read(start, end - start))
        # A few tries are enough for chance matches, and keep the search linear.
        for _, match in zip(range(16), found, strict=False):
            chunks, offset = self._chunks_from(start + match.start())
            if chunks and offset >= end:
                self.metadata.after[:] = chunks
                return start + match.start()
        return end

    def _chunks_from(self, start: int) -> tuple[list[Chunk], int]:
        """The whole chunks from `start` on, other than samples, and where they stop."""
        chunks: list[Chunk] = []
        offset = start
        while True:
            id, size = self._header_at(offset)
            end = offset + self.framing.header_bytes + size
            # Loud samples may look like the header of a huge chunk.
            is_chunk = _CHUNK_ID.match(id) and end - start <= MAX_METADATA_BYTES
            if id == self.framing.samples_id or id in FRAMINGS or not is_chunk:
                return chunks, offset
            if len(body := self.source.read(end - size, size)) < size:
                return chunks, offset
            chunks.append((id, body))
            check_metadata(end - start, len(chunks))
            offset = self._aligned(end, size)

    def _aligned(self, end: int, size: int) -> int:
        """Some programs forget the padding."""
        padding = -size % self.framing.align
        is_forgotten = padding and (
            self._header_at(end)[0] == self.framing.samples_id or self._is_declared_chunk(end)
        )
        return end if is_forgotten else end + padding

    def _is_declared_chunk(self, offset: int) -> bool:
        id, size = self._header_at(offset)
        end = offset + self.framing.header_bytes + size
        return bool(_CHUNK_ID.match(id)) and end <= self._file_end

    def _header_at(self, offset: int) -> tuple[bytes, int]:
        return self.framing.parse(self.source.read(offset, self.framing.header_bytes))
