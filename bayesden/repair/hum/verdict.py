"""Whether a tracked set of harmonics is mains hum, and not a note, a tone or chance."""

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.quantiles import quantile
from bayesden.repair.hum.amplitudes import FRAMES_PER_DEGREE, TINY, quiet_weights, steady_amplitudes
from bayesden.repair.hum.comb import LEAKAGE
from bayesden.repair.hum.sums import moving_sum
from bayesden.repair.hum.track import Lines, Track

# Hum lies within this many Hz of the mains, for this share of the time. The nearest notes of the
# scale are 1 Hz away or more.
_TOLERANCE, _WITHIN_SHARE = 0.75, 0.9
# Its frequency changes by less than this, in Hz/s. A track that joins up repeated notes swerves.
_MOST_SWERVE = 0.3
# Hum lasts this long without a break, or for this share of a shorter signal; notes seldom do.
SHORTEST_SECONDS, _SHORTEST_SHARE = 4.0, 0.8
# A harmonic must stand this far above the spectrum within this many Hz of it.
_PROMINENCE, _NEARBY = 60.0, 4.0
# Over about half a second, its weaker moments reach this share of its stronger ones.
_STEADINESS, _STEADY_REACH = 0.45, 6
# Sidebands from this many Hz out tell of a note, if they stand this far above what lies further
# out, and hold this share of the line's energy.
_SLOWEST_RHYTHM, _SIDEBAND_RATIO, _SIDEBAND_SHARE = 0.5, 8.0, 0.02
# Hum has one of these lowest harmonics, and not only multiples of the third or a higher one.
_LOWEST_ORDERS, _WIDEST_SPACING = 5, 2


def is_hum(lines: Lines, track: Track, quiet: Floats) -> bool:
    """`quiet` is each channel's amplitude in its quiet moments, in the lines' units."""
    frame_rate, usable = lines.frame_rate, lines.usable & track.on
    if not _moves_like_mains(track, frame_rate):
        return False
    still = lines.along(track.phase)
    weights = quiet_weights(still, usable, lines.weights * track.on)
    amplitudes, ratios = steady_amplitudes(still, weights)
    # No other line can be prominent. From here on these are the rows.
    channels, places = rows = np.nonzero(ratios > _PROMINENCE)
    if not len(places):
        return False
    inside, still, weights = (still * usable)[rows][:, track.on], still[rows], weights[rows]
    local = np.abs(moving_sum(weights * still, _STEADY_REACH))
    local /= np.maximum(moving_sum(weights, _STEADY_REACH), TINY)
    weak, strong = (quantile(local[:, track.on], share) for share in (0.2, 0.8))
    clear = (weak > _STEADINESS * strong) & (strong > LEAKAGE * quiet[channels])
    clear &= ratios[rows] > _PROMINENCE * _around(still - amplitudes[rows], weights, frame_rate)
    clear &= ~_restruck(inside, frame_rate)
    found = places[clear] + 1
    return bool(
        len(found) and found.min() <= _LOWEST_ORDERS and np.gcd.reduce(found) <= _WIDEST_SPACING
    )


def _moves_like_mains(track: Track, frame_rate: float) -> bool:
    changes = np.flatnonzero(np.diff(track.on, prepend=False, append=False))
    longest = (changes[1::2] - changes[::2]).max()
    offsets = track.offsets(frame_rate)
    return bool(
        longest >= min(SHORTEST_SECONDS * frame_rate, _SHORTEST_SHARE * len(track.on))
        and quantile(np.abs(offsets[track.on]), _WITHIN_SHARE) <= _TOLERANCE
        and quantile(np.abs(np.gradient(offsets))[track.on], 0.5) * frame_rate <= _MOST_SWERVE
    )


def _restruck(still: Complexes, frame_rate: float) -> Mask:
    """A repeated note has sidebands at its own rhythm, which the signal further out lacks."""
    if still.shape[1] < SHORTEST_SECONDS * frame_rate / 2:
        return np.zeros(len(still), bool)
    energies, distance = _spectrum(still, frame_rate)
    sidebands = energies[:, (distance > _SLOWEST_RHYTHM) & (distance <= _NEARBY)]
    further = energies[:, distance > _NEARBY].mean(axis=1)
    return (sidebands.mean(axis=1) > _SIDEBAND_RATIO * further) & (
        sidebands.sum(axis=1) > _SIDEBAND_SHARE * energies[:, 0]
    )


def _around(left: Complexes, weights: Floats, frame_rate: float) -> Floats:
    """The spectrum near each line, as a multiple of what its weights let one expect."""
    energies, distance = _spectrum(weights * left, frame_rate)
    expected = np.log(2) * FRAMES_PER_DEGREE * (weights.mean(axis=1) + TINY)
    return quantile(energies[:, distance <= _NEARBY], 0.5) / expected


def _spectrum(lines: Complexes, frame_rate: float) -> tuple[Floats, Floats]:
    """Each bin's energy, and its distance from the line in Hz."""
    distance = np.abs(np.fft.fftfreq(lines.shape[1], 1 / frame_rate))
    return bin_energies(np.fft.fft(lines, norm="ortho")), distance
