"""Which metadata is still true of the cleaned samples, and how it passes to another format."""

import binascii
import io
import math
import re
import struct
from contextlib import suppress

from bayesden.files.audio import comments, id3
from bayesden.files.audio.audio_input import Chunk, Metadata
from bayesden.files.audio.chunks import FRAMINGS
from bayesden.files.audio.comments import COMMENTS, PICTURE, Fields, Picture, Tags

ID3_V2, ID3_V1 = b"ID3 ", b"TAG"
# The names of tags that give the old samples' loudness, or the old encoder's padding.
OUTDATED_NAME = "replaygain_|r128_|mp3gain_|itunnorm|itunsmpb"

# What describes the old samples or their coding: peaks, overviews, checksums and seek tables.
_OUTDATED_CHUNKS = frozenset({
    b"fmt ", b"fact", b"ds64", b"PEAK", b"levl", b"ovwf", b"MD5 ", b"rgad",  # WAV
    b"FVER", b"COMM", b"desc", b"kuki", b"pakt", b"peak", b"ovvw", b".snd",  # AIFF, CAF and AU
    b"\0", b"\1", b"\3",  # FLAC
})  # fmt: skip
_OUTDATED_FRAMES = (b"RVA2", b"RVAD", b"RVA", b"RGAD", b"MLLT", b"ASPI", b"SEEK")
_NAMED_FRAMES = (b"TXXX", b"TXX", b"COMM", b"COM", b"PRIV")
# Since version 2 (EBU Tech 3285), five 16-bit values of loudness. 0x7FFF means "not measured".
_BEXT_VERSION, _BEXT_LOUDNESS = slice(346, 348), slice(412, 422)
_IXML_LOUDNESS = rb"(?s)<(LOUDNESS|BWF_LOUDNESS_\w+|BWF_MAX_\w+)>.{0,999}?</\1>"
# Nobody misses these.
_PLAIN_CHUNKS = frozenset({b"JUNK", b"junk", b"PAD ", b"FLLR", b"free", b"CHAN", b"chan"})

_INFO = {
    b"INAM": "TITLE", b"IART": "ARTIST", b"IPRD": "ALBUM", b"ICRD": "DATE", b"IGNR": "GENRE",
    b"IPRT": "TRACKNUMBER", b"ITRK": "TRACKNUMBER", b"ICMT": "COMMENT", b"ICOP": "COPYRIGHT",
}  # fmt: skip
_AIFF = {b"NAME": "TITLE", b"AUTH": "ARTIST", b"(c) ": "COPYRIGHT", b"ANNO": "COMMENT"}
_OTHER_NAMES = {
    "DESCRIPTION": "COMMENT", "COMMENTS": "COMMENT", "TRACK": "TRACKNUMBER", "DISC": "DISCNUMBER",
    "ALBUM_ARTIST": "ALBUMARTIST", "YEAR": "DATE",
}  # fmt: skip
_PICTURE_NAME = "METADATA_BLOCK_PICTURE"
# These describe the old file, not the recording.
_NOT_CARRIED = re.compile(
    f"{OUTDATED_NAME}|encoder|tlen$|waveformatextensible|(major|compatible)_brand|minor_v", re.I
)


def still_true(chunks: list[Chunk]) -> list[Chunk]:
    """For an output of the input's own format."""
    return [
        Chunk(id, _without_loudness(id, body)) for id, body in chunks if id not in _OUTDATED_CHUNKS
    ]


def converted(metadata: Metadata, format: str, seconds: float) -> tuple[list[Chunk], list[str]]:
    """The chunks that hold the tags in another format, and notes on what is left behind."""
    tags, others = read_tags(metadata)
    notes = [f"only the input's own format keeps its {', '.join(others)}"] if others else []
    if not any(tags):
        return [], notes
    chunks = _packed(tags, format, seconds)
    if not chunks or (format == "caf" and tags.pictures):
        notes.append(f"{format} has no place for the input's {'pictures' if chunks else 'tags'}")
    if format == "ffmpeg":
        notes.append("ffmpeg keeps those of the input's tags that the format has a place for")
    return chunks, notes


