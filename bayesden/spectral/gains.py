"""The record of what was done to each bin."""

from dataclasses import dataclass

from bayesden.arrays import Floats


@dataclass(frozen=True)
class AppliedGains:
    """Arrays of (groups, length // 2 + 1): one group for linked channels, else one for each.

    Where the gain changes in time, each is its mean over time. `error` is E|ŝ_k − s_k|².
    """

    length: int
    signal_energy: Floats
    noise_energy: Floats
    gain: Floats
    error: Floats
