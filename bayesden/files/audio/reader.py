"""Opening audio by its content, and the checks that hold for every format."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block
from bayesden.errors import BayesdenError
from bayesden.files.audio.audio_input import AudioInput
from bayesden.files.audio.riff import WAV_SIGNATURE
from bayesden.files.audio.wav_reader import WavReader
from bayesden.files.inputs import Input


@contextmanager
def open_audio(source: Input) -> Iterator[AudioInput]:
    with ExitStack() as cleanup:
        wav = WavReader(source) if WAV_SIGNATURE.match(source.head) else None
        if wav and wav.format.encoding:
            audio = wav.audio(wav.format.encoding)
        else:
            # Imported here, so that plain WAV never waits for libsndfile to load.
            from bayesden.files.audio.library_reader import LibraryReader

            audio = LibraryReader(source, wav, cleanup).audio()
        if audio.stream.frames == 0:
            raise _no_samples(source.name)
        checked = replace(audio.stream, blocks=lambda: _checked_blocks(audio, source.name))
        yield audio._replace(stream=checked)


def _checked_blocks(audio: AudioInput, name: str) -> Iterator[Block]:
    stream = audio.stream
    always_finite = audio.encoding is not None and audio.encoding.kind != "float"
    position = 0
    for block in stream.blocks():
        if not (always_finite or np.isfinite(block).all()):
            frame, channel = np.argwhere(~np.isfinite(block.T))[0]
            place = f"{(position + frame) / stream.rate:.6g} s in channel {channel + 1}"
            problem = f"holds a sample that is not finite ({block[channel, frame]}) at {place}"
            raise BayesdenError(problem, "repair or cut out that part", name)
        position += block.shape[1]
        yield block
    if not position:
        raise _no_samples(name)
    if stream.frames not in (None, position):
        problem = f"gave {position} of its {stream.frames} frames"
        raise BayesdenError(problem, "it is damaged, or changed while it was read", name)


def _no_samples(name: str) -> BayesdenError:
    return BayesdenError("holds no samples", file=name)
