"""The noise that the default prior would find in audio, for a caller who wants no clean signal."""

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.bins import Spectrum
from bayesden.dsp.stages import Piece, Reach, through
from bayesden.dsp.stream import Stream, exhaust
from bayesden.estimators.task import Task

if TYPE_CHECKING:
    from bayesden.estimators.frames import FrameShrinkage

# After so many pieces it measures every second one, after twice as many every fourth, and so
# on up to the second number. A mean over time needs no more, and the network is costly.
_HEARD_IN_FULL, _WIDEST_STRIDE = 8, 8


class BlindNoise(NamedTuple):
    """`noise()` is the mean over time, once `stream` has been read through."""

    stream: Stream
    noise: Callable[[], Spectrum]

    def measured(self) -> Spectrum:
        exhaust(self.stream.blocks())
        return self.noise()


def audio_noise(task: Task) -> BlindNoise:
    from bayesden.estimators.frames import frame_stage
    from bayesden.priors.trained.prior import TrainedPrior

    prior = TrainedPrior(task.stream.rate, voice_only=False, linked=task.linked)
    stage, stream = frame_stage(task, prior)
    tallies: list[tuple[Floats, int]] = []

    def noise() -> Spectrum:
        energies, lengths = zip(*tallies, strict=True)
        mean = reduce(np.add, energies) / sum(lengths)
        return Spectrum(prior.frames.frequencies, prior.bands.spread(mean))

    return BlindNoise(through(_NoiseMeter(stage), stream, task.threads, tallies.extend), noise)


class _NoiseMeter:
    """A stage that changes nothing. Its tally is a sum of ν², and the samples in that sum."""

    def __init__(self, stage: "FrameShrinkage") -> None:
        self._stage = stage
        self.reach: Reach = stage.reach
        self.grid, self.piece_seconds = stage.grid, stage.piece_seconds

    def process(self, piece: Piece) -> tuple[Block, tuple[Floats, int]]:
        own = piece.samples[:, piece.own]
        number = round((piece.start + piece.own.start) / self.piece_seconds / self._stage.rate)
        stride = min(1 << (number // _HEARD_IN_FULL).bit_length(), _WIDEST_STRIDE)
        if number % stride:
            return own, (np.zeros(1), 0)
        *_, (_, noise, _, _) = self._stage.gains(piece)
        return own, (stride * noise, stride * own.shape[1])
