"""AIFF's chunks: markers, loops and tags, which libsndfile would drop."""

import struct
from typing import BinaryIO

from bayesden.files.audio.riff import MAX_CHUNKS, MAX_METADATA_BYTES, too_much_metadata
from bayesden.files.inputs import Input

AIFF_SIGNATURE = b"FORM"

_HEADER = struct.Struct(">4sI")
# The samples, and what describes them.
_OUTDATED = (b"FVER", b"COMM", b"SSND", b"PEAK")


def read_chunks(source: Input) -> list[bytes]:
    """The whole chunks worth keeping, each with its header and pad byte."""
    chunks: list[bytes] = []
    offset, total = 12, 0
    end = min(source.size or 0, 8 + int.from_bytes(source.head[4:8]))
    for _ in range(MAX_CHUNKS):
        name, size = _HEADER.unpack(source.read(offset, 8).ljust(8, b"\0"))
        if offset + 8 + size > end or not name.strip(b"\0"):
            return chunks
        if name not in _OUTDATED:
            if (total := total + size) > MAX_METADATA_BYTES:
                break
            chunks.append(source.read(offset, 8 + size) + bytes(size % 2))
        offset += 8 + size + size % 2
    raise too_much_metadata(source.name)


def with_true_length(header: bytes, frames: int, size: int) -> bytes:
    """libsndfile counts the pad byte as a sample. Its header ends where the samples begin."""
    mended = bytearray(header)
    struct.pack_into(">I", mended, header.index(b"COMM") + 10, frames)
    struct.pack_into(">I", mended, header.rindex(b"SSND") + 4, 8 + size)
    return bytes(mended)


def append_chunks(file: BinaryIO, start: int, chunks: list[bytes]) -> None:
    """Add to the finished AIFF that runs from `start` to the end of `file`."""
    file.write(bytes((file.seek(0, 2) - start) % 2) + b"".join(chunks))
    end = file.tell()
    file.seek(start)
    file.write(_HEADER.pack(AIFF_SIGNATURE, end - start - 8))
    file.seek(end)
