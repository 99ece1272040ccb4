"""Vorbis comments and FLAC's pictures: the form in which tags pass between all formats."""

import io
import re
import struct
from typing import Literal, NamedTuple

# The ids of FLAC's blocks. An Ogg stream's comments get the same.
COMMENTS, PICTURE = b"\4", b"\6"

# Names are in upper case, and may repeat.
Fields = list[tuple[str, str]]
# Each with its start in seconds and its title.
Chapters = list[tuple[float, str]]

_CHAPTER = re.compile(r"CHAPTER\d+(NAME)?")
_TIME = re.compile(r"(\d{1,3}):(\d\d):(\d\d(?:\.\d+)?)")


class Picture(NamedTuple):
    kind: int
    mime: str
    description: str
    data: bytes

    @classmethod
    def parse(cls, body: bytes) -> "Picture":
        file = io.BytesIO(body)
        kind = int.from_bytes(file.read(4))
        mime, description = (_read_counted(file, "big").decode(errors="replace") for _ in range(2))
        file.read(16)  # Its size in pixels and colours, which need not be stated.
        return cls(kind, mime, description, _read_counted(file, "big"))

    def pack(self) -> bytes:
        texts = b"".join(_counted(text.encode(), ">") for text in (self.mime, self.description))
        return self.kind.to_bytes(4) + texts + bytes(16) + _counted(self.data, ">")


class Tags(NamedTuple):
    fields: Fields
    pictures: list[Picture]


def split_comments(body: bytes) -> list[bytes]:
    """Each NAME=value as it stands."""
    file = io.BytesIO(body)
    _read_counted(file, "little")  # The encoder's name.
    count = min(int.from_bytes(file.read(4), "little"), len(body) // 4)
    return [entry for _ in range(count) if (entry := _read_counted(file, "little"))]


def join_comments(entries: list[bytes]) -> bytes:
    listed = b"".join(_counted(entry, "<") for entry in entries)
    return _counted(b"bayesden", "<") + struct.pack("<I", len(entries)) + listed


def read_comments(body: bytes) -> Fields:
    pairs = (entry.decode(errors="replace").partition("=") for entry in split_comments(body))
    return [(name.upper(), value) for name, _, value in pairs]


def pack_comments(fields: Fields) -> bytes:
    """Names may hold only printable ASCII, and no equals sign."""
    named = ((re.sub(r"[^ -<>-}]", "_", name), value) for name, value in fields)
    return join_comments([f"{name}={value}".encode() for name, value in named])


def chapter_fields(chapters: Chapters) -> Fields:
    fields = []
    for number, (start, title) in enumerate(chapters):
        minutes, milliseconds = divmod(round(1000 * max(0, start)), 60_000)
        time = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        fields += [(f"CHAPTER{number:03}", time), (f"CHAPTER{number:03}NAME", title)]
    return fields


def chapters_of(fields: Fields) -> tuple[Chapters, Fields]:
    """The chapters, and the other fields."""
    values = dict(fields)
    chapters = [
        (3600 * int(time[1]) + 60 * int(time[2]) + float(time[3]), values.get(f"{name}NAME", ""))
        for name, value in fields
        if name[-1:].isdigit() and _CHAPTER.fullmatch(name) and (time := _TIME.fullmatch(value))
    ]
    return sorted(chapters), [field for field in fields if not _CHAPTER.fullmatch(field[0])]


def _read_counted(file: io.BytesIO, order: Literal["big", "little"]) -> bytes:
    return file.read(int.from_bytes(file.read(4), order))


def _counted(data: bytes, order: str) -> bytes:
    return struct.pack(f"{order}I", len(data)) + data
