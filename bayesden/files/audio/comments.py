"""Vorbis comments: the form in which tags, pictures and chapters pass between all formats."""

import binascii
import io
import re
from contextlib import suppress
from typing import Literal

# The ids of FLAC's blocks. An Ogg stream's comments get the same.
COMMENTS, PICTURE = b"\4", b"\6"
# Its value is a FLAC picture block in base 64.
PICTURE_NAME = "METADATA_BLOCK_PICTURE"
_TIME = r"(\d{1,3}):(\d\d):(\d\d(?:\.\d+)?)"

# Names are in upper case, and may repeat.
Fields = list[tuple[str, str]]


def split_comments(body: bytes) -> list[bytes]:
    """Each NAME=value as it stands."""
    file = io.BytesIO(body)
    _read_counted(file)  # The encoder's name.
    count = min(int.from_bytes(file.read(4), "little"), len(body) // 4)
    return [entry for _ in range(count) if (entry := _read_counted(file))]


def join_comments(entries: list[bytes]) -> bytes:
    count = len(entries).to_bytes(4, "little")
    return _counted(b"bayesden") + count + b"".join(map(_counted, entries))


def as_fields(entries: list[bytes]) -> Fields:
    pairs = (entry.decode(errors="replace").partition("=") for entry in entries)
    return [(name.upper(), value) for name, _, value in pairs]


def as_entries(fields: Fields) -> list[bytes]:
    """Names may hold only printable ASCII, and no equals sign."""
    return [f"{re.sub('[^ -<>-}]', '_', name)}={value}".encode() for name, value in fields]


def picture_field(block: bytes) -> tuple[str, str]:
    return PICTURE_NAME, binascii.b2a_base64(block, newline=False).decode()


def split_pictures(fields: Fields) -> tuple[list[bytes], Fields]:
    """The pictures' blocks, and the other fields."""
    blocks = []
    for value in (value for name, value in fields if name == PICTURE_NAME):
        with suppress(ValueError):
            blocks.append(binascii.a2b_base64(value))
    return blocks, [field for field in fields if field[0] != PICTURE_NAME]


def pack_picture(kind: int, mime: bytes, description: bytes, image: bytes) -> bytes:
    """The 16 zeros are its size in pixels and colours, which need not be stated."""
    texts = _counted(mime, "big") + _counted(description, "big")
    return kind.to_bytes(4) + texts + bytes(16) + _counted(image, "big")


def parse_picture(block: bytes) -> tuple[int, bytes, bytes, bytes]:
    file = io.BytesIO(block)
    kind = int.from_bytes(file.read(4))
    mime, description, _ = _read_counted(file, "big"), _read_counted(file, "big"), file.read(16)
    return kind, mime, description, _read_counted(file, "big")


def chapter_fields(chapters: list[tuple[float, str]]) -> Fields:
    """Each chapter is its start in seconds and its title."""
    fields = []
    for number, (start, title) in enumerate(sorted(chapters)):
        minutes, milliseconds = divmod(round(1000 * max(0, start)), 60_000)
        time = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        fields += [(f"CHAPTER{number:03}", time), (f"CHAPTER{number:03}NAME", title)]
    return fields


def split_chapters(fields: Fields) -> tuple[list[tuple[float, str]], Fields]:
    """The chapters, and the other fields."""
    values, chapters = dict(fields), []
    for name, value in fields:
        if re.fullmatch(r"CHAPTER\d+", name) and (time := re.fullmatch(_TIME, value)):
            start = 3600 * int(time[1]) + 60 * int(time[2]) + float(time[3])
            chapters.append((start, values.get(f"{name}NAME", "")))
    return sorted(chapters), [f for f in fields if not re.fullmatch(r"CHAPTER\d+(NAME)?", f[0])]


def _read_counted(file: io.BytesIO, order: Literal["big", "little"] = "little") -> bytes:
    return file.read(int.from_bytes(file.read(4), order))


def _counted(data: bytes, order: Literal["big", "little"] = "little") -> bytes:
    return len(data).to_bytes(4, order) + data
