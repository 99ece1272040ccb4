"""The basis for steps and spikes."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayesden.arrays import Floats
from bayesden.estimators.series.bases import Shrunk, count_significant, sparse_gain
from bayesden.estimators.series.noise import SeriesNoise
from bayesden.gaussian.shrinkage import wiener_gain

# A lone coefficient counts from this many times the noise.
_STEP_THRESHOLD = 11.0
# For `count_significant`, of real coefficients, which scatter more than complex ones.
_REAL_RANGE = (6, 12, 6.0246)
# Steps are looked for between means of up to 2^this samples.
_MOST_STEP_LEVELS = 10
# The flats' slope is measured over this fraction of the series.
_SLOPE_PARTS = 32


class HaarBasis:
    """Two-point DFTs of ever longer sums, at every shift: Haar's basis, which suits steps."""

    def __init__(self, copies: Floats, noise: SeriesNoise) -> None:
        self._count = copies.shape[2]
        self._levels = int(np.clip(self._count.bit_length() - 2, 1, _MOST_STEP_LEVELS))
        self._margin = 1 << self._levels
        # Taking out a straight line has tilted the flats between steps, so they are levelled.
        lag = max(1, self._count // _SLOPE_PARTS)
        rises = (copies[..., lag:] - copies[..., :-lag])[..., :: 1 + self._count // 4096]
        slope = np.median(rises, axis=2, keepdims=True) / lag
        self._tilt = slope * np.arange(-self._count / 2, self._count / 2, dtype=copies.dtype)
        self._copies, self._noise = copies - self._tilt, noise
        self._level = self._mirrored(noise.level[None])[0]

    @property
    def pilots(self) -> list[Callable[[], Floats]]:
        return [self._pilot]

    @cached_property
    def _coefficients(self) -> tuple[Floats, list[Floats]]:
        return self._analyse(self._copies)

    def significant(self) -> Floats:
        ratios = []
        for level, detail in enumerate(self._coefficients[1]):
            start = self._margin - (1 << level)
            own = slice(start, start + self._count, 1 << level)
            ratios.append(detail[0, :, own] ** 2 / self._noise_in(level, own))
        return count_significant(np.hstack(ratios), *_REAL_RANGE)

    def _pilot(self) -> Floats:
        gains = [
            sparse_gain(detail * detail, _STEP_THRESHOLD * self._noise_in(level))
            for level, detail in enumerate(self._coefficients[1])
        ]
        return self._synthesise(gains)

    def shrink(self, pilot: Floats, bins: int) -> Shrunk:
        gains = [
            wiener_gain(detail * detail, self._noise_in(level))
            for level, detail in enumerate(self._analyse(pilot - self._tilt)[1])
        ]
        # From the coarsest level up, each keeps its share of what the finer ones left to it.
        frequencies = np.linspace(0, 0.5, bins)
        mean_gain = np.ones((1, bins))
        passed = np.ones((1, 1), pilot.dtype)
        for level, gain in reversed(list(enumerate(gains))):
            start = self._margin - (1 << level)
            own = gain[0, :, start : start + self._count]
            low = np.cos(np.pi * frequencies * (1 << level)) ** 2
            mean_gain = low * mean_gain + (1 - low) * own.mean(axis=1, keepdims=True)
            passed = (passed + own) / 2
        return Shrunk(self._synthesise(gains), mean_gain, passed)

    def _noise_in(self, level: int, places: slice = slice(None)) -> Floats:
        span = 1 << level
        variance = self._level[:, span - 1 : -span][:, places]
        return variance * (self._noise.step_energy(span)[:, None] * 2 * span)

    def _mirrored(self, copies: Floats) -> Floats:
        return np.pad(copies, ((0, 0), (0, 0), (self._margin, self._margin)), "symmetric")

    def _analyse(self, copies: Floats) -> tuple[Floats, list[Floats]]:
        sums = self._mirrored(copies)
        details: list[Floats] = []
        for level in range(self._levels):
            earlier, later = sums[..., : -(1 << level)], sums[..., 1 << level :]
            details.append(later - earlier)
            sums = later + earlier
        return sums, details

    def _synthesise(self, gains: list[Floats]) -> Floats:
        sums, details = self._coefficients
        for level in reversed(range(self._levels)):
            span, detail = 1 << level, details[level] * gains[level]
            # Only samples that both shifts cover are kept, so the margin is used up on the way.
            start = self._margin - 2 * span + 1
            if level == self._levels - 1:
                sums = sums[..., start : start + self._count + 2 * span - 1]
            detail = detail[..., start : start + sums.shape[2]]
            sums = (sums + detail)[..., :-span] + (sums - detail)[..., span:]
            sums *= 0.25
        return sums + self._tilt
