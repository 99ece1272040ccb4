"""The model's diagonal case: in a basis that makes both covariances diagonal, each coefficient
is scaled on its own."""

import numpy as np

from bayesden.arrays import Floats


def wiener_gain(signal: Floats, noise: Floats | float, floor: float = 0.0) -> Floats:
    """σ² / (σ² + ν²), and no less than `floor`. With no signal and no noise it is `floor`."""
    total = signal + (noise + np.finfo(signal.dtype).smallest_subnormal)
    gain = np.divide(signal, total, out=total)
    # Three times as fast as `np.maximum` with a number.
    return gain.clip(floor, 1, out=gain) if floor else gain


def expected_error(gain: Floats, signal: Floats, noise: Floats | float) -> Floats:
    """E|g·x − s|² = (1 − g)²σ² + g²ν².

    At the Wiener gain this is the posterior variance σ²ν² / (σ² + ν²).
    """
    return (1 - gain) ** 2 * signal + gain**2 * noise
