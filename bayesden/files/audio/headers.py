"""The chunks in which WAV, Wave64, AIFF, CAF and AU describe their samples."""

import math
import struct

from bayesden.errors import BayesdenError
from bayesden.files.audio.audio_input import Metadata, Shape, check_shape
from bayesden.files.audio.chunks import FRAMINGS, UNKNOWN_SIZE
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.audio.speakers import APPLE_SPEAKERS, FLAC_SPEAKERS

DESCRIBING_IDS = (b"fmt ", b"COMM", b"desc", b".snd")

_WAV_TAGS = {"pcm": 1, "float": 3, "alaw": 6, "ulaw": 7}
_WAV_KINDS = {tag: kind for kind, tag in _WAV_TAGS.items()}
# An extensible header names its format by a GUID: the plain tag, then these bytes.
_EXTENSIBLE, _GUID_TAIL = 0xFFFE, bytes.fromhex("00001000800000aa00389b71")

_COMM = struct.Struct(">HIHHQ4s")
_AIFC_CODES = {"float32": b"fl32", "float64": b"fl64", "ulaw": b"ulaw", "alaw": b"alaw"}
_AIFC_ENCODINGS = {code: ENCODINGS[name]._replace(order=">") for name, code in _AIFC_CODES.items()}
_AIFC_PCM = (b"\0\0\0\0", b"none", b"twos", b"sowt", b"in24", b"in32", b"raw ")
_AIFC_VERSION = bytes.fromhex("a2805140")
# The rate is an 80-bit float: a mantissa of 64 bits, times 2 to the exponent less this.
_EXPONENT_BIAS = 16383 + 63

_DESC = struct.Struct(">d4sIIIII")
_CAF_FLOAT, _CAF_LITTLE_ENDIAN = 1, 2
# In place of a layout's number, AIFF and CAF may say that a mask follows, or that there is none.
_APPLE_MASK, _APPLE_DISCRETE = 1, 147

_AU = struct.Struct(">4sIIIII")
# Numbered from 1.
_AU_CODES = ("ulaw", "pcm8", "pcm16", "pcm24", "pcm32", "float32", "float64", *[""] * 19, "alaw")


def parse_shape(metadata: Metadata) -> Shape:
    """It has no encoding if the samples are compressed."""
    parsers = {b"FORM": _parse_aiff, b"caff": _parse_caf, b".snd": _parse_au}
    encoding, rate, channels, speakers = parsers.get(metadata.magic, _parse_wav)(metadata)
    check_shape(rate, channels)
    if encoding and (encoding.name, encoding.bits) == ("pcm64", 64):  # ffmpeg reads these.
        encoding = None
    if encoding and not (encoding.name in ENCODINGS and 0 < encoding.bits <= 8 * encoding.width):
        problem = f"holds {encoding.bits}-bit {encoding.kind.upper()} samples, which cannot be read"
        raise BayesdenError(problem, "export it as PCM of up to 32 bits, or as float")
    if encoding and encoding.kind != "pcm":
        encoding = encoding._replace(bits=8 * encoding.width)
    if len(layout := metadata.find(b"CHAN") or metadata.find(b"chan")) >= 8:
        number, mask = struct.unpack_from(">H2xI", layout)
        speakers = mask if number == _APPLE_MASK else APPLE_SPEAKERS.get(number, 0)
    return Shape(encoding, round(rate), channels, speakers)


def describing_chunks(
    encoding: Encoding, shape: Shape, frames: int, like: Metadata
) -> dict[bytes, bytes]:
    """The bodies by their ids, for a file with the framing and the other chunks of `like`."""
    _, rate, channels, speakers = shape
    if like.magic == b"FORM":
        shift, code = 64 - rate.bit_length(), _AIFC_CODES.get(encoding.name, b"")
        long_rate = (_EXPONENT_BIAS - shift, rate << shift)
        body = _COMM.pack(channels, frames, encoding.bits, *long_rate, code)
        layout_id, chunks = b"CHAN", {b"COMM": body[:-4]}
        if code:  # It is followed by a name for it, here an empty one.
            chunks = {b"FVER": _AIFC_VERSION, b"COMM": body + bytes(2)}
    elif like.magic == b"caff":
        code = encoding.kind.encode() if encoding.kind in ("ulaw", "alaw") else b"lpcm"
        flags = _CAF_FLOAT if encoding.kind == "float" else 0
        sizes = (encoding.width * channels, 1, channels, 8 * encoding.width)
        layout_id, chunks = b"chan", {b"desc": _DESC.pack(rate, code, flags, *sizes)}
    else:
        chunks = {b"fmt ": _pack_fmt(encoding, shape, like)}
        if like.magic != b"riff" and (like.find(b"fact") or encoding.kind != "pcm"):
            chunks[b"fact"] = struct.pack(f"{encoding.order}I", frames)
        return chunks
    # Apple's layouts can say more than a mask, so the input's own is the better one.
    if not (speakers is None or _is_mono_or_stereo(shape) or like.find(layout_id)):
        layout = (_APPLE_MASK, 0) if speakers else (_APPLE_DISCRETE, channels)
        chunks[layout_id] = struct.pack(">HHII", *layout, speakers, 0)
    return chunks


