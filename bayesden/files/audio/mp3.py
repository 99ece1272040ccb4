"""Walking an MP3's frames, which gives its true length, its bit rate and what damage has cost.

libsndfile guesses the length from the first frame, stops there, and passes over damage. So it gets
a copy of the whole frames alone, which seems so long that it cannot guess too short. The encoder's
delay and padding are cut off afterwards.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from bayesden.files.audio import id3
from bayesden.files.audio.audio_input import Chunk, Metadata, Unusual, check_metadata, recovered
from bayesden.files.audio.libsndfile import Compressed, Link
from bayesden.files.audio.tags import ID3_V1, ID3_V2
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
_MAX_PADDING = _STEP = 1 << 16
# Some encoders pad a frame by up to so much, and do not say so.
_SLOT_BYTES = 4
# No frame of a stream is this many times as large as another.
_STRETCH = 32


class _Header(NamedTuple):
    size: int
    samples: int
    rate: int
    is_mono: bool


@dataclass
class _Run:
    """Frames from `start` in the copy, which no damage parts. Damaged bytes may follow them."""

    start: int
    size: int = 0
    frames: int = 0
    damaged_bytes: int = 0


class _Stream(NamedTuple):
    """One of the files that were joined, if any were. See `_xing_fields`."""

    header: _Header
    runs: list[_Run]
    declared: int
    skip: int
    trim: int

    def links(self) -> Iterator[Link]:
        """Damage begins within a run's last frame. The next must not borrow its bits either."""
        for run in self.runs:
            skip, frames = self.skip * (run is self.runs[0]), run.frames * self.header.samples
            frames -= self.header.samples * (run is not self.runs[-1])
            frames -= skip + self.trim * (abs(run.frames - self.declared) <= 1)
            if frames > 0 and run.frames > 1:  # The decoder takes a lone frame for an accident.
                yield Link(run.start, run.start + run.size, skip, frames, _STRETCH * run.size)

    def lost_frames(self) -> int:
        frames, size = sum(run.frames for run in self.runs), sum(run.size for run in self.runs)
        damage, short = sum(run.damaged_bytes for run in self.runs), self.declared - frames
        if short < 0:
            short = damage * frames // size
        # Some encoders count the Xing frame itself.
        return len(self.runs) - 1 + short if damage or short > 1 else 0


def starts_mp3(source: Input, offset: int) -> bool:
    """Whether frames follow, with no more than zeros before them."""
    ahead = source.read(offset, _MAX_PADDING)
    return _starts_run(source, offset + len(ahead) - len(ahead.lstrip(b"\0")))


def read_id3_tags(source: Input) -> Metadata:
    check_metadata(size := id3.after_tags(source))
    last = source.read(max(0, (source.size or 0) - id3.V1_BYTES), id3.V1_BYTES)
    before, after = [Chunk(ID3_V2, source.read(0, size))], [Chunk(ID3_V1, last)]
    return Metadata(b"ID3", before * bool(size), after * last.startswith(ID3_V1))


def scan_mp3(source: Input, start: int, end: int, metadata: Metadata) -> Compressed:
    streams: list[_Stream] = []
    copy = source.copy_of(_mended(source, start, end, streams))
    links = [link for stream in streams for link in stream.links()]
    if not links:
        raise Unusual("holds no samples")
    _, samples, rate, _ = streams[0].header
    found = sum(link.frames or 0 for link in links)
    lost = samples * sum(stream.lost_frames() for stream in streams)
    seconds = sum(run.frames for stream in streams for run in stream.runs) * samples / rate
    warnings = [recovered(found + lost, found, rate)] if lost else []
    return Compressed(copy, links, metadata, warnings, bitrate=8e-3 * (copy.size or 0) / seconds)


def _mended(source: Input, start: int, end: int, streams: list[_Stream]) -> Iterator[bytes]:
    """The copy's bytes. `streams` is filled on the way."""
    run, last = _Run(0), None
    for frame, header, skipped in _frames(source, start, end):
        xing = _XING.match(frame)
        is_new = bool(xing) or not _same_kind(last, header)
        # Zeros are padding at a file's end, and damage within it.
        ahead = source.read(skipped.start, min(len(skipped), _MAX_PADDING)) if skipped else b""
        is_junk = len(ahead) > _SLOT_BYTES and not _TAG.match(ahead)
        if is_junk and (ahead.strip(b"\0") or not is_new):
            run.damaged_bytes = len(skipped)
        if header is None:
            return
        if is_new:
            streams.append(_Stream(last := header, [], *_xing_fields(frame, xing)))
        if is_new or run.damaged_bytes:
            streams[-1].runs.append(run := _Run(run.start + run.size))
        if not xing:
            run.frames += 1
            run.size += len(frame)
            yield frame


def _frames(source: Input, offset: int, end: int) -> Iterator[tuple[bytes, _Header | None, range]]:
    """Each whole frame and the bytes skipped before it. An empty one stands for the end."""
    last = None
    while True:
        data, at = source.read(offset, min(_STEP, end - offset)), 0
        while (header := _header(data[at : at + 4])) and _same_kind(last, header):
            if at + header.size > len(data):
                break
            yield data[at : (at := at + header.size)], header, range(0)
        offset += at
        if not at:
            places = source.find_all(_SYNC, id3.after_tags(source, offset), end)
            start = next((place for place in places if _starts_run(source, place)), end)
            last = _header(source.read(start, 4))
            if last is None or start + last.size > end:
                yield b"", None, range(offset, end)
                return
            yield source.read(start, last.size), last, range(offset, start)
            offset = start + last.size


def _starts_run(source: Input, offset: int) -> bool:
    first = None
    for _ in range(_RUN):
        header = _header(data := source.read(offset, 4))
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
