"""MP3's ID3 tags, where its audio starts, and the length to tell its decoder."""

import re

from bayesden.files.audio.riff import MAX_METADATA_BYTES, too_much_metadata
from bayesden.files.inputs import Input

_FRAME_SYNC = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xfd]")
# The first frame may count the frames and bytes that follow: its flags say that it has both.
_XING = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", re.S)
_XING_REACH = 64
ID3V1_BYTES = 128
_MAX_TAGS = 16
_MAX_PADDING = 1 << 16
# The highest bit rate over the lowest.
_BIT_RATE_RANGE = 56
# The ID3v2.4 frame for each tag, and what precedes its text: 3 means UTF-8.
_FRAMES = {
    "title": (b"TIT2", b"\3"),
    "artist": (b"TPE1", b"\3"),
    "album": (b"TALB", b"\3"),
    "date": (b"TDRC", b"\3"),
    "genre": (b"TCON", b"\3"),
    "tracknumber": (b"TRCK", b"\3"),
    "comment": (b"COMM", b"\3XXX\0"),
    "copyright": (b"TCOP", b"\3"),
}


def read_tag(source: Input) -> list[bytes]:
    """The tag at the start of the file, pictures and all, if there is one."""
    size = after_tags(source, 0)
    if size > MAX_METADATA_BYTES:
        raise too_much_metadata(source.name)
    return [source.read(0, size)] if size else []


def make_tag(tags: dict[str, str]) -> bytes:
    """libsndfile would write UTF-8 into a tag that declares Latin-1."""
    frames = b""
    for tag, text in tags.items():
        name, lead = _FRAMES[tag]
        body = lead + text.encode()
        frames += name + _seven_bit(len(body)) + b"\0\0" + body
    return b"ID3\4\0\0" + _seven_bit(len(frames)) + frames if frames else b""


def after_tags(source: Input, offset: int) -> int:
    """Past any ID3 tags at `offset`."""
    for _ in range(_MAX_TAGS):
        header = source.read(offset, 10)
        if header.startswith(b"TAG") and offset:
            offset += ID3V1_BYTES
        elif header.startswith(b"ID3") and len(header) == 10:
            size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[:5:-1]))
            has_footer = header[5] & 0x10
            offset += size + (20 if has_footer else 10)
        else:
            break
    return offset


def first_frame(source: Input, offset: int) -> int | None:
    """Where the frames begin, if only tags and zeros precede them from `offset` on."""
    offset = after_tags(source, offset)
    ahead = source.read(offset, _MAX_PADDING)
    audio = ahead.lstrip(b"\0")
    return offset + len(ahead) - len(audio) if _FRAME_SYNC.match(audio) else None


def counted_bytes(source: Input, frame: int) -> int | None:
    """The stream's size by its Xing header, if it has one."""
    found = _XING.search(source.read(frame, _XING_REACH))
    return int.from_bytes(found[1]) if found else None


def ample_size(size: int) -> int:
    """Without a Xing header libsndfile guesses the length from the file's size and the first
    frame's bit rate, and stops there. Told this size, it cannot guess too short."""
    return size * _BIT_RATE_RANGE


def _seven_bit(size: int) -> bytes:
    return bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0))
