"""What a filter sees beyond a signal's ends.

Zeros would pull the ends toward zero, and a mirror bends every slope. So the signal is continued:
a straight line, plus a linear prediction of what the line leaves.
"""

from functools import lru_cache

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.bins import fast_length
from bayesden.gaussian.autoregression import prediction_filter

# Enough poles for a dozen tones, or the formants and slope of a voice.
_ORDER = 32
# Bounds on the samples that a prediction is fitted to: a steady fit, and its cost.
_FEWEST_FITTED, _MOST_FITTED = 256, 1 << 16
# What is left of a prediction that wraps round its transform.
_WRAP_DAMPING = 1e-8


def fitted_frames(frames: int) -> int:
    """How many frames a continuation of this length is fitted to, where the signal has them."""
    return min(max(2 * frames, _FEWEST_FITTED), _MOST_FITTED)


def continuation(past: Block, frames: int) -> Block:
    """The `frames` frames that follow `past`. It looks no further ahead than it can see back."""
    past = past[:, -fitted_frames(frames) :]
    known = past.shape[1]
    horizon = min(frames, known)
    time, fade, damping = _shapes(known, horizon)
    future = np.empty((len(past), frames), past.dtype)
    for samples, ahead in zip(past.astype(float), future, strict=True):
        level = samples.sum() / known
        slope = (samples - level) @ time[:known] / max(time[:known] @ time[:known], 1)
        line = level + slope * time
        predicted = _predict(samples - line[:known], horizon, damping)
        ahead[:horizon] = line[known:] + predicted * fade
        ahead[horizon:] = line[-1]
    return future


@lru_cache(1)
def _shapes(known: int, horizon: int) -> tuple[Floats, Floats, Floats]:
    """The time from the middle of what is known, the prediction's fade, and its damping."""
    length = fast_length(2 * (horizon + _ORDER))
    fade = np.cos(np.pi / 2 * (np.arange(horizon) / horizon) ** 2) ** 2
    damping = _WRAP_DAMPING ** (np.arange(length) / length)
    return np.arange(known + horizon) - (known - 1) / 2, fade, damping


def _predict(past: Floats, frames: int, damping: Floats) -> Floats:
    """Runs the all-pole model on from the end of `past`, as one division of transforms."""
    scale = np.abs(past).max()
    poles = prediction_filter(past / scale, min(_ORDER, len(past) // 4)) if scale else np.ones(1)
    order = len(poles) - 1
    if not order:
        return np.zeros(frames)
    start = np.append(-np.convolve(past[-order:], poles)[order:], 0)
    above, below = np.fft.rfft(np.array([start, poles]) * damping[: order + 1], len(damping))
    return np.fft.irfft(above / below)[:frames] / damping[:frames]
