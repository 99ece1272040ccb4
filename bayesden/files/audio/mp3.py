"""Walking an MP3's frames, which gives its true length, its bit rate and what damage has cost.

libsndfile guesses the length from the first frame, stops there, and passes over damage. So it gets
a copy of the whole frames alone, between silent ones of the lowest bit rate: then it cannot guess
too short. The encoder's delay and padding are cut off afterwards.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from bayesden.errors import BayesdenError
from bayesden.files.audio import id3
from bayesden.files.audio.audio_input import (
    MAX_METADATA_BYTES,
    Chunk,
    Metadata,
    recovered,
    too_much_metadata,
)
from bayesden.files.audio.libsndfile import Compressed, Link
from bayesden.files.audio.tags import ID3_V1, ID3_V2
from bayesden.files.audio.windows import buffered, find_all
from bayesden.files.inputs import Input

# In kb/s, by whether it is MPEG-1 and by layer (ISO 11172-3 and 13818-3).
BITRATES = {
    (True, 1): tuple(range(32, 449, 32)),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 3): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_SYNC = re.compile(rb"\xff(?=[\xe2-\xe7\xf2-\xf7\xfa-\xff][\x10-\xeb])")
# A stream's first frame may be no sound, but count the frames and give the encoder's delay.
_XING = re.compile(rb"\xff...(?:..)?\0{7,32}(?:Xing|Info)\0\0\0([\0-\x0f])", re.S)
_XING_FIELD_BYTES = (4, 4, 100, 4)
_LAME_DELAY_AT = 21
_DECODER_DELAY = 529
# So many frames in a row are no accident.
_RUN = 3
_TAG = re.compile(rb"\0*(ID3|TAG|APETAGEX|LYRICSBEGIN)")
_MAX_PADDING = 1 << 16


class _Header(NamedTuple):
    size: int
    samples: int
    rate: int
    is_mono: bool


@dataclass
class _Stream:
    """One of the files that were joined, if any were."""

    header: _Header
    silence: bytes
    declared: int = 0
    skip: int = 0
    trim: int = 0
    frames: int = 0
    size: int = 0
    unreadable_bytes: int = 0

    @property
    def closing(self) -> bytes:
        """Frames without padding are up to 4% smaller than libsndfile reckons."""
        return self.silence * (2 + self.frames // 25)

    @property
    def missing(self) -> int:
        """In frames. Some encoders count the Xing frame itself."""
        if self.frames <= self.declared:
            short = self.declared - self.frames
            return short if short > 1 or self.unreadable_bytes else 0
        return self.unreadable_bytes * self.frames // self.size


def starts_mp3(source: Input, offset: int) -> bool:
    """Whether frames follow, with no more than zeros before them."""
    ahead = source.read(offset, _MAX_PADDING)
    file = buffered(source, source.size or 0)
    return _starts_run(file, offset + len(ahead) - len(ahead.lstrip(b"\0")))


def read_id3_tags(source: Input) -> Metadata:
    if (size := id3.after_tags(source)) > MAX_METADATA_BYTES:
        raise too_much_metadata()
    last = source.read(max(0, (source.size or 0) - id3.V1_BYTES), id3.V1_BYTES)
    before, after = [Chunk(ID3_V2, source.read(0, size))], [Chunk(ID3_V1, last)]
    return Metadata(b"ID3", before * bool(size), after * last.startswith(ID3_V1))


def scan_mp3(source: Input, start: int, end: int, metadata: Metadata) -> Compressed:
    streams: list[_Stream] = []
    copy = source.copy_of(_mended(source, start, end, streams))
    streams = [stream for stream in streams if stream.frames]
    if not streams:
        raise BayesdenError("holds no samples")
    _, samples, rate, _ = streams[0].header
    links: list[Link] = []
    for stream in streams:
        offset = links[-1].end if links else 0
        size = len(stream.silence) + stream.size + len(stream.closing)
        is_whole = abs(stream.frames - stream.declared) <= 1
        frames = max(0, stream.frames * samples - stream.skip - stream.trim * is_whole)
        links.append(Link(offset, offset + size, samples + stream.skip, frames))
    found = sum(link.frames or 0 for link in links)
    lost = samples * sum(stream.missing for stream in streams)
    warnings = [recovered(found + lost, found, rate)] if lost else []
    seconds = sum(stream.frames for stream in streams) * samples / rate
    bitrate = 8e-3 * sum(stream.size for stream in streams) / seconds
    return Compressed(copy, links, metadata, warnings, found, bitrate=bitrate)


def _mended(source: Input, start: int, end: int, streams: list[_Stream]) -> Iterator[bytes]:
    """The copy's bytes. `streams` is filled on the way."""
    for frame, header, skipped in _frames(source, start, end):
        xing, last = _XING.match(frame), streams[-1] if streams else None
        is_new = bool(xing) or not (last and _same_kind(last.header, header))
        # Zeros are padding at a file's end, and damage within it.
        ahead = source.read(skipped.start, min(len(skipped), _MAX_PADDING)) if skipped else b""
        if last and ahead and not _TAG.match(ahead) and (ahead.strip(b"\0") or not is_new):
            last.unreadable_bytes += len(skipped)
        if is_new and last and last.frames:
            yield last.closing
        if is_new and header:
            streams.append(_Stream(header, _silent_frame(frame), *_xing_fields(frame, xing)))
        if header and not xing:
            stream = streams[-1]
            yield frame if stream.frames else stream.silence + frame
            stream.frames += 1
            stream.size += len(frame)


