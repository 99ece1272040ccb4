"""A stream together with what is known about it."""

from dataclasses import dataclass

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.gaps import bridge_gaps
from bayesden.dsp.stream import Stream

# Recordings and arrays at a higher rate than this come from sensors, not microphones.
HIGHEST_AUDIO_RATE = 768_000
LINKED_NAME = "all"


@dataclass(frozen=True)
class Signal:
    """Without a known rate it is not `timed`, and its stream's rate is 1."""

    stream: Stream
    names: tuple[str, ...]
    is_audio: bool
    timed: bool = True

    @property
    def frequency_unit(self) -> str:
        return "Hz" if self.timed else "cycles per sample"


def offset_of(samples: Block) -> Floats:
    """Each channel's mean, gaps left out."""
    return np.array([row.mean(dtype=float) if len(row) else 0.0 for row in map(present, samples)])


def present(row: Floats) -> Floats:
    """One channel with its gaps closed up."""
    missing = np.isnan(row)
    return row[~missing] if missing.any() else row


def bridged(stream: Stream) -> Stream:
    """The stream with stand-ins in its gaps, if it has any."""
    return Stream.of_array(bridge_gaps(stream.whole()), stream.rate) if stream.gaps else stream
