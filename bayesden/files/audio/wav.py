"""The fmt chunk of WAV and Wave64."""

import struct

from bayesden.errors import BayesdenError
from bayesden.files.audio.audio_input import Metadata, Shape, check_shape
from bayesden.files.audio.chunks import FRAMINGS, UNKNOWN_SIZE
from bayesden.files.audio.encoding import Encoding, Kind, stated_encoding
from bayesden.files.audio.speakers import FLAC_SPEAKERS

_TAGS: dict[Kind, int] = {"pcm": 1, "float": 3, "alaw": 6, "ulaw": 7}
_KINDS = {tag: kind for kind, tag in _TAGS.items()}
_MPEG_TAGS = (b"\x50\0", b"\x55\0")
_EXTENSIBLE = 0xFFFE
# An extensible header names its format by a GUID: the plain tag, then these bytes.
_GUID_TAIL = bytes.fromhex("00001000800000aa00389b71")


def parse_wav(metadata: Metadata) -> Shape:
    body, order = metadata.find(b"fmt "), FRAMINGS[metadata.magic].order
    if len(body) < 16:
        raise BayesdenError("has no complete fmt chunk to describe its samples", "export it again")
    tag, channels, rate, _, frame_bytes, bits = struct.unpack_from(f"{order}HHIIHH", body)
    check_shape(rate, channels)
    width = -(-bits // 8)
    # Samples may be stored wider than they are. A frame size that cannot be right is ignored.
    if frame_bytes % channels == 0 and 2 < width < frame_bytes // channels <= 4:
        width = frame_bytes // channels
    speakers = None
    if tag == _EXTENSIBLE and len(body) >= 40:
        valid, speakers, tag = struct.unpack_from(f"{order}HII", body, 18)
        tag = tag & 0xFFFF or tag >> 16  # sox stores it in the other half in RIFX.
        bits = valid if 0 < valid < bits else bits
    encoding = stated_encoding(_KINDS[tag], width, bits, order) if tag in _KINDS else None
    return Shape(encoding and encoding.stored_in("wav", order), rate, channels, speakers)


def holds_mp3(metadata: Metadata) -> bool:
    return metadata.find(b"fmt ").startswith(_MPEG_TAGS)


def pack_wav(encoding: Encoding, shape: Shape, like: Metadata) -> bytes:
    """A plain header, which most programs read, wherever the specification allows one."""
    _, rate, channels, speakers = shape
    order, tag, bits = encoding.order, _TAGS[encoding.kind], 8 * encoding.width
    frame_bytes = encoding.width * channels
    if rate * frame_bytes > UNKNOWN_SIZE:
        problem = f"WAV cannot hold {channels} channels of {encoding} at {rate:,} Hz"
        raise BayesdenError(problem, "write a .csv")
    sizes = struct.pack(f"{order}HIIH", channels, rate, rate * frame_bytes, frame_bytes)
    usual = FLAC_SPEAKERS.get(channels, 0)
    is_plain = channels <= 2 and speakers in (None, usual) and not (tag == 1 and bits > 16)
    # libsndfile refuses or misreads these with the longer header.
    is_plain |= like.magic == b"RIFX" or (like.magic == b"riff" and (tag != 1 or not speakers))

    old = like.find(b"fmt ")
    before = parse_wav(like) if old else Shape(None, rate, channels)
    was_extensible = before.speakers is not None
    if before.encoding == encoding and (is_plain or was_extensible):
        return old[:2] + sizes + old[14:]
    if is_plain and not was_extensible:
        fields = struct.pack(f"{order}H12sH", tag, sizes, bits)
        return fields if encoding.kind == "pcm" else fields + bytes(2)
    # Ambisonics has a GUID of its own.
    tail = old[28:40] if was_extensible and FRAMINGS[like.magic].order == order else _GUID_TAIL
    extension = (22, encoding.bits, usual if speakers is None else speakers, tag, tail)
    return struct.pack(f"{order}H12sHHHII12s", _EXTENSIBLE, sizes, bits, *extension)