def _frames(source: Input, offset: int, end: int) -> Iterator[tuple[bytes, _Header | None, range]]:
    """Each whole frame and the bytes skipped before it. An empty one stands for the end."""
    file, last = buffered(source, end), None
    while True:
        file.seek(start := offset)
        header = _header(file.read(4))
        if not _same_kind(last, header):
            places = find_all(source, _SYNC, id3.after_tags(source, offset), end)
            start = next((place for place in places if _starts_run(file, place)), end)
            file.seek(start)
            header = _header(file.read(4))
        if header is None or start + header.size > end:
            yield b"", None, range(offset, end)
            return
        file.seek(start)
        yield file.read(header.size), header, range(offset, start)
        offset, last = start + header.size, header


def _starts_run(file: BinaryIO, offset: int) -> bool:
    first = None
    for _ in range(_RUN):
        file.seek(offset)
        header = _header(data := file.read(4))
        if header is None or not _same_kind(first := first or header, header):
            return header is None and first is not None and data[:3] in (b"", ID3_V1)
        offset += header.size
    return True


def _same_kind(one: _Header | None, other: _Header | None) -> bool:
    return one is not None and other is not None and one[1:] == other[1:]


@lru_cache(1024)
def _header(data: bytes) -> _Header | None:
    if len(data) < 4 or not _SYNC.match(data) or data[2] >> 2 & 3 == 3:
        return None
    version, layer = data[1] >> 3 & 3, 4 - (data[1] >> 1 & 3)
    rate = (44100, 48000, 32000)[data[2] >> 2 & 3] // {3: 1, 2: 2, 0: 4}[version]
    samples = 384 if layer == 1 else 576 if layer == 3 and version != 3 else 1152
    bitrate, slot = BITRATES[version == 3, layer][(data[2] >> 4) - 1], 4 if layer == 1 else 1
    size = (125 * samples * bitrate // (rate * slot) + (data[2] >> 1 & 1)) * slot
    return _Header(size, samples, rate, data[3] >> 6 == 3)


def _xing_fields(frame: bytes, xing: re.Match[bytes] | None) -> tuple[int, int, int]:
    """The count of frames, and the samples to drop at the start and at the end."""
    if xing is None:
        return 0, 0, 0
    flags, fields = xing[1][0], frame[xing.end() :]
    lame = fields[sum(size for bit, size in enumerate(_XING_FIELD_BYTES) if flags >> bit & 1) :]
    both = int.from_bytes(lame[_LAME_DELAY_AT:][:3]) if lame[:1].isalpha() else 0
    delay, padding = divmod(both, 1 << 12)
    declared = int.from_bytes(fields[:4]) if flags & 1 else 0
    return declared, delay + _DECODER_DELAY, max(0, padding - _DECODER_DELAY)


def _silent_frame(like: bytes) -> bytes:
    """Without checksum or padding, at the lowest bit rate."""
    data = bytes([0xFF, like[1] | 1, like[2] & 0x0C | 0x10, like[3] & 0xC0])
    header = _header(data)
    return data.ljust(header.size if header else 0, b"\0")
