"""Which metadata is still true of the cleaned samples, and how it passes to another format."""

import io
import math
import re

from bayesden.files.audio import comments, id3
from bayesden.files.audio.audio_input import Chunk, Metadata
from bayesden.files.audio.chunks import FRAMINGS
from bayesden.files.audio.comments import COMMENTS, PICTURE, Fields

# The names of tags that give the old samples' loudness, or the old encoder's padding.
OUTDATED_NAME = "replaygain_|r128_|mp3gain_|itunnorm|itunsmpb"
# These describe the file and not the recording, so they do not pass to another format.
_OF_THE_OLD_FILE = "encoder|tlen$|waveformatextensible|(major|compatible)_brand|minor_version"

# What describes the old samples or their coding: peaks, overviews, checksums and seek tables.
_OUTDATED_CHUNKS = {
    b"fmt ", b"fact", b"ds64", b"PEAK", b"levl", b"ovwf", b"MD5 ", b"rgad",  # WAV
    b"FVER", b"COMM", b"desc", b"kuki", b"pakt", b"peak", b"ovvw", b".snd",  # AIFF, CAF and AU
    b"\0", b"\1", b"\3",  # FLAC
}  # fmt: skip
# Nobody misses these.
_PLAIN_CHUNKS = {b"JUNK", b"junk", b"PAD ", b"FLLR", b"free", b"CHAN", b"chan"}
# Since version 2 (EBU Tech 3285), five 16-bit values of loudness. 0x7FFF means "not measured".
_BEXT_VERSION, _BEXT_LOUDNESS, _NOT_MEASURED = slice(346, 348), slice(412, 422), b"\xff\x7f"
_IXML_LOUDNESS = rb"(?s)<(LOUDNESS|BWF_LOUDNESS_\w+|BWF_MAX_\w+)>.{0,999}?</\1>"

_INFO = {
    "TITLE": b"INAM", "ARTIST": b"IART", "ALBUM": b"IPRD", "DATE": b"ICRD", "GENRE": b"IGNR",
    "TRACKNUMBER": b"ITRK", "COMMENT": b"ICMT", "COPYRIGHT": b"ICOP", "ENGINEER": b"IENG",
    "KEYWORDS": b"IKEY", "SUBJECT": b"ISBJ", "SOURCE": b"ISRC", "ENCODER": b"ISFT",
}  # fmt: skip
_AIFF = {"TITLE": b"NAME", "ARTIST": b"AUTH", "COPYRIGHT": b"(c) ", "COMMENT": b"ANNO"}
_NAME_OF_ID = {id: name for name, id in (*_INFO.items(), *_AIFF.items())}
_USUAL_NAMES = {
    "DESCRIPTION": "COMMENT", "COMMENTS": "COMMENT", "ALBUM_ARTIST": "ALBUMARTIST", "YEAR": "DATE",
    "TRACK": "TRACKNUMBER", "IPRT": "TRACKNUMBER", "TRACK_TOTAL": "TRACKTOTAL",
    "DISC": "DISCNUMBER", "DISC_TOTAL": "DISCTOTAL",
}  # fmt: skip


def still_true(chunks: list[Chunk]) -> list[Chunk]:
    """For an output of the input's own format."""
    return [(id, _without_loudness(id, body)) for id, body in chunks if id not in _OUTDATED_CHUNKS]


def converted(metadata: Metadata, format: str, seconds: float) -> tuple[list[Chunk], list[str]]:
    """The chunks that hold the tags in another format, and notes on what is left behind."""
    fields, others = read_tags(metadata)
    notes = [f"only the input's own format keeps its {', '.join(others)}"] if others else []
    chunks = _packed(fields, format, seconds) if fields else []
    if fields and not chunks:
        notes.append(f"{format} has no place for the input's tags")
    elif format == "caf" and comments.PICTURE_NAME in dict(fields):
        notes.append("caf has no place for the input's pictures")
    elif fields and format == "ffmpeg":
        notes.append("ffmpeg keeps those of the input's tags that the format has a place for")
    return chunks, notes


def with_id3(own: Metadata, around: Metadata, format: str) -> Metadata:
    """ID3 does not belong around FLAC or Ogg, so what it adds joins their own tags."""
    if not (around.before or around.after):
        return own
    fields, _ = read_tags(Metadata(own.before + around.before, around.after))
    others = [(id, body) for id, body in own.before if id not in (COMMENTS, PICTURE)]
    return Metadata(_packed(fields, format, 0) + others, [])


