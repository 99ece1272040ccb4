"""σ² that follows the signal in time, from each bin's neighbours in time and frequency."""

from dataclasses import dataclass

import numpy as np

from bayesden.arrays import Floats
from bayesden.gaussian.shrinkage import wiener_gain
from bayesden.spectral.frames import Frames

FRAME_SECONDS = 0.032
ROUNDS = 3


@dataclass(frozen=True)
class AdaptivePrior:
    frames: Frames
    context: int = ROUNDS + 1
    floor: float = 0.1

    @classmethod
    def at_rate(cls, rate: float) -> "AdaptivePrior":
        return cls(Frames.lasting(FRAME_SECONDS, rate))

    def energies(self, observed: Floats, noise: Floats) -> tuple[Floats, Floats]:
        excess = np.maximum(observed - noise, 0)
        signal = _neighbours(excess)
        for _ in range(ROUNDS):
            signal = 0.9 * _neighbours(wiener_gain(signal, noise) ** 2 * observed) + 0.1 * excess
        return signal, noise


def _neighbours(values: Floats) -> Floats:
    padded = np.concatenate([values[:, :1], values, values[:, -1:]], axis=1)
    return (padded[:, :-2] + padded[:, 2:] + values) / 3
