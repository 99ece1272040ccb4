"""`bayesden.Live`: blocks in and blocks out, for an audio callback."""

from collections import deque
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Block, Floats
from bayesden.dsp.stream import Buffer, Stream, drained, joined
from bayesden.errors import UsageError
from bayesden.jobs.cores import one_blas_thread
from bayesden.jobs.sides import load_sides
from bayesden.kind import sampled
from bayesden.notation import frequency
from bayesden.pipeline import Denoising
from bayesden.priors.trained.prior import LIVE_FUTURE, frames_at
from bayesden.recipe import Recipe


class Live:
    """Denoises audio as it arrives, as `--live` does, and with the command's options.

        live = Live(48000, channels=2, prior="speech")
        outdata[:] = live.process(indata)

    The output is the clean signal after `latency` frames of silence.
    """

    def __init__(self, rate: float, channels: int = 1, **options: Any) -> None:
        recipe, rate = Recipe.of(options | {"live": True}), frequency(rate, "the rate")
        self.channels, self.latency = channels, (1 + LIVE_FUTURE) * frames_at(rate).hop
        self._arrived: deque[Block] = deque()
        self._position = 0
        # Output is asked for only `latency` frames late, so the queue runs dry only at the end.
        stream = Stream(
            rate, channels, None, np.dtype(np.float32), lambda: drained(self._arrived), False
        )
        sides = load_sides(recipe, [])
        # A trial run, so that wrong settings fail here and no callback waits for the weights.
        trial = Stream.of_array(np.zeros((channels, 1), np.float32), rate)
        list(Denoising(sampled(trial, "audio"), recipe, sides).blocks())
        denoising = Denoising(sampled(stream, "audio"), recipe, sides)
        silence = np.zeros((channels, self.latency), np.float32)
        self._output = Buffer(chain([silence], denoising.blocks()))
        self._is_open = True

    def process(self, block: ArrayLike) -> Floats:
        """Takes (frames,) or (frames, channels), and returns float32 in the same shape."""
        samples = np.array(block, np.float32)
        if not self._is_open:
            raise UsageError("the stream has been flushed", "make a new Live")
        if (samples.shape[1:] or (1,)) != (self.channels,) or not samples.ndim:
            problem = f"the block's shape is {samples.shape}"
            raise UsageError(problem, f"give (frames, {self.channels})")
        if not np.isfinite(samples).all():
            raise UsageError("the block holds NaN or infinity", "give finite numbers")
        if not len(samples):
            return samples
        self._arrived.append(np.ascontiguousarray(samples.reshape(len(samples), -1).T))
        return self._take(len(samples)).reshape(samples.shape)

    def flush(self) -> Floats:
        """Ends the stream, and returns its last `latency` frames, as (frames, channels)."""
        was_open, self._is_open = self._is_open, False
        return self._take(self.latency) if was_open else np.empty((0, self.channels), np.float32)

    @one_blas_thread()
    def _take(self, frames: int) -> Floats:
        start, self._position = self._position, self._position + frames
        self._output.fill(self._position)
        taken = joined(self._output.parts(start, self._position))
        self._output.drop(self._position)
        return taken.T.copy()
