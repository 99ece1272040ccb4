"""The Kaiser window, by the attenuation in dB that a filter made with it reaches."""

from functools import lru_cache

import numpy as np

from bayesden.arrays import Floats


def _shape(attenuation: float) -> float:
    return 0.1102 * (attenuation - 8.7)


@lru_cache(4)
def right_half(margin: int, attenuation: float) -> Floats:
    """The middle point and the `margin` points after it."""
    shape = _shape(attenuation)
    return np.i0(shape * np.sqrt(1 - (np.arange(margin + 1) / margin) ** 2)) / np.i0(shape)


def lobe_bins(attenuation: float) -> float:
    """The main lobe's width, which is a transition's, in units of rate / taps."""
    return float(2 * np.hypot(_shape(attenuation), np.pi) / np.pi)
