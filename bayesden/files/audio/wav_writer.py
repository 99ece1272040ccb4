"""Writing WAV to a file or a pipe, with the input's chunks around the new samples."""

import struct
from dataclasses import replace
from typing import BinaryIO

from bayesden.files.audio.encoding import Encoding
from bayesden.files.audio.riff import LARGE_MAGICS, UNKNOWN_LARGE_SIZE, UNKNOWN_SIZE, Chunk, Riff
from bayesden.files.audio.wav_format import pack_format, parse_format

# Peaks, waveform overviews and checksums describe the old samples; ds64 is written afresh.
_OUTDATED = frozenset({b"PEAK", b"levl", b"ovwf", b"MD5 ", b"ds64"})
_DS64 = struct.Struct("<QQQI")
_LARGEST_RIFF = UNKNOWN_SIZE - 1


class WavWriter:
    """`encoding` is what the samples are to be written in: `wanted`, in the file's byte order."""

    def __init__(
        self,
        file: BinaryIO,
        name: str,
        like: Riff,
        wanted: Encoding,
        *,
        same_samples: bool,
        large: bool,
        rate: int,
        channels: int,
        frames: int | None,
    ) -> None:
        self._file, self._like = file, like
        self._frame_bytes = wanted.width * channels
        self._expected = None if frames is None else frames * self._frame_bytes
        self._written = 0
        self._large = large or like.magic in LARGE_MAGICS
        self._endless_rf64 = large
        self._riff = Riff(b"RIFF" if large and like.order == ">" else like.magic)
        # The numbers inside RIFX chunks would be misread in a file of the other byte order.
        self._keeps_chunks = self._riff.order == like.order
        self.encoding = replace(wanted, order=self._riff.order)

        old = like.find(b"fmt ")
        if old is None or not (same_samples and self._keeps_chunks):
            layout = parse_format(like, name) if old else None
            self._format = pack_format(self.encoding, rate, channels, layout, name)
        else:
            self._format = _with_true_sizes(old, like.order, rate, self._frame_bytes)
        self._needs_fact = not same_samples and wanted.kind != "pcm"

        self._start = file.tell() if file.seekable() else None
        # Room for a ds64 chunk, in case the file passes 4 GiB.
        self._reserve = frames is None and self._start is not None and self._riff.order == "<"
        file.write(self._header(self._expected))

    def write(self, data: memoryview) -> None:
        self._file.write(data)
        self._written += len(data)
        if self._start is None:
            self._file.flush()

    def finish(self) -> list[str]:
        """Complete the file, and give warnings."""
        after = self._kept(self._like.after, self._written)
        oversized = self._written > _LARGEST_RIFF
        has_length = self._start is not None or self._expected is not None
        has_length &= not (oversized and self._riff.order == ">")
        if has_length:
            self._file.write(bytes(self._written % 2) + self._riff.pack(after))
        if self._start is not None:
            end = self._file.tell()
            self._file.seek(self._start)
            self._file.write(self._header(self._written))
            self._file.seek(end)

        warnings = []
        if after and not has_length:  # A reader would play them as samples.
            lost = ", ".join(sorted({chunk.id.decode().strip() for chunk in after}))
            warnings.append(f"the chunks {lost} cannot end a WAV of unknown length; name a file")
        if oversized and not (has_length or self._endless_rf64):
            warnings.append("sox and others stop reading this WAV at 4 GiB; add --format rf64")
        return warnings

    def _header(self, size: int | None) -> bytes:
        """All that precedes `size` bytes of samples."""
        riff = self._riff
        if size is None and self._endless_rf64:
            size = UNKNOWN_LARGE_SIZE
        before = self._kept(self._like.before, size)
        if self._needs_fact and not any(chunk.id == b"fact" for chunk in before):
            before += self._kept([Chunk(b"fact", b"")], size)
        if not any(chunk.id == b"fmt " for chunk in before):
            before.insert(0, Chunk(b"fmt ", self._format))
        chunks = riff.pack(before)
        spare = riff.pack([Chunk(b"JUNK", bytes(_DS64.size))])

        magic = b"RIFX" if riff.order == ">" else b"RIFF"
        riff_size = data_size = UNKNOWN_SIZE
        lead = spare if self._reserve else b""
        if size is not None:
            after = riff.pack(self._kept(self._like.after, size))
            total = 4 + len(chunks) + 8 + size + size % 2 + len(after)
            if total + len(lead) <= _LARGEST_RIFF and not self._large:
                riff_size, data_size = total + len(lead), size
            elif riff.order == "<":
                magic = riff.magic if riff.magic in LARGE_MAGICS else b"RF64"
                sizes = _DS64.pack(total + len(spare), size, size // self._frame_bytes, 0)
                lead = riff.pack([Chunk(b"ds64", sizes)])
        opening = struct.pack(f"{riff.order}4sI4s", magic, riff_size, b"WAVE")
        return opening + lead + chunks + struct.pack(f"{riff.order}4sI", b"data", data_size)

    def _kept(self, chunks: list[Chunk], size: int | None) -> list[Chunk]:
        frames = UNKNOWN_SIZE if size is None else min(size // self._frame_bytes, UNKNOWN_SIZE)
        fresh = {b"fmt ": self._format, b"fact": struct.pack(f"{self._riff.order}I", frames)}
        # The format belongs before the samples, wherever the input had it.
        dropped = _OUTDATED | {b"fmt "} if chunks is self._like.after else _OUTDATED
        return [
            Chunk(name, fresh.get(name, body))
            for name, body in chunks
            if name not in dropped and (self._keeps_chunks or name in fresh)
        ]


def _with_true_sizes(format: bytes, order: str, rate: int, frame_bytes: int) -> bytes:
    sizes = struct.pack(f"{order}IH", min(rate * frame_bytes, UNKNOWN_SIZE), frame_bytes)
    return format[:8] + sizes + format[14:]
