"""From noisy series to their posterior means and variances, in two passes.

No one resolution suits all series. The first pass shrinks in every basis and mixes the results
into a pilot. The second takes σ_k² from the pilot, shrinks again, and mixes band by band.
"""

from dataclasses import dataclass

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.priors.series.bases import FrameBasis, StepBasis, shrink_lines
from bayesden.priors.series.mixing import PROBE_SIZE, mix_by_band, mix_weights
from bayesden.priors.series.noise import SeriesNoise
from bayesden.spectral.gaps import bridge_gaps

# Frame lengths go up from here by this factor; a finer ladder gains under 0.1 dB.
_SHORTEST_FRAME, _FRAME_RATIO = 8, 4
# Short series get more probes, up to this many, until they hold this many samples between them.
_MOST_PROBES, _PROBED_SAMPLES = 4, 4096
# A gap this many times longer than both its neighbours is a break, not a low sample rate.
_BREAK_RATIO = 4
# Under a known prior the error would be the noise that passed. Mixing rivals lowers it; signal too
# weak to be seen adds to it everywhere; and a short series learns its prior less well. Fitted so
# that ±1.96 sd covers about 95% of the true values.
_LOCAL_SHARE, _EVEN_SHARE, _UNSEEN_SHARE, _LEARNING_SAMPLES = 0.65, 0.04, 0.003, 100


@dataclass(frozen=True)
class Posterior:
    # (series, samples): ŝ − x, and E(ŝ − s)².
    change: Floats
    variance: Floats
    # (series, bins): the mean gain over time.
    gain: Floats


def estimate(series: Floats, noise: SeriesNoise, frequencies: Floats) -> Posterior:
    """`series` is (series, samples), about zero, in units of its noise; NaN marks gaps."""
    count = series.shape[1]
    present = ~np.isnan(series)
    probes = _probes(noise)
    copies = np.concatenate([series[None], series + PROBE_SIZE * probes])
    copies = bridge_gaps(copies.reshape(-1, count)).reshape(copies.shape)
    bridged_noise = noise if present.all() else _stretched(noise, present)

    def changes(estimates: list[Floats]) -> Floats:
        stacked = np.empty((len(estimates), *copies.shape), copies.dtype)
        for signal, change in zip(estimates, stacked, strict=True):
            np.subtract(signal, copies, out=change)
        return stacked if present.all() else stacked * present

    lines = shrink_lines(copies, present, noise, frequencies)
    steps = StepBasis(copies, bridged_noise)
    frames = [FrameBasis(copies, bridged_noise, length) for length in _frame_lengths(count)]
    guesses = [lines.signal, steps.first_guess()]
    guesses += [guess for basis in frames for guess in basis.first_guesses()]
    weights = mix_weights(changes(guesses), probes).astype(copies.dtype)
    pilot = sum(guess * weight[:, None] for guess, weight in zip(guesses, weights.T, strict=True))
    del guesses

    rivals = [lines, *(basis.shrink(pilot, frequencies) for basis in [steps, *frames])]
    final = changes([rival.signal for rival in rivals])
    change, weights = mix_by_band(final, probes, frequencies)
    gains = weights * np.stack([rival.gain for rival in rivals], axis=1)

    shares = gains.sum(axis=2) + 1e-9
    shares = (shares / shares.sum(axis=1, keepdims=True)).astype(copies.dtype).T[..., None]
    passed = sum(share * rival.passed for share, rival in zip(shares, rivals, strict=True))
    unseen = _UNSEEN_SHARE + _EVEN_SHARE * passed.mean(axis=1, keepdims=True)
    variance = (_LOCAL_SHARE * passed + unseen) * bridged_noise.level
    variance *= 1 + _LEARNING_SAMPLES / present.sum(axis=1, keepdims=True)
    return Posterior(change, np.minimum(variance, noise.level), gains.sum(axis=1))


def _frame_lengths(count: int) -> list[int]:
    lengths = [_SHORTEST_FRAME]
    while lengths[-1] * _FRAME_RATIO <= count:
        lengths.append(lengths[-1] * _FRAME_RATIO)
    return lengths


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
