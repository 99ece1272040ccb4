"""The spectra of the low-order random processes that a series may be, with no noise added."""

from functools import cache

import numpy as np

from bayesden.arrays import Floats

# Radians a sample, at which the spectra are given.
ANGLES = np.pi * (np.arange(256) + 0.5) / 256
_COSINES = np.cos(ANGLES)


@cache
def process_shapes() -> tuple[Floats, Floats]:
    """(shapes, angles) energies whose least is 1, and each shape's prior weight."""
    # From alternating, through white, to a random walk.
    decays = 1 / _first_order(np.tanh(np.linspace(-2, 3.5, 45)))
    # Slow resonances are the more common, and need the finer steps.
    place, damping = _evenly(500, 2)
    resonances = 1 / _second_order(np.pi * place**1.5, np.tanh(2.5 - 3 * damping))
    # A sensor that averages over its sampling interval also loses energy towards Nyquist.
    place, damping, averaging = _evenly(300, 3)
    averaged = _first_order(-0.85 * averaging) / _second_order(
        np.pi / 2 * place**1.5, np.tanh(2.5 - 2.7 * damping)
    )
    slow, sharpness, fast, width = _evenly(300, 4)
    pairs = 1 / _second_order(np.pi / 2 * slow**2, (0.98 - 0.4 * sharpness**2) ** 2)
    pairs /= _second_order(0.7 * np.pi * fast, (0.98 - 0.6 * width**2) ** 2)
    power_laws = ANGLES ** -np.linspace(0.6, 2, 15)[:, None]
    # A walk, its sums and what lies between them. In noise, they stand for any smooth signal.
    sums = _first_order(np.ones(1)) ** -np.linspace(1, 4, 25)[:, None]
    # The weights balance gain against harm on the series of `benchmarks.series_harm`.
    kinds = [
        (decays, 2),
        (resonances, 1.5),
        (averaged, 1),
        (pairs, 1.5),
        (power_laws, 1),
        (sums, 8),
    ]
    shapes = np.vstack([kind for kind, _ in kinds])
    prior = np.concatenate([np.full(len(kind), weight / len(kind)) for kind, weight in kinds])
    return shapes / shapes.min(axis=1, keepdims=True), prior


def _first_order(root: Floats) -> Floats:
    """|1 − root·z|² on the unit circle."""
    return (1 + root**2)[:, None] - 2 * root[:, None] * _COSINES


def _second_order(angle: Floats, squared_radius: Floats) -> Floats:
    """|1 − a·z + b·z²|², from the angle whose cosine is its process's correlation at lag 1."""
    b = squared_radius[:, None]
    return ((1 + b) * (_COSINES - np.cos(angle)[:, None])) ** 2 + (1 - b) ** 2 * (1 - _COSINES**2)


def _evenly(count: int, dimensions: int) -> Floats:
    """(dimensions, count) points that fill the unit cube more evenly than random ones."""
    return np.sqrt(np.array([2.0, 3, 5, 7]))[:dimensions, None] * np.arange(1.0, count + 1) % 1
