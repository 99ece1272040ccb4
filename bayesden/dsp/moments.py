"""Levels of a stream, gathered block by block."""

import math

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.signal import present

# Samples that are converted at once: few enough to stay in the cache.
_RUN = 1 << 15
_ONES = np.ones(_RUN)


class Moments:
    """Each channel's mean and variance, with gaps left out."""

    def __init__(self, channels: int) -> None:
        self.frames = 0
        self.count, self.mean, self._squares = np.zeros((3, channels))

    def add(self, block: Block) -> None:
        self.frames += block.shape[1]
        for channel, row in enumerate(block):
            for start in range(0, len(row), _RUN):
                self._add_run(channel, row[start : start + _RUN].astype(float, copy=False))

    @property
    def variance(self) -> Floats:
        return self._squares / np.maximum(self.count, 1)

    def _add_run(self, channel: int, samples: Floats) -> None:
        count = len(samples)
        mean = float(samples @ _ONES[:count]) / count
        if math.isnan(mean):
            if len(known := present(samples)):
                self._add_run(channel, known)
            return
        squares = float(samples @ samples) - count * mean * mean
        if squares < count * mean * mean:
            # Beside so large an offset that difference has lost digits.
            centred = samples - mean
            squares = float(centred @ centred)
        # Chan's update, which loses none.
        shift, share = mean - self.mean[channel], count / (self.count[channel] + count)
        self._squares[channel] += squares + shift**2 * self.count[channel] * share
        self.mean[channel] += shift * share
        self.count[channel] += count
