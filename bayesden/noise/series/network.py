"""The posterior of a series' noise, from a small network that `training.series` fits."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.noise.series.features import noise_features

WEIGHTS = Path(__file__).with_name("weights.npz")
# Cycles a reading, at which the spectrum of coloured noise is given.
KNOTS = np.array([0, 0.03, 0.06, 0.1, 0.16, 0.24, 0.35, 0.5])
# Noise has forgotten itself well within this many readings.
LAGS = 32
_BETWEEN_KNOTS = np.stack(
    [np.interp(np.fft.rfftfreq(2 * LAGS), KNOTS, knot) for knot in np.eye(len(KNOTS))]
)
# The network's outputs: the logits of no noise, white noise and coloured noise; then, as logarithms
# over the floor, the median variance of white noise, an upper quantile of the variance of any
# noise, and the median spectrum of coloured noise.
KIND, WHITE, UPPER, COLOURED = slice(0, 3), 3, 4, slice(5, 5 + len(KNOTS))
# Colour that is not there takes signal with it, so it must be this probable.
_SURE_OF_COLOUR = 0.8


class NoisePosterior(NamedTuple):
    # (rows,): the standard deviation to remove, which may be 0, and one that is seldom exceeded.
    deviation: Floats
    upper: Floats
    # (rows, LAGS): the autocorrelation of successive readings.
    correlation: Floats


def noise_posterior(values: Floats, times: Integers) -> NoisePosterior:
    """For (rows, readings) whose noise has one level throughout."""
    outputs, floor = noise_features(values, times)
    *hidden, last = _layers()
    for layer in hidden:
        outputs = np.maximum(outputs @ layer[:-1] + layer[-1], 0)
    outputs = outputs @ last[:-1] + last[-1]
    odds = np.exp(outputs[:, KIND] - outputs[:, KIND].max(axis=1, keepdims=True))
    none, white, coloured = (odds / odds.sum(axis=1, keepdims=True)).T[..., None]
    logs = np.where(coloured > _SURE_OF_COLOUR, outputs[:, COLOURED], outputs[:, WHITE, None])
    moments = np.fft.irfft(np.exp(logs @ _BETWEEN_KNOTS))[:, :LAGS]
    moments[:, 1:] *= coloured > _SURE_OF_COLOUR
    # The further noise lies under the floor, the less there is to gain, and the surer it must be.
    found = (coloured > _SURE_OF_COLOUR) | (white * np.exp(outputs[:, WHITE, None] / 2) > none)
    deviation = np.sqrt(moments[:, 0]) * floor * found[:, 0]
    upper = np.maximum(np.exp(outputs[:, UPPER] / 2) * floor, deviation)
    return NoisePosterior(deviation, upper, moments / moments[:, :1])


@cache
def _layers() -> list[Floats]:
    """Each is (inputs + 1, outputs), with the biases last."""
    with np.load(WEIGHTS) as saved:
        return [layer.astype(float) for layer in saved.values()]
