"""Stand-ins for missing samples, so that a transform can run over them.

A straight line across a gap is a click in any signal that oscillates, and a filter would spread
it over the neighbours. So the line is only a start: the missing values then move to where an
autoregression of the channel finds them most likely.
"""

import numpy as np

from bayesden.arrays import Block, Floats, Mask
from bayesden.dsp.bins import fast_length
from bayesden.dsp.frames import sine_window
from bayesden.gaussian.autoregression import Autoregression, prediction_filter

# Enough poles for several tones on a sloping spectrum.
_ORDER = 24
_SAMPLES_PER_POLE = 8
# The model is fitted to its own last guess, so each round sharpens it.
_ROUNDS = 3
# The window is a sine of this height, cut off at 1.
_TAPER = 2.5
# A model that was fitted mostly to stand-ins must not move them far. This holds them back where
# half the samples are missing, and grows with the odds.
_DAMPING = 1e-3
# With fewer samples than this share next to another, the model would be fitted to little but its
# own stand-ins, and the lines stay.
_ADJACENT_SHARE = 0.4
# A long channel is bridged in stretches, each with a model of its own.
_STRETCH = 1 << 15


def bridge_gaps(samples: Block) -> Block:
    """`samples` with each NaN replaced by an interpolation; a channel of nothing else becomes 0."""
    missing = np.isnan(samples)
    if not missing.any():
        return samples
    bridged = np.where(missing, 0, samples)
    for row, gaps in zip(bridged, missing, strict=True):
        if not 0 < len(known := np.flatnonzero(~gaps)) < len(row):
            continue
        row[gaps] = np.interp(np.flatnonzero(gaps), known, row[known])
        if np.count_nonzero(np.diff(known) == 1) >= _ADJACENT_SHARE * len(known):
            # Deep inside a long gap nothing can be predicted, and the line stays.
            movable, count = gaps & _near(~gaps, _ORDER), -(-len(row) // _STRETCH)
            for part in zip(
                np.array_split(row, count), np.array_split(movable, count), strict=True
            ):
                _refine(*part)
    return bridged


def _refine(samples: Floats, unknown: Mask) -> None:
    count = len(samples)
    order = min(_ORDER, count // _SAMPLES_PER_POLE)
    chord = np.linspace(float(samples[0]), float(samples[-1]), count)
    if not (order and unknown.any() and (scale := np.abs(samples - chord).max())):
        return
    frame = np.zeros((1, fast_length(count + 4 * order)))
    rest = frame[0, 2 * order :][:count]
    rest[:] = (samples - chord) / scale
    # What lies beyond the ends is unknown too.
    places = order + np.flatnonzero(np.pad(unknown, order, constant_values=True))
    # The stand-ins near the ends are the least sure, so they count less in the model.
    window = np.minimum(_TAPER * sine_window(count), 1)
    odds = unknown.sum() / max(count - unknown.sum(), 1)
    for _ in range(_ROUNDS):
        poles = prediction_filter(rest * window, order)
        # With this variance Q's diagonal is 1, which makes the damping a share of it.
        model = Autoregression(poles[None], np.array([poles @ poles]), frame.shape[1])
        frame[0, places] -= model.damage(model.gradient(frame), 0 * places, places, _DAMPING * odds)
    samples[unknown] = (rest * scale + chord)[unknown]


def _near(mask: Mask, reach: int) -> Mask:
    counts = np.cumsum(np.pad(mask, (reach + 1, reach)), dtype=np.int32)
    return counts[2 * reach + 1 :] > counts[: len(mask)]
