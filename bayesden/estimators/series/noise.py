"""Noise whose level changes in time and whose colour does not, as each basis sees it."""

from dataclasses import dataclass

import numpy as np

from bayesden.arrays import Floats

# No bin is taken to be quieter than this, relative to the mean: ratios to it must stay finite.
_QUIETEST = 1e-9


@dataclass(frozen=True)
class SeriesNoise:
    # (series, samples): the variance of each sample.
    level: Floats
    # (series, lags): the autocorrelation, which is 1 at lag 0. White noise has only that lag.
    correlation: Floats

    def colour(self, length: int, tapered: bool) -> Floats:
        """(series, bins): the energies of unit noise in a frame, under a sine window or none."""
        lags = min(length, self.correlation.shape[1])
        if lags == 1:
            return np.ones((len(self.level), 1), self.level.dtype)
        lag = np.arange(lags) / length
        overlap = 1 - lag
        if tapered:
            overlap = overlap * np.cos(np.pi * lag) + np.sin(np.pi * lag) / np.pi
        energies = 2 * np.fft.rfft(self.correlation[:, :lags] * overlap, length).real - 1
        return np.maximum(energies, _QUIETEST).astype(self.level.dtype)

    def step_energy(self, span: int) -> Floats:
        """(series,): the energy of unit noise in a Haar detail of twice `span` samples."""

        def of_sum(count: int) -> Floats:
            near = self.correlation[:, :count]
            return 2 * near @ (count - np.arange(near.shape[1])) - count

        energy = (4 * of_sum(span) - of_sum(2 * span)) / (2 * span)
        return np.maximum(energy, _QUIETEST).astype(self.level.dtype)
