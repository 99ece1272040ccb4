"""How AIFF, CAF and AU describe their samples."""

import math
import struct
from dataclasses import replace
from typing import Any

from bayesden.files.audio.audio_input import Chunk, Metadata, Shape, check_shape
from bayesden.files.audio.encoding import ENCODINGS, Encoding, Kind, stated_encoding
from bayesden.files.audio.speakers import pack_apple_layout, parse_apple_layout

_COMM = struct.Struct(">HIHHQ4s")
_AIFC_CODES = {"float32": b"fl32", "float64": b"fl64", "ulaw": b"ulaw", "alaw": b"alaw"}
_AIFC_NAMES = {code: name for name, code in _AIFC_CODES.items()}
_AIFC_PCM = (b"\0\0\0\0", b"none", b"twos", b"sowt", b"in24", b"in32", b"raw ")
_AIFC_VERSION = Chunk(b"FVER", bytes.fromhex("a2805140"))
# The rate is an 80-bit float: a mantissa of 64 bits, times 2 to the exponent less this.
_EXPONENT_BIAS = 16383 + 63

_DESC = struct.Struct(">d4sIIIII")
_CAF_FLOAT, _CAF_LITTLE_ENDIAN = 1, 2

_AU = struct.Struct(">4sIIIII")
# Numbered from 1.
_AU_CODES = ("ulaw", "pcm8", "pcm16", "pcm24", "pcm32", "float32", "float64", *[""] * 19, "alaw")


def parse_aiff(metadata: Metadata) -> Shape:
    channels, _, bits, exponent, mantissa, code = _fields(_COMM, metadata.find(b"COMM"))
    rate = math.ldexp(mantissa, min(exponent - _EXPONENT_BIAS, 0))
    code, encoding = code.lower(), None
    if code in _AIFC_PCM:
        encoding = stated_encoding("pcm", -(-bits // 8), bits, "<" if code == b"sowt" else ">")
        encoding = encoding and replace(encoding, unsigned=code == b"raw ")
    elif code in _AIFC_NAMES:
        encoding = ENCODINGS[_AIFC_NAMES[code]].stored_in("aiff", ">")
    return _shape(encoding, rate, channels, metadata.find(b"CHAN"))


def pack_aiff(encoding: Encoding, shape: Shape, frames: int) -> list[Chunk]:
    shift = 64 - shape.rate.bit_length()
    code = _AIFC_CODES.get(encoding.name, b"")
    rate = (_EXPONENT_BIAS - shift, shape.rate << shift)
    fields = _COMM.pack(shape.channels, frames, encoding.bits, *rate, code)
    # AIFC's code is followed by a name for it, here an empty one.
    common = Chunk(b"COMM", fields + bytes(2) if code else fields[:-4])
    return [*[_AIFC_VERSION] * bool(code), common, *pack_apple_layout(b"CHAN", shape)]


def parse_caf(metadata: Metadata) -> Shape:
    rate, code, flags, frame_bytes, _, channels, bits = _fields(_DESC, metadata.find(b"desc"))
    encoding = ENCODINGS[code.decode()] if code in (b"ulaw", b"alaw") else None
    if code == b"lpcm" and channels:
        kind: Kind = "float" if flags & _CAF_FLOAT else "pcm"
        width = frame_bytes // channels
        encoding = stated_encoding(kind, width, bits, "<" if flags & _CAF_LITTLE_ENDIAN else ">")
    return _shape(encoding, rate, channels, metadata.find(b"chan"))


def pack_caf(encoding: Encoding, shape: Shape) -> list[Chunk]:
    code = encoding.kind.encode() if encoding.kind in ("ulaw", "alaw") else b"lpcm"
    flags = _CAF_FLOAT if encoding.kind == "float" else 0
    sizes = (encoding.width * shape.channels, 1, shape.channels, 8 * encoding.width)
    description = Chunk(b"desc", _DESC.pack(shape.rate, code, flags, *sizes))
    return [description, *pack_apple_layout(b"chan", shape)]


def parse_au(metadata: Metadata) -> Shape:
    *_, code, rate, channels = _AU.unpack(metadata.find(b".snd"))
    encoding = ENCODINGS.get(dict(enumerate(_AU_CODES, 1)).get(code, ""))
    return _shape(encoding and encoding.stored_in("au", ">"), rate, channels, b"")


def pack_au(encoding: Encoding, shape: Shape, size: int) -> bytes:
    """The header ends in an empty note, without which sox complains."""
    code, note = _AU_CODES.index(encoding.name) + 1, bytes(8)
    return _AU.pack(b".snd", _AU.size + len(note), size, code, shape.rate, shape.channels) + note


def _fields(layout: struct.Struct, body: bytes) -> tuple[Any, ...]:
    return layout.unpack_from(body.ljust(layout.size, b"\0"))


def _shape(encoding: Encoding | None, rate: float, channels: int, layout: bytes) -> Shape:
    check_shape(rate, channels)
    return Shape(encoding, round(rate), channels, parse_apple_layout(layout))
