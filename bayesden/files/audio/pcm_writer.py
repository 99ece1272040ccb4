"""Writing uncompressed samples to a file or a pipe, with chunks of metadata around them."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from bayesden.errors import BayesdenError
from bayesden.files.audio.audio_output import AudioOutput, Destination
from bayesden.files.audio.chunks import FRAMINGS, UNKNOWN_LARGE_SIZE, UNKNOWN_SIZE
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.audio.headers import describing_chunks, pack_au
from bayesden.files.audio.tags import still_true

_DS64 = struct.Struct("<QQQI")
_ROOM_FOR_DS64 = FRAMINGS[b"RIFF"].pack([(b"JUNK", bytes(_DS64.size))])
_LARGEST_RIFF = UNKNOWN_SIZE - 1
_W64_MAGIC = b"riff" + bytes.fromhex("2e91cf11a5d628db04c10000")


@contextmanager
def write_pcm(file: BinaryIO, output: AudioOutput) -> Iterator[Destination]:
    format, like, order = output.format, output.like, FRAMINGS[output.metadata.magic].order
    encoding = output.shape.encoding or ENCODINGS["float32"]
    if not (like and like.format == format == "raw" and encoding is like.encoding):
        encoding = encoding.stored_in(format, order)
    expected = output.frames and output.frames * encoding.width * output.shape.channels
    start, size = file.tell() if file.seekable() else None, 0
    # In a file, there is room for a ds64 chunk in case it passes 4 GiB.
    has_room = expected is None and start is not None and order == "<"
    file.write(_header(output, encoding, expected, has_room))

    def write(data: memoryview) -> None:
        nonlocal size
        size += len(data)
        file.write(data)
        if start is None:
            file.flush()

    yield Destination(encoding, write)

    is_oversized = format in ("wav", "rf64") and size > _LARGEST_RIFF
    has_length = (start is not None or expected is not None) and not (is_oversized and order == ">")
    if has_length:
        file.write(_trailer(output, size))
    elif after := still_true(output.metadata.after):  # A reader would play them as samples.
        lost = ", ".join(sorted({id.decode().strip() for id, _ in after}))
        output.warnings.append(f"the chunks {lost} cannot end a WAV of unknown length; name a file")
    if is_oversized and format == "wav" and not has_length:
        output.warnings.append("sox and others stop reading this WAV at 4 GiB; add --format rf64")
    if start is not None and size != expected:
        end = file.tell()
        file.seek(start)
        file.write(_header(output, encoding, size, has_room))
        file.seek(end)


def _header(output: AudioOutput, encoding: Encoding, size: int | None, has_room: bool) -> bytes:
    """All that precedes `size` bytes of samples."""
    format, shape, _, metadata, *_ = output
    magic, framing = metadata.magic, FRAMINGS[metadata.magic]
    if format == "raw":
        return b""
    if format == "au":
        return pack_au(encoding, shape, min(size or UNKNOWN_SIZE, UNKNOWN_SIZE))
    is_unknown = size is None and format == "wav"
    size = UNKNOWN_LARGE_SIZE if size is None and format == "rf64" else size or 0
    frames = UNKNOWN_SIZE if is_unknown else size // (encoding.width * shape.channels)

    # The chunks that describe the samples take the old ones' places, or else come first.
    fresh = describing_chunks(encoding, shape, min(frames, UNKNOWN_SIZE), metadata)
    kept = []
    for id, body in metadata.before:
        kept += [(id, fresh.pop(id))] if id in fresh else still_true([(id, body)])
    chunks = framing.pack([*fresh.items(), *kept])
    # All that follows the name of the form.
    rest = len(chunks) + framing.header_bytes + framing.lead + size + len(_trailer(output, size))

    if format == "caf":
        opening = b"caff\0\1\0\0"
    elif format == "w64":
        opening = _W64_MAGIC + struct.pack("<Q", 40 + rest) + b"wave" + framing.id_tail
    elif format == "aiff":
        if 4 + rest > _LARGEST_RIFF:
            raise BayesdenError("AIFF cannot pass 4 GiB", "write a .wav or .flac")
        opening = framing.header(magic, 4 + rest) + (b"AIFF" if encoding.kind == "pcm" else b"AIFC")
    else:
        # RF64 has its sizes in a first chunk, ds64. A RIFX that is too large states none.
        first = _ROOM_FOR_DS64 * has_room
        whole, was_rf64 = 4 + len(first) + rest, framing.format == "rf64"
        is_large = whole > _LARGEST_RIFF or was_rf64 or format == "rf64"
        if is_large and framing.order == "<" and not is_unknown:
            magic, whole = magic if was_rf64 else b"RF64", 4 + len(_ROOM_FOR_DS64) + rest
            first = framing.pack([(b"ds64", _DS64.pack(whole, size, frames, 0))])
        elif was_rf64:
            magic = b"RIFF"
        if is_large or is_unknown:
            whole = size = UNKNOWN_SIZE
        opening = framing.header(magic, whole) + b"WAVE" + first
    samples = framing.header(framing.samples_id, framing.lead + size) + bytes(framing.lead)
    return opening + chunks + samples


def _trailer(output: AudioOutput, size: int) -> bytes:
    if output.format in ("au", "raw", "w64"):  # In Wave64, libsndfile would play the padding.
        return b""
    framing = FRAMINGS[output.metadata.magic]
    return bytes(-size % framing.align) + framing.pack(still_true(output.metadata.after))
