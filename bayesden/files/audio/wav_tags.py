"""Title, artist and the like in a WAV's INFO list, to carry them to and from other formats."""

import struct

from bayesden.files.audio.riff import Chunk, Riff

_TAG_OF = {
    b"INAM": "title",
    b"IART": "artist",
    b"IPRD": "album",
    b"ICRD": "date",
    b"IGNR": "genre",
    b"ITRK": "tracknumber",
    b"ICMT": "comment",
    b"ICOP": "copyright",
}
TAG_NAMES = tuple(_TAG_OF.values())

# Real lists are far shorter, so the walk may stop here.
_MAX_LIST_BYTES = 1 << 16


def read_tags(riff: Riff) -> dict[str, str]:
    lists = (body for name, body in riff.before + riff.after if name == b"LIST")
    info = next((body[4:_MAX_LIST_BYTES] for body in lists if body.startswith(b"INFO")), b"")
    tags = {}
    offset = 0
    while offset + 8 <= len(info):
        name, size = struct.unpack_from(f"{riff.order}4sI", info, offset)
        text = info[offset + 8 : offset + 8 + size].partition(b"\0")[0]
        if name in _TAG_OF and text:
            tags[_TAG_OF[name]] = text.decode(errors="replace")
        offset += 8 + size + size % 2
    return tags


def riff_with_tags(tags: dict[str, str]) -> Riff:
    riff = Riff()
    items = [
        Chunk(name, tags[tag].encode() + b"\0") for name, tag in _TAG_OF.items() if tag in tags
    ]
    if items:
        riff.before.append(Chunk(b"LIST", b"INFO" + riff.pack(items)))
    return riff
