"""Ogg pages (RFC 3533). libsndfile gives each stream a random serial number."""

import zlib
from collections.abc import Iterator

_HEADER_BYTES = 27
_SERIAL = slice(14, 18)
_CHECKSUM = slice(22, 26)
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def take_pages(pending: bytearray) -> Iterator[bytearray]:
    """Remove and yield the whole pages at the front."""
    while len(pending) >= _HEADER_BYTES:
        body = _HEADER_BYTES + pending[_HEADER_BYTES - 1]
        size = body + sum(pending[_HEADER_BYTES:body])
        if len(pending) < size:
            return
        yield pending[:size]
        del pending[:size]


def with_serial(page: bytearray, serial: int) -> bytearray:
    page[_SERIAL] = serial.to_bytes(4, "little")
    page[_CHECKSUM] = bytes(4)
    # Ogg's checksum is zlib's with the bits mirrored, and without the two inversions.
    mirrored = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    page[_CHECKSUM] = mirrored.to_bytes(4, "big").translate(_MIRRORED)
    return page
