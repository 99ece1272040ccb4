"""Opening an audio output: choosing how its samples are stored, and writing blocks."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, Protocol

from bayesden.arrays import Block
from bayesden.errors import BayesdenError, naming
from bayesden.files.audio import choices
from bayesden.files.audio.audio_input import AudioInput, Shape, block_frames
from bayesden.files.audio.chunks import FRAMINGS
from bayesden.files.audio.encoder import Encoder
from bayesden.files.audio.pcm_writer import PcmWriter
from bayesden.files.formats import LOSSY_FORMATS, OWN_FORMATS, PCM_FORMATS
from bayesden.files.inputs import widen_pipe
from bayesden.files.outputs import temporary_copy, writing

# Their headers must give the length. So must an MP3's, which depends on the coding.
_NEEDS_LENGTH = ("w64", "aiff", "caf")


class _Container(Protocol):
    def write(self, data: memoryview) -> None: ...

    def finish(self) -> list[str]:
        """Complete the file, and give warnings."""


class AudioWriter:
    """`clipped`, `notes` and `warnings` are final once the writer is closed."""

    def __init__(self, encoder: Encoder, sink: Callable[[memoryview], None]) -> None:
        self.ceiling = encoder.ceiling
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._encoder = encoder
        self._rehearsal = encoder.twin()
        self._sink = sink

    @property
    def clipped(self) -> int:
        return self._encoder.clipped

    def write(self, block: Block) -> None:
        step = block_frames(len(block), block.dtype)
        for start in range(0, block.shape[1], step):
            self._sink(self._encoder.encode(block[:, start : start + step]))

    def stored(self, block: Block) -> Block:
        """The block as it will read back, but for what a lossy codec does to it."""
        if not block.size:
            return block
        return self._rehearsal.encoding.decode(self._rehearsal.encode(block), len(block))


@contextmanager
def open_audio_writer(
    file: BinaryIO,
    name: str,
    *,
    format: str | None,
    sample_format: str | None,
    rate: float,
    channels: int,
    frames: int | None,
    like: AudioInput | None,
    is_residual: bool = False,
    bitrate: float | None = None,
    others: Sequence[tuple[AudioInput, str]] = (),
) -> Iterator[AudioWriter]:
    """Write audio that keeps as much of the sample format and metadata of `like` as it can.

    `others` are more tracks of the input, each with the WAV file that holds its clean sound.
    """
    with ExitStack() as cleanup:
        with naming(name), writing(name):
            format = choices.choose_format(format, like)
            rate = choices.whole_rate(rate, channels)
            choices.check_fits(format, rate, channels)
            encoding, notes, warnings = choices.choose_encoding(format, sample_format, like)
            if is_residual:
                encoding = choices.residual_encoding(format, encoding, like)
                like = like and like._replace(track=None)
            shape = Shape(encoding, rate, channels, like.speakers if like else None)
            # libsndfile would treat one of such channels as a subwoofer's.
            is_unassigned = format == "opus" and shape.speakers == 0 and 2 < channels <= 8
            metadata, left_behind = choices.choose_metadata(
                "webm" if is_unassigned else format, like
            )
            is_lossy, store = format in LOSSY_FORMATS, file
            if not file.seekable():
                widen_pipe(file)
                if format == "mp3" or (format in _NEEDS_LENGTH and frames is None):
                    store, _ = temporary_copy(name, cleanup)

            container: _Container
            # Each is imported when chosen, so that plain WAV waits for neither.
            if format not in OWN_FORMATS or is_unassigned:
                from bayesden.files.audio.ffmpeg_writer import FfmpegWriter

                shape = shape._replace(encoding=like.encoding if like else None)
                container = muxer = FfmpegWriter(
                    file, format, shape, like, metadata, bitrate, others, cleanup
                )
                encoding, is_lossy, notes = muxer.encoding, muxer.is_lossy, muxer.notes
            elif format in PCM_FORMATS:
                if not (like and like.format == format == "raw" and encoding is like.encoding):
                    encoding = encoding.stored_in(format, FRAMINGS[metadata.magic].order)
                container = PcmWriter(store, format, encoding, shape, frames, metadata)
            else:
                from bayesden.files.audio.library_writer import LibraryWriter

                is_same = like is not None and like.format == format
                aim = choices.choose_bitrate(bitrate, like, shape, is_same)
                codec = LibraryWriter(store, format, shape, frames, metadata, aim, cleanup)
                container, encoding = codec, codec.encoding
                notes += [f"written at about {codec.bitrate:.0f} kb/s"] * bool(codec.bitrate)
            warnings += [] if is_unassigned else choices.speaker_warnings(format, shape)

        def write(data: memoryview) -> None:
            with naming(name), writing(name):
                container.write(data)

        encoder = Encoder(encoding, name, bounded=is_lossy)
        writer = AudioWriter(encoder, write)
        if bitrate and not is_lossy:
            notes.append("--bitrate: for lossy formats, so not used on this output")
        writer.notes += notes + left_behind
        writer.warnings += warnings
        closing_chunks = len(like.metadata.after) if like else 0
        yield writer

        # A table's numbers have no full scale, so only an explicit choice may clip them.
        if like is None and encoder.peak > 1:
            reach = f"values reach {encoder.peak:.6g}, but audio's full scale is 1"
            if encoder.clipped and sample_format is None:
                raise BayesdenError(reach, "write a .wav, which holds them as floats", name)
            if not encoder.clipped:
                writer.warnings.append(f"{reach}; they are kept, but players will clip")
        if like and metadata is not like.metadata and len(like.metadata.after) > closing_chunks:
            writer.notes.append(
                "the chunks at the end of the pipe came too late to be carried over"
            )
        with naming(name), writing(name):
            writer.warnings += container.finish()
            if store is not file:
                store.seek(0)
                shutil.copyfileobj(store, file)
            file.flush()
