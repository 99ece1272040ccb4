"""σ² that follows the signal in time, from each bin's neighbours in time and frequency.

A bin's own energy says too little: noise alone often peaks 6 dB over its mean, and letting those
peaks through is what makes a denoiser warble. Real sounds last, like a note, or are wide, like a
consonant, so the energy near a bin counts as signal only as far as such neighbours bear it out.
"""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.dsp.frames import Frames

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
    # Sums of three at distances 1, 3 and 9 reach this far from the frames beside their middle.
    context: int = 14
    needs_noise: bool = True
    widths: Integers | None = None

    @classmethod
    def at_rate(cls, rate: float) -> "AdaptivePrior":
        return cls(Frames.lasting(FRAME_SECONDS, rate))

    def energies(self, observed: Floats) -> tuple[Floats, Floats]:
        return signal_to_noise(observed), np.ones((1, 1, 1), observed.dtype)


def signal_to_noise(ratios: Floats) -> Floats:
    """σ²/ν² = brief · s / (s + 8(1 − s)), or more on a steady line, from |x|²/ν².

    The support is s = wide / (wide + 2) · lasting / (lasting + 1). The three are means over
    frames × bins: brief 3 × 1, wide 3 × 27 and lasting 27 × 3. What lasts changes slowly, so
    `lasting` and the lines are worked out only for the middle one of each three frames.
    """
    # These are sums, not means: each sum of three triples them.
    brief = _sum_of_three(ratios, 1, _TIME)
    near = _sum_of_three(brief, 1, _FREQUENCY)
    wide = _sum_of_three(_sum_of_three(near, 3, _FREQUENCY), 9, _FREQUENCY)

    frames = ratios.shape[_TIME]
    middles = np.minimum(np.arange(1, frames + 2, 3), frames - 1)
    near = near.take(middles, _TIME)
    held = _sum_of_three(near, 1, _TIME)
    lasting = _sum_of_three(held, 3, _TIME)
    line = _line(brief.take(middles, _TIME), near, held, wide.take(middles, _TIME))

    def in_frames(slow: Floats) -> Floats:
        return slow.repeat(3, _TIME)[:, :frames]

    # As brief / (8/s − 7), in which no support at all is an infinite divisor.
    with np.errstate(divide="ignore", over="ignore"):
        doubt = np.divide(3 * SCEPTICISM * 81 * LASTING_EVEN, lasting, out=lasting)
        doubt += 3 * SCEPTICISM
        divisor = np.divide(in_frames(doubt * (81 * WIDE_EVEN)), wide, out=wide)
        doubt -= 3 * (SCEPTICISM - 1)
        divisor += in_frames(doubt)
    brief /= divisor
    return np.maximum(brief, in_frames(line), out=brief)


def _line(brief: Floats, near: Floats, held: Floats, wide: Floats) -> Floats:
    """The mean energy of steady lines, from sums of 3, 9, 27 and 81 at every third frame."""
    # A line is as strong as the least of now, a little earlier and a little later. Its peak
    # vouches for the bins beside it.
    peak = np.maximum(brief * (1 / 3), near * (1 / 9))
    line = peak * 27
    np.minimum(line[:, 3:], held[:, :-3], out=line[:, 3:])
    np.minimum(line[:, :-3], held[:, 3:], out=line[:, :-3])
    line -= wide * (LINE_CONTRAST / 3)
    line *= LINE_SLOPE / 27
    return np.minimum(line, peak, out=line)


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
