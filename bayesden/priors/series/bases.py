"""Three ways to cut a series into coefficients that can be shrunk one by one.

Each takes `copies` as (copies, series, samples): the data first, then perturbed copies of it that
go through the same steps. Its `guesses` learn σ_k² from the noisy coefficients; `shrink` takes it
from a pilot estimate of the signal. Nothing is transformed until one of them is called.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.gaussian.shrinkage import wiener_gain
from bayesden.priors.series.noise import SeriesNoise
from bayesden.spectral.bins import bin_energies, bin_weights, fast_length, mean_square
from bayesden.spectral.frames import Frames

# How far to smooth energies each way (frames, bins), and how many times the noise they must then
# exceed. The first suits a few strong coefficients, the second a diffuse spectrum.
_SMOOTHINGS = ((1, 0, 4.0), (3, 2, 1.6))
# A lone real coefficient, or bin of a long transform, counts from this many times the noise.
_STEP_THRESHOLD, _LINE_THRESHOLD = 11.0, 6.0
# Steps are looked for between means of up to 2^this samples.
_MOST_STEP_LEVELS = 10
# The flats' slope is measured over this fraction of the series.
_SLOPE_PARTS = 32
# The threshold for lines falls over the first rounds, and then holds while the fit settles.
_FALLING_ROUNDS, _SETTLING_ROUNDS = 5, 2
_LINE_MOMENTUM = 0.4


@dataclass(frozen=True)
class Shrunk:
    """An estimate for each copy, and what was done to the data's own coefficients."""

    signal: Floats
    # (series, bins): the mean gain over time, on the report's bins.
    gain: Floats
    # (series, samples) or (series, 1): the share of the noise that the gains let through.
    passed: Floats


class FrameBasis:
    """The short-time DFT at one frame length, with mirrored ends."""

    def __init__(self, copies: Floats, noise: SeriesNoise, length: int) -> None:
        self._frames = Frames(1.0, length)
        self._copies, self._shape = copies, copies.shape
        self._level, self._colour = noise.level, noise.colour(length, tapered=True)

    @property
    def guesses(self) -> list[Callable[[], Floats]]:
        return [partial(self._guess, *smoothing) for smoothing in _SMOOTHINGS]

    @cached_property
    def _spectra(self) -> Complexes:
        return self._analyse(self._copies)

    @cached_property
    def _noise(self) -> Floats:
        hops = self._mirrored(self._level).reshape(len(self._level), -1, self._frames.hop)
        levels = hops @ np.full(self._frames.hop, 1 / self._frames.length, hops.dtype)
        return (levels[:, 1:] + levels[:, :-1])[..., None] * self._colour[:, None]

    def _guess(self, frames: int, bins: int, threshold: float) -> Floats:
        ratios = bin_energies(self._spectra) / self._noise
        excess = _smooth(_smooth(ratios, frames, 2), bins, 3) - threshold
        return self._synthesise(wiener_gain(np.maximum(excess, 0, out=excess), threshold))

    def shrink(self, pilot: Floats, bins: int) -> Shrunk:
        gain = wiener_gain(bin_energies(self._analyse(pilot)), self._noise)
        length, hop = self._frames.length, self._frames.hop
        shares = (self._colour * bin_weights(length) / length).astype(gain.dtype)
        passed = (gain[0] @ shares[..., None])[..., 0]
        rise = np.sin(np.pi * (np.arange(hop, dtype=gain.dtype) + 0.5) / length) ** 2
        passed = passed[:, :-1, None] + np.diff(passed)[..., None] * rise
        return Shrunk(
            self._synthesise(gain),
            _resampled(gain[0].mean(axis=1), bins),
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


class StepBasis:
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
    def guesses(self) -> list[Callable[[], Floats]]:
        return [self._guess]

    @cached_property
    def _coefficients(self) -> tuple[Floats, list[Floats]]:
        return self._analyse(self._copies)

    def _guess(self) -> Floats:
        gains = [
            _sparse_gain(detail * detail, _STEP_THRESHOLD * self._noise_in(level))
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

    def _noise_in(self, level: int) -> Floats:
        span = 1 << level
        variance = self._level[:, span - 1 : -span]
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
    def guesses(self) -> list[Callable[[], Floats]]:
        return [lambda: self._fit[0]]

    def shrink(self, pilot: Floats, bins: int) -> Shrunk:
        signal, gain = self._fit
        passed = mean_square(gain * self._colour, self._length)[:, None].astype(gain.dtype)
        return Shrunk(signal, _resampled(gain, bins), passed)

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
            gain = _sparse_gain(energies, least * headroom ** max(0, 1 - turn / _FALLING_ROUNDS))
            spectra *= gain
            estimate, before = np.fft.irfft(spectra, length, norm="ortho"), estimate
            filled = estimate + _LINE_MOMENTUM * (estimate - before) if turn else estimate.copy()
        return estimate[..., :count], gain[0]


def _sparse_gain(energies: Floats, threshold: Floats) -> Floats:
    """0 up to the threshold, then quickly 1: a coefficient is either noise or mostly signal."""
    ratios = energies / threshold
    np.clip(ratios, 1, 1e9, out=ratios)
    ratios *= ratios
    ratios -= 1
    return wiener_gain(ratios, 1.0)


def _smooth(values: Floats, reach: int, axis: int) -> Floats:
    """A weighted mean over `reach` neighbours each way."""
    if not reach:
        return values
    offsets = np.arange(-reach, reach + 1)
    weights = np.cos(np.pi / 2 * offsets / (reach + 1)) ** 2 / (reach + 1)
    widths = [(reach, reach) if each == axis else (0, 0) for each in range(values.ndim)]
    padded = np.moveaxis(np.pad(values, widths, "reflect"), axis, 0)
    count = values.shape[axis]
    total = padded[reach : reach + count] * float(weights[reach])
    for shift in range(reach):
        pair = padded[shift : shift + count] + padded[2 * reach - shift :][:count]
        pair *= float(weights[shift])
        total += pair
    return np.moveaxis(total, 0, axis)


def _resampled(gains: Floats, bins: int) -> Floats:
    """(series, bins) from 0 to Nyquist: between coarser gains, or the mean of finer ones."""
    places = np.linspace(0, gains.shape[1] - 1, bins)
    if gains.shape[1] <= bins:
        below = places.astype(int).clip(max=gains.shape[1] - 2)
        return gains[:, below] + np.diff(gains)[:, below] * (places - below)
    starts = np.append(0, np.ceil((places[1:] + places[:-1]) / 2).astype(int))
    return np.add.reduceat(gains, starts, axis=1) / np.diff(starts, append=gains.shape[1])
