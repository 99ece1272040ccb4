"""The bins of a real signal's unitary DFT, and the units of their energies."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats


def bin_frequencies(length: int, rate: float) -> Floats:
    return np.arange(length // 2 + 1) * rate / length


def bin_weights(length: int) -> Floats:
    """c_k: how many of the `length` complex bins each `rfft` bin stands for."""
    weights = np.full(length // 2 + 1, 2.0)
    weights[0] = 1
    if length % 2 == 0:
        weights[-1] = 1
    return weights


def mean_square(energies: Floats, length: int) -> Floats:
    """The power (1/N) Σ c_k σ_k² of a signal whose bins, on the last axis, hold `energies`."""
    return energies @ bin_weights(length) / length


def bin_energies(spectra: Complexes) -> Floats:
    energies = np.square(spectra.real)
    energies += np.square(spectra.imag)
    return energies


@lru_cache
def fast_length(at_least: float) -> int:
    """The shortest even transform length of the form 2^a·3^b·5^c, with small b and c."""
    needed = max(2, int(np.ceil(at_least)))
    return min(
        odd << max(1, ((needed - 1) // odd).bit_length()) for odd in (1, 3, 5, 9, 15, 25, 45)
    )


class Spectrum(NamedTuple):
    """Energies per unitary DFT bin as a function of frequency, linear between its points.

    `energies` is (groups, points): one group for all channels, or one for each.
    """

    frequencies: Floats
    energies: Floats

    @classmethod
    def white(cls, variances: Floats | float) -> "Spectrum":
        return cls(np.zeros(1), np.asarray(variances, dtype=float).reshape(-1, 1))

    def at(self, frequencies: Floats, outside: float | None = None) -> Floats:
        """(groups, frequencies). Past its ends it is `outside`, or else stays at the end value."""
        known, rows = self
        return np.array([np.interp(frequencies, known, row, outside, outside) for row in rows])
