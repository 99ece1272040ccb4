"""Opening an audio output: choosing how its samples are stored, and writing blocks."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, Protocol

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError, naming
from bayesden.files.audio.audio_input import AudioInput, block_frames
from bayesden.files.audio.choices import Output, plan_output
from bayesden.files.audio.encoder import Encoder
from bayesden.files.audio.encoding import Encoding
from bayesden.files.audio.pcm_writer import PcmWriter
from bayesden.files.formats import PCM_FORMATS
from bayesden.files.inputs import widen_pipe
from bayesden.files.outputs import temporary_copy, writing


class _Container(Protocol):
    # What the samples are to be handed over in, and whether they then lose more.
    encoding: Encoding
    is_lossy: bool

    def write(self, data: memoryview) -> None: ...

    def finish(self) -> None: ...


class AudioWriter(Encoder):
    """`clipped`, `notes` and `warnings` are final once the writer is closed."""

    def __init__(self, container: _Container, name: str, output: Output) -> None:
        super().__init__(container.encoding, name, bounded=container.is_lossy)
        self.notes, self.warnings, self._container = output.notes, output.warnings, container
        # It has a count and scratch space of its own.
        self._rehearsal = Encoder(container.encoding, name, bounded=container.is_lossy)

    def write(self, block: Block) -> None:
        step = block_frames(len(block), block.dtype)
        with naming(self._name), writing(self._name):
            for start in range(0, block.shape[1], step):
                self._container.write(self.encode(block[:, start : start + step]))

    def stored(self, block: Block) -> Block:
        """The block as it will read back, but for what a lossy codec does to it."""
        if not block.size:
            return block
        return self.encoding.decode(self._rehearsal.encode(block), len(block))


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
    with ExitStack() as cleanup:
        with naming(name), writing(name):
            output = plan_output(format, sample_format, bitrate, stream, like, is_residual)
            store = file
            if not file.seekable():
                widen_pipe(file)
                # These headers must state the length, and an MP3's also what its encoder did.
                needs_length = output.format in ("w64", "aiff", "caf") and stream.frames is None
                if needs_length or output.format == "mp3":
                    store, _ = temporary_copy(name, cleanup)
            container = _container_for(store, output, others, cleanup)
        if bitrate and not container.is_lossy:
            output.notes.append("--bitrate: for lossy formats, so not used on this output")
        closing = len(like.metadata.after) if like else 0
        yield (writer := AudioWriter(container, name, output))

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
            container.finish()
            if store is not file:
                store.seek(0)
                file.writelines(iter(lambda: store.read(1 << 20), b""))
            file.flush()


def _container_for(
    file: BinaryIO, output: Output, others: Sequence[tuple[AudioInput, str]], cleanup: ExitStack
) -> _Container:
    if output.format in PCM_FORMATS:
        return PcmWriter(file, output)
    # Each is imported when chosen, so that plain WAV waits for neither.
    if output.needs_ffmpeg:
        from bayesden.files.audio.ffmpeg_writer import FfmpegWriter

        return FfmpegWriter(file, output, others, cleanup)
    from bayesden.files.audio.library_writer import LibraryWriter

    return LibraryWriter(file, output, cleanup)
