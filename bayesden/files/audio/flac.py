"""FLAC's metadata blocks (RFC 9639, section 8), of which libsndfile keeps only a few tags."""

import re
from collections.abc import Callable

from bayesden.errors import BayesdenError
from bayesden.files.audio import comments
from bayesden.files.audio.audio_input import (
    MAX_CHUNKS,
    MAX_METADATA_BYTES,
    Chunk,
    Metadata,
    Shape,
    too_much_metadata,
)
from bayesden.files.audio.comments import COMMENTS
from bayesden.files.audio.libsndfile import Compressed, Link
from bayesden.files.audio.speakers import FLAC_SPEAKERS
from bayesden.files.inputs import ENDLESS, Input

FLAC_SIGNATURE = b"fLaC"
FRAME_SYNC = b"\xff\xf8"
MAX_BLOCK_BYTES = (1 << 24) - 1

_LAST = 0x80
# These bytes of the stream's description end in 3 bits of channels, 5 of depth and 36 of length.
_SIZES = slice(12, 18)
_MASK = "WAVEFORMATEXTENSIBLE_CHANNEL_MASK"


def scan_flac(source: Input, start: int) -> Compressed:
    blocks = _read_blocks(lambda at, count: source.read(start + at, count))
    metadata, sizes = Metadata(FLAC_SIGNATURE, blocks), int.from_bytes(blocks[0].body[_SIZES])
    mask = dict(comments.read_comments(metadata.find(COMMENTS))).get(_MASK, "")
    stated = re.fullmatch("0x[0-9a-f]{1,8}", mask, re.I)
    speakers = int(mask, 16) if stated else FLAC_SPEAKERS[(sizes >> 41 & 7) + 1]
    return Compressed(source, [Link(start, source.size or ENDLESS)], metadata, [], None, speakers)


def new_head(encoded: bytes, blocks: list[Chunk], shape: Shape, frames: int | None) -> bytes:
    """The encoder's description of the stream, with the length if it is known, then `blocks`."""
    description = bytearray(_read_blocks(lambda at, count: encoded[at : at + count])[0].body)
    description[_SIZES] = (int.from_bytes(description[_SIZES]) | (frames or 0)).to_bytes(6)
    tags = dict(blocks).get(COMMENTS) or comments.join_comments([])
    is_usual = shape.speakers in (None, FLAC_SPEAKERS[shape.channels])
    if not is_usual and _MASK not in dict(comments.read_comments(tags)):
        mask = f"{_MASK}=0x{shape.speakers:04X}".encode()
        tags = comments.join_comments([*comments.split_comments(tags), mask])
    others = [block for block in blocks if block.id != COMMENTS]
    blocks = [Chunk(b"\0", bytes(description)), Chunk(COMMENTS, tags), *others]
    if max(len(body) for _, body in blocks) > MAX_BLOCK_BYTES:
        raise BayesdenError("FLAC holds no picture or tags of over 16 MiB", "write a .wav")
    return FLAC_SIGNATURE + b"".join(
        bytes([id[0] | _LAST * (number == len(blocks))]) + len(body).to_bytes(3) + body
        for number, (id, body) in enumerate(blocks, 1)
    )


def _read_blocks(read: Callable[[int, int], bytes]) -> list[Chunk]:
    """`read` takes offset and count."""
    blocks: list[Chunk] = []
    offset = len(FLAC_SIGNATURE)
    while True:
        header = read(offset, 4)
        size = int.from_bytes(header[1:])
        if offset + size > MAX_METADATA_BYTES or len(blocks) == MAX_CHUNKS:
            raise too_much_metadata()
        body = read(offset + 4, size)
        if len(header + body) < 4 + size:
            raise BayesdenError("is cut short before any samples", "copy it again")
        blocks.append(Chunk(bytes([header[0] & ~_LAST]), body))
        offset += 4 + size
        if header[0] & _LAST:
            return blocks
