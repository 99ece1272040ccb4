"""The fmt chunk of a WAV file."""

import struct
from typing import NamedTuple

from bayesden.errors import BayesdenError
from bayesden.files.audio.audio_input import check_shape, unreadable
from bayesden.files.audio.encoding import Encoding, Kind
from bayesden.files.audio.riff import UNKNOWN_SIZE, Riff

_TAGS: dict[Kind, int] = {"pcm": 1, "float": 3, "alaw": 6, "ulaw": 7}
_KINDS = {tag: kind for kind, tag in _TAGS.items()}
_WIDTHS = {"pcm": (1, 2, 3, 4), "float": (4, 8), "alaw": (1,), "ulaw": (1,)}
_MPEG_TAGS = (0x50, 0x55)
_EXTENSIBLE = 0xFFFE
# An extensible header names its format by a GUID: the plain tag, then these bytes.
_GUID_TAIL = bytes.fromhex("00001000800000aa00389b71")


class WavFormat(NamedTuple):
    """`encoding` is None for compressed samples. Only an extensible header has a `mask`."""

    encoding: Encoding | None
    rate: int
    channels: int
    frame_bytes: int
    mask: int | None = None
    guid_tail: bytes = _GUID_TAIL
    # For compressed samples, `frame_bytes` is the size of a packet of this many frames.
    packet_frames: float = 1
    is_mp3: bool = False


def parse_format(riff: Riff, name: str) -> WavFormat:
    body = riff.find(b"fmt ") or b""
    if len(body) < 16:
        raise unreadable(name, "has no complete fmt chunk to describe its samples")
    fields = struct.unpack_from(f"{riff.order}HHIIHH", body)
    tag, channels, rate, byte_rate, frame_bytes, bits = fields
    check_shape(name, rate, channels)
    width = -(-bits // 8)
    # Samples may be stored wider than they are. A frame size that cannot be right is ignored.
    if frame_bytes % channels == 0 and width < frame_bytes // channels <= 4 and width > 2:
        width = frame_bytes // channels
    mask, guid_tail = None, _GUID_TAIL
    if tag == _EXTENSIBLE and len(body) >= 40:
        valid, mask, tag, guid_tail = struct.unpack_from(f"{riff.order}HII12s", body, 18)
        tag = tag & 0xFFFF or tag >> 16  # sox stores it in the other half in RIFX.
        bits = valid if 0 < valid < bits else bits
    kind = _KINDS.get(tag)
    if kind is None:
        packet_bytes, is_mp3 = max(1, frame_bytes), tag in _MPEG_TAGS
        if is_mp3 or len(body) < 20:
            frames = packet_bytes * rate / max(1, byte_rate)
        else:
            (frames,) = struct.unpack_from(f"{riff.order}H", body, 18)
        return WavFormat(None, rate, channels, packet_bytes, packet_frames=frames, is_mp3=is_mp3)
    if width not in _WIDTHS[kind]:
        problem = f"holds {bits}-bit {kind.upper()} samples, which are not supported"
        if (kind, width) == ("pcm", 8):
            raise unreadable(name, problem)
        raise BayesdenError(problem, "export it as PCM of up to 32 bits, or as float", name)
    encoding = Encoding(kind, width, bits if kind == "pcm" else 8 * width, riff.order)
    return WavFormat(encoding, rate, channels, width * channels, mask, guid_tail)


def pack_format(
    encoding: Encoding, rate: int, channels: int, like: WavFormat | None, name: str
) -> bytes:
    """A plain header, which every program reads, unless there are speaker positions to keep."""
    frame_bytes = encoding.width * channels
    if rate * frame_bytes > UNKNOWN_SIZE:
        problem = f"WAV cannot hold {channels} channels of {encoding} at {rate:,} Hz"
        raise BayesdenError(problem, "write a .csv", name)
    order, tag, bits = encoding.order, _TAGS[encoding.kind], 8 * encoding.width
    shape = struct.pack(f"{order}HIIHH", channels, rate, rate * frame_bytes, frame_bytes, bits)
    if like is None or like.mask is None:
        return struct.pack(f"{order}H", tag) + shape + (b"" if encoding.kind == "pcm" else b"\0\0")
    extension = struct.pack(f"{order}HHII12s", 22, encoding.bits, like.mask, tag, like.guid_tail)
    return struct.pack(f"{order}H", _EXTENSIBLE) + shape + extension
