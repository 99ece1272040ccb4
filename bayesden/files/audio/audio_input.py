"""What every reader gives: the samples, and what a writer needs to make a file like them."""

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

# Its id and its body. FLAC's blocks, Ogg's comments and an MP3's tags are held as chunks too.
Chunk = tuple[bytes, bytes]


class Metadata(NamedTuple):
    """What precedes and follows the samples. On a pipe, `after` is filled once they are read."""

    before: list[Chunk]
    after: list[Chunk]
    # The first bytes of a file of chunks, which say how they are framed.
    magic: bytes = b"RIFF"

    def find(self, wanted: bytes) -> bytes:
        return next((body for id, body in self.before + self.after if id == wanted), b"")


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
    name: str = ""

    @property
    def shape(self) -> Shape:
        return Shape(self.encoding, int(self.stream.rate), self.stream.channels, self.speakers)


class NeedsFfmpeg(BayesdenError):
    """Nothing else can read the file."""


def block_frames(channels: int, dtype: np.dtype[Any]) -> int:
    return _BLOCK_BYTES // (channels * dtype.itemsize)


def check_shape(rate: float, channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise BayesdenError(f"has {channels:,} channels, but audio may have 1 to {MAX_CHANNELS:,}")
    if not 1 <= rate <= MAX_RATE:
        raise BayesdenError(f"has a rate of {rate:,.12g} Hz, but audio may have 1 to {MAX_RATE:,}")


def check_metadata(size: int, chunks: int = 0) -> None:
    if size > MAX_METADATA_BYTES or chunks > MAX_CHUNKS:
        limit = f"{MAX_METADATA_BYTES >> 20} MiB or {MAX_CHUNKS:,} chunks"
        raise BayesdenError(f"claims more than {limit} of metadata", "strip it with sox")


def length_warning(declared: int | None, found: int, rate: float) -> str:
    """For a header that disagrees with the frames that are there."""
    if declared is None:
        return f"the file is cut short, and states no length: {found / rate:.3f} s were read"
    cause = "is cut short or damaged" if found < declared else "was not closed properly"
    return (
        f"the file {cause}: it should hold {declared} frames ({declared / rate:.3f} s), "
        f"and {found} ({found / rate:.3f} s) were recovered"
    )
