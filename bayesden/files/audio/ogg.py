"""Ogg's pages (RFC 3533), taken apart into packets and put together again.

libsndfile reads one stream of a chain, and believes its flags and positions. So it gets a copy in
which they are right. Opus follows RFC 7845.
"""

import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import BinaryIO, NamedTuple

from bayesden.files.audio.audio_input import (
    MAX_METADATA_BYTES,
    Chunk,
    Metadata,
    Unusual,
    recovered,
    too_much_metadata,
)
from bayesden.files.audio.comments import COMMENTS
from bayesden.files.audio.libsndfile import Compressed, Link
from bayesden.files.audio.speakers import OGG_PLACES, OGG_SPEAKERS
from bayesden.files.audio.windows import buffered, find_all
from bayesden.files.inputs import Input

OGG_SIGNATURE = b"OggS"
# What precedes the comments in a stream's second packet.
COMMENTS_LEAD = re.compile(rb"OpusTags|\x03vorbis")

_HEADER = struct.Struct("<4sxBqIIIB")
_CHECKSUM = slice(22, 26)
_CONTINUED, _FIRST, LAST = 1, 2, 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

# Opus is always decoded at this rate. The one in its header is only a note on the source.
_OPUS_RATE = 48000
# The samples in a frame, by the top five bits of a packet (RFC 6716, section 3.1).
_OPUS_FRAMES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4


class Page(NamedTuple):
    """The packets that end on a page. `position` counts the stream's frames up to there."""

    packets: list[bytes]
    position: int
    flags: int
    serial: int = 0
    follows_gap: bool = False


class PageReader:
    def __init__(self) -> None:
        self._unfinished: bytearray | None = bytearray()
        self._number = -1

    def take(self, data: bytes) -> Page:
        """`data` is a whole page. A packet that has lost a part is left out."""
        _, flags, position, serial, number, _, count = _HEADER.unpack_from(data)
        follows_gap = number != self._number + 1 and not flags & _FIRST
        if follows_gap or not flags & _CONTINUED:
            self._unfinished = None if flags & _CONTINUED else bytearray()
        self._number, packets = number, []
        start = end = _HEADER.size + count
        for size in data[_HEADER.size : start]:
            end += size
            if size < 255:
                if self._unfinished is not None:
                    packets.append(bytes(self._unfinished) + data[start:end])
                self._unfinished, start = bytearray(), end
        if self._unfinished is not None:
            self._unfinished += data[start:end]
            if len(self._unfinished) > MAX_METADATA_BYTES:
                raise too_much_metadata()
        return Page(packets, position, flags & ~_CONTINUED, serial, follows_gap)


class PageWriter:
    def __init__(self, serial: int) -> None:
        self._serial, self._number = serial, 0

    def pack(self, page: Page) -> bytes:
        """Only the first packet may be too large for one page, so they are filled from the end."""
        sizes = b"".join(b"\xff" * (len(p) // 255) + bytes([len(p) % 255]) for p in page.packets)
        body, start = b"".join(page.packets), 0
        pages: list[bytearray] = []
        for stop in range(len(sizes) % 255 or 255, len(sizes) + 1, 255):
            part, is_last = sizes[max(0, stop - 255) : stop], stop == len(sizes)
            flags = (_CONTINUED if pages else page.flags & _FIRST) | page.flags & LAST * is_last
            fields = (flags, page.position if is_last else -1, self._serial, self._number, 0)
            data = bytearray(_HEADER.pack(OGG_SIGNATURE, *fields, len(part)) + part)
            data += body[start : (start := start + sum(part))]
            data[_CHECKSUM] = _checksum(data)
            pages.append(data)
            self._number += 1
        return b"".join(pages)


def read_page(file: BinaryIO) -> bytes | None:
    """The page that begins here, if it is whole and sound."""
    data = file.read(_HEADER.size)
    if len(data) < _HEADER.size or not data.startswith(OGG_SIGNATURE):
        return None
    sizes = file.read(data[-1])
    data += sizes + file.read(sum(sizes))
    return data if data[_CHECKSUM] == _checksum(data) else None


@dataclass
class _Found:
    """What `_mended` learns. The sizes are those of the sound alone."""

    links: list[Link]
    headers: list[bytes]
    size: int = 0
    frames: int = 0
    lost: int = 0
    is_cut: bool = False


def scan_ogg(source: Input, start: int) -> Compressed:
    found = _Found([], [])
    copy = source.copy_of(_mended(_pages(source, start), found))
    head, tags = found.headers
    if head.startswith(b"OpusHead"):
        channels, rate, nominal, has_speakers = head[9], _OPUS_RATE, 0, head[18] < 2
    else:
        (channels, rate, nominal), has_speakers = struct.unpack_from("<BI4xi", head, 11), True
    warnings = [recovered(found.frames + found.lost, found.frames, rate)] if found.lost else []
    if found.is_cut:
        seconds = found.frames / max(rate, 1)
        warnings.append(f"the file is cut short, and states no length: {seconds:.3f} s were read")
    lead = COMMENTS_LEAD.match(tags)
    return Compressed(
        copy,
        found.links,
        Metadata(OGG_SIGNATURE, [Chunk(COMMENTS, tags[lead.end() :])] if lead else []),
        warnings,
        speakers=OGG_SPEAKERS.get(channels, 0) if has_speakers else 0,
        bitrate=(nominal if nominal > 0 else 8 * found.size * rate / max(1, found.frames)) / 1000,
        places=OGG_PLACES.get(channels) if has_speakers else None,
    )


def _pages(source: Input, offset: int) -> Iterator[tuple[int, Page]]:
    """Each sound page on which a packet ends, with the number of its stream in the chain."""
    end, link = source.size or 0, 0
    file, reader = buffered(source, end), PageReader()
    while offset < end:
        file.seek(offset)
        if data := read_page(file):
            page = reader.take(data)
            link += bool(page.flags & _FIRST)
            offset += len(data)
            if page.packets or page.flags & LAST or page.follows_gap:
                yield link, page
        else:
            offset = next(find_all(source, re.compile(OGG_SIGNATURE), offset + 1, end), end)


def _mended(pages: Iterable[tuple[int, Page]], found: _Found) -> Iterator[bytes]:
    end = 0
    for _, numbered in groupby(pages, lambda pair: pair[0]):
        writer, start = PageWriter(0), end
        for page in _mended_stream((page for _, page in numbered), found):
            yield (data := writer.pack(page))
            end += len(data)
        found.links.append(Link(start, end))
    if not found.links:
        raise Unusual("is damaged before any samples")


def _mended_stream(pages: Iterator[Page], found: _Found) -> Iterator[Page]:
    """The last page is the last that there is, whichever the flags name."""
    first = next(pages)
    head = b"".join(first.packets)
    is_opus = head.startswith(b"OpusHead") and len(head) >= 19
    if not (is_opus or (head.startswith(b"\x01vorbis") and len(head) >= 30)):
        raise Unusual("is in no format that can be read")
    if is_opus:
        head = head[:12] + _OPUS_RATE.to_bytes(4, "little") + head[16:]
    held, headers = Page([head], 0, _FIRST), [head]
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


def _checksum(page: bytes | bytearray) -> bytes:
    """zlib's with the bits mirrored, and without the two inversions."""
    blank = page[: _CHECKSUM.start] + bytes(4) + page[_CHECKSUM.stop :]
    mirrored = zlib.crc32(blank.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4, "big").translate(_MIRRORED)
