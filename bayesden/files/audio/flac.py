"""FLAC's metadata blocks (RFC 9639, section 8), of which libsndfile keeps only a few tags."""

import re
from collections.abc import Callable, Iterator

from bayesden.errors import BayesdenError
from bayesden.files.audio.audio_input import AudioInput, Chunk, Metadata, Shape, check_metadata
from bayesden.files.audio.comments import COMMENTS, as_fields, join_comments, split_comments
from bayesden.files.audio.libsndfile import Part, decode
from bayesden.files.audio.speakers import FLAC_SPEAKERS
from bayesden.files.inputs import ENDLESS, Input

_MAX_BLOCK_BYTES = (1 << 24) - 1
_LAST = 0x80
# These bytes of the first block end in 36 bits of length.
_SIZES = slice(12, 18)
_MASK = "WAVEFORMATEXTENSIBLE_CHANNEL_MASK"


def read_flac(source: Input, start: int) -> AudioInput:
    metadata = Metadata(_read_blocks(source.read, start)[0], [])
    audio = decode(source, "flac", [Part(start, source.size or ENDLESS)], metadata)
    mask = dict(as_fields(split_comments(metadata.find(COMMENTS)))).get(_MASK, "")
    is_stated = re.fullmatch("(?i)0x[0-9a-f]{1,8}", mask)
    usual = FLAC_SPEAKERS[audio.stream.channels]
    return audio._replace(speakers=int(mask, 16) if is_stated else usual)


def with_blocks(
    pieces: Iterator[bytes], tags: bytes, blocks: list[Chunk], shape: Shape, frames: int | None
) -> Iterator[bytes]:
    """An encoder's bytes with our metadata, and the length if known. Its own come at once."""
    first = next(pieces)
    own, end = _read_blocks(lambda offset, count: first[offset : offset + count], 0)
    description = bytearray(own[0][1])
    description[_SIZES] = (int.from_bytes(description[_SIZES]) | (frames or 0)).to_bytes(6)
    is_usual = shape.speakers in (None, FLAC_SPEAKERS[shape.channels])
    if not is_usual and _MASK not in dict(as_fields(entries := split_comments(tags))):
        tags = join_comments([*entries, f"{_MASK}=0x{shape.speakers:04X}".encode()])
    others = [(id, body) for id, body in blocks if id != COMMENTS]
    blocks = [(b"\0", bytes(description)), (COMMENTS, tags), *others]
    yield b"fLaC"
    for number, (id, body) in enumerate(blocks, 1):
        if len(body) > _MAX_BLOCK_BYTES:
            raise BayesdenError("FLAC holds no picture or tags of over 16 MiB", "write a .wav")
        yield bytes([id[0] | _LAST * (number == len(blocks))]) + len(body).to_bytes(3) + body
    yield first[end:]
    yield from pieces


def _read_blocks(read: Callable[[int, int], bytes], start: int) -> tuple[list[Chunk], int]:
    """Those after the signature at `start`, and where they end."""
    blocks: list[Chunk] = []
    offset = start + 4
    while True:
        size = int.from_bytes((header := read(offset, 4))[1:])
        check_metadata(offset + size, len(blocks) + 1)
        if len(header) + len(body := read(offset + 4, size)) < 4 + size:
            raise BayesdenError("is cut short before any samples", "copy it again")
        blocks.append((bytes([header[0] & ~_LAST]), body))
        offset += 4 + size
        if header[0] & _LAST:
            return blocks, offset
