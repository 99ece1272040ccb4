"""Ogg pages (RFC 3533), for what libsndfile gets wrong about them."""

import zlib
from collections.abc import Iterator

from bayesden.files.inputs import Input

OGG_SIGNATURE = b"OggS"

_HEADER_BYTES = 27
_FLAGS = 5
_FIRST_PAGE, _LAST_PAGE = 2, 4
_SERIAL = slice(14, 18)
_CHECKSUM = slice(22, 26)
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

# For each channel of a WAV, its place in Vorbis and Opus (Vorbis I, section 4.3.9).
WAV_CHANNEL_PLACES = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}


def link_end(source: Input, start: int, end: int) -> tuple[int, bool]:
    """Where the next stream of a chain begins, or `end`; and whether this one is cut short."""
    offset, flags = start, _FIRST_PAGE
    while (head := source.read(offset, _HEADER_BYTES + 255)).startswith(OGG_SIGNATURE):
        size = _page_size(head)
        if offset + size > end:
            return end, True
        if head[_FLAGS] & _FIRST_PAGE and not flags & _FIRST_PAGE:
            return offset, not flags & _LAST_PAGE
        offset, flags = offset + size, head[_FLAGS]
    return end, not flags & _LAST_PAGE


def take_pages(pending: bytearray) -> Iterator[bytearray]:
    """Remove and yield the whole pages at the front."""
    while (size := _page_size(pending)) <= len(pending):
        yield pending[:size]
        del pending[:size]


def with_serial(page: bytearray, serial: int) -> bytearray:
    page[_SERIAL] = serial.to_bytes(4, "little")
    page[_CHECKSUM] = bytes(4)
    # Ogg's checksum is zlib's with the bits mirrored, and without the two inversions.
    mirrored = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    page[_CHECKSUM] = mirrored.to_bytes(4, "big").translate(_MIRRORED)
    return page


def _page_size(head: bytes | bytearray) -> int:
    """More than the length of `head`, where that is too short to tell."""
    body = _HEADER_BYTES + sum(head[_HEADER_BYTES - 1 : _HEADER_BYTES])
    return body + sum(head[_HEADER_BYTES:body])
