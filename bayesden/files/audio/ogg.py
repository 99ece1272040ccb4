"""Ogg's pages (RFC 3533), taken apart into packets and put together again.

libsndfile reads one stream of a chain, and believes its flags and positions. So it gets a copy in
which they are right, for Opus as in RFC 7845.
"""

import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

from bayesden.files.audio import audio_input
from bayesden.files.audio.audio_input import AudioInput, Metadata, NeedsFfmpeg, length_warning
from bayesden.files.audio.comments import COMMENTS
from bayesden.files.audio.libsndfile import Part, decode
from bayesden.files.audio.speakers import OGG_PLACES, OGG_SPEAKERS
from bayesden.files.inputs import Input

_HEADER, _CHECKSUM = struct.Struct("<4sxBqIIIB"), slice(22, 26)
_CONTINUED, _FIRST, _LAST = 1, 2, 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# What precedes the comments in a stream's second packet.
_COMMENTS_LEAD = re.compile(rb"\A(OpusTags|\x03vorbis)")
# So much of the sound decides a stream's serial number.
_SERIAL_BYTES = 1 << 12
# Opus is always decoded at this rate. The one in its header is only a note on the source.
_OPUS_RATE = 48000
# The samples in a frame, by the top five bits of a packet (RFC 6716, section 3.1).
_OPUS_FRAMES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4


class Page(NamedTuple):
    """The packets that end on a page. `position` counts the stream's frames up to there."""

    packets: list[bytes]
    position: int = 0
    flags: int = 0
    serial: int = 0
    follows_gap: bool = False
    # The number of its stream in a chain.
    link: int = 0


