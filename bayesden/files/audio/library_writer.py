"""Writing FLAC, Ogg and MP3, with libsndfile as the codec and with our own metadata."""

import io
import os
import struct
import zlib
from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import soundfile

from bayesden.errors import BayesdenError
from bayesden.files.audio import flac, mp3, ogg
from bayesden.files.audio.choices import Output, choose_bitrate
from bayesden.files.audio.comments import COMMENTS, join_comments
from bayesden.files.audio.libsndfile import Callbacks, Sequential, carrier
from bayesden.files.audio.speakers import OGG_PLACES
from bayesden.files.audio.tags import still_true
from bayesden.files.audio.windows import Seekable

_CODECS = {"ogg": ("OGG", "VORBIS"), "opus": ("OGG", "OPUS"), "mp3": ("MP3", "MPEG_LAYER_III")}
_FLAC_SUBTYPES = {1: "PCM_S8", 2: "PCM_16", 3: "PCM_24"}
# A large Vorbis write overflows the stack.
_FRAMES_PER_CALL = 1 << 14
# libsndfile spreads its levels of compression evenly over these kb/s a channel.
_OPUS_BITRATES = (6, 256)
_VORBIS_LEVELS = np.linspace(1, 0, 41)
# LAME's -V2, for an MP3 with no bit rate to aim at. A variable rate is also quicker to encode.
_MP3_AMPLE_LEVEL = 0.2
# An MP3 of constant bit rate whose frames are smaller has no room to state its delay and length.
_LAME_TAG_BYTES = 208
# So much of the sound decides an Ogg stream's serial number.
_SERIAL_BYTES = 1 << 12


class LibraryWriter:
    def __init__(self, file: BinaryIO, output: Output, cleanup: ExitStack) -> None:
        format, shape, frames, metadata, *_ = output
        self._format, self._shape, self._metadata, self._file = format, shape, metadata, file
        self.encoding, self._dtype = carrier(shape.encoding)
        self.is_lossy = format != "flac"
        before = still_true(metadata.before)
        width = shape.encoding.width if shape.encoding else 0
        settings = (
            _lossy_settings(output)
            if self.is_lossy
            else {"format": "FLAC", "subtype": _FLAC_SUBTYPES[width]}
        )
        self._sink: _Sink
        if format == "flac":
            self._sink = _FlacSink(file, lambda head: flac.new_head(head, before, shape, frames))
        elif format == "mp3":
            file.writelines(body for _, body in before)
            self._sink = _Sink(file)
        else:
            self._sink = _OggSink(file, dict(before).get(COMMENTS) or join_comments([]), frames)
        self._callbacks = Callbacks(self._sink)
        self._sound: Any = None
        self._thread = ThreadPoolExecutor(1)
        cleanup.callback(self._release)
        self._pending = self._thread.submit(self._checked, self._open, settings)
        self._pending.result()

    def write(self, data: memoryview) -> None:
        """Encode in the background, while the caller works on the next block."""
        channels = self._shape.channels
        frames = np.frombuffer(data, self._dtype).reshape(-1, channels).copy()
        if isinstance(self._sink, _OggSink) and channels in OGG_PLACES:
            frames[:, OGG_PLACES[channels]] = frames.copy()
        self._pending.result()
        self._pending = self._thread.submit(self._checked, self._encode, frames)

    def finish(self) -> None:
        self._pending.result()
        self._thread.submit(self._checked, self._close).result()
        self._file.writelines(body for _, body in self._metadata.after)

    def _open(self, settings: dict[str, Any]) -> None:
        _, rate, channels, _ = self._shape
        self._sound = Sequential(self._callbacks, "w", rate, channels, **settings)

    def _encode(self, frames: np.ndarray[Any, Any]) -> None:
        for start in range(0, len(frames), _FRAMES_PER_CALL):
            self._sound.write(frames[start : start + _FRAMES_PER_CALL])

    def _close(self) -> None:
        if self._sound is not None:
            self._sound.close()

    def _checked(self, call: Callable[..., None], *arguments: Any) -> None:
        try:
            call(*arguments)
        except soundfile.LibsndfileError as error:
            problem = f"cannot be written as {self._format}: {error.error_string.rstrip('.')}"
            raise BayesdenError(problem, "write a .wav") from error
        finally:
            self._callbacks.check()

    def _release(self) -> None:
        """Free the codec without writing more. After a failure it may be stuck on a pipe."""
        self._sink.abandoned = True
        self._thread.submit(self._close)
        self._thread.shutdown(wait=self._file.seekable())


