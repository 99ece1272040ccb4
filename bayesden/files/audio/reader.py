"""Opening audio by its content, and the checks that hold for every format."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block
from bayesden.errors import BayesdenError, UsageError, naming
from bayesden.files.audio.audio_input import AudioInput, NeedsFfmpeg
from bayesden.files.audio.chunks import CHUNKED_SIGNATURE
from bayesden.files.audio.pcm_reader import PcmReader, read_raw
from bayesden.files.inputs import Input


@contextmanager
def open_audio(
    source: Input, raw: str | None = None, track: str | None = None, live: bool = False
) -> Iterator[AudioInput]:
    """The options are the recipe's. A header is believed over `raw`."""
    with ExitStack() as cleanup:
        with naming(source.name):
            is_raw = raw and not source.has_audio_signature
            audio = read_raw(source, raw) if raw and is_raw else _read(source, track, live, cleanup)
            if audio.stream.frames == 0:
                raise BayesdenError("holds no samples")
        checked = replace(audio.stream, blocks=lambda: _checked_blocks(audio, source.name))
        yield audio._replace(stream=checked)


def _read(source: Input, track: str | None, live: bool, cleanup: ExitStack) -> AudioInput:
    container = PcmReader(source, live) if CHUNKED_SIGNATURE.match(source.head) else None
    if container and container.shape.encoding:
        return container.audio(container.shape.encoding)
    if live and source.size is None:
        raise UsageError("--live cannot wait for a compressed pipe", "send WAV, or give --raw")
    # Imported here, so that plain WAV waits for neither.
    from bayesden.files.audio.compressed import read_compressed

    try:
        return read_compressed(source, container, cleanup)
    except NeedsFfmpeg:
        from bayesden.files.audio.ffmpeg_reader import read_with_ffmpeg

        return read_with_ffmpeg(source, track, cleanup)


def _checked_blocks(audio: AudioInput, name: str) -> Iterator[Block]:
    stream = audio.stream
    always_finite = audio.encoding is not None and audio.encoding.kind != "float"
    position = 0
    with naming(name):
        for block in stream.blocks():
            if not (always_finite or np.isfinite(block).all()):
                frame, channel = np.argwhere(~np.isfinite(block.T))[0]
                place = f"{(position + frame) / stream.rate:.6g} s in channel {channel + 1}"
                problem = f"holds a sample that is not finite ({block[channel, frame]}) at {place}"
                raise BayesdenError(problem, "repair or cut out that part")
            position += block.shape[1]
            yield block
    if not position:
        raise BayesdenError("holds no samples", file=name)
    if stream.frames not in (None, position):
        problem = f"gave {position} of its {stream.frames} frames"
        raise BayesdenError(problem, "it is damaged, or changed while it was read", name)
