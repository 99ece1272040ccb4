"""Writing FLAC, Ogg and MP3, with libsndfile as the codec and with our own metadata."""

import io
import struct
from bisect import bisect_left
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain
from queue import SimpleQueue
from threading import Semaphore
from typing import Any, BinaryIO

import numpy as np
import soundfile

from bayesden.errors import BayesdenError
from bayesden.files.audio import flac, mp3, ogg
from bayesden.files.audio.audio_output import AudioOutput, Destination, choose_bitrate
from bayesden.files.audio.comments import COMMENTS, join_comments
from bayesden.files.audio.libsndfile import Sequential, carrier
from bayesden.files.audio.speakers import OGG_PLACES
from bayesden.files.audio.tags import still_true

_CODECS = {"ogg": ("OGG", "VORBIS"), "opus": ("OGG", "OPUS"), "mp3": ("MP3", "MPEG_LAYER_III")}
_FLAC_SUBTYPES = {1: "PCM_S8", 2: "PCM_16", 3: "PCM_24"}
_VORBIS_FRAMES_PER_CALL = 1 << 12
# At the end, the encoder revises so many of its first bytes: FLAC's first block, MP3's first frame.
_REVISED_BYTES = {"flac": 42, "mp3": 1441}
# libsndfile spreads its levels of compression evenly over these kb/s a channel.
_OPUS_BITRATES = (6, 256)
_VORBIS_LEVELS = np.linspace(1, 0, 41)
# LAME's -V2, for an MP3 with no bit rate to aim at. A variable rate is also quicker to encode.
_MP3_AMPLE_LEVEL = 0.2
# An MP3 of constant bit rate whose frames are smaller has no room to state its delay and length.
_LAME_TAG_BYTES = 208


@contextmanager
def write_with_libsndfile(file: BinaryIO, output: AudioOutput) -> Iterator[Destination]:
    """A thread encodes one block while the caller works on the next."""
    encoding = output.shape.encoding
    if encoding:
        settings = {"format": "FLAC", "subtype": _FLAC_SUBTYPES[encoding.width]}
    else:
        settings = _lossy_settings(output)
    # No bytes mark the end, and None says that the job has failed.
    queue: SimpleQueue[memoryview | bytes | None] = SimpleQueue()
    room, thread = Semaphore(), ThreadPoolExecutor(1)

    def blocks() -> Iterator[memoryview | bytes]:
        while data := queue.get():
            yield data
            room.release()
        if data is None:
            raise CancelledError

    def write(data: memoryview) -> None:
        room.acquire()
        if storing.done():
            storing.result()
        queue.put(data)

    try:
        storing = thread.submit(_store, file, output, blocks(), settings)
        storing.add_done_callback(lambda _: room.release())
        yield Destination(carrier(encoding)[0], write, is_lossy=encoding is None)
        queue.put(b"")
        storing.result()
    finally:
        queue.put(None)
        thread.shutdown(wait=file.seekable())  # It may be stuck on a pipe.


def _store(
    file: BinaryIO, output: AudioOutput, blocks: Iterator[Any], settings: dict[str, Any]
) -> None:
    format, shape, frames, metadata, *_ = output
    head, before = io.BytesIO(), still_true(metadata.before)
    tags = dict(before).get(COMMENTS) or join_comments([])
    pieces = _encoded(head, output, blocks, settings)
    if format == "mp3":
        file.writelines(body for _, body in before)
        pieces = chain(pieces, (body for _, body in metadata.after))
    elif format == "flac":
        pieces = flac.with_blocks(pieces, tags, before, shape, frames)
    else:
        pieces = ogg.with_comments(pieces, tags, frames)
    start = file.tell() if file.seekable() else None
    for piece in pieces:
        file.write(piece)
        if start is None:
            file.flush()
    if start is not None:
        end = file.tell()
        file.seek(start)
        file.write(head.getvalue())
        file.seek(end)


