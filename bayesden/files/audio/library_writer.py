"""Writing every format but WAV, with libsndfile as the codec."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import BinaryIO

import soundfile

from bayesden.errors import BayesdenError
from bayesden.files.audio import flac, ogg
from bayesden.files.audio.audio_input import AudioInput
from bayesden.files.audio.encoder import Encoder
from bayesden.files.audio.encoding import Encoding
from bayesden.files.audio.libsndfile import (
    CONTAINERS,
    SUBTYPES,
    LibraryThread,
    Sequential,
    VirtualFile,
    carrier,
)
from bayesden.files.outputs import writing

_CODECS = {"ogg": "VORBIS", "opus": "OPUS", "mp3": "MPEG_LAYER_III"}
_MOST_CHANNELS = {"flac": 8, "mp3": 2, "ogg": 255, "opus": 255}
_RATES = {
    "opus": (8000, 12000, 16000, 24000, 48000),
    "mp3": (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000),
}
# Above this, libsndfile's Vorbis encoder crashes where it should refuse.
_HIGHEST_RATE = {"ogg": 200_000, "flac": 655_350}
_LARGEST_AIFF = (1 << 32) - 1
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
        self._spool: BinaryIO | None = None
        if format == "flac":
            self._sink: _Sink = _FlacSink(file, name, like.flac_blocks if like else [], frames)
        elif CONTAINERS[format] == "OGG":
            self._sink = _OggSink(file, name)
        elif file.seekable():
            self._sink = _Sink(file, name)
        else:  # These formats go back to complete their headers.
            with writing(tempfile.gettempdir()):
                self._spool = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._sink = _Sink(self._spool, f"a copy of {name} in {tempfile.gettempdir()}")

        subtype = _CODECS.get(format) or SUBTYPES[wanted.name]
        if (format, subtype) == ("w64", "PCM_S8"):
            subtype = "PCM_U8"
        self._thread = LibraryThread()
        cleanup.callback(self._thread.stop)
        self._submit(lambda: self._open(rate, subtype, like.tags if like else {}))
        self._pending.result()
        cleanup.callback(self._abandon)

    def write(self, data: memoryview) -> None:
        """Encode in the background, while the caller works on the next block."""
        if self.encoding is not self._carrier:
            levels = self.encoding.decode(data, self._channels)
            data = Encoder(self._carrier, self._name).encode(levels)
        copy = memoryview(bytes(data))
        self._pending.result()
        self._submit(lambda: self._encode(copy))

    def finish(self) -> list[str]:
        self._pending.result()
        self._submit(self._sound.close)
        self._pending.result()
        if self._spool:
            self._spool.seek(0)
            shutil.copyfileobj(self._spool, self._file)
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

    def _encode(self, data: memoryview) -> None:
        step = _FRAMES_PER_CALL * self._carrier.width * self._channels
        for start in range(0, len(data), step):
            self._sound.buffer_write(data[start : start + step], self._dtype)
        if self._format == "aiff" and self._sink.size > _LARGEST_AIFF:
            raise BayesdenError("AIFF cannot pass 4 GiB", "write a .wav or .flac", self._name)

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

    def _abandon(self) -> None:
        """After a failure, free the codec without writing more. It may be stuck on a pipe."""
        self._sink.abandoned = True
        closing = self._thread.submit(self._sound.close)
        if self._file.seekable():
            with suppress(soundfile.LibsndfileError):
                closing.result()


class _Sink(VirtualFile):
    """Takes libsndfile's bytes. It would overlook a failure in the last block."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(0)
        self.abandoned = False
        self._file, self._name = file, name
        self._start = file.tell() if file.seekable() else None

    def write(self, data: bytes) -> int:
        if not self.abandoned:
            self.attempt(lambda: self._store(data), None)
        self.position += len(data)
        self.size = max(self.size, self.position)
        return len(data)

    def _store(self, data: bytes) -> None:
        self._put(data, self.position)

    def _put(self, data: bytes | bytearray, position: int | None = None) -> None:
        with writing(self._name):
            if self._start is None:
                self._file.write(data)
                self._file.flush()
            elif position is None:
                self._file.seek(0, 2)
                self._file.write(data)
            else:
                self._file.seek(self._start + position)
                self._file.write(data)


class _OggSink(_Sink):
    """Gives the stream a fixed serial number, so that one command always writes the same bytes."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file, name)
        self._unsent = bytearray()

    def _store(self, data: bytes) -> None:
        self._unsent += data
        for page in ogg.take_pages(self._unsent):
            self._put(ogg.with_serial(page, 1))


class _FlacSink(_Sink):
    """Puts the input's metadata in. The encoder writes each block and frame in one call."""

    def __init__(self, file: BinaryIO, name: str, kept: list[bytes], frames: int | None) -> None:
        super().__init__(file, name)
        self._kept, self._frames = kept, frames
        self._head: bytes | None = b""

    def _store(self, data: bytes) -> None:
        if self.position < self.size:
            # It goes back only to complete the first block, which has not moved.
            if self._start is not None:
                self._put(data, self.position)
        elif self._head is None:
            self._put(data)
        elif data.startswith(b"\xff"):  # A frame's sync code.
            self._put(flac.new_head(self._head, self._kept, self._frames, self._name) + data)
            self._head = None
        else:
            self._head += data


def _check_fits(format: str, rate: int, channels: int, name: str) -> None:
    if channels > _MOST_CHANNELS.get(format, channels):
        problem = f"{format} holds at most {_MOST_CHANNELS[format]} channels, not {channels}"
        raise BayesdenError(problem, "write a .wav", name)
    if rate not in _RATES.get(format, [rate]):
        known = ", ".join(map(str, _RATES[format]))
        problem = f"{format} holds rates of {known} Hz, not {rate}"
        raise BayesdenError(problem, "write a .flac, or pipe WAV to ffmpeg to resample", name)
    if rate > _HIGHEST_RATE.get(format, rate):
        problem = f"{format} holds rates up to {_HIGHEST_RATE[format]} Hz, not {rate}"
        raise BayesdenError(problem, "write a .wav", name)
