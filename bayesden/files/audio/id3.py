"""ID3 tags. tinytag reads them. The well-kept libraries that write them are under the GPL."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from bayesden.files.audio import comments
from bayesden.files.audio.audio_input import Metadata, check_metadata
from bayesden.files.audio.comments import Fields
from bayesden.files.inputs import Input

# The ids under which the two versions are held as chunks.
V2, V1 = b"ID3 ", b"TAG"

_V1_BYTES, _HEADER_BYTES = 128, 10
_UNSYNCHRONISED, _EXTENDED, _FOOTER = 0x80, 0x40, 0x10
_UTF8, _NO_LANGUAGE = b"\3", b"XXX"
# Some programs put a new tag before the old one.
_MAX_TAGS = 16
_PICTURE_KINDS = {"front_cover": 3, "back_cover": 4, "media": 6}
_FRAMES = {
    "TITLE": b"TIT2", "ARTIST": b"TPE1", "ALBUM": b"TALB", "ALBUMARTIST": b"TPE2", "DATE": b"TDRC",
    "GENRE": b"TCON", "TRACKNUMBER": b"TRCK", "DISCNUMBER": b"TPOS", "COPYRIGHT": b"TCOP",
    "COMPOSER": b"TCOM", "CONDUCTOR": b"TPE3", "LYRICIST": b"TEXT", "PUBLISHER": b"TPUB",
    "LANGUAGE": b"TLAN", "BPM": b"TBPM", "ISRC": b"TSRC", "COMMENT": b"COMM", "LYRICS": b"USLT",
}  # fmt: skip
_LOUDNESS_AND_SEEK_FRAMES = (b"RVA2", b"RVAD", b"RVA", b"RGAD", b"MLLT", b"ASPI", b"SEEK")
_NAMED_FRAMES = (b"TXXX", b"TXX", b"COMM", b"COM", b"PRIV")


def after_tags(source: Input, offset: int = 0) -> int:
    """Past any tags of version 2 at `offset`."""
    for _ in range(_MAX_TAGS):
        if not re.match(rb"(?s)ID3[\2-\4].{6}", header := source.read(offset, _HEADER_BYTES)):
            break
        offset += _from_seven_bit(header[6:]) + _HEADER_BYTES * (2 if header[5] & _FOOTER else 1)
    return offset


def tags_around(source: Input, start: int) -> Metadata:
    """Those before the sound's `start`, and at the end of a file."""
    check_metadata(start)
    last = source.read(max(0, source.size - _V1_BYTES), _V1_BYTES) if source.size else b""
    return Metadata([(V2, source.read(0, start))] * bool(start), [(V1, last)] * last.startswith(V1))


def read_id3(data: bytes) -> Fields:
    """From a tag of version 2, one of version 1, or both in this order."""
    chapters = []
    for id, frame in _frames(data):
        # An id, two times, two offsets, then frames of its own, among them the title.
        if id == b"CHAP" and (rest := frame[_HEADER_BYTES:].partition(b"\0")[2]):
            inner = read_with_tinytag(io.BytesIO(_tag(rest[16:], data[3])), "tag.mp3")
            chapters.append((int.from_bytes(rest[:4]) / 1000, dict(inner).get("TITLE", "")))
    return read_with_tinytag(io.BytesIO(data), "tag.mp3") + comments.chapter_fields(chapters)


def read_with_tinytag(file: BinaryIO, name: str | None = None) -> Fields:
    """Nothing, where the file's tags are of a kind that it cannot read."""
    from tinytag import TinyTag, TinyTagException

    try:
        found = TinyTag.get(name, file, duration=False, image=True)
    except TinyTagException:
        return []
    lists = ((key, values) for key, values in found.as_dict().items() if isinstance(values, list))
    fields = [(key.upper(), value) for key, values in lists for value in values]
    for key, images in found.images.as_dict().items():
        for image in images:
            texts = (image.mime_type or "").encode(), (image.description or "").encode()
            block = comments.pack_picture(_PICTURE_KINDS.get(key, 0), *texts, image.data)
            fields.append(comments.picture_field(block))
    return fields


