"""Whether a tracked set of harmonics is mains hum, and not a note, a tone or chance."""

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.noise.hum.amplitudes import (
    FRAMES_PER_DEGREE,
    TINY,
    moving_sum,
    quiet_weights,
    steady_amplitudes,
)
from bayesden.noise.hum.comb import LEAKAGE, rotations
from bayesden.noise.hum.track import Track
from bayesden.spectral.bins import bin_energies

# Hum lies within this many Hz of the mains. The nearest notes of the scale are 1 Hz away or more.
_TOLERANCE = 0.75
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


def is_hum(lines: Complexes, usable: Mask, track: Track, frame_rate: float, quiet: Floats) -> bool:
    """`quiet` is each channel's amplitude in its quiet moments, in the lines' units."""
    if not _moves_like_mains(track, frame_rate):
        return False
    orders = np.arange(1, lines.shape[1] + 1)
    still = lines * rotations(orders, -track.phase)
    weights = quiet_weights(still, usable & track.on)
    prominence = _prominence(still, weights, frame_rate)
    local = np.abs(moving_sum(weights * still, _STEADY_REACH))
    local /= np.maximum(moving_sum(weights, _STEADY_REACH), TINY)
    weak, strong = np.quantile(local[..., track.on], (0.2, 0.8), axis=2)
    clear = (prominence > _PROMINENCE) & (weak > _STEADINESS * strong)
    clear &= strong > LEAKAGE * quiet[:, None]
    clear &= ~_restruck(still * (usable & track.on), track.on, frame_rate)
    found = orders[clear.any(axis=0)]
    return bool(
        len(found) and found[0] <= _LOWEST_ORDERS and np.gcd.reduce(found) <= _WIDEST_SPACING
    )


def _moves_like_mains(track: Track, frame_rate: float) -> bool:
    changes = np.flatnonzero(np.diff(track.on, prepend=False, append=False))
    longest = (changes[1::2] - changes[::2]).max()
    offsets = track.offsets(frame_rate)
    return bool(
        longest >= min(SHORTEST_SECONDS * frame_rate, _SHORTEST_SHARE * len(track.on))
        and abs(np.median(offsets[track.on])) <= _TOLERANCE
        and np.median(np.abs(np.gradient(offsets))[track.on]) * frame_rate <= _MOST_SWERVE
    )


def _restruck(still: Complexes, on: Mask, frame_rate: float) -> Mask:
    """A repeated note has sidebands at its own rhythm, which the signal further out lacks."""
    inside = still[..., on]
    if inside.shape[2] < SHORTEST_SECONDS * frame_rate / 2:
        return np.zeros(still.shape[:2], bool)
    energies = bin_energies(np.fft.fft(inside))
    distance = np.abs(np.fft.fftfreq(inside.shape[2], 1 / frame_rate))
    sidebands = energies[..., (distance > _SLOWEST_RHYTHM) & (distance <= _NEARBY)]
    further = energies[..., distance > _NEARBY].mean(axis=2)
    return (sidebands.mean(axis=2) > _SIDEBAND_RATIO * further) & (
        sidebands.sum(axis=2) > _SIDEBAND_SHARE * energies[..., 0]
    )


def _prominence(still: Complexes, weights: Floats, frame_rate: float) -> Floats:
    amplitudes, ratios = steady_amplitudes(still, weights)
    nearby = np.abs(np.fft.fftfreq(still.shape[2], 1 / frame_rate)) <= _NEARBY
    around = bin_energies(np.fft.fft(weights * (still - amplitudes))[..., nearby])
    expected = np.log(2) * FRAMES_PER_DEGREE * (weights.sum(axis=2) + TINY)
    return ratios / np.maximum(np.median(around, axis=2) / expected, 1)