def _lossy_settings(output: Output) -> dict[str, Any]:
    """soundfile takes no bit rate, only a level of compression from 0 to 1."""
    format, like, (_, rate, channels, _) = output.format, output.like, output.shape
    settings: dict[str, Any] = dict(zip(("format", "subtype"), _CODECS[format], strict=True))
    if format == "mp3" and not (output.bitrate or (like and like.bitrate)):
        return settings | {"compression_level": _MP3_AMPLE_LEVEL}
    bitrate = choose_bitrate(
        output.bitrate, like, output.shape, bool(like and like.format == format)
    )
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
    with soundfile.SoundFile(
        file, "w", rate, channels, format="OGG", compression_level=level
    ) as sound:
        sound.write(np.zeros((1, channels)))
    return max(0, struct.unpack_from("<i", file.getvalue(), 48)[0] / 1000)


class _Sink(Seekable):
    """Stores the bytes as they come. Those that the codec rewrites cannot reach a pipe."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(0)
        self.abandoned = False
        self._file = file
        self._start = file.tell() if file.seekable() else None

    def write(self, data: Any) -> int:
        if self.abandoned:
            return 0
        if self.position == self.size:
            self._append(data)
        elif self._start is not None:
            self._file.seek(self._start + self.position)
            self._file.write(data)
            self._file.seek(0, os.SEEK_END)
        self.position += len(data)
        self.size = max(self.size, self.position)
        return len(data)

    def _append(self, data: bytes) -> None:
        self._file.write(data)
        if self._start is None:
            self._file.flush()


class _FlacSink(_Sink):
    """Replaces the metadata. The encoder writes a frame at once, and revisits only block one."""

    def __init__(self, file: BinaryIO, new_head: Callable[[bytes], bytes]) -> None:
        super().__init__(file)
        self._new_head = new_head
        self._head: bytes | None = b""

    def _append(self, data: bytes) -> None:
        if self._head is None:
            super()._append(data)
        elif data.startswith(flac.FRAME_SYNC):
            super()._append(self._new_head(self._head) + data)
            self._head = None
        else:
            self._head += data


class _OggSink(_Sink):
    """Replaces the comments, and the random serial number by a checksum of the stream's start.

    So one command always writes the same bytes, and different outputs can be joined.
    """

    def __init__(self, file: BinaryIO, comments: bytes, frames: int | None) -> None:
        super().__init__(file)
        self._comments = comments
        self._serial, self._sound_bytes = zlib.crc32(comments + str(frames).encode()), 0
        self._reader, self._partial = ogg.PageReader(), b""
        self._writer: ogg.PageWriter | None = None
        self._held: list[ogg.Page] = []

    def _append(self, data: bytes) -> None:
        """libsndfile writes a page's header and its body in one call each."""
        self._partial += data
        if not ogg.read_page(io.BytesIO(self._partial)):
            return
        page, self._partial = self._reader.take(self._partial), b""
        if (
            page.position == 0
            and page.packets
            and (lead := ogg.COMMENTS_LEAD.match(page.packets[0]))
        ):
            framing_bit = b"" if lead[0] == b"OpusTags" else b"\1"
            self._held.append(ogg.Page([lead[0] + self._comments + framing_bit], 0, 0))
            del page.packets[0]
        self._held.append(page)
        if self._writer is None:
            self._serial = zlib.crc32(sound := b"".join(page.packets), self._serial)
            self._sound_bytes += len(sound) * (page.position > 0)
            if self._sound_bytes < _SERIAL_BYTES and not page.flags & ogg.LAST:
                return
            self._writer = ogg.PageWriter(self._serial)
        super()._append(b"".join(map(self._writer.pack, self._held)))
        self._held.clear()
