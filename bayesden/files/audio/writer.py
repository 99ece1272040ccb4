"""Opening an audio output, and clipping the samples to what it holds."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import BinaryIO

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError, naming
from bayesden.files.audio.audio_input import AudioInput, block_frames
from bayesden.files.audio.audio_output import AudioOutput, Destination, plan_output
from bayesden.files.audio.pcm_writer import write_pcm
from bayesden.files.formats import PCM_FORMATS
from bayesden.files.inputs import widen_pipe
from bayesden.files.outputs import temporary_copy, writing


class AudioWriter:
    """`clipped`, `notes` and `warnings` are final once the writer is closed."""

    def __init__(self, destination: Destination, name: str, output: AudioOutput) -> None:
        self._encoding, self._write, is_lossy = destination
        self._name, self.notes, self.warnings = name, output.notes, output.warnings
        self.clipped, self.peak = 0, 0.0
        # The least and the largest value that is not clipped. Floats that stay floats hold any.
        self._floor, self.ceiling = -1.0, 1.0 - self._encoding.step
        if self._encoding.kind == "float" and not is_lossy:
            self.ceiling = float(np.finfo(self._encoding.dtype).max)
            self._floor = -self.ceiling

    def write(self, block: Block) -> None:
        step = block_frames(len(block), block.dtype)
        with naming(self._name), writing(self._name):
            for start in range(0, block.shape[1], step):
                self._write(self._encoding.encode(self._checked(block[:, start : start + step])))

    def stored(self, block: Block) -> Block:
        """The block as it will read back, but for what a lossy codec does to it."""
        if not block.size:
            return block
        return self._encoding.decode(self._encoding.encode(self._clip(block)), len(block))

    def _checked(self, block: Block) -> Block:
        """Samples within half a step of the range would round into it, so they are not counted."""
        least, most = float(block.min()), float(block.max())
        if not (math.isfinite(least) and math.isfinite(most)):
            problem = "the result holds values that are not finite"
            raise BayesdenError(problem, "scale the input down")
        self.peak = max(self.peak, most, -least)
        if self._floor <= least and most <= self.ceiling:
            return block
        inside = self._clip(block)
        self.clipped += int(np.count_nonzero(np.abs(block - inside) > self._encoding.step / 2))
        return inside

    def _clip(self, block: Block) -> Block:
        wide = block.astype(np.promote_types(block.dtype, self._encoding.dtype), copy=False)
        return np.clip(wide, self._floor, self.ceiling)


@contextmanager
def open_audio_writer(
    file: BinaryIO,
    name: str,
    stream: Stream,
    like: AudioInput | None,
    format: str | None = None,
    sample_format: str | None = None,
    bitrate: float | None = None,
    is_residual: bool = False,
    others: Sequence[tuple[AudioInput, str]] = (),
) -> Iterator[AudioWriter]:
    """For blocks shaped as `stream`'s. It keeps all it can of `like`'s samples and metadata.

    `others` are more tracks of the input, each with the WAV file that holds its clean sound.
    """
    with ExitStack() as scratch, ExitStack() as finishing:
        with naming(name), writing(name):
            output = plan_output(stream, like, format, sample_format, bitrate, is_residual)
            store = file
            if not file.seekable():
                widen_pipe(file)
                # These headers must state the length, and an MP3's also what its encoder did.
                needs_length = output.format in ("w64", "aiff", "caf") and stream.frames is None
                if needs_length or output.format == "mp3":
                    store, _ = temporary_copy(name, scratch)
            destination = finishing.enter_context(_writer_for(store, output, others))
        if bitrate and not destination.is_lossy:
            output.notes.append("--bitrate: for lossy formats, so not used on this output")
        closing = len(like.metadata.after) if like else 0
        yield (writer := AudioWriter(destination, name, output))

        # A table's numbers have no full scale, so only an explicit choice may clip them.
        if like is None and writer.peak > 1:
            reach = f"values reach {writer.peak:.6g}, but audio's full scale is 1"
            if writer.clipped and sample_format is None:
                raise BayesdenError(reach, "write a .wav, which holds them as floats", name)
            if not writer.clipped:
                output.warnings.append(f"{reach}; they are kept, but players will clip")
        if like and output.metadata is not like.metadata and len(like.metadata.after) > closing:
            output.notes.append("the chunks that end the pipe came too late to be carried over")
        with naming(name), writing(name):
            finishing.close()
            if store is not file:
                store.seek(0)
                file.writelines(iter(lambda: store.read(1 << 20), b""))
            file.flush()


def _writer_for(
    file: BinaryIO, output: AudioOutput, others: Sequence[tuple[AudioInput, str]]
) -> AbstractContextManager[Destination]:
    if output.format in PCM_FORMATS:
        return write_pcm(file, output)
    # Each is imported when chosen, so that plain WAV waits for neither.
    if output.needs_ffmpeg:
        from bayesden.files.audio.ffmpeg_writer import write_with_ffmpeg

        return write_with_ffmpeg(file, output, others)
    from bayesden.files.audio.libsndfile_writer import write_with_libsndfile

    return write_with_libsndfile(file, output)