class _Mender:
    """Makes the copy, and keeps count of the sound in it."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.headers: list[bytes] = []
        self.size = self.frames = self.lost = 0
        self.is_cut = False

    def copy(self, pages: Iterable[Page]) -> Iterator[bytes]:
        end = 0
        for _, link in groupby(pages, lambda page: page.link):
            start = end
            for data in pack_pages(self._mended(link), 0):
                end += len(data)
                yield data
            self.parts.append(Part(start, end))

    def _mended(self, pages: Iterator[Page]) -> Iterator[Page]:
        """The last page is the last that there is, whichever the flags name."""
        first = page = next(pages)
        head = b"".join(first.packets)
        if is_opus := head.startswith(b"OpusHead") and len(head) >= 19:
            head = head[:12] + _OPUS_RATE.to_bytes(4, "little") + head[16:]
        elif not (head.startswith(b"\x01vorbis") and len(head) >= 30):
            raise NeedsFfmpeg("is neither Opus nor Vorbis")
        held, headers, stated, position, follows_gap = Page([head], 0, _FIRST), [head], 0, 0, False
        for page in pages:
            if page.serial != first.serial:
                raise NeedsFfmpeg("holds several streams at once")
            follows_gap |= page.follows_gap
            if not (packets := [packet for packet in page.packets if packet]):
                continue
            yield held._replace(position=position)
            frames = step = page.position - stated
            if len(headers) < 2:
                headers.append(packets[0])
            elif is_opus:
                frames = sum(map(_opus_frames, packets))
            self.lost += max(0, step - frames) if follows_gap else 0
            self.size += sum(map(len, packets)) if frames else 0
            # The last page may end early, but no earlier than it begins.
            is_trimmed = page.flags & _LAST and 0 < step < frames
            held = Page(packets, position + (step if is_trimmed else frames))
            stated, position, follows_gap = page.position, position + frames, False
        if not position:
            raise NeedsFfmpeg("holds no samples, or several streams at once")
        yield held._replace(flags=_LAST)
        self.frames += held.position
        self.is_cut |= not page.flags & _LAST
        self.headers += headers


def read_ogg(source: Input, start: int) -> AudioInput:
    found = _Mender()
    copy = source.copy_of(found.copy(read_pages(source.pieces(start))))
    if not found.parts:
        raise NeedsFfmpeg("is damaged before any samples")
    head, tags, *_ = found.headers
    is_opus, comments = head.startswith(b"OpusHead"), _COMMENTS_LEAD.sub(b"", tags)
    metadata = Metadata([(COMMENTS, comments)], [])
    audio = decode(copy, "opus" if is_opus else "ogg", found.parts, metadata)
    stream, (_, rate, channels, _) = audio.stream, audio.shape
    if found.lost:
        audio.warnings.append(length_warning(found.frames + found.lost, found.frames, rate))
    if found.is_cut:
        audio.warnings.append(length_warning(None, found.frames, rate))
    # Only the first two of Opus's families of mappings name speakers.
    speakers = 0 if is_opus and head[18] > 1 else OGG_SPEAKERS.get(channels, 0)
    if speakers and (places := OGG_PLACES.get(channels)):
        stream = replace(stream, blocks=lambda: (block[places] for block in audio.stream.blocks()))
    nominal = 0 if is_opus else int.from_bytes(head[20:24], "little", signed=True)
    bitrate = nominal if nominal > 0 else 8 * found.size * rate / max(1, found.frames)
    return audio._replace(stream=stream, speakers=speakers, bitrate=bitrate / 1000)


def with_comments(pieces: Iterable[bytes], tags: bytes, frames: int | None) -> Iterator[bytes]:
    """An encoder's bytes with these comments, and a serial number that is not random.

    It is a checksum of the stream's start. So one command always writes the same bytes, and
    different outputs can be joined.
    """
    pages, held, sound = read_pages(pieces), [], b""
    for page in pages:
        if page.position == 0 and (lead := _COMMENTS_LEAD.match(b"".join(page.packets))):
            framing_bit = b"" if lead[0] == b"OpusTags" else b"\1"
            held.append(Page([lead[0] + tags + framing_bit]))
            del page.packets[0]
        held.append(page)
        sound += b"".join(page.packets) if page.position > 0 else b""
        if len(sound) >= _SERIAL_BYTES:
            break
    yield from pack_pages(chain(held, pages), zlib.crc32(tags + str(frames).encode() + sound))


def read_pages(pieces: Iterable[bytes]) -> Iterator[Page]:
    """Those that are intact. A packet that has lost a part is left out."""
    unfinished: bytearray | None = None
    last, link = -1, 0
    for data in _intact_pages(pieces):
        _, flags, position, serial, number, _, count = _HEADER.unpack_from(data)
        follows_gap = number != last + 1 and not flags & _FIRST
        if follows_gap or not flags & _CONTINUED:
            unfinished = None if flags & _CONTINUED else bytearray()
        last, link, packets = number, link + bool(flags & _FIRST), []
        start = end = _HEADER.size + count
        for size in data[_HEADER.size : start]:
            end += size
            if size < 255:
                if unfinished is not None:
                    packets.append(bytes(unfinished) + data[start:end])
                unfinished, start = bytearray(), end
        if unfinished is not None:
            unfinished += data[start:end]
            audio_input.check_metadata(len(unfinished))
        yield Page(packets, position, flags & ~_CONTINUED, serial, follows_gap, link)


def pack_pages(pages: Iterable[Page], serial: int) -> Iterator[bytes]:
    """Only a page's first packet may be too large for it, so they are filled from the end."""
    number = 0
    for page in pages:
        sizes = b"".join(b"\xff" * (len(p) // 255) + bytes([len(p) % 255]) for p in page.packets)
        body, start = b"".join(page.packets), 0
        for stop in range(len(sizes) % 255 or 255, len(sizes) + 1, 255):
            part, is_last = sizes[max(0, stop - 255) : stop], stop == len(sizes)
            flags = (_CONTINUED if start else page.flags & _FIRST) | page.flags & _LAST * is_last
            fields = (flags, page.position if is_last else -1, serial, number, 0, len(part))
            data = bytearray(_HEADER.pack(b"OggS", *fields) + part)
            data += body[start : (start := start + sum(part))]
            data[_CHECKSUM] = _checksum(data)
            yield bytes(data)
            number += 1


def _intact_pages(pieces: Iterable[bytes]) -> Iterator[bytes]:
    data = b""
    for piece in chain(filter(None, pieces), [b""]):
        data, at = data + piece, 0
        while (at := data.find(b"OggS", at)) >= 0:
            # The header's last byte counts the sizes that follow it.
            body = at + _HEADER.size + sum(data[at + _HEADER.size - 1 : at + _HEADER.size])
            end = body + sum(data[at + _HEADER.size : body])
            if end > len(data) and piece:
                break
            if is_intact := (page := data[at:end])[_CHECKSUM] == _checksum(page):
                yield page
            at = end if is_intact else at + 1
        data = data[at if at >= 0 else -3 :]  # A signature may lie across two pieces.


def _checksum(page: bytes | bytearray) -> bytes:
    """zlib's with the bits mirrored, and without the two inversions."""
    blank = page[: _CHECKSUM.start] + bytes(4) + page[_CHECKSUM.stop :]
    mirrored = zlib.crc32(blank.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4, "big").translate(_MIRRORED)


def _opus_frames(packet: bytes) -> int:
    count = (1, 2, 2, sum(packet[1:2]) & 0x3F)[packet[0] & 3]
    return count * _OPUS_FRAMES[packet[0] >> 3]
