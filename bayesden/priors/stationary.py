"""One σ_k² a bin for the whole signal: what its mean energy has beyond the noise."""

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.bins import mean_square
from bayesden.gaussian.shrinkage import wiener_gain

# A mean energy must exceed the noise by this many of its standard errors to count at all.
_CHANCE = 2.0
# Overlapping frames share their noise, so this many count as one.
_FRAMES_PER_DEGREE = 1.1
# The relative step over which the gain's slope is taken.
_NUDGE = 0.05


def stationary_energies(observed: Floats, noise: Floats, frames: float) -> Floats:
    """σ², from the mean of `frames` frames. An excess that chance explains is shrunk to 0."""
    excess = np.maximum(observed - noise, 0)
    degrees = max(frames / _FRAMES_PER_DEGREE, 1)
    # The second term is for the long tail of a mean over few frames.
    doubt = noise * (_CHANCE / np.sqrt(degrees) + _CHANCE**2 / 2 / degrees)
    share = np.divide(doubt, excess, out=np.ones_like(excess), where=excess > doubt)
    return excess * (1 - share**2)


def stationary_risk(observed: Floats, noise: Floats, frames: float) -> Floats:
    """Stein's estimate of each group's mean square error, with the cost of learning the gains."""

    def gain(energies: Floats) -> Floats:
        return wiener_gain(stationary_energies(energies, noise, frames), noise)

    applied = gain(observed)
    # Each frame's noise has moved the gain that is applied to it.
    slope = (gain(observed * (1 + _NUDGE)) - gain(observed * (1 - _NUDGE))) / (2 * _NUDGE)
    learning = slope / max(frames / 2, 1)
    risk = (1 - applied) ** 2 * observed + noise * (2 * (applied + learning) - 1)
    return mean_square(risk, 2 * (observed.shape[1] - 1))
