"""FLAC's metadata blocks (RFC 9639, section 8), of which libsndfile keeps only a few tags."""

import re

from bayesden.errors import BayesdenError
from bayesden.files.audio import comments
from bayesden.files.audio.audio_input import Chunk, Metadata, Shape, check_metadata
from bayesden.files.audio.comments import COMMENTS
from bayesden.files.audio.libsndfile import Compressed, Link
from bayesden.files.audio.speakers import FLAC_SPEAKERS
from bayesden.files.inputs import ENDLESS, Input

FLAC_SIGNATURE = b"fLaC"

_FRAME_SYNC = b"\xff\xf8"
_MAX_BLOCK_BYTES = (1 << 24) - 1
_LAST = 0x80
# The first block describes the stream.
_DESCRIPTION = slice(8, 42)
# These of its bytes end in 3 bits of channels, 5 of depth and 36 of length.
_SIZES = slice(12, 18)
_MASK = "WAVEFORMATEXTENSIBLE_CHANNEL_MASK"


def scan_flac(source: Input, start: int) -> Compressed:
    blocks = _read_blocks(source, start)
    metadata, sizes = Metadata(FLAC_SIGNATURE, blocks), int.from_bytes(blocks[0].body[_SIZES])
    mask = dict(comments.read_comments(metadata.find(COMMENTS))).get(_MASK, "")
    stated = re.fullmatch("0x[0-9a-f]{1,8}", mask, re.I)
    speakers = int(mask, 16) if stated else FLAC_SPEAKERS[(sizes >> 41 & 7) + 1]
    return Compressed(source, [Link(start, source.size or ENDLESS)], metadata, [], speakers)


class HeadReplacer:
    """Passes an encoder's bytes on, with these `blocks` for its own. It writes a frame at once."""

    def __init__(self, blocks: list[Chunk], shape: Shape, frames: int | None) -> None:
        self._wanted = blocks, shape, frames
        self._head: bytes | None = b""

    def __call__(self, data: bytes) -> bytes:
        if self._head is None:
            return data
        if not data.startswith(_FRAME_SYNC):
            self._head += data
            return b""
        head, self._head = _new_head(self._head, *self._wanted), None
        return head + data


def _new_head(encoded: bytes, blocks: list[Chunk], shape: Shape, frames: int | None) -> bytes:
    """The encoder's description of the stream, with the length if it is known, then `blocks`."""
    description = bytearray(encoded[_DESCRIPTION])
    description[_SIZES] = (int.from_bytes(description[_SIZES]) | (frames or 0)).to_bytes(6)
    tags = dict(blocks).get(COMMENTS) or comments.join_comments([])
    is_usual = shape.speakers in (None, FLAC_SPEAKERS[shape.channels])
    if not is_usual and _MASK not in dict(comments.read_comments(tags)):
        mask = f"{_MASK}=0x{shape.speakers:04X}".encode()
        tags = comments.join_comments([*comments.split_comments(tags), mask])
    others = [block for block in blocks if block.id != COMMENTS]
    blocks = [Chunk(b"\0", bytes(description)), Chunk(COMMENTS, tags), *others]
    if max(len(body) for _, body in blocks) > _MAX_BLOCK_BYTES:
        raise BayesdenError("FLAC holds no picture or tags of over 16 MiB", "write a .wav")
    return FLAC_SIGNATURE + b"".join(
        bytes([id[0] | _LAST * (number == len(blocks))]) + len(body).to_bytes(3) + body
        for number, (id, body) in enumerate(blocks, 1)
    )


def _read_blocks(source: Input, start: int) -> list[Chunk]:
    blocks: list[Chunk] = []
    offset = start + len(FLAC_SIGNATURE)
    while True:
        header = source.read(offset, 4)
        size = int.from_bytes(header[1:])
        check_metadata(offset + size, len(blocks) + 1)
        body = source.read(offset + 4, size)
        if len(header + body) < 4 + size:
            raise BayesdenError("is cut short before any samples", "copy it again")
        blocks.append(Chunk(bytes([header[0] & ~_LAST]), body))
        offset += 4 + size
        if header[0] & _LAST:
            return blocks
