"""Writing uncompressed samples to a file or a pipe, with chunks of metadata around them."""

import struct
from typing import BinaryIO

from bayesden.errors import BayesdenError
from bayesden.files.audio import aiff
from bayesden.files.audio.audio_input import Chunk, Metadata, Shape
from bayesden.files.audio.choices import Output
from bayesden.files.audio.chunks import (
    FRAMINGS,
    LARGE_MAGICS,
    UNKNOWN_LARGE_SIZE,
    UNKNOWN_SIZE,
    W64_MAGIC,
)
from bayesden.files.audio.encoding import ENCODINGS
from bayesden.files.audio.tags import still_true
from bayesden.files.audio.wav import pack_wav

_DS64 = struct.Struct("<QQQI")
_LARGEST_RIFF = UNKNOWN_SIZE - 1
_LAYOUT_IDS = (b"CHAN", b"chan")


def wav_writer(file: BinaryIO, shape: Shape, frames: int | None, tags: Metadata) -> "PcmWriter":
    """For a WAV that only ffmpeg reads."""
    return PcmWriter(file, Output("wav", shape, frames, tags, None, None, [], []))


class PcmWriter:
    is_lossy = False

    def __init__(self, file: BinaryIO, output: Output) -> None:
        format, shape, frames, metadata, like, *_ = output
        self._file, self._format, self._shape, self._metadata = file, format, shape, metadata
        self._framing, self._warnings = FRAMINGS[metadata.magic], output.warnings
        encoding = shape.encoding or ENCODINGS["float32"]
        if not (like and like.format == format == "raw" and encoding is like.encoding):
            encoding = encoding.stored_in(format, self._framing.order)
        self.encoding = encoding
        self._is_wav = format in ("wav", "rf64")
        self._frame_bytes = encoding.width * shape.channels
        self._expected = None if frames is None else frames * self._frame_bytes
        self._written = 0
        self._start = file.tell() if file.seekable() else None
        # Room for a ds64 chunk, in case the file passes 4 GiB.
        self._reserve = frames is None and self._start is not None and encoding.order == "<"
        file.write(self._header(self._expected))

    def write(self, data: memoryview) -> None:
        self._file.write(data)
        self._written += len(data)
        if self._start is None:
            self._file.flush()

    def finish(self) -> None:
        size = self._written
        oversized = self._is_wav and size > _LARGEST_RIFF
        has_length = self._start is not None or self._expected is not None
        has_length &= not (oversized and self._framing.order == ">")
        if has_length and self._format not in ("au", "raw"):
            self._file.write(self._trailer(size))
        if self._start is not None:
            end = self._file.tell()
            self._file.seek(self._start)
            self._file.write(self._header(size))
            self._file.seek(end)

        warnings = self._warnings
        after = still_true(self._metadata.after)
        if after and not has_length:  # A reader would play them as samples.
            lost = ", ".join(sorted({chunk.id.decode().strip() for chunk in after}))
            warnings.append(f"the chunks {lost} cannot end a WAV of unknown length; name a file")
        if oversized and not (has_length or self._format == "rf64"):
            warnings.append("sox and others stop reading this WAV at 4 GiB; add --format rf64")

    def _header(self, size: int | None) -> bytes:
        """All that precedes `size` bytes of samples."""
        format, framing = self._format, self._framing
        if format == "raw":
            return b""
        if format == "au":
            return aiff.pack_au(self.encoding, self._shape, min(size or UNKNOWN_SIZE, UNKNOWN_SIZE))
        if size is None and format != "wav":
            size = UNKNOWN_LARGE_SIZE if format == "rf64" else 0
        chunks = framing.pack(self._before(size))
        if size is None:
            return self._wav_header(chunks, None)
        # All but the outermost header and the form's name.
        rest = len(chunks) + framing.header_bytes + framing.lead + size + len(self._trailer(size))
        if self._is_wav:
            return self._wav_header(chunks, (4 + rest, size))
        if format == "caf":
            opening = b"caff\0\1\0\0"
        elif format == "w64":
            opening = W64_MAGIC + struct.pack("<Q", 40 + rest) + b"wave" + framing.id_tail
        elif 4 + rest > _LARGEST_RIFF:
            raise BayesdenError("AIFF cannot pass 4 GiB", "write a .wav or .flac")
        else:
            form = b"AIFF" if self.encoding.kind == "pcm" else b"AIFC"
            opening = framing.header(b"FORM", 4 + rest) + form
        samples = framing.header(framing.samples_id, framing.lead + size)
        return opening + chunks + samples + bytes(framing.lead)

    def _wav_header(self, chunks: bytes, sizes: tuple[int, int] | None) -> bytes:
        """`sizes` are those of the whole and of the samples."""
        framing, own = self._framing, self._metadata.magic
        magic = b"RIFX" if framing.order == ">" else b"RIFF"
        spare = framing.pack([Chunk(b"JUNK", bytes(_DS64.size))])
        lead = spare if self._reserve else b""
        whole = samples = UNKNOWN_SIZE
        is_large = own in LARGE_MAGICS or self._format == "rf64"
        if sizes and sizes[0] + len(lead) <= _LARGEST_RIFF and not is_large:
            whole, samples = sizes[0] + len(lead), sizes[1]
        elif sizes and framing.order == "<":
            magic = own if own in LARGE_MAGICS else b"RF64"
            large = _DS64.pack(sizes[0] + len(spare), sizes[1], sizes[1] // self._frame_bytes, 0)
            lead = framing.pack([Chunk(b"ds64", large)])
        opening = framing.header(magic, whole) + b"WAVE"
        return opening + lead + chunks + framing.header(b"data", samples)

    def _before(self, size: int | None) -> list[Chunk]:
        """Those that describe the samples take the old ones' places, or else come first."""
        encoding, shape, metadata = self.encoding, self._shape, self._metadata
        frames = UNKNOWN_SIZE if size is None else min(size // self._frame_bytes, UNKNOWN_SIZE)
        if self._format == "aiff":
            fresh = dict(aiff.pack_aiff(encoding, shape, frames))
        elif self._format == "caf":
            fresh = dict(aiff.pack_caf(encoding, shape))
        else:
            fresh = {b"fmt ": pack_wav(encoding, shape, metadata)}
            if self._is_wav and (metadata.find(b"fact") or encoding.kind != "pcm"):
                fresh[b"fact"] = struct.pack(f"{encoding.order}I", frames)
        kept = []
        for chunk in metadata.before:
            body = fresh.pop(chunk.id, None)
            # Apple's layouts can say more than a mask, so the input's own is the better one.
            is_kept = body is None or chunk.id in _LAYOUT_IDS
            kept += still_true([chunk]) if is_kept else [Chunk(chunk.id, body or b"")]
        return [*(Chunk(*item) for item in fresh.items()), *kept]

    def _trailer(self, size: int) -> bytes:
        if self._format == "w64":  # libsndfile would play the padding.
            return b""
        return self._framing.padding(size) + self._framing.pack(still_true(self._metadata.after))
