"""From noisy series to their posterior means and variances, in two passes.

No one resolution suits all series. The first pass shrinks in every basis and mixes the results
into a pilot. The second takes σ_k² from the pilot, shrinks again, and mixes band by band.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.dsp.gaps import bridge_gaps
from bayesden.estimators.series.bases import FrameBasis, HaarBasis, LineBasis, SeriesNoise, Shrunk
from bayesden.estimators.series.gaps import noise_when_filled
from bayesden.estimators.series.mixing import PROBE_SIZE, Mix, mix_spectra, spectra_of

# A finer ladder gains under 0.1 dB.
_FRAME_LENGTHS = (8, 32, 128, 512, 2048, 8192)
# The energy that so many samples of unit noise exceed once in two million times.
_EVENT_LIMITS = {1: 25.3, 2: 29.0, 4: 34.8, 8: 44.3, 16: 60.2}
# Short series get more probes, up to this many, until they hold this many samples between them.
_MOST_PROBES, _PROBED_SAMPLES = 4, 1024
# A choice keeps this many candidates in each pass.
_FEW = 3
# The mean posterior variance is the noise's, times the share of a probe that comes through. This
# much of it lies where the gains were high, and the rest anywhere. One probe may find too little,
# so this is added, over the root of the samples.
_LOCAL_SHARE, _PROBE_ERROR, _LEAST_PASSED = 0.75, 0.45, 1e-4
# It is greater by this times the share of the rows that is missing, for what their stand-ins spoil.
_GAP_ERROR = 0.4


class Posterior(NamedTuple):
    # (series, samples): ŝ − x, and E(ŝ − s)².
    change: Floats
    variance: Floats


class Choice(NamedTuple):
    """What served one series best, for use on others like it at a fraction of the cost."""

    pilot: Mix
    result: Mix
    # The share of a probe that came through, over the mean gain.
    excess: Floats


def estimate(
    series: Floats, noise: SeriesNoise, choice: Choice | None = None
) -> tuple[Posterior, Callable[[], Choice]]:
    """`series` is (series, samples), about zero, in units of its noise; NaN marks gaps."""
    present, count = ~np.isnan(series), series.shape[1]
    probes = series[None][:0] if choice else _probes(noise, present)
    copies = np.concatenate([series[None], series + PROBE_SIZE * probes])
    copies = bridge_gaps(copies.reshape(-1, count)).reshape(copies.shape)
    with_fill = noise_when_filled(noise, present)
    bases: list[LineBasis | HaarBasis | FrameBasis] = [
        LineBasis(copies, noise, present),
        HaarBasis(copies, with_fill),
        *(FrameBasis(copies, with_fill, n) for n in _FRAME_LENGTHS if n <= max(count, 8)),
    ]

    def changes(signals: list[Floats]) -> Floats:
        stacked = np.stack(signals)
        stacked -= copies
        return stacked if present.all() else stacked * present

    tried = choice.pilot.candidates if choice else range(len(bases))
    pilots = [bases[at].pilot() for at in tried]
    first = choice.pilot if choice else Mix.overall(changes(pilots), probes)
    pilot = _weighted_sum(pilots, first.weights)
    del pilots

    # Filled gaps may mislead every transform, so with gaps one more candidate changes nothing.
    unchanged = Shrunk(copies, np.ones((1, 1), copies.dtype))
    tried = choice.result.candidates if choice else range(len(bases) + (not present.all()))
    shrunk = [bases[at].shrink(pilot) if at < len(bases) else unchanged for at in tried]
    spectra = spectra_of(changes([each.signal for each in shrunk]))
    second = choice.result if choice else Mix.by_band(spectra, probes)
    change, *probed = mix_spectra(spectra, second.weights)[..., :count]

    def mean(values: Floats) -> Floats:
        return np.broadcast_to(values, series.shape).mean(axis=1, where=present, keepdims=True)

    passed = _weighted_sum([each.passed for each in shrunk], second.weights) + _LEAST_PASSED
    if choice:
        excess = choice.excess
    else:
        through = 1 + mean(np.mean((probed - change) * probes, 0) / noise.level) / PROBE_SIZE
        excess = np.maximum(through, 0) / mean(passed)
    variance = excess * (_LOCAL_SHARE * passed + (1 - _LOCAL_SHARE) * mean(passed))
    variance = variance + _PROBE_ERROR / np.sqrt(present.sum(1, change.dtype, keepdims=True))
    variance *= 1 + _GAP_ERROR * (1 - present.mean(axis=1, keepdims=True))
    events = _too_large_for_noise(change * present, noise)
    change[events] = 0
    posterior = Posterior(change, np.maximum(variance.clip(0, 1), events) * noise.level)
    return posterior, lambda: choice or Choice(first.few(_FEW), second.few(_FEW), excess)


def _weighted_sum(candidates: list[Floats], weights: Floats) -> Floats:
    shares = weights.mean(axis=1).T[..., None].astype(candidates[0].dtype)
    return reduce(np.add, map(np.multiply, candidates, shares))


def _too_large_for_noise(change: Floats, noise: SeriesNoise) -> Mask:
    """Where the mix took out a rare spike or burst, which weighed too little in its risk."""
    energy, events = change * change / noise.level, np.zeros(change.shape, bool)
    for width, limit in _EVENT_LIMITS.items():
        rows, starts = np.divmod(np.flatnonzero(energy > limit), max(energy.shape[1], 1))
        events[rows[:, None], starts[:, None] + np.arange(width)] = True
        if noise.correlation.shape[1] > 1:
            # Sums of correlated noise stray further than the limits.
            break
        # What a narrow window explained must not set off the wider ones.
        energy[rows, starts] = width
        energy = energy[:, width:] + energy[:, :-width]
    return events


def _probes(noise: SeriesNoise, present: Mask) -> Floats:
    """(probes, series, samples) with the noise's covariance; the same on every run."""
    count = present.shape[1]
    shape = (int(np.clip(_PROBED_SAMPLES // count, 1, _MOST_PROBES)), 1, count)
    signs = (np.random.default_rng(0).integers(0, 2, shape) * 2 - 1).astype(noise.level.dtype)
    if noise.correlation.shape[1] > 1:
        signs = np.fft.irfft(np.fft.rfft(signs) * np.sqrt(noise.colour(count, False)), count)
        # The correlation is that of successive readings, however far apart they lie.
        signs = np.take_along_axis(signs, np.cumsum(present, axis=1)[None] - 1, axis=2)
    return signs * np.sqrt(noise.level)
