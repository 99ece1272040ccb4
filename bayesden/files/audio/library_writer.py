"""Writing FLAC, Ogg and MP3, with libsndfile as the codec and with our own metadata."""

import io
import os
import struct
from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import soundfile

from bayesden.errors import BayesdenError
from bayesden.files.audio import flac, mp3, ogg_pages
from bayesden.files.audio.choices import Output, choose_bitrate
from bayesden.files.audio.libsndfile import Sequential, VirtualFile, carrier
from bayesden.files.audio.speakers import OGG_PLACES
from bayesden.files.audio.tags import still_true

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

# Takes the encoder's bytes as they come, and gives those to store in their place.
_Filter = Callable[[bytes], bytes]


class LibraryWriter:
    def __init__(self, file: BinaryIO, output: Output, cleanup: ExitStack) -> None:
        self._file, self._output, self.is_lossy = file, output, output.format != "flac"
        encoding, rate, channels, _ = output.shape
        self.encoding, self._dtype = carrier(encoding)
        before = still_true(output.metadata.before)
        self._filter: _Filter = bytes
        if encoding:
            settings = {"format": "FLAC", "subtype": _FLAC_SUBTYPES[encoding.width]}
            self._filter = flac.HeadReplacer(before, output.shape, output.frames)
        else:
            settings = _lossy_settings(output)
        if output.format == "mp3":
            file.writelines(body for _, body in before)
        elif self.is_lossy:
            self._filter = ogg_pages.CommentsReplacer(before, output.frames)
        self._start = file.tell() if file.seekable() else None
        self._size, self._is_abandoned = 0, False
        self._virtual, self._thread = VirtualFile(self._store), ThreadPoolExecutor(1)
        cleanup.callback(self._thread.shutdown, wait=file.seekable())  # It may be stuck on a pipe.
        self._pending = self._submit(
            partial(Sequential, self._virtual, "w", rate, channels, **settings)
        )
        self._sound = self._pending.result()
        cleanup.callback(self._abandon)

    def write(self, data: memoryview) -> None:
        """Encode in the background, while the caller works on the next block."""
        channels = self._output.shape.channels
        frames = np.frombuffer(data, self._dtype).reshape(-1, channels).copy()
        if self.is_lossy and channels in OGG_PLACES:
            frames[:, OGG_PLACES[channels]] = frames.copy()
        pieces = np.split(frames, range(_FRAMES_PER_CALL, len(frames), _FRAMES_PER_CALL))
        self._pending.result()
        self._pending = self._submit(lambda: list(map(self._sound.write, pieces)))

    def finish(self) -> None:
        self._pending.result()
        self._submit(self._sound.close).result()
        self._file.writelines(body for _, body in self._output.metadata.after)

    def _submit(self, call: Callable[[], Any]) -> Future[Any]:
        def checked() -> Any:
            try:
                with self._virtual:
                    return call()
            except soundfile.LibsndfileError as error:
                problem = f"cannot be written as {self._output.format}: {error.error_string}"
                raise BayesdenError(problem.rstrip("."), "write a .wav") from error

        return self._thread.submit(checked)

    def _store(self, position: int, data: bytes) -> int:
        """At the end, the codec revisits its first few bytes. Those cannot reach a pipe."""
        if self._is_abandoned:
            return 0
        if position == self._size:
            self._size += len(data)
            self._file.write(self._filter(data))
            if self._start is None:
                self._file.flush()
        elif self._start is not None:
            self._file.seek(self._start + position)
            self._file.write(data)
            self._file.seek(0, os.SEEK_END)
        return len(data)

    def _abandon(self) -> None:
        """Free the codec without writing more."""
        self._is_abandoned = True
        self._submit(self._sound.close)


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
    soundfile.write(file, np.zeros((1, channels)), rate, format="OGG", compression_level=level)
    return max(0, struct.unpack_from("<i", file.getvalue(), 48)[0] / 1000)