def pack_au(encoding: Encoding, shape: Shape, size: int) -> bytes:
    """The header ends in an empty note, without which sox complains."""
    code, note = _AU_CODES.index(encoding.name) + 1, bytes(8)
    return _AU.pack(b".snd", _AU.size + len(note), size, code, shape.rate, shape.channels) + note


def _parse_wav(metadata: Metadata) -> Shape:
    body, (format, order, *_) = metadata.find(b"fmt "), FRAMINGS[metadata.magic]
    if len(body) < 16:
        raise BayesdenError("has no complete fmt chunk to describe its samples", "export it again")
    tag, channels, rate, _, frame_bytes, bits = struct.unpack_from(f"{order}HHIIHH", body)
    width, speakers = -(-bits // 8), None
    # Samples may be stored wider than they are. A frame size that cannot be right is ignored.
    if width == 3 and frame_bytes == 4 * channels:
        width = 4
    if tag == _EXTENSIBLE and len(body) >= 40:
        valid, speakers, tag = struct.unpack_from(f"{order}HII", body, 18)
        tag = tag & 0xFFFF or tag >> 16  # sox stores it in the other half in RIFX.
        bits = valid if 0 < valid < bits else bits
    kind = _WAV_KINDS.get(tag)
    encoding = Encoding(kind, width, bits).stored_in(format, order) if kind else None
    return Shape(encoding, rate, channels, speakers)


def _parse_aiff(metadata: Metadata) -> Shape:
    body = metadata.find(b"COMM").ljust(_COMM.size, b"\0")
    channels, _, bits, exponent, mantissa, code = _COMM.unpack_from(body)
    encoding = _AIFC_ENCODINGS.get(code := code.lower())
    if code in _AIFC_PCM:
        order = "<" if code == b"sowt" else ">"
        encoding = Encoding("pcm", -(-bits // 8), bits, order, unsigned=code == b"raw ")
    return Shape(encoding, round(math.ldexp(mantissa, min(exponent - _EXPONENT_BIAS, 0))), channels)


def _parse_caf(metadata: Metadata) -> Shape:
    body = metadata.find(b"desc").ljust(_DESC.size, b"\0")
    rate, code, flags, frame_bytes, _, channels, bits = _DESC.unpack_from(body)
    encoding = ENCODINGS[code.decode()] if code in (b"ulaw", b"alaw") else None
    if code == b"lpcm" and channels:
        kind = "float" if flags & _CAF_FLOAT else "pcm"
        order = "<" if flags & _CAF_LITTLE_ENDIAN else ">"
        encoding = Encoding(kind, frame_bytes // channels, bits, order)
    return Shape(encoding, rate, channels)


def _parse_au(metadata: Metadata) -> Shape:
    *_, code, rate, channels = _AU.unpack(metadata.find(b".snd"))
    encoding = ENCODINGS.get(dict(enumerate(_AU_CODES, 1)).get(code, ""))
    return Shape(encoding and encoding._replace(order=">"), rate, channels)


def _pack_fmt(encoding: Encoding, shape: Shape, like: Metadata) -> bytes:
    """A plain header, which most programs read, wherever the specification allows one."""
    _, rate, channels, speakers = shape
    order, tag, bits = encoding.order, _WAV_TAGS[encoding.kind], 8 * encoding.width
    frame_bytes = encoding.width * channels
    if rate * frame_bytes > UNKNOWN_SIZE:
        problem = f"WAV cannot hold {channels} channels of {encoding} at {rate:,} Hz"
        raise BayesdenError(problem, "write a .csv")
    sizes = struct.pack(f"{order}HIIH", channels, rate, rate * frame_bytes, frame_bytes)
    is_plain = _is_mono_or_stereo(shape) and not (tag == 1 and bits > 16)
    # libsndfile refuses or misreads these with the longer header.
    is_plain |= like.magic == b"RIFX" or (like.magic == b"riff" and (tag != 1 or not speakers))

    old = like.find(b"fmt ")
    before = _parse_wav(like) if old else Shape(None, rate, channels)
    was_extensible = before.speakers is not None
    if before.encoding == encoding and (is_plain or was_extensible):
        return old[:2] + sizes + old[14:]
    if is_plain and not was_extensible:
        return struct.pack(f"{order}H12sH", tag, sizes, bits) + bytes(2 * (tag != 1))
    mask = FLAC_SPEAKERS.get(channels, 0) if speakers is None else speakers
    tail = old[28:40] if was_extensible else _GUID_TAIL  # Ambisonics has a GUID of its own.
    extension = (22, encoding.bits, mask, tag, tail)
    return struct.pack(f"{order}H12sHHHII12s", _EXTENSIBLE, sizes, bits, *extension)


def _is_mono_or_stereo(shape: Shape) -> bool:
    return shape.channels <= 2 and shape.speakers in (None, FLAC_SPEAKERS[shape.channels])
