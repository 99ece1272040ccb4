"""ID3 tags. tinytag reads them. The libraries that write them are under the GPL."""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import BinaryIO

from bayesden.files.audio.comments import Fields, Picture, Tags, chapter_fields, chapters_of
from bayesden.files.inputs import Input

V1_BYTES = 128
_HEADER_BYTES = 10
_UNSYNCHRONISED, _EXTENDED, _FOOTER = 0x80, 0x40, 0x10
_UTF8 = b"\3"
_NO_LANGUAGE = b"XXX"
# Some programs put a new tag before the old one.
_MAX_TAGS = 16

# Where tinytag's name is not the usual Vorbis comment.
_TINYTAG_NAMES = {
    "year": "DATE",
    "track": "TRACKNUMBER",
    "track_total": "TRACKTOTAL",
    "disc": "DISCNUMBER",
    "disc_total": "DISCTOTAL",
}
_FRAMES = {
    "TITLE": b"TIT2", "ARTIST": b"TPE1", "ALBUM": b"TALB", "ALBUMARTIST": b"TPE2", "DATE": b"TDRC",
    "GENRE": b"TCON", "TRACKNUMBER": b"TRCK", "DISCNUMBER": b"TPOS", "COPYRIGHT": b"TCOP",
    "COMPOSER": b"TCOM", "CONDUCTOR": b"TPE3", "LYRICIST": b"TEXT", "PUBLISHER": b"TPUB",
    "LANGUAGE": b"TLAN", "BPM": b"TBPM", "ISRC": b"TSRC", "COMMENT": b"COMM", "LYRICS": b"USLT",
}  # fmt: skip


def after_tags(source: Input, offset: int = 0) -> int:
    """Past any tags of version 2 at `offset`."""
    for _ in range(_MAX_TAGS):
        header = source.read(offset, _HEADER_BYTES)
        if not re.match(rb"ID3[\2-\4].{6}", header, re.S):
            break
        offset += _from_seven_bit(header[6:]) + _HEADER_BYTES * (2 if header[5] & _FOOTER else 1)
    return offset


def read_id3(data: bytes) -> Tags:
    """From a tag of version 2, one of version 1, or both in this order."""
    tags = read_with_tinytag(io.BytesIO(data), "tag.mp3")
    chapters = []
    for name, frame in _frames(data):
        # An id, two times, two offsets, then frames of its own, among them the title.
        if name == b"CHAP" and (rest := frame[_HEADER_BYTES:].partition(b"\0")[2]):
            inner = read_with_tinytag(io.BytesIO(_tag(rest[16:], data[3])), "tag.mp3")
            chapters.append((int.from_bytes(rest[:4]) / 1000, dict(inner.fields).get("TITLE", "")))
    return Tags(tags.fields + chapter_fields(sorted(chapters)), tags.pictures)


def read_with_tinytag(file: BinaryIO, name: str | None = None) -> Tags:
    """Nothing, where the file's tags are of a kind that it cannot read."""
    from tinytag import TinyTag, TinyTagException

    try:
        found = TinyTag.get(name, file, duration=False, image=True)
    except TinyTagException:
        return Tags([], [])
    fields = [
        (_TINYTAG_NAMES.get(key, key.upper()), value)
        for key, values in found.as_dict().items()
        if isinstance(values, list)
        for value in values
    ]
    kinds = {"front_cover": 3, "back_cover": 4, "media": 6}
    pictures = [
        Picture(kinds.get(key, 0), image.mime_type or "", image.description or "", image.data)
        for key, images in found.images.as_dict().items()
        for image in images
    ]
    return Tags(fields, pictures)


def pack_id3(tags: Tags, seconds: float) -> bytes:
    """Version 2.4. `seconds` is where the last chapter ends."""
    chapters, fields = chapters_of(tags.fields)
    frames = [_text_frame(name, values) for name, values in _grouped(fields).items()]
    for kind, mime, description, data in tags.pictures:
        lead = _UTF8 + f"{mime}\0".encode() + bytes([kind & 0xFF]) + f"{description}\0".encode()
        frames.append(_frame(b"APIC", lead + data))
    ids = [f"ch{number}\0".encode() for number in range(len(chapters))]
    ends = [start for start, _ in chapters[1:]] + [seconds]
    for id, (start, title), end in zip(ids, chapters, ends, strict=False):
        times = struct.pack(">IIii", round(1000 * start), round(1000 * max(start, end)), -1, -1)
        frames.append(_frame(b"CHAP", id + times + _text_frame("TITLE", [title])))
    if listed := ids[:255]:  # Its flags say that it is the top list, and in order.
        frames.append(_frame(b"CTOC", b"toc\0\3" + bytes([len(listed)]) + b"".join(listed)))
    return _tag(b"".join(frames), 4)


def without_frames(tag: bytes, is_unwanted: Callable[[bytes, bytes], bool]) -> bytes:
    """The others keep their bytes. `is_unwanted` gets each frame's id and the whole frame."""
    frames = list(_frames(tag))
    kept = [frame for name, frame in frames if not is_unwanted(name, frame)]
    return tag if len(kept) == len(frames) else _tag(b"".join(kept), tag[3])


def _frames(tag: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Whatever follows the last whole frame comes as one without an id."""
    if not tag.startswith(b"ID3") or len(tag) < _HEADER_BYTES:
        return
    version, flags = tag[3], tag[5]
    body = tag[_HEADER_BYTES : _HEADER_BYTES + _from_seven_bit(tag[6:10])]
    size_of = _from_seven_bit if version == 4 else int.from_bytes
    if flags & _UNSYNCHRONISED and version < 4:
        body = body.replace(b"\xff\0", b"\xff")
    offset = size_of(body[:4]) + 4 * (version < 4) if flags & _EXTENDED else 0
    width, header_bytes = (3, 6) if version == 2 else (4, 10)
    while (name := body[offset : offset + width]).isalnum():
        end = offset + header_bytes + size_of(body[offset + width : offset + 2 * width])
        yield name, body[offset:end]
        offset = end
    yield b"", body[offset:]


def _grouped(fields: Fields) -> dict[str, list[str]]:
    values = defaultdict(list)
    for name, value in fields:
        values[name].append(value)
    for part in ("TRACK", "DISC"):
        if f"{part}NUMBER" in values and f"{part}TOTAL" in values:
            values[f"{part}NUMBER"][0] += f"/{values.pop(f'{part}TOTAL')[0]}"
    return values


def _text_frame(name: str, values: list[str]) -> bytes:
    id = _FRAMES.get(name, b"TXXX")
    if id in (b"COMM", b"USLT"):
        return _frame(id, _UTF8 + _NO_LANGUAGE + b"\0" + "\n".join(values).encode())
    return _frame(id, _UTF8 + "\0".join([name] * (id == b"TXXX") + values).encode())


def _frame(name: bytes, body: bytes) -> bytes:
    return name + _to_seven_bit(len(body)) + bytes(2) + body


def _tag(frames: bytes, version: int) -> bytes:
    return b"ID3" + bytes([version, 0, 0]) + _to_seven_bit(len(frames)) + frames


def _to_seven_bit(size: int) -> bytes:
    return bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0))


def _from_seven_bit(data: bytes) -> int:
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(data)))
