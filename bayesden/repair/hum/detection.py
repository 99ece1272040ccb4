"""Whether a tracked set of harmonics is hum, and not a note, another tone or chance."""

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.quantiles import quantile
from bayesden.repair.hum.amplitudes import (
    FRAMES_PER_DEGREE,
    TINY,
    moving_sum,
    precisions,
    quiet_weights,
    steady_amplitudes,
)
from bayesden.repair.hum.comb import LEAKAGE, Comb
from bayesden.repair.hum.search import span_of
from bayesden.repair.hum.track import Lines, Track, pooling

MAINS = (50.0, 60.0)
# Mains lies within this many Hz of its name, as the nearest notes are 1 Hz away. Another tone may
# use this share of the span that was searched. Both hold for this share of the time.
_MAINS_TOLERANCE, _SPAN_SHARE, _WITHIN_SHARE = 0.75, 0.95, 0.9
# It moves by less than this share of that a second. A track that joins up repeated notes swerves.
_MOST_SWERVE = 0.4
# Hum lasts this long without a break, or for this share of a shorter signal; notes seldom do.
SHORTEST_SECONDS, _SHORTEST_SHARE = 3.0, 0.8
# A harmonic must stand this far above the spectrum within so many cycles a frame (4 Hz) of it.
_PROMINENCE, _NEARBY = 60.0, 0.16
# Over about half a second, its weaker moments reach this share of its stronger ones.
_STEADINESS, _STEADY_REACH = 0.45, 6
# Sidebands from so many cycles a frame (0.5 Hz) out tell of a note, if they stand this far above
# what lies further out, and hold this share of the line's energy.
_SLOWEST_RHYTHM, _SIDEBAND_RATIO, _SIDEBAND_SHARE = 0.02, 8.0, 0.02
# Hum has one of these lowest harmonics, and not only multiples of the third or a higher one.
_LOWEST_ORDERS, _WIDEST_SPACING = 5, 2


def is_hum(lines: Lines, track: Track, quiet: float) -> bool:
    """`quiet` is the channel's amplitude in its quiet moments, in the lines' units."""
    if not _moves_like_hum(track, lines.comb):
        return False
    still, usable = lines.along(track.phase), lines.usable[:: pooling(lines.comb)] & track.on
    weights = quiet_weights(still, usable, precisions(bin_energies(still), usable))
    amplitudes, ratios = steady_amplitudes(still, weights)
    if not len(rows := np.flatnonzero(ratios > _PROMINENCE)):
        return False
    still, weights = still[rows], weights[rows]
    local = np.abs(moving_sum(weights * still, _STEADY_REACH))
    local /= np.maximum(moving_sum(weights, _STEADY_REACH), TINY)
    weak, strong = (quantile(local[:, track.on], share) for share in (0.2, 0.8))
    clear = (weak > _STEADINESS * strong) & (strong > LEAKAGE * quiet)
    clear &= ratios[rows] > _PROMINENCE * _around(still - amplitudes[rows], weights)
    clear &= ~_is_restruck((still * usable)[:, track.on])
    found = np.array(lines.comb.orders)[rows[clear]]
    return bool(
        len(found) and found[0] <= _LOWEST_ORDERS and np.gcd.reduce(found) <= _WIDEST_SPACING
    )


def _moves_like_hum(track: Track, comb: Comb) -> bool:
    frame_rate = comb.frame_rate / pooling(comb)
    tolerance = _MAINS_TOLERANCE if comb.frequency in MAINS else _SPAN_SHARE * span_of(comb)
    changes = np.flatnonzero(np.diff(track.on, prepend=False, append=False))
    longest = (changes[1::2] - changes[::2]).max()
    offsets = track.offsets(comb)[:: pooling(comb)]
    swerve = quantile(np.abs(np.gradient(offsets))[track.on], 0.5) * frame_rate
    return bool(
        longest >= min(SHORTEST_SECONDS * frame_rate, _SHORTEST_SHARE * len(track.on))
        and quantile(np.abs(offsets[track.on]), _WITHIN_SHARE) <= tolerance
        and swerve <= _MOST_SWERVE * tolerance
    )


def _is_restruck(still: Complexes) -> Mask:
    """A repeated note has sidebands at its own rhythm, which the signal further out lacks."""
    if still.shape[1] < 1 / _SLOWEST_RHYTHM:
        return np.zeros(len(still), bool)
    energies, distance = _spectrum(still)
    sidebands = energies[:, (distance > _SLOWEST_RHYTHM) & (distance <= _NEARBY)]
    further = energies[:, distance > _NEARBY].mean(axis=1)
    return (sidebands.mean(axis=1) > _SIDEBAND_RATIO * further) & (
        sidebands.sum(axis=1) > _SIDEBAND_SHARE * energies[:, 0]
    )


def _around(left: Complexes, weights: Floats) -> Floats:
    """The spectrum near each line, as a multiple of what its weights let one expect."""
    energies, distance = _spectrum(weights * left)
    expected = np.log(2) * FRAMES_PER_DEGREE * (weights.mean(axis=1) + TINY)
    return quantile(energies[:, distance <= _NEARBY], 0.5) / expected


def _spectrum(lines: Complexes) -> tuple[Floats, Floats]:
    """Each bin's energy, and its distance from the line in cycles a frame."""
    return bin_energies(np.fft.fft(lines, norm="ortho")), np.abs(np.fft.fftfreq(lines.shape[1]))
