"""What every reader gives: the samples, and what a writer needs to make a file like them."""

import shlex
from typing import Any, NamedTuple

import numpy as np

from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.files.audio.encoding import Encoding
from bayesden.files.audio.riff import Riff

MAX_CHANNELS = 1024
# Oscilloscopes and software radios store WAV at tens of megahertz.
MAX_RATE = 1_000_000_000

# So large that a call's overhead vanishes, even when it waits for another thread.
_BLOCK_BYTES = 2 << 20


class AudioInput(NamedTuple):
    stream: Stream
    format: str
    description: str
    # None where the samples were compressed with loss.
    encoding: Encoding | None
    # A pipe's faults come to light only while it is read, so the list may grow.
    warnings: list[str]
    riff: Riff | None
    # FLAC's blocks, AIFF's chunks or MP3's tag, for an output of the same format.
    metadata: list[bytes]
    # Title, artist and the like, under soundfile's names, for an output of another format.
    tags: dict[str, str]

    @property
    def lossy(self) -> bool:
        return self.encoding is None


def block_frames(channels: int, dtype: np.dtype[Any]) -> int:
    return _BLOCK_BYTES // (channels * dtype.itemsize)


def check_shape(name: str, rate: float, channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        problem = f"has {channels:,} channels, but audio may have 1 to {MAX_CHANNELS:,}"
        raise BayesdenError(problem, file=name)
    if not 1 <= rate <= MAX_RATE:
        problem = f"has a rate of {rate:,.12g} Hz, but audio may have 1 to {MAX_RATE:,}"
        raise BayesdenError(problem, file=name)


def unreadable(name: str, problem: str) -> BayesdenError:
    source = "FILE" if name == "standard input" else shlex.quote(name)
    pipe = f"ffmpeg -i {source} -c:a pcm_s24le -f wav - | bayesden denoise -o clean.wav"
    return BayesdenError(problem, f"let ffmpeg decode it: {pipe}", name)


def recovered(declared: int, found: int, rate: float) -> str:
    """The warning for a header that disagrees with the samples that are there."""
    cause = "is cut short" if found < declared else "was not closed properly"
    return (
        f"the file {cause}: its header gives {declared} frames ({declared / rate:.3f} s), "
        f"and {found} ({found / rate:.3f} s) were recovered"
    )