def _encoded(
    buffer: io.BytesIO, output: AudioOutput, blocks: Iterator[Any], settings: dict[str, Any]
) -> Iterator[bytes]:
    """The encoder's bytes as they come. `buffer` keeps only those that it may yet revise."""
    (encoding, rate, channels, _), taken = output.shape, 0

    def take() -> bytes:
        nonlocal taken
        data = buffer.getvalue()[taken:]
        buffer.truncate(_REVISED_BYTES.get(output.format, 0))
        taken = buffer.seek(0, io.SEEK_END)
        return data

    try:
        with Sequential(buffer, "w", rate, channels, **settings) as sound:
            for data in _evenly(blocks, 4 * channels) if output.format == "ogg" else blocks:
                frames = np.frombuffer(data, carrier(encoding)[1]).reshape(-1, channels)
                is_surround = encoding is None and channels in OGG_PLACES
                sound.write(frames[:, np.argsort(OGG_PLACES[channels])] if is_surround else frames)
                yield take()
    except soundfile.LibsndfileError as error:
        problem = f"cannot be written as {output.format}: {error.error_string}"
        raise BayesdenError(problem.rstrip("."), "write a .wav") from error
    yield take()


def _evenly(blocks: Iterator[Any], frame_bytes: int) -> Iterator[bytes]:
    """What Vorbis makes depends on the size of the writes, and a large one overflows the stack."""
    rest, size = b"", _VORBIS_FRAMES_PER_CALL * frame_bytes
    for block in blocks:
        data = rest + block
        *whole, rest = (data[start : start + size] for start in range(0, len(data) + 1, size))
        yield from whole
    yield rest


def _lossy_settings(output: AudioOutput) -> dict[str, Any]:
    """soundfile takes no bit rate, only a level of compression from 0 to 1."""
    format, like, (_, rate, channels, _) = output.format, output.like, output.shape
    settings: dict[str, Any] = dict(zip(("format", "subtype"), _CODECS[format], strict=True))
    if format == "mp3" and not (output.bitrate or (like and like.bitrate)):
        return settings | {"compression_level": _MP3_AMPLE_LEVEL}
    is_same_codec = like is not None and like.format == format
    bitrate = choose_bitrate(output.bitrate, like, output.shape, is_same_codec)
    if format == "ogg":
        nominal = partial(_vorbis_bitrate, rate, channels)
        # At unusual rates Vorbis names no bit rate, and then gets its best quality.
        level = _VORBIS_LEVELS[bisect_left(_VORBIS_LEVELS[:-1], bitrate, key=nominal)]
        bitrate = nominal(level)
    elif format == "opus":
        lowest, highest = (channels * limit for limit in _OPUS_BITRATES)
        bitrate = min(max(bitrate, lowest), highest)
        level = (highest - bitrate) / (highest - lowest)
    else:
        offered = mp3.BITRATES[rate >= 32000, 3][: 8 if rate < 16000 else None]
        # A measured rate may be a little above the one that was meant. libsndfile rounds down.
        bitrate = offered[bisect_left(offered[:-1], 0.98 * bitrate)]
        level = max(0, offered[-1] - bitrate - 0.5) / (offered[-1] - offered[0])
        frame_bytes = (144_000 if rate >= 32000 else 72_000) * bitrate / rate
        settings["bitrate_mode"] = "CONSTANT" if frame_bytes >= _LAME_TAG_BYTES else "AVERAGE"
    if bitrate:
        output.notes.append(f"written at about {bitrate:.0f} kb/s")
    return settings | {"compression_level": level}


def _vorbis_bitrate(rate: int, channels: int, level: float) -> float:
    """In kb/s, as the encoder states it in its first page."""
    file = io.BytesIO()
    soundfile.write(file, np.zeros((1, channels)), rate, format="OGG", compression_level=level)
    return max(0, struct.unpack_from("<i", file.getvalue(), 48)[0] / 1000)