def read_tags(metadata: Metadata) -> tuple[Tags, list[str]]:
    """The tags, and the names of the chunks that hold something else."""
    tag = metadata.find(ID3_V2) or metadata.find(b"id3 ")
    tag += metadata.find(ID3_V1)
    first, pictures = id3.read_id3(tag) if tag else Tags([], [])
    fields, others = [], set()
    for id, body in metadata.chunks:
        if id == COMMENTS:
            fields += comments.read_comments(body)
        elif id == PICTURE:
            pictures.append(Picture.parse(body))
        elif id in _AIFF:
            fields.append((_AIFF[id], _text(body)))
        elif id == b"LIST" and body.startswith(b"INFO"):
            fields += _read_info(body, metadata.magic)
        elif id == b"info":
            texts = [text.decode(errors="replace") for text in body[4:].split(b"\0")]
            fields += zip(map(str.upper, texts[::2]), texts[1::2], strict=False)
        elif id not in {ID3_V2, b"id3 ", ID3_V1, *_PLAIN_CHUNKS, *_OUTDATED_CHUNKS}:
            others.add(f"{id.decode().strip()} chunk" if len(id) == 4 else "FLAC blocks")
    for value in (value for name, value in fields if name == _PICTURE_NAME):
        with suppress(ValueError):
            pictures.append(Picture.parse(binascii.a2b_base64(value)))
    # ID3 states its encoding, so where a name is given twice its value is the surer one.
    taken, named = {_PICTURE_NAME, *dict(first)}, dict(fields)
    usual = {old: new for old, new in _OTHER_NAMES.items() if new not in named}
    fields = [(usual.get(name, name), value) for name, value in fields]
    fields = first + [(name, value) for name, value in fields if name not in taken]
    carried = [(name, value) for name, value in fields if value and not _NOT_CARRIED.match(name)]
    return Tags(carried, pictures), sorted(others)


def _packed(tags: Tags, format: str, seconds: float) -> list[Chunk]:
    fields, values = tags.fields, dict(reversed(tags.fields))
    if format == "flac":
        pictures = [Chunk(PICTURE, picture.pack()) for picture in tags.pictures]
        return [Chunk(COMMENTS, comments.pack_comments(fields)), *pictures]
    if format in ("ogg", "opus"):
        coded = (binascii.b2a_base64(picture.pack(), newline=False) for picture in tags.pictures)
        fields = fields + [(_PICTURE_NAME, text.decode()) for text in coded]
        return [Chunk(COMMENTS, comments.pack_comments(fields))]
    if format == "caf":
        texts = "".join(f"{name.lower()}\0{value}\0" for name, value in values.items())
        return [Chunk(b"info", len(values).to_bytes(4) + texts.encode())]
    if format in ("w64", "au", "raw"):
        return []
    tag = id3.pack_id3(tags, seconds)
    if format == "mp3":
        return [Chunk(ID3_V2, tag)]
    if format == "ffmpeg":  # It overlooks ID3 in a WAV that also has INFO.
        return [Chunk(b"id3 ", tag)]
    ids = {name: id for id, name in (_AIFF if format == "aiff" else _INFO).items()}
    basic = [Chunk(id, values[name].encode()) for name, id in ids.items() if name in values]
    if format == "aiff":
        return [*basic, Chunk(ID3_V2, tag)]
    info = FRAMINGS[b"RIFF"].pack([Chunk(id, text + b"\0") for id, text in basic])
    has_more = bool(tags.pictures) or len(basic) < len(fields)
    return [Chunk(b"LIST", b"INFO" + info)] * bool(basic) + [Chunk(b"id3 ", tag)] * has_more


def _without_loudness(id: bytes, body: bytes) -> bytes:
    if id == b"bext" and body[_BEXT_VERSION] >= b"\2" and len(body) >= _BEXT_LOUDNESS.stop:
        unknown = struct.pack("<5h", *[0x7FFF] * 5)
        return body[: _BEXT_LOUDNESS.start] + unknown + body[_BEXT_LOUDNESS.stop :]
    if id == b"iXML":
        return re.sub(_IXML_LOUDNESS, b"", body)
    if id == b"info":
        pairs = re.findall(rb"[^\0]+\0[^\0]*\0", body[4:])
        kept = [pair for pair in pairs if not re.match(OUTDATED_NAME.encode(), pair, re.I)]
        return body if kept == pairs else len(kept).to_bytes(4) + b"".join(kept)
    if id.upper() == ID3_V2:
        return id3.without_frames(body, _is_outdated_frame)
    if id == COMMENTS:
        entries = comments.split_comments(body)
        kept = [entry for entry in entries if not re.match(OUTDATED_NAME.encode(), entry, re.I)]
        return body if kept == entries else comments.join_comments(kept)
    return body


def _is_outdated_frame(id: bytes, frame: bytes) -> bool:
    # A name follows the header, the encoding and perhaps a language. UTF-16 has zeros in it.
    start, names = frame[6:60].replace(b"\0", b""), f"{OUTDATED_NAME}|PeakValue|AverageLevel"
    is_named = id in _NAMED_FRAMES and re.search(names.encode(), start, re.I)
    return id in _OUTDATED_FRAMES or bool(is_named)


def _read_info(body: bytes, magic: bytes) -> Fields:
    file, fields = io.BytesIO(body[4:]), []
    while len(header := file.read(8)) == 8:
        id, size = FRAMINGS[b"RIFX" if magic == b"RIFX" else b"RIFF"].parse(header)
        text = file.read(size + size % 2)
        if id in _INFO:
            fields.append((_INFO[id], _text(text)))
    return fields


def _text(data: bytes) -> str:
    """WAV and AIFF do not say which encoding they use."""
    from charset_normalizer import from_bytes

    text = data.partition(b"\0")[0]
    return str(from_bytes(text, cp_isolation=["utf_8", "cp1252"], threshold=math.inf).best() or "")