def read_tags(metadata: Metadata) -> tuple[Fields, list[str]]:
    """The tags, and the names of the chunks that hold something else."""
    listed, texts, others = [], [], set()
    for id, body in metadata.before + metadata.after:
        if id in (COMMENTS, b"info"):
            listed += comments.as_fields(_entries(id, body))
        elif id == PICTURE:
            listed.append(comments.picture_field(body))
        elif id in _AIFF.values():
            texts.append(_text_field(id, body))
        elif id == b"LIST" and body.startswith(b"INFO"):
            file, framing = io.BytesIO(body[4:]), FRAMINGS[metadata.magic]
            while header := file.read(framing.header_bytes):
                id, size = framing.parse(header)
                texts.append(_text_field(id, file.read(min(size + size % 2, len(body)))))
        elif id not in {id3.V2, b"id3 ", id3.V1, *_PLAIN_CHUNKS, *_OUTDATED_CHUNKS}:
            others.add(f"{id.decode().strip()} chunk" if len(id) == 4 else "FLAC blocks")
    tag = (metadata.find(id3.V2) or metadata.find(b"id3 ")) + metadata.find(id3.V1)
    fields: Fields = []
    # Where a name is given twice, the first of these is the surer. Plain texts state no encoding.
    for found in (listed, id3.read_id3(tag) if tag else [], texts):
        names, taken = dict(found), dict(fields)
        usual = {old: new for old, new in _USUAL_NAMES.items() if new not in names}
        renamed = ((usual.get(name, name), value) for name, value in found)
        fields += [(name, value) for name, value in renamed if value and name not in taken]
    is_dropped = re.compile(f"{OUTDATED_NAME}|{_OF_THE_OLD_FILE}", re.I).match
    return [(name, value) for name, value in fields if not is_dropped(name)], sorted(others)


def _packed(fields: Fields, format: str, seconds: float) -> list[Chunk]:
    pictures, texts = comments.split_pictures(fields)
    if format in ("ogg", "opus"):
        return [_listing(COMMENTS, comments.as_entries(fields))]
    if format == "flac":
        return [_listing(COMMENTS, comments.as_entries(texts)), *((PICTURE, p) for p in pictures)]
    values = dict(reversed(texts))
    if format == "caf":
        return [_listing(b"info", comments.as_entries([(n.lower(), v) for n, v in values.items()]))]
    if format in ("w64", "au", "raw"):
        return []
    tag = (id3.V2 if format in ("mp3", "aiff") else b"id3 ", id3.pack_id3(fields, seconds))
    if format in ("mp3", "ffmpeg"):  # ffmpeg overlooks ID3 in a WAV that also has INFO.
        return [tag]
    ids = _AIFF if format == "aiff" else _INFO
    basic = [(id, values[name].encode()) for name, id in ids.items() if name in values]
    if format == "aiff":
        return [*basic, tag]
    info = b"INFO" + FRAMINGS[b"RIFF"].pack([(id, text + b"\0") for id, text in basic])
    return [(b"LIST", info)] * bool(basic) + [tag] * (len(basic) < len(fields))


def _without_loudness(id: bytes, body: bytes) -> bytes:
    if id == b"bext" and body[_BEXT_VERSION] >= b"\2" and len(body) >= _BEXT_LOUDNESS.stop:
        return body[: _BEXT_LOUDNESS.start] + 5 * _NOT_MEASURED + body[_BEXT_LOUDNESS.stop :]
    if id == b"iXML":
        return re.sub(_IXML_LOUDNESS, b"", body)
    if id.upper() == id3.V2:
        return id3.without_loudness(body, OUTDATED_NAME)
    if id in (COMMENTS, b"info"):
        entries = _entries(id, body)
        kept = [entry for entry in entries if not re.match(OUTDATED_NAME.encode(), entry, re.I)]
        return body if kept == entries else _listing(id, kept)[1]
    return body


def _entries(id: bytes, body: bytes) -> list[bytes]:
    """Each NAME=value of Vorbis comments, or of CAF's info, which has zeros after both."""
    if id == COMMENTS:
        return comments.split_comments(body)
    parts = body[4:].split(b"\0")
    return list(map(b"=".join, zip(parts[::2], parts[1::2], strict=False)))


def _listing(id: bytes, entries: list[bytes]) -> Chunk:
    if id == COMMENTS:
        return id, comments.join_comments(entries)
    pairs = (entry.replace(b"=", b"\0", 1) + b"\0" for entry in entries)
    return id, len(entries).to_bytes(4) + b"".join(pairs)


def _text_field(id: bytes, data: bytes) -> tuple[str, str]:
    """WAV and AIFF do not say which encoding they use."""
    from charset_normalizer import from_bytes

    text = data.partition(b"\0")[0]
    found = from_bytes(text, cp_isolation=["utf_8", "cp1252"], threshold=math.inf)
    return _NAME_OF_ID.get(id, id.decode("latin-1")), str(found.best() or "")
