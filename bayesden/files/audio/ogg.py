"""Walking an Ogg file, which gives its bit rate and what damage has cost. Opus follows RFC 7845.

libsndfile reads one stream of a chain, and believes its flags and positions. So it gets a copy in
which they are right.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from bayesden.files.audio.audio_input import Chunk, Metadata, Unusual, recovered
from bayesden.files.audio.comments import COMMENTS
from bayesden.files.audio.libsndfile import Compressed, Link
from bayesden.files.audio.ogg_pages import COMMENTS_LEAD, FIRST, LAST, Page, PageWriter, read_pages
from bayesden.files.audio.speakers import OGG_SPEAKERS
from bayesden.files.inputs import Input

# Opus is always decoded at this rate. The one in its header is only a note on the source.
_OPUS_RATE = 48000
# The samples in a frame, by the top five bits of a packet (RFC 6716, section 3.1).
_OPUS_FRAMES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4


@dataclass
class _Found:
    """What `_mended` learns. The sizes are those of the sound alone."""

    links: list[Link] = field(default_factory=list)
    headers: list[bytes] = field(default_factory=list)
    size: int = 0
    frames: int = 0
    lost: int = 0
    is_cut: bool = False


def scan_ogg(source: Input, start: int) -> Compressed:
    found = _Found()
    copy = source.copy_of(_mended(source, start, found))
    if not found.links:
        raise Unusual("is damaged before any samples")
    head, tags = found.headers
    if head.startswith(b"OpusHead"):
        channels, rate, nominal, has_speakers = head[9], _OPUS_RATE, 0, head[18] < 2
    else:
        (channels, rate, nominal), has_speakers = struct.unpack_from("<BI4xi", head, 11), True
    if not rate:
        raise Unusual("states no rate")
    warnings = [recovered(found.frames + found.lost, found.frames, rate)] if found.lost else []
    warnings += [recovered(None, found.frames, rate)] * found.is_cut
    metadata = Metadata(b"OggS", [Chunk(COMMENTS, COMMENTS_LEAD.sub(b"", tags))])
    speakers = OGG_SPEAKERS.get(channels, 0) if has_speakers else 0
    bitrate = nominal if nominal > 0 else 8 * found.size * rate / max(1, found.frames)
    return Compressed(copy, found.links, metadata, warnings, speakers, bitrate / 1000)


def _mended(source: Input, offset: int, found: _Found) -> Iterator[bytes]:
    end = 0
    for _, pages in groupby(read_pages(source, offset), lambda page: page.link):
        writer, start = PageWriter(0), end
        for data in map(writer.pack, _mended_stream(pages, found)):
            yield data
            end += len(data)
        found.links.append(Link(start, end))


def _mended_stream(pages: Iterator[Page], found: _Found) -> Iterator[Page]:
    """The last page is the last that there is, whichever the flags name."""
    first = next(pages)
    head = b"".join(first.packets)
    is_opus = head.startswith(b"OpusHead") and len(head) >= 19
    if not (is_opus or (head.startswith(b"\x01vorbis") and len(head) >= 30)):
        raise Unusual("is in no format that can be read")
    if is_opus:
        head = head[:12] + _OPUS_RATE.to_bytes(4, "little") + head[16:]
    held, headers = Page([head], 0, FIRST), [head]
    stated = position = 0
    follows_gap = is_closed = False
    for page in pages:
        if page.serial != first.serial:
            raise Unusual("holds several streams at once")
        follows_gap, is_closed = follows_gap or page.follows_gap, bool(page.flags & LAST)
        packets = [packet for packet in page.packets if packet]
        while packets and len(headers) < (2 if is_opus else 3):
            yield held
            headers.append(packets.pop(0))
            held = Page(headers[-1:], 0, 0)
        if not packets:
            continue
        step, stated = page.position - stated, page.position
        frames = sum(map(_opus_frames, packets)) if is_opus else step
        found.lost += max(0, step - frames) if follows_gap else 0
        # The last page may end early, but no earlier than it begins.
        is_trimmed = is_closed and 0 < step < frames
        yield held._replace(position=position) if held.position else held
        held = Page(packets, position + (step if is_trimmed else frames), 0)
        position += frames
        found.size += sum(map(len, packets))
        follows_gap = False
    if not position:
        raise Unusual("holds no samples, or several streams at once")
    yield held._replace(flags=held.flags | LAST)
    found.frames += held.position
    found.headers = found.headers or headers[:2]
    found.is_cut |= not is_closed


def _opus_frames(packet: bytes) -> int:
    count = (1, 2, 2, sum(packet[1:2]) & 0x3F)[packet[0] & 3]
    return count * _OPUS_FRAMES[packet[0] >> 3]
