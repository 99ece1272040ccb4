"""The hum's amplitudes, once its phase is known: means in which quiet moments weigh most.

Arrays end in (harmonics, frames), in single precision. In each frame a harmonic holds its
amplitude plus the wanted signal, which here is the noise, with a variance that is learned frame
by frame.
"""

from typing import TypeVar

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.gaussian.shrinkage import wiener_gain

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
# left out of its mean this much better than the next longer reach does. The last goes twice,
# as each fit sharpens the weights.
_REACHES, _LEFT_OUT, _BETTER = (60, 20, 8, 8), 2, 0.85
# It cannot do so unless what a steady one leaves is correlated this much past those frames.
_LEAST_CORRELATION = 0.1


def moving_sum(values: Values, reach: int, times: int = 1) -> Values:
    """Over `reach` frames each way, as far as there are any; and that so many `times` over.

    Running totals would lose the quiet frames beside loud ones, so this doubles its runs instead.
    """
    count, margin = values.shape[-1], reach * times
    rows = values.size // count
    # End to end with zeros between, since one pass over all rows is far quicker than one for each.
    flat = np.zeros(rows * (count + margin) + 2 * margin, values.dtype)
    flat[margin : len(flat) - margin].reshape(rows, -1)[:, :count] = values.reshape(rows, -1)
    for _ in range(times):
        runs, total, taken = flat, flat[: len(flat) - 2 * reach], 1
        for power in range(1, (2 * reach).bit_length()):
            half = 1 << power - 1
            runs = runs[:-half] + runs[half:]
            if 2 * reach >> power & 1:
                total = total + runs[taken : taken + len(total)]
                taken += 2 * half
        flat = total
    return flat.reshape(*values.shape[:-1], -1)[..., :count]


def variances(energies: Floats, usable: Mask) -> Floats:
    """Of each frame, from the energies of lines that are scaled to a peak of about 1."""
    shares = usable.astype(np.float32)
    counts = np.maximum(moving_sum(shares, _VARIANCE_REACH), 1)
    is_whole = usable.all()
    local = moving_sum(energies if is_whole else energies * shares, _VARIANCE_REACH) / counts
    # A missing frame is not a quiet one.
    ranked = local if is_whole else np.where(usable, local, np.inf)
    # Neighbours are too alike to be worth ranking them all.
    rank = int(_VARIANCE_FLOOR * shares[..., ::2].sum(axis=-1).max())
    floor = np.partition(ranked[..., ::2], rank)[..., rank, None]
    return np.maximum(local, np.minimum(np.maximum(floor, TINY), 1), out=local)


def precisions(energies: Floats, usable: Mask, least: Floats | float = 0.0) -> Floats:
    """The inverse of each variance with `least` added, and 0 for the frames that are not usable."""
    return usable.astype(np.float32) / (variances(energies, usable) + least)


def steady_amplitudes(lines: Complexes, weights: Floats) -> tuple[Complexes, Floats]:
    """The mean of each line, or 0 where chance explains it, and its ratio to its error's energy."""
    mean, precision = _mean(lines, weights)
    ratio = bin_energies(mean) * precision / FRAMES_PER_DEGREE
    return mean * wiener_gain(ratio, 1.0) * (ratio > _SIGNIFICANT), ratio[..., 0]


def quiet_weights(lines: Complexes, usable: Mask, weights: Floats, doubt: float = 0.0) -> Floats:
    """Each frame's precision about a steady amplitude, by two rounds of EM from `weights`.

    No variance is less than the share `doubt` of that amplitude's energy.
    """
    for _ in range(2):
        mean, _ = _mean(lines, weights)
        weights = precisions(bin_energies(lines - mean), usable, doubt * bin_energies(mean))
    return weights


def moving_amplitudes(lines: Complexes, usable: Mask, may_beat: bool) -> Complexes:
    """Each line's amplitude over time, as steady as its frames allow.

    One whose mean is 0 holds no hum, unless it `may_beat`.
    """
    weights = quiet_weights(lines, usable, precisions(bin_energies(lines), usable))
    steady, _ = steady_amplitudes(lines, weights)
    steady *= np.abs(steady) > _FAINTEST * np.abs(steady).max(axis=-2, keepdims=True)
    amplitudes = np.broadcast_to(steady, lines.shape).copy()
    left = (lines - steady) * np.sqrt(weights)
    lag = _LEFT_OUT + 1
    alike = np.vecdot(left[..., lag:], left[..., :-lag]).real
    moves = alike > _LEAST_CORRELATION * np.vecdot(left, left).real
    moves &= may_beat | (steady[..., 0] != 0)
    if moves.any():
        parts = (lines, np.broadcast_to(usable, lines.shape), weights, amplitudes)
        amplitudes[moves] = _followed(*(part[moves] for part in parts))
    return amplitudes


def _followed(lines: Complexes, usable: Mask, weights: Floats, best: Complexes) -> Complexes:
    """Ever quicker fits, each kept for the lines in which it predicts better than `best`."""
    least = _surprise(lines - best, usable)
    for reach in _REACHES:
        # One frame's worth of the steadier fit carries the mean through a loud or empty stretch.
        anchor = weights.mean(axis=-1, keepdims=True) + TINY
        total, total_beside = _tapered_sums(weights * lines, reach, anchor * best)
        precision, precision_beside = _tapered_sums(weights, reach, anchor)
        surprise = _surprise(lines - total_beside * (1 / precision_beside), usable)
        better = surprise < least + np.log(_BETTER)
        if better.any():
            best = np.where(better, total * (1 / precision), best)
            least = np.where(better, surprise, least)
            weights = precisions(bin_energies(lines - best), usable)
    return best


def _mean(lines: Complexes, weights: Floats) -> tuple[Complexes, Floats]:
    precision = weights.sum(axis=-1, keepdims=True) + TINY
    return np.vecdot(weights, lines)[..., None] / precision, precision


def _tapered_sums(values: Values, reach: int, anchor: Values) -> tuple[Values, Values]:
    """`anchor` plus the sum under a triangle of height 1; and that without the frames left out."""
    total = moving_sum(values, reach // 2, times=2) * (1 / (reach + 1)) + anchor
    tip = moving_sum(values, _LEFT_OUT // 2, times=2)
    own = (reach - _LEFT_OUT) * moving_sum(values, _LEFT_OUT) + tip
    return total, total - own * (1 / (reach + 1))


def _surprise(errors: Complexes, usable: Mask) -> Floats:
    """The mean logarithm of their energy, in which loud moments count no more than quiet ones."""
    local = np.maximum(moving_sum(bin_energies(errors) * usable, _VARIANCE_REACH), TINY)
    frames = np.maximum(usable.sum(axis=-1, keepdims=True), 1)
    return (np.log(local) * usable).sum(axis=-1, keepdims=True) / frames
