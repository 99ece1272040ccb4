"""Walking an MP3's frames, which gives its true length, its bit rate and what damage has cost.

libsndfile guesses the length from the first frame, stops there, and passes over damage. So it gets
a copy of the whole frames alone, run by run, which seems so long that it cannot guess too short.
The encoder's delay and padding are cut off afterwards.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from bayesden.files.audio import id3
from bayesden.files.audio.audio_input import AudioInput, Metadata, NeedsFfmpeg, length_warning
from bayesden.files.audio.libsndfile import Part, decode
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
# Some encoders pad a frame by up to four bytes, and do not say so.
_NEXT_HEADER = re.compile(rb".{0,4}?(%s...)" % _SYNC.pattern, re.S)
# A file's first frame may be no sound, but count the frames and give the encoder's delay.
_XING = re.compile(rb"\xff...(?:..)?\0{7,32}(?:Xing|Info)\0\0\0([\0-\x0f])", re.S)
_XING_FIELD_BYTES, _LAME_DELAY_AT, _DECODER_DELAY = (4, 4, 100, 4), 21, 529
_NO_SOUND = re.compile(rb"\0*(ID3|TAG|APETAGEX|LYRICSBEGIN)|.{0,4}\Z", re.S)
_READ_BYTES = 1 << 16
# So many frames in a row are no accident.
_FEWEST_FRAMES = 3
# No frame of a stream is this many times as large as another.
_STRETCH = 32


class _Header(NamedTuple):
    size: int
    samples: int
    rate: int
    is_mono: bool


class _Run(NamedTuple):
    """Like frames in a row: `size` bytes of the copy, and the damaged ones that followed them."""

    header: _Header
    frames: int
    size: int
    damaged_bytes: int
    # See `_xing_fields`.
    declared: int
    skip: int
    trim: int


def starts_mp3(source: Input, offset: int) -> bool:
    """Whether frames follow, with no more than zeros before them."""
    ahead = source.read(offset, _READ_BYTES)
    return _starts_run(source, offset + len(ahead) - len(ahead.lstrip(b"\0")))


def read_mp3(source: Input, start: int, end: int, metadata: Metadata) -> AudioInput:
    runs: list[_Run] = []
    copy = source.copy_of(_whole_frames(source, start, end, runs))
    parts, size, missing, dropped = [], 0, 0, 0
    for run in runs:
        is_whole = abs(run.frames - run.declared) <= 1  # Some encoders count the Xing frame too.
        missing += 0 if is_whole and run.declared else run.declared - run.frames
        # Damage begins within the frame before it.
        dropped += (is_spoilt := run.damaged_bytes > 0 and run is not runs[-1] and not is_whole)
        length = (run.frames - is_spoilt) * run.header.samples - run.skip - run.trim * is_whole
        if length > 0 and run.frames > 1:  # The decoder takes a lone frame for an accident.
            parts.append(Part(size, size + run.size, run.skip, length, _STRETCH * run.size))
        size += run.size
    if not parts:
        raise NeedsFfmpeg("holds no samples")
    (_, samples, rate, _), frames = runs[0].header, sum(run.frames for run in runs)
    if missing < 0:
        missing = sum(run.damaged_bytes for run in runs) * frames // size
    found, lost = sum(part.frames or 0 for part in parts), samples * (dropped + missing)
    audio = decode(copy, "mp3", parts, metadata)
    if lost:
        audio.warnings[:] = [length_warning(found + lost, found, rate)]
    return audio._replace(bitrate=8e-3 * size * rate / (frames * samples))


def _whole_frames(source: Input, offset: int, end: int, runs: list[_Run]) -> Iterator[bytes]:
    """The copy's bytes. `runs` is filled on the way."""
    start = _next_run(source, offset, end)
    while start < end and (first := _header(source.read(start, 4))):
        declared, skip, trim = _xing_fields(source.read(start, first.size))
        offset, frames, size = start + first.size * bool(skip), 0, 0
        while found := list(_like(first, source.read(offset, min(_READ_BYTES, end - offset)))):
            yield (data := b"".join(frame for frame, _ in found))
            offset, frames, size = offset + found[-1][1], frames + len(found), size + len(data)
        start = _next_run(source, max(offset, start + 1), end)
        gap = source.read(offset, min(start - offset, _READ_BYTES))
        # Zeros are padding at a file's end, and damage within it.
        is_end = start == end or _XING.match(source.read(start, first.size))
        is_damage = not _NO_SOUND.match(gap) and (any(gap) or not is_end)
        runs.append(_Run(first, frames, size, (start - offset) * is_damage, declared, skip, trim))


def _like(first: _Header, data: bytes) -> Iterator[tuple[bytes, int]]:
    """Each whole frame that goes on with the run, and where it ends."""
    end = 0
    while (found := _NEXT_HEADER.match(data, end)) and (header := _header(found[1])):
        frame = data[found.start(1) : (end := found.start(1) + header.size)]
        if header[1:] != first[1:] or end > len(data) or _XING.match(frame):
            return
        yield frame, end


def _next_run(source: Input, offset: int, end: int) -> int:
    places = source.find_all(_SYNC, id3.after_tags(source, offset), end)
    return next((place for place in places if _starts_run(source, place)), end)


def _starts_run(source: Input, offset: int) -> bool:
    first = _header(source.read(offset, 4))
    for _ in range(_FEWEST_FRAMES):
        header = _header(data := source.read(offset, 4))
        if not (first and header and header[1:] == first[1:]):
            return first is not None and data[:3] in (b"", id3.V1)
        offset += header.size
    return True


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


def _xing_fields(frame: bytes) -> tuple[int, int, int]:
    """The count of frames, and the samples to drop at the start and at the end."""
    if not (xing := _XING.match(frame)):
        return 0, 0, 0
    flags, fields = xing[1][0], frame[xing.end() :]
    lame = fields[sum(size for bit, size in enumerate(_XING_FIELD_BYTES) if flags >> bit & 1) :]
    both = int.from_bytes(lame[_LAME_DELAY_AT:][:3]) if lame[:1].isalpha() else 0
    delay, padding = divmod(both, 1 << 12)
    declared = int.from_bytes(fields[:4]) if flags & 1 else 0
    return declared, delay + _DECODER_DELAY, max(0, padding - _DECODER_DELAY)
