"""From noisy series to their posterior means and variances, in two passes.

No one resolution suits all series. The first pass shrinks in every basis and mixes the results
into a pilot. The second takes σ_k² from the pilot, shrinks again, and mixes band by band.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.gaps import bridge_gaps
from bayesden.estimators.series.bases import Basis, Shrunk
from bayesden.estimators.series.lines import LineBasis
from bayesden.estimators.series.mixing import PROBE_SIZE, Risk, mix_spectra, spectra_of, weights_at
from bayesden.estimators.series.noise import SeriesNoise
from bayesden.estimators.series.shortlist import Lengths, basis_of

# A choice keeps this many rivals in each pass.
_FEW = 3
# The energy that 1, 2, 4, 8 and 16 samples of unit noise exceed once in two million times.
_EVENT_LIMITS = (25.3, 29.0, 34.8, 44.3, 60.2)
# Short series get more probes, up to this many, until they hold this many samples between them.
_MOST_PROBES, _PROBED_SAMPLES = 4, 1024
# A gap this many times longer than both its neighbours is a break, not a low sample rate.
_BREAK_RATIO = 4
# A gain g lets g² of the noise through and loses g(1 − g) in signal. A learned gain loses this
# much more, and errs by this many samples' worth of noise. Fitted so that ±1.96 sd covers 95%.
_LOST_SIGNAL, _LEARNING_SAMPLES = 1.3, 25


@dataclass(frozen=True)
class Choice:
    """Which guesses make the pilot and which bases the result, with their weights."""

    lengths: Lengths
    guesses: tuple[list[int], Floats]
    bases: tuple[list[int], Floats]


@dataclass(frozen=True)
class Posterior:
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
    probes = _probes(noise)
    rivals = _Rivals(np.concatenate([series[None], series + PROBE_SIZE * probes]), noise, lengths)
    guesses = [guess() for guess in rivals.guesses]
    first = Risk.overall(rivals.changes(guesses), probes)
    pilot = _mixed(guesses, first.best())
    del guesses
    shrunk = [basis.shrink(pilot, bins) for basis in rivals.bases]
    spectra = spectra_of(rivals.changes([each.signal for each in shrunk]))
    second = Risk.by_band(spectra, probes)

    def choose() -> Choice:
        return Choice(lengths, first.best_few(_FEW), second.best_few(_FEW))

    return rivals.posterior(shrunk, spectra, second.best()), choose


def estimate_with(choice: Choice, series: Floats, noise: SeriesNoise, bins: int) -> Posterior:
    """For a series like the one that made the `choice`, at a fraction of the cost."""
    rivals = _Rivals(series[None], noise, choice.lengths)
    pilot = _mixed([rivals.guesses[index]() for index in choice.guesses[0]], choice.guesses[1])
    shrunk = [rivals.bases[index].shrink(pilot, bins) for index in choice.bases[0]]
    spectra = spectra_of(rivals.changes([each.signal for each in shrunk]))
    return rivals.posterior(shrunk, spectra, choice.bases[1])


class _Rivals:
    def __init__(self, copies: Floats, noise: SeriesNoise, lengths: Lengths) -> None:
        count = copies.shape[2]
        self._present = ~np.isnan(copies[0])
        self._copies: Floats = bridge_gaps(copies.reshape(-1, count)).reshape(copies.shape)
        self._noise = noise
        self._bridged_noise = noise if self._present.all() else _stretched(noise, self._present)
        self.bases: list[Basis] = [
            LineBasis(self._copies, noise, self._present),
            *(basis_of(length, self._copies, self._bridged_noise) for length in lengths),
        ]
        self.guesses = [guess for basis in self.bases for guess in basis.guesses]

    def changes(self, estimates: list[Floats]) -> Floats:
        stacked: Floats = np.empty((len(estimates), *self._copies.shape), self._copies.dtype)
        for signal, change in zip(estimates, stacked, strict=True):
            np.subtract(signal, self._copies, out=change)
        return stacked if self._present.all() else stacked * self._present

    def posterior(self, shrunk: list[Shrunk], spectra: Complexes, weights: Floats) -> Posterior:
        change = mix_spectra(spectra[:, 0], weights, self._present.shape[1])
        gains = np.stack([each.gain for each in shrunk])
        gains *= weights_at(weights, gains.shape[2])
        shares = gains.sum(axis=2, keepdims=True) + 1e-9
        shares = (shares / shares.sum(axis=0)).astype(change.dtype)
        passed = sum(share * each.passed for share, each in zip(shares, shrunk, strict=True))
        gain = gains.sum(axis=0).clip(0, 1)
        lost = _LOST_SIGNAL * np.mean(gain * (1 - gain), axis=1, keepdims=True)
        # Half of what was lost lies where signal was seen, and half anywhere.
        seen = passed / (np.mean(passed, axis=1, keepdims=True) + 1e-9)
        learning = _LEARNING_SAMPLES / self._present.sum(axis=1, keepdims=True)
        variance = (passed**2 + lost * (seen + 1) / 2 + learning) * self._bridged_noise.level

        events = _too_large_for_noise(change * self._present, self._noise)
        change[events] = 0
        variance[events] = np.inf
        return Posterior(change, np.minimum(variance, self._noise.level), gain)


def _mixed(guesses: list[Floats], weights: Floats) -> Floats:
    shares = weights.astype(guesses[0].dtype).transpose(2, 0, 1)
    return reduce(np.add, (guess * share for guess, share in zip(guesses, shares, strict=True)))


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


def _probes(noise: SeriesNoise) -> Floats:
    """(probes, series, samples) with the noise's covariance; the same on every run."""
    count = noise.level.shape[1]
    shape = (int(np.clip(_PROBED_SAMPLES // count, 1, _MOST_PROBES)), 1, count)
    signs = (np.random.default_rng(0).integers(0, 2, shape) * 2 - 1).astype(noise.level.dtype)
    if noise.correlation.shape[1] > 1:
        signs = np.fft.irfft(np.fft.rfft(signs) * np.sqrt(noise.colour(count, False)), count)
    return signs * np.sqrt(noise.level)


def _stretched(noise: SeriesNoise, present: Mask) -> SeriesNoise:
    """A sample that is bridged over d places carries d times the noise into the low bins."""
    level = noise.level.copy()
    for row, mask in zip(level, present, strict=True):
        times = np.flatnonzero(mask)
        spacings = np.diff(times)
        around = np.pad(spacings, 1, constant_values=1)
        usual = np.minimum(spacings, _BREAK_RATIO * np.maximum(around[:-2], around[2:]))
        row[times[0] : times[-1]] *= np.repeat(usual, spacings)
    return SeriesNoise(level, noise.correlation)