def pack_id3(fields: Fields, seconds: float) -> bytes:
    """Version 2.4. `seconds` is where the last chapter ends."""
    pictures, fields = comments.split_pictures(fields)
    chapters, fields = comments.split_chapters(fields)
    values: dict[str, list[str]] = {}
    for name, value in fields:
        values.setdefault(name, []).append(value)
    for part in ("TRACK", "DISC"):
        if f"{part}NUMBER" in values and f"{part}TOTAL" in values:
            values[f"{part}NUMBER"][0] += f"/{values.pop(f'{part}TOTAL')[0]}"
    frames = [_text_frame(*item) for item in values.items()]
    for kind, mime, description, image in map(comments.parse_picture, pictures):
        lead = _UTF8 + mime + bytes([0, kind & 0xFF]) + description + b"\0"
        frames.append(_frame(b"APIC", lead + image))
    ids = [b"ch%d\0" % number for number in range(len(chapters))]
    ends = [start for start, _ in chapters[1:]] + [seconds]
    for id, (start, title), end in zip(ids, chapters, ends, strict=False):
        times = struct.pack(">IIii", round(1000 * start), round(1000 * max(start, end)), -1, -1)
        frames.append(_frame(b"CHAP", id + times + _text_frame("TITLE", [title])))
    if listed := ids[:255]:  # Its flags say that it is the top list, and in order.
        frames.append(_frame(b"CTOC", b"toc\0\3" + bytes([len(listed)]) + b"".join(listed)))
    return _tag(b"".join(frames), 4)


def without_loudness(tag: bytes, names: str) -> bytes:
    """Frames that are named as in the pattern `names` go too. The others keep their bytes."""
    frames, pattern = list(_frames(tag)), f"(?i){names}|PeakValue|AverageLevel".encode()
    # A name follows the header, the encoding and perhaps a language. UTF-16 has zeros in it.
    kept = [
        frame
        for id, frame in frames
        if id not in _LOUDNESS_AND_SEEK_FRAMES
        and not (id in _NAMED_FRAMES and re.search(pattern, frame[6:60].replace(b"\0", b"")))
    ]
    return tag if len(kept) == len(frames) else _tag(b"".join(kept), tag[3])


def _frames(tag: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each one's id, and all of it. What follows the last whole frame comes without an id."""
    if not tag.startswith(b"ID3") or len(tag) < _HEADER_BYTES:
        return
    version, flags = tag[3], tag[5]
    body = tag[_HEADER_BYTES : _HEADER_BYTES + _from_seven_bit(tag[6:10])]
    size_of = _from_seven_bit if version == 4 else int.from_bytes
    if flags & _UNSYNCHRONISED and version < 4:
        body = body.replace(b"\xff\0", b"\xff")
    offset = size_of(body[:4]) + 4 * (version < 4) if flags & _EXTENDED else 0
    width, header_bytes = (3, 6) if version == 2 else (4, 10)
    while (id := body[offset : offset + width]).isalnum():
        end = offset + header_bytes + size_of(body[offset + width : offset + 2 * width])
        yield id, body[offset:end]
        offset = end
    yield b"", body[offset:]


def _text_frame(name: str, values: list[str]) -> bytes:
    id = _FRAMES.get(name, b"TXXX")
    if id in (b"COMM", b"USLT"):
        return _frame(id, _UTF8 + _NO_LANGUAGE + b"\0" + "\n".join(values).encode())
    return _frame(id, _UTF8 + "\0".join([name] * (id == b"TXXX") + values).encode())


def _frame(id: bytes, body: bytes) -> bytes:
    return id + _to_seven_bit(len(body)) + bytes(2) + body


def _tag(frames: bytes, version: int) -> bytes:
    return b"ID3" + bytes([version, 0, 0]) + _to_seven_bit(len(frames)) + frames


def _to_seven_bit(size: int) -> bytes:
    return bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0))


def _from_seven_bit(data: bytes) -> int:
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(data)))
