"""The record of what was done to each bin."""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Mask


class AppliedGains(NamedTuple):
    """Arrays of (groups, length // 2 + 1): one group for linked channels, else one for each.

    Where the gain changes in time, each is its mean over time. `error` is E|ŝ_k − s_k|².
    """

    length: int
    signal_energy: Floats
    noise_energy: Floats
    gain: Floats
    error: Floats

    def within(self, passband: Mask, floor: float) -> "AppliedGains":
        """With no signal outside the `passband`."""
        return AppliedGains(
            self.length,
            self.signal_energy * passband,
            self.noise_energy,
            np.where(passband, self.gain, floor),
            np.where(passband, self.error, floor**2 * self.noise_energy),
        )

    def for_each(self, channels: int) -> "AppliedGains":
        """With a group for each channel, also where one served them all."""
        parts = (self.signal_energy, self.noise_energy, self.gain, self.error)
        shape = (channels, self.length // 2 + 1)
        return AppliedGains(self.length, *(np.broadcast_to(part, shape) for part in parts))
