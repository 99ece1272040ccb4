"""Whether a tracked set of harmonics is hum, and not a note, another tone or chance."""

import numpy as np

from bayesden.arrays import Complexes, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.quantiles import quantile
from bayesden.repair.hum.amplitudes import TINY, quiet_weights, smoothed, steady_amplitudes
from bayesden.repair.hum.track import Track, span_of

MAINS = (50.0, 60.0)
# Mains lies within this many Hz of its name, as the nearest notes are 1 Hz away. Another tone may
# use this share of the span that was searched. Both hold for this share of the time.
_MAINS_TOLERANCE, _SPAN_SHARE, _WITHIN_SHARE = 0.75, 0.95, 0.9
# Hum lasts this long without a break, or for this share of a shorter signal; notes seldom do.
SHORTEST_SECONDS, _SHORTEST_SHARE = 3.0, 0.8
# A harmonic's energy must be this many times that of its error.
_PROMINENCE = 60.0
# Over about half a second, its weaker moments reach this share of its stronger ones.
_STEADINESS, _HALF_SECOND = 0.45, np.ones(13)
# Sidebands between these many cycles a frame (0.5 and 4 Hz) tell of a repeated note, if they stand
# this far above what lies further out, and hold this share of the harmonic's energy.
_SLOWEST_RHYTHM, _FASTEST_RHYTHM, _SIDEBAND_RATIO, _SIDEBAND_SHARE = 0.02, 0.16, 8.0, 0.02
# Hum has one of these lowest harmonics, and not only multiples of the third or a higher one.
_LOWEST_ORDERS, _WIDEST_SPACING = 5, 2


def is_hum(track: Track, values: Complexes, usable: Mask) -> bool:
    """For one channel's harmonics."""
    comb, on = track.comb, track.on
    tolerance = _MAINS_TOLERANCE if comb.frequency in MAINS else _SPAN_SHARE * span_of(comb)
    if quantile(np.abs(track.frequencies - comb.frequency), _WITHIN_SHARE) > tolerance:
        return False
    longest = np.diff(np.flatnonzero(np.diff(on, prepend=False, append=False)))[::2].max()
    needed = min(SHORTEST_SECONDS * track.frame_rate, _SHORTEST_SHARE * len(on))
    if longest < needed or np.count_nonzero(usable & on) < _SHORTEST_SHARE * needed:
        return False
    values = track.demodulate(comb, values)
    weights = quiet_weights(values, usable & on)
    local = abs(smoothed(weights * values, _HALF_SECOND)) / (smoothed(weights, _HALF_SECOND) + TINY)
    weak, strong = quantile(local[:, on], np.array([0.2, 0.8])).T
    clear = (steady_amplitudes(values, weights)[1] > _PROMINENCE) & (weak > _STEADINESS * strong)
    found = np.array(comb.orders)[clear & ~_has_rhythm((values * usable)[:, on])]
    return bool(
        len(found) and found[0] <= _LOWEST_ORDERS and np.gcd.reduce(found) <= _WIDEST_SPACING
    )


def _has_rhythm(values: Complexes) -> Mask:
    if values.shape[1] < 1 / _SLOWEST_RHYTHM:
        return np.zeros(len(values), bool)
    energies, distance = bin_energies(np.fft.fft(values)), np.abs(np.fft.fftfreq(values.shape[1]))
    sidebands = energies[:, (distance > _SLOWEST_RHYTHM) & (distance <= _FASTEST_RHYTHM)]
    further = energies[:, distance > _FASTEST_RHYTHM].mean(axis=1)
    return (sidebands.mean(axis=1) > _SIDEBAND_RATIO * further) & (
        sidebands.sum(axis=1) > _SIDEBAND_SHARE * energies[:, 0]
    )
