"""Ogg's pages (RFC 3533), taken apart into packets and put together again."""

import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from bayesden.files.audio.audio_input import Chunk, check_metadata
from bayesden.files.audio.comments import COMMENTS, join_comments
from bayesden.files.inputs import Input

OGG_SIGNATURE = b"OggS"
# What precedes the comments in a stream's second packet.
COMMENTS_LEAD = re.compile(rb"\A(OpusTags|\x03vorbis)")

_HEADER = struct.Struct("<4sxBqIIIB")
_CHECKSUM = slice(22, 26)
_CONTINUED, FIRST, LAST = 1, 2, 4
# So much of the sound decides a stream's serial number.
_SERIAL_BYTES = 1 << 12
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Page(NamedTuple):
    """The packets that end on a page. `position` counts the stream's frames up to there."""

    packets: list[bytes]
    position: int
    flags: int
    serial: int = 0
    follows_gap: bool = False
    # The number of its stream in a chain.
    link: int = 0


class PageReader:
    def __init__(self) -> None:
        self._unfinished: bytearray | None = bytearray()
        self._number, self._link = -1, 0

    def take(self, data: bytes) -> Page:
        """`data` is a whole page. A packet that has lost a part is left out."""
        _, flags, position, serial, number, _, count = _HEADER.unpack_from(data)
        follows_gap = number != self._number + 1 and not flags & FIRST
        if follows_gap or not flags & _CONTINUED:
            self._unfinished = None if flags & _CONTINUED else bytearray()
        self._number, packets = number, []
        self._link += bool(flags & FIRST)
        start = end = _HEADER.size + count
        for size in data[_HEADER.size : start]:
            end += size
            if size < 255:
                if self._unfinished is not None:
                    packets.append(bytes(self._unfinished) + data[start:end])
                self._unfinished, start = bytearray(), end
        if self._unfinished is not None:
            self._unfinished += data[start:end]
            check_metadata(len(self._unfinished))
        return Page(packets, position, flags & ~_CONTINUED, serial, follows_gap, self._link)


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
            flags = (_CONTINUED if pages else page.flags & FIRST) | page.flags & LAST * is_last
            fields = (flags, page.position if is_last else -1, self._serial, self._number, 0)
            data = bytearray(_HEADER.pack(OGG_SIGNATURE, *fields, len(part)) + part)
            data += body[start : (start := start + sum(part))]
            data[_CHECKSUM] = _checksum(data)
            pages.append(data)
            self._number += 1
        return b"".join(pages)


class CommentsReplacer:
    """Passes an encoder's bytes on, with these comments and a serial number that is not random.

    It is a checksum of the stream's start. So one command always writes the same bytes, and
    different outputs can be joined.
    """

    def __init__(self, chunks: list[Chunk], frames: int | None) -> None:
        self._comments = dict(chunks).get(COMMENTS) or join_comments([])
        self._serial, self._sound_bytes = zlib.crc32(self._comments + str(frames).encode()), 0
        self._reader, self._partial = PageReader(), b""
        self._writer: PageWriter | None = None
        self._held: list[Page] = []

    def __call__(self, data: bytes) -> bytes:
        """libsndfile writes a page's header and its body in one call each."""
        self._partial += data
        if len(self._partial) < _page_size(self._partial):
            return b""
        page, self._partial = self._reader.take(self._partial), b""
        if page.position == 0 and (lead := COMMENTS_LEAD.match(b"".join(page.packets))):
            framing_bit = b"" if lead[0] == b"OpusTags" else b"\1"
            self._held.append(Page([lead[0] + self._comments + framing_bit], 0, 0))
            del page.packets[0]
        self._held.append(page)
        if self._writer is None:
            self._serial = zlib.crc32(sound := b"".join(page.packets), self._serial)
            self._sound_bytes += len(sound) * (page.position > 0)
            if self._sound_bytes < _SERIAL_BYTES and not page.flags & LAST:
                return b""
            self._writer = PageWriter(self._serial)
        pages, self._held = self._held, []
        return b"".join(map(self._writer.pack, pages))


def read_pages(source: Input, offset: int = 0) -> Iterator[Page]:
    """Those that are whole and sound."""
    end, reader = source.size or 0, PageReader()
    while offset < end:
        data = source.read(offset, _page_size(source.read(offset, _HEADER.size + 255)))
        if data.startswith(OGG_SIGNATURE) and data[_CHECKSUM] == _checksum(data):
            yield reader.take(data)
            offset += len(data)
        else:
            offset = next(source.find_all(re.compile(OGG_SIGNATURE), offset + 1, end), end)


def _page_size(start: bytes) -> int:
    """The header's last byte counts the sizes that follow it."""
    body = _HEADER.size + sum(start[_HEADER.size - 1 : _HEADER.size])
    return body + sum(start[_HEADER.size : body])


def _checksum(page: bytes | bytearray) -> bytes:
    """zlib's with the bits mirrored, and without the two inversions."""
    blank = page[: _CHECKSUM.start] + bytes(4) + page[_CHECKSUM.stop :]
    mirrored = zlib.crc32(blank.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4, "big").translate(_MIRRORED)
