"""Opening an audio output: choosing how its samples are stored, and writing blocks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from bayesden.arrays import Block
from bayesden.errors import BayesdenError
from bayesden.files.audio.audio_input import AudioInput, block_frames
from bayesden.files.audio.choices import (
    choose_encoding,
    choose_format,
    metadata_notes,
    residual_encoding,
    whole_rate,
)
from bayesden.files.audio.encoder import Encoder
from bayesden.files.audio.wav_tags import riff_with_tags
from bayesden.files.audio.wav_writer import WavWriter
from bayesden.files.formats import LOSSY_FORMATS
from bayesden.files.inputs import widen_pipe


class AudioWriter:
    """`clipped`, `notes` and `warnings` are final once the writer is closed."""

    def __init__(self, encoder: Encoder, format: str, sink: Callable[[memoryview], None]) -> None:
        self.format = format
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
) -> Iterator[AudioWriter]:
    """Write audio that keeps as much of the sample format and metadata of `like` as it can."""
    if not file.seekable():
        widen_pipe(file)
    rate = whole_rate(rate, channels, name)
    format = choose_format(format, like)
    encoding, notes, warnings = choose_encoding(format, sample_format, like, name)
    if is_residual:
        encoding = residual_encoding(format, encoding, like)

    with ExitStack() as cleanup:
        if format in ("wav", "rf64"):
            riff = like.riff if like and like.riff else riff_with_tags(like.tags if like else {})
            same_samples = like is not None and like.riff is not None and encoding is like.encoding
            wav = WavWriter(
                file, name, riff, encoding, same_samples=same_samples, large=format == "rf64",
                rate=rate, channels=channels, frames=frames,
            )  # fmt: skip
            encoder, sink, finish = Encoder(wav.encoding, name), wav.write, wav.finish
        else:
            # Imported here, so that plain WAV never waits for libsndfile to load.
            from bayesden.files.audio.library_writer import LibraryWriter

            other = LibraryWriter(
                file, name, like, encoding, cleanup, format=format,
                rate=rate, channels=channels, frames=frames,
            )  # fmt: skip
            encoder = Encoder(other.encoding, name, bounded=format in LOSSY_FORMATS)
            sink, finish = other.write, other.finish
        writer = AudioWriter(encoder, format, sink)
        writer.notes += notes
        writer.warnings += warnings
        yield writer

        # A table's numbers have no full scale, so only an explicit choice may clip them.
        if like is None and encoder.peak > 1:
            reach = f"values reach {encoder.peak:.6g}, but audio's full scale is 1"
            if encoder.clipped and sample_format is None:
                raise BayesdenError(reach, "write a .wav, which holds them as floats", name)
            if not encoder.clipped:
                writer.warnings.append(f"{reach}; they are kept, but players will clip")
        writer.warnings += finish()
        writer.notes += metadata_notes(format, like)
        file.flush()
