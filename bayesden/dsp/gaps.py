"""Stand-ins for missing samples, so that a transform can run over them.

A straight line across a gap is a click in any signal that oscillates, and a filter would spread
it over the neighbours. So the line is only a start: the missing values then move to where an
all-pole model of the channel finds them most likely.
"""

import numpy as np

from bayesden.arrays import Block, Floats, Integers, Mask
from bayesden.gaussian.autoregression import prediction_filter

# Enough poles for several tones on a sloping spectrum.
_ORDER = 24
_SAMPLES_PER_POLE = 8
# The model is fitted to its own last guess, so each round sharpens it.
_ROUNDS = 3
_TAPER = 1 / 8
_MOST_STEPS = 16
# A round ends once the gradient's energy has fallen by this much.
_CONVERGED = 1e-5
# A long channel is bridged in stretches, each with a model of its own.
_STRETCH = 1 << 15


def bridge_gaps(samples: Block) -> Block:
    """`samples` with each NaN replaced by an interpolation; a channel of nothing else becomes 0."""
    missing = np.isnan(samples)
    if not missing.any():
        return samples
    bridged = np.where(missing, 0, samples)
    for row, gaps in zip(bridged, missing, strict=True):
        if gaps.any() and not gaps.all():
            row[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), row[~gaps])
            # Deep inside a long gap nothing can be predicted, and the line stays.
            movable = gaps & _near(~gaps, _ORDER)
            count = -(-len(row) // _STRETCH)
            for stretch, unknown in zip(
                np.array_split(row, count), np.array_split(movable, count), strict=True
            ):
                _refine(stretch, unknown)
    return bridged


def _refine(samples: Floats, unknown: Mask) -> None:
    order = min(_ORDER, len(samples) // _SAMPLES_PER_POLE)
    if not order or not unknown.any():
        return
    chord = np.linspace(float(samples[0]), float(samples[-1]), len(samples))
    rest = samples - chord
    scale = np.abs(rest).max()
    if not scale:
        return
    # What lies beyond the ends is unknown too.
    rest = np.pad(rest / scale, order)
    free = np.pad(unknown, order, constant_values=True)
    involved = np.flatnonzero(_near(free, order))
    places = np.flatnonzero(free[involved])
    # The stand-ins near the ends are the least sure, so they count less in the model.
    ramp = np.minimum((np.arange(len(samples)) + 0.5) / (_TAPER * len(samples)), 1)
    ramp *= ramp * (3 - 2 * ramp)
    taper = ramp * ramp[::-1]
    for _ in range(_ROUNDS):
        poles = prediction_filter(rest[order:-order] * taper, order)
        # A row of the inverse covariance.
        kernel = np.convolve(poles, poles[::-1])
        rest[involved] = _most_likely(rest[involved], places, kernel)
    samples[unknown] = (rest[order:-order] * scale + chord)[unknown]


def _most_likely(samples: Floats, places: Integers, kernel: Floats) -> Floats:
    """Minimises xᵀR⁻¹x over the samples at `places`, by conjugate gradients."""

    def precision_times(values: Floats) -> Floats:
        return np.convolve(values, kernel, "same")[places]

    descent = -precision_times(samples)
    direction = np.zeros_like(samples)
    direction[places] = descent
    energy = descent @ descent
    enough = _CONVERGED * energy
    for _ in range(_MOST_STEPS):
        along, curved = direction[places], precision_times(direction)
        curvature = along @ curved
        if energy <= enough or curvature <= 0:
            break
        samples[places] += energy / curvature * along
        descent -= energy / curvature * curved
        energy, before = descent @ descent, energy
        direction[places] = descent + energy / before * along
    return samples


def _near(mask: Mask, reach: int) -> Mask:
    counts = np.cumsum(np.pad(mask, (reach + 1, reach)), dtype=np.int32)
    return counts[2 * reach + 1 :] > counts[: len(mask)]
