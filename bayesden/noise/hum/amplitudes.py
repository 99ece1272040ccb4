"""The hum's amplitudes, once its phase is known: means in which quiet moments weigh most.

Arrays are (channels, harmonics, frames). In each frame a harmonic holds its amplitude plus the
wanted signal, which here is the noise, with a variance that is learned frame by frame.
"""

from typing import TypeVar

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.gaussian.shrinkage import wiener_gain
from bayesden.spectral.bins import bin_energies

Values = TypeVar("Values", Floats, Complexes)

# Overlapping frames share their noise, so this many count as one.
FRAMES_PER_DEGREE = 1.5
# A variance is the mean over this many frames each way, and at least this quantile of them all.
_VARIANCE_REACH, _VARIANCE_FLOOR = 2, 0.1
# Nothing is known better than this, relative to a channel's strongest harmonic.
TINY = 1e-9
# A harmonic is there if its mean's energy is this many times that of the mean's error.
_SIGNIFICANT = 14.0
# Next to the strongest harmonic, one this faint is only its leakage.
_FAINTEST = 1e-3
# An amplitude may follow changes over these many frames each way, if that predicts the frames
# left out of its mean this much better than the next longer reach does.
_REACHES, _LEFT_OUT, _BETTER = (60, 20, 8), 2, 0.85


def moving_sum(values: Values, reach: int) -> Values:
    """Over `reach` frames each way, as far as there are any."""
    count = values.shape[-1]
    totals = np.zeros((*values.shape[:-1], count + 2 * reach + 1), values.dtype)
    np.cumsum(values, axis=-1, out=totals[..., reach + 1 : reach + 1 + count])
    totals[..., reach + 1 + count :] = totals[..., reach + count, None]
    return totals[..., 2 * reach + 1 :] - totals[..., :count]


def variances(residual: Complexes, usable: Mask) -> Floats:
    """Of each frame, for lines that are scaled to a peak of about 1."""
    counts = np.maximum(moving_sum(usable * 1.0, _VARIANCE_REACH), 1)
    local = moving_sum(bin_energies(residual) * usable, _VARIANCE_REACH) / counts
    # Channels lack different frames, and a missing frame is not a quiet one.
    ranked = np.where(usable, local, local.max(axis=2, keepdims=True))
    rank = int(_VARIANCE_FLOOR * usable.sum(axis=2).max())
    floor = np.partition(ranked, rank, axis=2)[..., rank, None]
    return np.maximum(local, np.maximum(floor, TINY))


def steady_amplitudes(lines: Complexes, weights: Floats) -> tuple[Complexes, Floats]:
    """The mean of each line, or 0 where chance explains it, and its ratio to its error's energy."""
    mean, precision = _mean(lines, weights)
    ratio = bin_energies(mean) * precision / FRAMES_PER_DEGREE
    return mean * wiener_gain(ratio, 1.0) * (ratio > _SIGNIFICANT), ratio[..., 0]


def quiet_weights(lines: Complexes, usable: Mask, doubt: float = 0.0) -> Floats:
    """Each frame's precision about a steady amplitude, by two rounds of EM.

    No variance is less than the share `doubt` of that amplitude's energy.
    """
    weights = usable / variances(lines, usable)
    for _ in range(2):
        mean, _ = _mean(lines, weights)
        weights = usable / (variances(lines - mean, usable) + doubt * bin_energies(mean))
    return weights


def moving_amplitudes(lines: Complexes, usable: Mask) -> Complexes:
    """Each line's amplitude over time, as steady as its frames allow."""
    weights = quiet_weights(lines, usable)
    steady, _ = steady_amplitudes(lines, weights)
    steady *= np.abs(steady) > _FAINTEST * np.abs(steady).max(axis=1, keepdims=True)
    amplitudes = np.broadcast_to(steady, lines.shape).copy()
    found = steady[..., 0] != 0
    if not found.any():
        return amplitudes

    # From here on, only the lines that are there, as the harmonics of one channel.
    usable = np.broadcast_to(usable, lines.shape)[found][None]
    lines, weights, best = lines[found][None], weights[found][None], amplitudes[found][None]
    least = bin_energies(lines - best)
    for reach in _REACHES:
        # One frame's worth of the steadier fit carries the mean through a loud or empty stretch.
        anchor = weights.mean(axis=2, keepdims=True) + TINY
        total = _tapered_sum(weights * lines, reach) + anchor * best
        precision = _tapered_sum(weights, reach) + anchor
        own = _own_share(weights * lines, reach), _own_share(weights, reach)
        missed = bin_energies(lines - (total - own[0]) / (precision - own[1]))
        fit = total / precision
        better = _typical_ratio(missed, least, usable) < _BETTER
        best, least = np.where(better, fit, best), np.where(better, missed, least)
        weights = usable / variances(lines - best, usable)
    amplitudes[found] = best[0]
    return amplitudes


def _mean(lines: Complexes, weights: Floats) -> tuple[Complexes, Floats]:
    precision = weights.sum(axis=2, keepdims=True) + TINY
    return (weights * lines).sum(axis=2, keepdims=True) / precision, precision


def _tapered_sum(values: Values, reach: int) -> Values:
    """Under a triangle of height 1."""
    return moving_sum(moving_sum(values, reach // 2), reach // 2) / (reach + 1)


def _own_share(values: Values, reach: int) -> Values:
    """The part of `_tapered_sum` that comes from a frame and those which overlap it."""
    count = values.shape[2]
    padded = np.pad(values, ((0, 0), (0, 0), (_LEFT_OUT, _LEFT_OUT)))
    frames, share = np.arange(count), np.zeros_like(values)
    for shift in range(-_LEFT_OUT, _LEFT_OUT + 1):
        first = np.maximum(frames + max(shift, 0) - reach // 2, 0)
        last = np.minimum(frames + min(shift, 0) + reach // 2, count - 1)
        share += padded[..., _LEFT_OUT + shift :][..., :count] * ((last - first + 1) / (reach + 1))
    return share


def _typical_ratio(errors: Floats, rivals: Floats, usable: Mask) -> Floats:
    """The geometric mean, so that loud moments count no more than quiet ones."""
    own, other = (moving_sum(e * usable, _VARIANCE_REACH).clip(TINY) for e in (errors, rivals))
    frames = np.maximum(usable.sum(axis=2, keepdims=True), 1)
    return np.exp((np.log(own / other) * usable).sum(axis=2, keepdims=True) / frames)
