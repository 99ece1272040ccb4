"""Three ways to cut a series into coefficients that are shrunk one by one.

Each is made from `copies` as (copies, series, samples): the data first, then perturbed copies of it
that go through the same steps. Its `pilot` learns σ_k² from the noisy coefficients, and `shrink`
takes σ_k² from a pilot estimate of the signal. Nothing is transformed until it is needed.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.bins import bin_energies, bin_weights, fast_length, mean_square
from bayesden.dsp.frames import Frames, sine_window
from bayesden.dsp.quantiles import quantile
from bayesden.gaussian.shrinkage import wiener_gain

# No bin is taken to be quieter than this, relative to the mean: ratios to it must stay finite.
_QUIETEST = 1e-9
# From so many times the noise a lone line counts, a lone step, and a mean of neighbouring cells.
_LINE_THRESHOLD, _STEP_THRESHOLD, _CELL_THRESHOLD = 5.5, 11.0, 2.5
# The threshold for lines falls over the first rounds, and then holds while the fit settles.
_FALLING_ROUNDS, _SETTLING_ROUNDS, _MOMENTUM = 3, 2, 0.4
# Steps are looked for between means of up to 2^this samples. The slope of the flats between them
# is measured over this fraction of the series, in about so many places.
_MOST_LEVELS, _SLOPE_PARTS, _SLOPE_PLACES = 10, 32, 4096
# That mean has binomial weights, over so many frames and bins each way.
_FRAME_REACH, _BIN_REACH = 2, 1


class SeriesNoise(NamedTuple):
    """Noise whose level changes in time and whose colour does not."""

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


class Shrunk(NamedTuple):
    signal: Floats
    # (series, samples) or (series, 1): the share of the data's noise that the gains let through.
    passed: Floats


class LineBasis:
    """One DFT of twice the series' length, in which tones and smooth trends are a few lines.

    Samples beyond the ends and in gaps are unknown. As in EM, each round fills them with the last
    estimate, so that a tone runs on through them and its line stays narrow. It is its own pilot.
    """

    def __init__(self, copies: Floats, noise: SeriesNoise, present: Mask) -> None:
        self._copies, self._noise, self._present = copies, noise, present

    def pilot(self) -> Floats:
        return self._fit.signal

    def shrink(self, pilot: Floats) -> Shrunk:
        return self._fit

    @cached_property
    def _fit(self) -> Shrunk:
        count = self._copies.shape[2]
        length = fast_length(2 * count)
        colour = self._noise.colour(length, tapered=False)
        least = colour * self._noise.level.mean(axis=1, keepdims=True)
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
            filled = estimate + _MOMENTUM * (estimate - before) if turn else estimate.copy()
        passed = mean_square(gain[0] * colour, length)[:, None].astype(gain.dtype)
        return Shrunk(estimate[..., :count], passed)


class HaarBasis:
    """Differences of ever longer sums, at every shift, which suit steps and spikes."""

    def __init__(self, copies: Floats, noise: SeriesNoise) -> None:
        self._copies, self._noise, self._count = copies, noise, copies.shape[2]
        levels = min(max(self._count.bit_length() - 2, 1), _MOST_LEVELS)
        self._spans, self._margin = [1 << level for level in range(levels)], 1 << levels

    def pilot(self) -> Floats:
        pairs = zip(self._coefficients[1], self._variances, strict=True)
        return self._synthesise([_sparse_gain(d * d, _STEP_THRESHOLD * v) for d, v in pairs])

    def shrink(self, pilot: Floats) -> Shrunk:
        pairs = zip(self._analyse(pilot)[1], self._variances, strict=True)
        gains = [wiener_gain(detail * detail, variance) for detail, variance in pairs]
        passed = np.ones((1, 1), pilot.dtype)
        # Each level holds half of the noise that the finer ones leave.
        for span, gain in zip(self._spans[::-1], gains[::-1], strict=True):
            passed = (passed + gain[0, :, self._margin - span :][:, : self._count]) / 2
        return Shrunk(self._synthesise(gains), passed)

    @cached_property
    def _tilt(self) -> Floats:
        """Taking out a straight line has tilted the flats between steps, so they are levelled."""
        copies, lag = self._copies, max(1, self._count // _SLOPE_PARTS)
        rises = (copies[..., lag:] - copies[..., :-lag])[..., :: 1 + self._count // _SLOPE_PLACES]
        times = np.arange(-self._count / 2, self._count / 2, dtype=copies.dtype)
        return quantile(rises, 0.5)[..., None] / lag * times

    @cached_property
    def _variances(self) -> list[Floats]:
        level, energy = _mirrored(self._noise.level, self._margin), self._noise.step_energy
        return [level[:, s - 1 : -s] * (2 * s * energy(s)[:, None]) for s in self._spans]

    @cached_property
    def _coefficients(self) -> tuple[Floats, list[Floats]]:
        return self._analyse(self._copies)

    def _analyse(self, copies: Floats) -> tuple[Floats, list[Floats]]:
        sums = _mirrored(copies - self._tilt, self._margin)
        details: list[Floats] = []
        for span in self._spans:
            details.append(sums[..., span:] - sums[..., :-span])
            sums = sums[..., span:] + sums[..., :-span]
        return sums, details

    def _synthesise(self, gains: list[Floats]) -> Floats:
        # Only samples that both shifts cover are kept, so the margin is used up on the way.
        sums, details = self._coefficients[0][..., 1:-1], self._coefficients[1]
        for span, detail, gain in zip(self._spans[::-1], details[::-1], gains[::-1], strict=True):
            detail = (detail * gain)[..., self._margin - 2 * span + 1 :][..., : sums.shape[2]]
            sums = (sums + detail)[..., :-span] + (sums - detail)[..., span:]
            sums *= 0.25
        return sums + self._tilt


class FrameBasis:
    """The short-time DFT at one frame length, which suits bursts, chirps and resonances."""

    def __init__(self, copies: Floats, noise: SeriesNoise, length: int) -> None:
        self._copies, self._noise, self._frames = copies, noise, Frames(1.0, length)

    def pilot(self) -> Floats:
        margins = ((0, 0), (0, 0), (_FRAME_REACH,) * 2, (_BIN_REACH,) * 2)
        sums = np.pad(bin_energies(self._spectra) / self._variances, margins, "reflect")
        for _ in range(2 * _FRAME_REACH):
            sums = sums[..., 1:, :] + sums[..., :-1, :]
        for _ in range(2 * _BIN_REACH):
            sums = sums[..., 1:] + sums[..., :-1]
        threshold = _CELL_THRESHOLD * 4 ** (_FRAME_REACH + _BIN_REACH)
        return self._synthesise(_sparse_gain(sums, threshold))

    def shrink(self, pilot: Floats) -> Shrunk:
        gain = wiener_gain(bin_energies(self._analyse(pilot)), self._variances)
        length, hop = self._frames.length, self._frames.hop
        shares = (self._noise.colour(length, True) * bin_weights(length) / length).astype(
            gain.dtype
        )
        passed = gain[0] @ shares[..., None]
        rise = sine_window(length)[:hop].astype(gain.dtype) ** 2
        passed = (passed[:, :-1] + np.diff(passed, axis=1) * rise).reshape(len(passed), -1)
        return Shrunk(self._synthesise(gain), passed[:, : pilot.shape[2]])

    @cached_property
    def _spectra(self) -> Complexes:
        return self._analyse(self._copies)

    @cached_property
    def _variances(self) -> Floats:
        hop, level = self._frames.hop, self._noise.level
        hops = _mirrored(level, hop, hop).reshape(len(level), -1, hop)
        halves = hops @ np.full((hop, 1), 0.5 / hop, hops.dtype)
        return (halves[:, 1:] + halves[:, :-1]) * self._noise.colour(2 * hop, True)[:, None]

    def _analyse(self, copies: Floats) -> Complexes:
        hop = self._frames.hop
        spectra = self._frames.analyse(_mirrored(copies.reshape(-1, copies.shape[2]), hop, hop))
        return spectra.reshape(*copies.shape[:2], *spectra.shape[1:])

    def _synthesise(self, gain: Floats) -> Floats:
        rows = self._frames.synthesise((self._spectra * gain).reshape(-1, *gain.shape[2:]))
        return rows.reshape(*gain.shape[:2], -1)[..., : self._copies.shape[2]]


def _mirrored(values: Floats, margin: int, multiple: int = 1) -> Floats:
    """With a `margin` at both ends of the last axis, and then on to a `multiple`."""
    ends = (margin, margin + -values.shape[-1] % multiple)
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [ends], "symmetric")


def _sparse_gain(energies: Floats, threshold: Floats | float) -> Floats:
    """0 up to the threshold, then quickly 1: a coefficient is either noise or mostly signal."""
    ratios = energies / threshold
    np.clip(ratios, 1, 1e9, out=ratios)
    ratios *= ratios
    ratios -= 1
    return wiener_gain(ratios, 1.0)
