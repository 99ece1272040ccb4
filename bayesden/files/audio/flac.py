"""FLAC's metadata blocks (RFC 9639, section 8), of which libsndfile keeps only a few tags."""

from collections.abc import Callable

from bayesden.errors import BayesdenError
from bayesden.files.audio.riff import MAX_CHUNKS, MAX_METADATA_BYTES, too_much_metadata

FLAC_SIGNATURE = b"fLaC"
FRAME_SYNC = b"\xff\xf8"

_LAST = 0x80
# The stream's description, padding and the seek table belong to the old samples.
_OUTDATED = (0, 1, 3)
_TAGS = 4
# The count of frames is the low 36 bits of these bytes of the description, with its header.
_COUNT = slice(17, 22)


def read_blocks(read: Callable[[int, int], bytes], name: str) -> list[bytes]:
    """Each block with its header. `read` takes offset and count."""
    blocks: list[bytes] = []
    offset = len(FLAC_SIGNATURE)
    while True:
        header = read(offset, 4)
        size = int.from_bytes(header[1:])
        if offset + size > MAX_METADATA_BYTES or len(blocks) == MAX_CHUNKS:
            raise too_much_metadata(name)
        body = read(offset + 4, size)
        if len(header + body) < 4 + size:
            raise BayesdenError("is cut short before any samples", "copy it again", name)
        blocks.append(bytes([header[0] & ~_LAST]) + header[1:] + body)
        offset += 4 + size
        if header[0] & _LAST:
            return blocks


def worth_keeping(blocks: list[bytes]) -> list[bytes]:
    return [block for block in blocks if block[0] not in _OUTDATED]


def new_head(encoded: bytes, kept: list[bytes], frames: int | None, name: str) -> bytes:
    """The encoder's signature and metadata, with the `kept` blocks, and the length if known."""
    description, *own = read_blocks(lambda at, count: encoded[at : at + count], name)
    counted = bytearray(description)
    counted[_COUNT] = (int.from_bytes(description[_COUNT]) | (frames or 0)).to_bytes(5)
    has_tags = any(block[0] == _TAGS for block in kept)
    *blocks, last = [bytes(counted), *([] if has_tags else own), *kept]
    return b"".join([FLAC_SIGNATURE, *blocks, bytes([last[0] | _LAST]), last[1:]])
