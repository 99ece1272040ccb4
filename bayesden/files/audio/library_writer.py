"""Writing every format but WAV, with libsndfile as the codec."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

import numpy as np
import soundfile

from bayesden.errors import BayesdenError
from bayesden.files.audio import aiff, mp3
from bayesden.files.audio.audio_input import AudioInput
from bayesden.files.audio.encoder import Encoder
from bayesden.files.audio.encoding import Encoding
from bayesden.files.audio.library_sinks import AiffSink, FlacSink, OggSink, Sink
from bayesden.files.audio.libsndfile import (
    CONTAINERS,
    SUBTYPES,
    LibraryThread,
    Sequential,
    carrier,
)
from bayesden.files.audio.ogg import WAV_CHANNEL_PLACES
from bayesden.files.audio.riff import MAX_METADATA_BYTES
from bayesden.files.outputs import temporary_copy, writing

_CODECS = {"ogg": "VORBIS", "opus": "OPUS", "mp3": "MPEG_LAYER_III"}
_MOST_CHANNELS = {"flac": 8, "mp3": 2, "ogg": 255, "opus": 255}
_RATES = {
    "opus": (8000, 12000, 16000, 24000, 48000),
    "mp3": (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000),
}
# Above this, libsndfile's Vorbis encoder crashes where it should refuse.
_HIGHEST_RATE = {"ogg": 200_000, "flac": 655_350}
_FLAC_EXACT_RATES = 65_535
_LARGEST_AIFF = (1 << 32) - MAX_METADATA_BYTES
# A large Vorbis write overflows the stack.
_FRAMES_PER_CALL = 1 << 14
_SET_ADD_PEAK_CHUNK = 0x1050


class LibraryWriter:
    """`encoding` is what the samples are to be handed over in."""

    def __init__(
        self,
        file: BinaryIO,
        name: str,
        like: AudioInput | None,
        wanted: Encoding,
        cleanup: ExitStack,
        *,
        format: str,
        rate: int,
        channels: int,
        frames: int | None,
    ) -> None:
        _check_fits(format, rate, channels, name)
        self._name, self._format, self._file, self._channels = name, format, file, channels
        self._carrier, self._dtype = carrier(wanted)
        self.encoding = self._carrier if wanted.kind in ("pcm", "float") else wanted
        self._kept = like.metadata if like and like.format == format else []
        tags = like.tags if like and not self._kept else {}
        if format == "mp3":
            file.write(b"".join(self._kept) + mp3.make_tag(tags))
            tags = {}
        if format == "flac":
            self._sink: Sink = FlacSink(file, name, self._kept, frames)
        elif CONTAINERS[format] == "OGG":
            self._sink = OggSink(file, name)
        else:
            # These formats go back to complete their headers, which a pipe does not allow.
            store = (file, name) if file.seekable() else temporary_copy(name, cleanup)
            is_aiff = format == "aiff"
            self._sink = AiffSink(*store, wanted.width * channels) if is_aiff else Sink(*store)

        subtype = _CODECS.get(format) or SUBTYPES[wanted.name]
        if (format, subtype) == ("w64", "PCM_S8"):
            subtype = "PCM_U8"
        self._thread = LibraryThread()
        self._sound: Any = None
        cleanup.callback(self._release)
        self._submit(lambda: self._open(rate, subtype, tags))
        self._pending.result()

    def write(self, data: memoryview) -> None:
        """Encode in the background, while the caller works on the next block."""
        if self.encoding is not self._carrier:
            levels = self.encoding.decode(data, self._channels)
            data = Encoder(self._carrier, self._name).encode(levels)
        frames = np.frombuffer(data, self._dtype).reshape(-1, self._channels).copy()
        if isinstance(self._sink, OggSink) and self._channels in WAV_CHANNEL_PLACES:
            frames[:, WAV_CHANNEL_PLACES[self._channels]] = frames.copy()
        self._pending.result()
        self._submit(lambda: self._encode(frames))

    def finish(self) -> list[str]:
        self._pending.result()
        self._submit(self._close)
        self._pending.result()
        sink = self._sink
        if self._format == "aiff" and self._kept:
            with writing(sink.name):
                aiff.append_chunks(sink.file, sink.start or 0, self._kept)
        if sink.file is not self._file:
            sink.file.seek(0)
            shutil.copyfileobj(sink.file, self._file)
        return []

    def _open(self, rate: int, subtype: str, tags: dict[str, str]) -> None:
        container = CONTAINERS[self._format]
        self._sound = Sequential(self._sink, "w", rate, self._channels, subtype, format=container)
        if self._format == "aiff" and self._carrier.kind == "float":
            # The PEAK chunk holds the time of writing. soundfile has no switch for it.
            command = soundfile._snd.sf_command
            command(self._sound._file, _SET_ADD_PEAK_CHUNK, soundfile._ffi.NULL, 0)
        for tag, text in tags.items():
            with suppress(soundfile.LibsndfileError):  # W64 and AU have no tags.
                setattr(self._sound, tag, text)

    def _encode(self, frames: np.ndarray[Any, Any]) -> None:
        for start in range(0, len(frames), _FRAMES_PER_CALL):
            self._sound.write(frames[start : start + _FRAMES_PER_CALL])
        self._sink.frames += len(frames)
        if self._format == "aiff" and self._sink.size > _LARGEST_AIFF:
            raise BayesdenError("AIFF cannot pass 4 GiB", "write a .wav or .flac", self._name)

    def _close(self) -> None:
        if self._sound is not None:
            self._sound.close()

    def _submit(self, call: Callable[[], None]) -> None:
        def checked() -> None:
            try:
                call()
            except soundfile.LibsndfileError as error:
                problem = f"cannot be written as {self._format}: {error.error_string.rstrip('.')}"
                raise BayesdenError(problem, "write a .wav", self._name) from error
            finally:
                self._sink.check()

        self._pending = self._thread.submit(checked)

    def _release(self) -> None:
        """Free the codec without writing more. After a failure it may be stuck on a pipe."""
        self._sink.abandoned = True
        self._thread.submit(self._close)
        self._thread.stop(wait=self._sink.file.seekable())


def _check_fits(format: str, rate: int, channels: int, name: str) -> None:
    if channels > _MOST_CHANNELS.get(format, channels):
        problem = f"{format} holds at most {_MOST_CHANNELS[format]} channels, not {channels}"
        raise BayesdenError(problem, "write a .wav", name)
    if rate not in _RATES.get(format, [rate]):
        known = ", ".join(map(str, _RATES[format]))
        problem = f"{format} holds rates of {known} Hz, not {rate}"
        raise BayesdenError(problem, "write a .flac, or pipe WAV to ffmpeg to resample", name)
    if format == "flac" and rate > _FLAC_EXACT_RATES and rate % 10:
        problem = f"above {_FLAC_EXACT_RATES} Hz, flac holds only multiples of 10, not {rate}"
        raise BayesdenError(problem, "write a .wav", name)
    if rate > _HIGHEST_RATE.get(format, rate):
        problem = f"{format} holds rates up to {_HIGHEST_RATE[format]} Hz, not {rate}"
        raise BayesdenError(problem, "write a .wav", name)
