"""Levels of a stream, gathered block by block."""

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.spectral.signal import present


class Moments:
    """Each channel's peak, mean and variance, with gaps left out."""

    def __init__(self, channels: int) -> None:
        self.frames = 0
        self.count, self.mean, self.peak, self._squares = np.zeros((4, channels))

    def add(self, block: Block) -> None:
        self.frames += block.shape[1]
        for channel, row in enumerate(block):
            samples = present(row)
            if not len(samples):
                continue
            self.peak[channel] = max(self.peak[channel], samples.max(), -samples.min())
            # Chan's update, which stays exact beside a large offset.
            mean = samples.mean(dtype=float)
            samples = np.subtract(samples, mean, dtype=float)
            shift, share = (
                mean - self.mean[channel],
                len(samples) / (self.count[channel] + len(samples)),
            )
            self._squares[channel] += samples @ samples + shift**2 * self.count[channel] * share
            self.mean[channel] += shift * share
            self.count[channel] += len(samples)

    @property
    def variance(self) -> Floats:
        return self._squares / np.maximum(self.count, 1)
