"""The hum's amplitudes, once its phase is known: means in which quiet moments weigh most.

Arrays end in (harmonics, frames), and are demodulated: turned back by the hum's phase. Each frame
then holds the amplitude plus the wanted signal, which here is the noise, and whose variance is
learned frame by frame.
"""

from typing import TypeVar

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.quantiles import quantile
from bayesden.gaussian.shrinkage import wiener_gain

Values = TypeVar("Values", Floats, Complexes)

# Overlapping frames share their noise, so this many count as one.
FRAMES_PER_DEGREE = 1.5
# Nothing is known better than this, relative to a channel's strongest harmonic.
TINY = 1e-9
# A variance is the mean over five frames. So that a moment of digital silence does not outweigh
# all the rest, it is at least this quantile of them all.
_NEARBY, _VARIANCE_FLOOR = np.full(5, 0.2), 0.1
# A harmonic is there if its mean's energy is this many times that of the mean's error.
_SIGNIFICANT = 14.0
# Next to the strongest harmonic, one this faint is only its leakage.
_FAINTEST = 1e-3
# An amplitude may follow changes over these many frames each way, if that predicts the frames
# left out of its mean this much better than the next longer reach does. The last goes twice,
# as each fit sharpens the weights.
_REACHES, _LEFT_OUT, _BETTER = (60, 20, 8, 8), 2, 0.85
# It is tried only if what a steady one leaves is correlated this much past those frames.
_LEAST_CORRELATION = 0.1


def smoothed(values: Values, kernel: Floats) -> Values:
    """Each row convolved with a kernel of odd length, with zeros beyond its ends."""
    count = values.shape[-1]
    # End to end, since one pass over all rows is far quicker than one for each.
    padded = np.zeros((*values.shape[:-1], count + len(kernel)), values.dtype)
    padded[..., :count] = values
    flat: Values = np.convolve(padded.ravel(), kernel.astype(values.dtype), "same")
    return flat.reshape(padded.shape)[..., :count]


def triangle(reach: int) -> Floats:
    return np.bartlett(2 * reach + 3)[1:-1]


def variances(energies: Floats, usable: Mask) -> Floats:
    shares = usable.astype(np.float32)
    local = smoothed(energies * shares, _NEARBY) / (smoothed(shares, _NEARBY) + TINY)
    # A missing frame is not a quiet one. Neighbours are too alike to be worth ranking them all.
    ranked = np.where(usable[..., ::2], local[..., ::2], 1)
    floor = quantile(ranked, _VARIANCE_FLOOR * float(shares.mean(axis=-1).max()))
    return np.maximum(local, np.maximum(floor[..., None], TINY), out=local)


def precisions(residuals: Complexes, usable: Mask) -> Floats:
    return usable / variances(bin_energies(residuals), usable)


def steady_amplitudes(values: Complexes, weights: Floats) -> tuple[Complexes, Floats]:
    """Each mean, or 0 where chance explains it, and the ratio of its energy to its error's."""
    mean = _mean(values, weights)
    ratio = bin_energies(mean) * weights.sum(axis=-1, keepdims=True) / FRAMES_PER_DEGREE
    return mean * wiener_gain(ratio, 1.0) * (ratio > _SIGNIFICANT), ratio[..., 0]


def quiet_weights(values: Complexes, usable: Mask) -> Floats:
    """Each frame's precision about a steady amplitude, by two rounds of EM."""
    weights = precisions(values, usable)
    for _ in range(2):
        weights = precisions(values - _mean(values, weights), usable)
    return weights


def moving_amplitudes(values: Complexes, usable: Mask, may_beat: bool) -> Complexes:
    """Each amplitude over time, as steady as its frames allow.

    A harmonic whose mean is 0 holds no hum, unless it `may_beat`.
    """
    weights = quiet_weights(values, usable)
    steady, _ = steady_amplitudes(values, weights)
    steady *= np.abs(steady) > _FAINTEST * np.abs(steady).max(axis=-2, keepdims=True)
    amplitudes = np.broadcast_to(steady, values.shape).copy()
    left, lag = (values - steady) * np.sqrt(weights), _LEFT_OUT + 1
    alike = np.vecdot(left[..., lag:], left[..., :-lag]).real
    moves = alike > _LEAST_CORRELATION * np.vecdot(left, left).real
    moves &= may_beat | (steady[..., 0] != 0)
    if moves.any():
        parts = (values, np.broadcast_to(usable, values.shape), weights, amplitudes)
        amplitudes[moves] = _cross_validated(*(part[moves] for part in parts))
    return amplitudes


def _cross_validated(
    values: Complexes, usable: Mask, weights: Floats, best: Complexes
) -> Complexes:
    """Ever quicker fits, each kept for the harmonics in which it predicts better than `best`."""

    def local_mean(kernel: Floats) -> Complexes:
        # One frame's worth of the steadier fit carries it through a loud or empty stretch.
        anchor = weights.mean(axis=-1, keepdims=True)
        total = smoothed(weights * values, kernel) + anchor * best
        return total / (smoothed(weights, kernel) + anchor)

    def loss(fit: Complexes) -> Floats:
        # In a logarithm, loud moments count no more than quiet ones.
        errors = smoothed(bin_energies(values - fit) * usable, _NEARBY)
        return np.log(errors + TINY).mean(axis=-1, keepdims=True, where=usable)

    least = loss(best)
    for reach in _REACHES:
        held_out = loss(local_mean(triangle(reach) * (abs(np.r_[-reach : reach + 1]) > _LEFT_OUT)))
        if (better := held_out < least + np.log(_BETTER)).any():
            best = np.where(better, local_mean(triangle(reach)), best)
            least = np.where(better, held_out, least)
            weights = precisions(values - best, usable)
    return best


def _mean(values: Complexes, weights: Floats) -> Complexes:
    return (np.vecdot(weights, values) / (weights.sum(axis=-1) + TINY))[..., None]
