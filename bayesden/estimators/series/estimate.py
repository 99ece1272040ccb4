"""From noisy series to their posterior means and variances, in two passes.

No one resolution suits all series. The first pass shrinks in every basis and mixes the results
into a pilot. The second takes σ_k² from the pilot, shrinks again, and mixes band by band.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.estimators.series.bases import Basis, Shrunk
from bayesden.estimators.series.gaps import filled, noise_when_filled
from bayesden.estimators.series.lines import LineBasis
from bayesden.estimators.series.mixing import PROBE_SIZE, Risk, mix_spectra, spectra_of, weights_at
from bayesden.estimators.series.noise import SeriesNoise
from bayesden.estimators.series.selection import Lengths, basis_of

# A choice keeps this many candidates in each pass.
_FEW = 3
# The energy that 1, 2, 4, 8 and 16 samples of unit noise exceed once in two million times.
_EVENT_LIMITS = (25.3, 29.0, 34.8, 44.3, 60.2)
# Short series get more probes, up to this many, until they hold this many samples between them.
_MOST_PROBES, _PROBED_SAMPLES = 4, 1024
# A gain g lets g² of the noise through and loses g(1 − g) in signal. A learned gain loses this
# much more, and errs by this many samples' worth of noise. Fitted so that ±1.96 sd covers 95%.
_LOST_SIGNAL, _LEARNING_SAMPLES = 1.3, 21


@dataclass(frozen=True)
class Choice:
    """Which first estimates make the pilot and which bases the result, with their weights."""

    lengths: Lengths
    pilots: tuple[list[int], Floats]
    bases: tuple[list[int], Floats]


class Posterior(NamedTuple):
    # (series, samples): ŝ − x, and E(ŝ − s)².
    change: Floats
    variance: Floats
    # (series, bins): the mean gain over time.
    gain: Floats


def estimate(
    series: Floats, noise: SeriesNoise, bins: int, lengths: Lengths
) -> tuple[Posterior, Callable[[], Choice]]:
    """`series` is (series, samples), about zero, in units of its noise; NaN marks gaps.

    The function that is returned picks the few bases that served a single series best.
    """
    probes = _probes(noise, series)
    candidates = _Candidates(
        np.concatenate([series[None], series + PROBE_SIZE * probes]), noise, lengths
    )
    pilots = [each() for each in candidates.pilots]
    first = Risk.overall(candidates.changes(pilots), probes)
    pilot = _mixed(pilots, first.best())
    del pilots
    shrunk = [basis.shrink(pilot, bins) for basis in candidates.bases]
    spectra = spectra_of(candidates.changes([each.signal for each in shrunk]))
    second = Risk.by_band(spectra, probes)

    def choose() -> Choice:
        return Choice(lengths, first.best_few(_FEW), second.best_few(_FEW))

    return candidates.posterior(shrunk, spectra, second.best()), choose


def estimate_with(choice: Choice, series: Floats, noise: SeriesNoise, bins: int) -> Posterior:
    """For a series like the one that made the `choice`, at a fraction of the cost."""
    candidates = _Candidates(series[None], noise, choice.lengths)
    pilot = _mixed([candidates.pilots[index]() for index in choice.pilots[0]], choice.pilots[1])
    shrunk = [candidates.bases[index].shrink(pilot, bins) for index in choice.bases[0]]
    spectra = spectra_of(candidates.changes([each.signal for each in shrunk]))
    return candidates.posterior(shrunk, spectra, choice.bases[1])


class _Candidates:
    def __init__(self, copies: Floats, noise: SeriesNoise, lengths: Lengths) -> None:
        count = copies.shape[2]
        self._present = ~np.isnan(copies[0])
        self._copies: Floats = filled(copies.reshape(-1, count)).reshape(copies.shape)
        self._noise = noise
        self._filled_noise = noise_when_filled(noise, self._present)
        self.bases: list[Basis] = [
            LineBasis(self._copies, noise, self._present),
            *(basis_of(length, self._copies, self._filled_noise) for length in lengths),
        ]
        self.pilots = [each for basis in self.bases for each in basis.pilots]

    def changes(self, estimates: list[Floats]) -> Floats:
        stacked: Floats = np.empty((len(estimates), *self._copies.shape), self._copies.dtype)
        for signal, change in zip(estimates, stacked, strict=True):
            np.subtract(signal, self._copies, out=change)
        return stacked if self._present.all() else stacked * self._present

    def posterior(self, shrunk: list[Shrunk], spectra: Complexes, weights: Floats) -> Posterior:
        change = mix_spectra(spectra[:, 0], weights, self._present.shape[1])
        gains = np.stack([each.gain for each in shrunk])
        gains *= weights_at(weights, gains.shape[2])
        gain = gains.sum(axis=0).clip(0, 1)
        # Readings that lie d places apart hold their noise in the lowest 1/d of the bins.
        spacing = np.mean(self._filled_noise.level / self._noise.level, 1, where=self._present)
        noise = np.linspace(0, 1, gain.shape[1]) * spacing[:, None] <= 1
        noise = noise * self._noise.colour(2 * gain.shape[1] - 2, tapered=True)
        noise /= noise.sum(axis=1, keepdims=True)
        shares = (gains * noise).sum(axis=2, keepdims=True).astype(change.dtype)
        parts = (s * _unit_mean(each.passed) for s, each in zip(shares, shrunk, strict=True))
        passed = reduce(np.add, parts)
        lost = _LOST_SIGNAL * np.sum(gain * (1 - gain) * noise, axis=1, keepdims=True)
        learning = _LEARNING_SAMPLES / self._present.sum(axis=1, keepdims=True)
        # Half of what was lost lies where signal was seen, and half anywhere.
        variance = (passed**2 + lost * (_unit_mean(passed) + 1) / 2 + learning) * self._noise.level

        events = _too_large_for_noise(change * self._present, self._noise)
        change[events] = 0
        variance[events] = np.inf
        return Posterior(change, np.minimum(variance, self._noise.level), gain)


def _unit_mean(rows: Floats) -> Floats:
    return rows / (rows.mean(axis=1, keepdims=True) + 1e-9)


def _mixed(pilots: list[Floats], weights: Floats) -> Floats:
    shares = weights.astype(pilots[0].dtype).transpose(2, 0, 1)
    return reduce(np.add, (each * share for each, share in zip(pilots, shares, strict=True)))


def _too_large_for_noise(change: Floats, noise: SeriesNoise) -> Mask:
    """Where the mix took out a rare spike or burst, which weighed too little in its risk."""
    energy = change * change / noise.level
    events = np.zeros(change.shape, bool)
    # Sums of correlated noise stray further than these limits.
    for doublings, limit in enumerate(
        _EVENT_LIMITS[: 1 if noise.correlation.shape[1] > 1 else None]
    ):
        width = 1 << doublings
        if doublings:
            energy = energy[:, width // 2 :] + energy[:, : -(width // 2)]
        rows, starts = np.nonzero(energy > limit)
        places = starts[:, None] + np.arange(width)
        events[rows[:, None], places] = True
        # What a narrow window explained must not set off the wider ones.
        if len(rows):
            energy[rows, starts] = width
    return events


def _probes(noise: SeriesNoise, series: Floats) -> Floats:
    """(probes, series, samples) with the noise's covariance; the same on every run."""
    count = noise.level.shape[1]
    shape = (int(np.clip(_PROBED_SAMPLES // count, 1, _MOST_PROBES)), 1, count)
    signs = (np.random.default_rng(0).integers(0, 2, shape) * 2 - 1).astype(noise.level.dtype)
    if noise.correlation.shape[1] > 1:
        signs = np.fft.irfft(np.fft.rfft(signs) * np.sqrt(noise.colour(count, False)), count)
        # The correlation is that of successive readings, however far apart they lie.
        signs = np.take_along_axis(signs, np.cumsum(~np.isnan(series), axis=1)[None] - 1, axis=2)
    return signs * np.sqrt(noise.level)
