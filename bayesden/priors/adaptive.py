"""σ² that follows the signal in time, from each bin's neighbours in time and frequency.

A bin's own energy says too little: noise alone often peaks 6 dB over its mean, and letting those
peaks through is what makes a denoiser warble. Real sounds last, like a note, or are wide, like a
consonant, so the energy near a bin counts as signal only as far as such neighbours bear it out.
"""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.spectral.frames import Frames

# Longer frames suit music better, but smear the onsets of words.
FRAME_SECONDS = 0.040
# 20 dB: deeper cuts score no better, and what is left of the noise still sounds like itself.
DEFAULT_FLOOR = 0.1
# Wide and lasting neighbours give even odds on signal at these multiples of the noise's energy.
WIDE_EVEN = 2.0
LASTING_EVEN = 1.0
# The odds against signal beforehand. They keep noise alone under the least gain.
SCEPTICISM = 8.0
# A steady line needs no wide support. It counts from this many times its surroundings' energy,
# and in full soon after.
LINE_CONTRAST = 2.5
LINE_SLOPE = 4.0

_TIME, _FREQUENCY = 1, 2


class AdaptivePrior(NamedTuple):
    frames: Frames
    floor: float = DEFAULT_FLOOR
    # Sums of three at distances 1, 3 and 9 reach this far.
    context: int = 13

    @classmethod
    def at_rate(cls, rate: float) -> "AdaptivePrior":
        return cls(Frames.lasting(FRAME_SECONDS, rate))

    def energies(self, observed: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """σ² = brief · s / (s + 8(1 − s)), or more on a steady line.

        The support is s = wide / (wide + 2ν²) · lasting / (lasting + ν²). The three are means of
        |x|² over frames × bins: brief 3 × 1, wide 3 × 27 and lasting 27 × 3.
        """
        # In units of the noise. Each further sum of three triples them.
        brief = _sum_of_three(observed / (3 * noise), 1, _TIME)
        near = _sum_of_three(brief, 1, _FREQUENCY)
        wide = _sum_of_three(_sum_of_three(near, 3, _FREQUENCY), 9, _FREQUENCY)
        held = _sum_of_three(near, 3, _TIME)
        lasting = _sum_of_three(held, 9, _TIME)

        # A line is as strong as the least of now, a little earlier and a little later. Its peak
        # vouches for the bins beside it.
        near *= 1 / 3
        peak = np.maximum(near, brief, out=near)
        line = peak * 9
        np.minimum(line[:, 9:], held[:, :-9], out=line[:, 9:])
        np.minimum(line[:, :-9], held[:, 9:], out=line[:, :-9])
        line -= np.multiply(wide, LINE_CONTRAST / 3, out=held)
        line *= LINE_SLOPE / 9
        np.minimum(line, peak, out=line)

        wide /= np.add(wide, 27 * WIDE_EVEN, out=held)
        lasting /= np.add(lasting, 27 * LASTING_EVEN, out=held)
        support = np.multiply(wide, lasting, out=wide)
        total = np.multiply(support, 1 - SCEPTICISM, out=held)
        total += SCEPTICISM
        brief *= np.divide(support, total, out=total)
        signal = np.maximum(brief, line, out=brief)
        signal *= noise
        return signal, noise


def _sum_of_three(values: Floats, distance: int, axis: int) -> Floats:
    """Each value plus the two at `distance` along `axis`; it stands in for any that is missing."""
    if values.shape[axis] <= 2 * distance:
        return 3 * values
    total = np.empty(values.shape, values.dtype)
    # One pass over the flat array is three times as fast as one for each row. It runs across
    # the ends of the rows, which are put right below.
    step = distance * total.strides[axis] // total.itemsize
    flat, inner = values.reshape(-1), total.reshape(-1)[step:-step]
    np.add(flat[: -2 * step], flat[2 * step :], out=inner)
    inner += flat[step:-step]
    source, target = values.swapaxes(0, axis), total.swapaxes(0, axis)
    target[:distance] = 2 * source[:distance] + source[distance : 2 * distance]
    target[-distance:] = 2 * source[-distance:] + source[-2 * distance : -distance]
    return total
