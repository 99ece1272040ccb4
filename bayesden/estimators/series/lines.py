"""The basis for tones, seasons and smooth trends."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.dsp.bins import bin_energies, fast_length, mean_square
from bayesden.estimators.series.bases import Shrunk, resampled, sparse_gain
from bayesden.estimators.series.noise import SeriesNoise

# A lone bin counts from this many times the noise.
_LINE_THRESHOLD = 6.0
# The threshold for lines falls over the first rounds, and then holds while the fit settles.
_FALLING_ROUNDS, _SETTLING_ROUNDS = 3, 2
_LINE_MOMENTUM = 0.4


class LineBasis:
    """One DFT of twice the series' length, in which tones and smooth trends are a few lines.

    Samples beyond the ends and in gaps are unknown. As in EM, each round fills them with the last
    estimate, so that a tone runs on through them and its line stays narrow. It is its own pilot.
    """

    def __init__(self, copies: Floats, noise: SeriesNoise, present: Mask) -> None:
        self._copies, self._present = copies, present
        self._length = fast_length(2 * copies.shape[2])
        self._level, self._colour = noise.level, noise.colour(self._length, tapered=False)

    @property
    def pilots(self) -> list[Callable[[], Floats]]:
        return [lambda: self._fit[0]]

    def shrink(self, pilot: Floats, bins: int) -> Shrunk:
        signal, gain = self._fit
        passed = mean_square(gain * self._colour, self._length)[:, None].astype(gain.dtype)
        return Shrunk(signal, resampled(gain, bins), passed)

    @cached_property
    def _fit(self) -> tuple[Floats, Floats]:
        count, length = self._copies.shape[2], self._length
        least = self._colour * self._level.mean(axis=1, keepdims=True)
        least *= _LINE_THRESHOLD * self._present.mean(axis=1, keepdims=True)
        filled = estimate = np.zeros((*self._copies.shape[:2], length), self._copies.dtype)
        for turn in range(_FALLING_ROUNDS + _SETTLING_ROUNDS):
            np.copyto(filled[..., :count], self._copies, where=self._present)
            spectra = np.fft.rfft(filled, norm="ortho")
            energies = bin_energies(spectra)
            if turn == 0:
                headroom = np.maximum((energies / least).max(axis=2, keepdims=True) / 4, 1)
            gain = sparse_gain(energies, least * headroom ** max(0, 1 - turn / _FALLING_ROUNDS))
            spectra *= gain
            estimate, before = np.fft.irfft(spectra, length, norm="ortho"), estimate
            filled = estimate + _LINE_MOMENTUM * (estimate - before) if turn else estimate.copy()
        return estimate[..., :count], gain[0]
