"""The basis for bursts, chirps and resonances."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from bayesden.arrays import Complexes, Floats
from bayesden.dsp.bins import bin_energies, bin_weights
from bayesden.dsp.frames import Frames
from bayesden.estimators.series.bases import Shrunk, count_significant, resampled
from bayesden.estimators.series.noise import SeriesNoise
from bayesden.gaussian.shrinkage import wiener_gain

# How to smooth energies across frames and bins, as the distances of successive pairwise sums, and
# how many times the noise they must then exceed. The first suits a few strong coefficients, the
# second a diffuse spectrum.
_SMOOTHINGS = (((1, 1), (), 4.0), ((1, 2, 1, 2), (1, 1, 1, 1), 1.6))
# For `count_significant`, of complex coefficients.
_COMPLEX_RANGE = (3, 6, 3.0473)


class FrameBasis:
    """The short-time DFT at one frame length, with mirrored ends."""

    def __init__(self, copies: Floats, noise: SeriesNoise, length: int) -> None:
        self._frames = Frames(1.0, length)
        self._copies, self._shape = copies, copies.shape
        self._level, self._colour = noise.level, noise.colour(length, tapered=True)

    @property
    def pilots(self) -> list[Callable[[], Floats]]:
        return [partial(self._pilot, *smoothing) for smoothing in _SMOOTHINGS]

    @cached_property
    def _spectra(self) -> Complexes:
        return self._analyse(self._copies)

    @cached_property
    def _noise(self) -> Floats:
        hops = self._mirrored(self._level).reshape(len(self._level), -1, self._frames.hop)
        levels = hops @ np.full(self._frames.hop, 1 / self._frames.length, hops.dtype)
        return (levels[:, 1:] + levels[:, :-1])[..., None] * self._colour[:, None]

    @cached_property
    def _ratios(self) -> Floats:
        return bin_energies(self._spectra) / self._noise

    def significant(self) -> Floats:
        """(series,): about how many of the data's coefficients stand out from the noise."""
        return count_significant(self._ratios[0].reshape(self._shape[1], -1), *_COMPLEX_RANGE)

    def _pilot(self, frames: tuple[int, ...], bins: tuple[int, ...], threshold: float) -> Floats:
        sums = _neighbourhood_sums(self._ratios, frames, bins)
        threshold *= 2 ** len(frames + bins)
        sums -= threshold
        return self._synthesise(wiener_gain(sums.clip(0, np.inf, out=sums), threshold))

    def shrink(self, pilot: Floats, bins: int) -> Shrunk:
        gain = wiener_gain(bin_energies(self._analyse(pilot)), self._noise)
        length, hop = self._frames.length, self._frames.hop
        shares = (self._colour * bin_weights(length) / length).astype(gain.dtype)
        passed = (gain[0] @ shares[..., None])[..., 0]
        rise = np.sin(np.pi * (np.arange(hop, dtype=gain.dtype) + 0.5) / length) ** 2
        passed = passed[:, :-1, None] + np.diff(passed)[..., None] * rise
        return Shrunk(
            self._synthesise(gain),
            resampled(gain[0].mean(axis=1), bins),
            passed.reshape(len(passed), -1)[:, : self._shape[2]],
        )

    def _mirrored(self, rows: Floats) -> Floats:
        hop = self._frames.hop
        return np.pad(rows, ((0, 0), (hop, hop + -rows.shape[1] % hop)), "symmetric")

    def _analyse(self, copies: Floats) -> Complexes:
        spectra = self._frames.analyse(self._mirrored(copies.reshape(-1, self._shape[2])))
        return spectra.reshape(*self._shape[:2], *spectra.shape[1:])

    def _synthesise(self, gain: Floats) -> Floats:
        rows = self._frames.synthesise((self._spectra * gain).reshape(-1, *gain.shape[2:]))
        return rows.reshape(*self._shape[:2], -1)[..., : self._shape[2]]


def _neighbourhood_sums(values: Floats, frames: tuple[int, ...], bins: tuple[int, ...]) -> Floats:
    """Over the last two axes, with mirrored edges. Each distance adds a shifted copy."""
    across, up = sum(frames) // 2, sum(bins) // 2
    sums = np.pad(values, ((0, 0), (0, 0), (across, across), (up, up)), "reflect")
    for distance in frames:
        sums = sums[..., distance:, :] + sums[..., :-distance, :]
    for distance in bins:
        sums = sums[..., distance:] + sums[..., :-distance]
    return sums
