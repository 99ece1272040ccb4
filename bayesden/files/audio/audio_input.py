"""What every reader gives: the samples, and what a writer needs to make a file like them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.files.audio.encoding import Encoding

if TYPE_CHECKING:
    from bayesden.files.audio.ffmpeg import Track

MAX_CHANNELS = 1024
# Oscilloscopes and software radios store WAV at tens of megahertz.
MAX_RATE = 1_000_000_000
# Metadata is held in memory. Cover art reaches a few megabytes, and markers share one chunk.
MAX_METADATA_BYTES = 64 << 20
MAX_CHUNKS = 10_000

# So large that a call's overhead vanishes, even when it waits for another thread.
_BLOCK_BYTES = 2 << 20


class Chunk(NamedTuple):
    id: bytes
    body: bytes


@dataclass
class Metadata:
    """What precedes and follows the samples. On a pipe, `after` is filled once they are read."""

    magic: bytes = b""
    before: list[Chunk] = field(default_factory=list)
    after: list[Chunk] = field(default_factory=list)

    @property
    def chunks(self) -> list[Chunk]:
        return self.before + self.after

    def find(self, chunk_id: bytes) -> bytes:
        return next((body for found, body in self.chunks if found == chunk_id), b"")


class Shape(NamedTuple):
    """What a header says of its samples. The fields are as in `AudioInput`."""

    encoding: Encoding | None
    rate: int
    channels: int
    speakers: int | None = None


class AudioInput(NamedTuple):
    stream: Stream
    format: str
    description: str
    # None where the samples were compressed with loss.
    encoding: Encoding | None
    # Some faults come to light only while the samples are read, so each pass may add to these.
    warnings: list[str]
    metadata: Metadata
    # WAV's channel mask. 0 says that the channels belong to no speakers, and None says nothing.
    speakers: int | None = None
    # In kb/s, for a lossy format.
    bitrate: float | None = None
    # Where ffmpeg found it.
    track: "Track | None" = None

    @property
    def shape(self) -> Shape:
        return Shape(self.encoding, int(self.stream.rate), self.stream.channels, self.speakers)


class Unusual(BayesdenError):
    """Only ffmpeg may be able to read this."""


def block_frames(channels: int, dtype: np.dtype[Any]) -> int:
    return _BLOCK_BYTES // (channels * dtype.itemsize)


def check_shape(rate: float, channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        problem = f"has {channels:,} channels, but audio may have 1 to {MAX_CHANNELS:,}"
        raise BayesdenError(problem)
    if not 1 <= rate <= MAX_RATE:
        problem = f"has a rate of {rate:,.12g} Hz, but audio may have 1 to {MAX_RATE:,}"
        raise BayesdenError(problem)


def check_metadata(size: int, chunks: int = 0) -> None:
    if size > MAX_METADATA_BYTES or chunks > MAX_CHUNKS:
        limit = f"{MAX_METADATA_BYTES >> 20} MiB or {MAX_CHUNKS:,} chunks"
        raise BayesdenError(f"claims more than {limit} of metadata", "strip it with sox")


def recovered(declared: int | None, found: int, rate: float) -> str:
    """The warning for a header that disagrees with the samples that are there."""
    if declared is None:
        return f"the file is cut short, and states no length: {found / rate:.3f} s were read"
    cause = "is cut short or damaged" if found < declared else "was not closed properly"
    return (
        f"the file {cause}: it should hold {declared} frames ({declared / rate:.3f} s), "
        f"and {found} ({found / rate:.3f} s) were recovered"
    )
