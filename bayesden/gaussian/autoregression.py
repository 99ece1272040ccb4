"""An all-pole model of a signal, which continues it past its ends and through its gaps."""

import numpy as np

from bayesden.arrays import Floats

# Once this share of the energy is left, more poles would only fit rounding errors.
_FULLY_PREDICTED = 1e-10


def prediction_filter(samples: Floats, order: int) -> Floats:
    """Burg's prediction-error filter, which is stable whatever the samples."""
    poles = np.zeros(order + 1)
    poles[0] = 1
    forward = backward = samples
    enough = _FULLY_PREDICTED * (samples @ samples)
    for stage in range(1, order + 1):
        forward, backward = forward[1:], backward[:-1]
        energy = forward @ forward + backward @ backward
        if energy <= enough:
            return poles[:stage]
        reflection = -2 * (forward @ backward) / energy
        poles[: stage + 1] += reflection * poles[stage::-1]
        forward, backward = forward + reflection * backward, backward + reflection * forward
    return poles
