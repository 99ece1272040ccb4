"""Above the network's 8 kHz: the adaptive prior, guided by what the network found below."""

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.gaussian.shrinkage import wiener_gain
from bayesden.priors.adaptive import signal_to_noise
from bayesden.priors.speech.features import (
    BAND_WIDTHS,
    BANDS,
    BINS,
    CELL,
    LEVEL_BANDS,
    floors,
    in_cells,
    touches_silence,
)

# The treble has no harmonics to resolve, and wide bands cost little. At 48 kHz they are 280 Hz
# wide at first and 800 Hz at the top.
TREBLE_BANDS = 32
# A band of fewer bins varies too much for its least value to stand for the noise.
NARROWEST = 8
# The least of many cells lies under their mean by about this factor.
FLOOR_BIAS = 1.5
# The bands from 3.5 to 8 kHz. A voice that has treble also has energy here.
GUIDE_BANDS = slice(76, BANDS)
# Where the network keeps this share of their amplitude, it has found a voice.
SURE_SHARE = 0.5
# Keeps ratios to the noise within float32. The loudest sample is about 1.
LEAST_ENERGY = 1e-20


def treble_widths(bins: int) -> Integers:
    """How many bins each band above the network's has. No bands, where there are too few."""
    count = min(TREBLE_BANDS, int(np.log(bins / BINS) / np.log1p(NARROWEST / BINS)))
    return np.diff(np.geomspace(BINS, bins, max(count, 0) + 1).round().astype(int))


def treble_shares(energies: Floats, below: Floats, shares_below: Floats) -> Floats:
    """σ² / (σ² + ν²) from the treble's band energies, and the network's with their shares."""
    unguided = wiener_gain(signal_to_noise(energies / _steady_noise(energies, below)), 1.0)
    return unguided * _presence(below, shares_below)


def _steady_noise(energies: Floats, below: Floats) -> Floats:
    cells = in_cells(energies).mean(axis=2)
    silent = touches_silence(in_cells(below), below[..., LEVEL_BANDS].mean((1, 2), keepdims=True))
    floor, _ = floors(np.where(silent, cells.mean(axis=1, keepdims=True), cells))
    return (FLOOR_BIAS * floor + LEAST_ENERGY).repeat(CELL, axis=1)[:, : energies.shape[1]]


def _presence(energies: Floats, shares: Floats) -> Floats:
    """From 0 to 1 for each frame: how sure the network is of a voice just below the treble."""
    guide = energies[..., GUIDE_BANDS] * BAND_WIDTHS[GUIDE_BANDS].astype(np.float32)
    kept = (guide * shares[..., GUIDE_BANDS] ** 2).sum(axis=-1, keepdims=True)
    amplitude = np.sqrt(kept / (guide.sum(axis=-1, keepdims=True) + LEAST_ENERGY))
    return np.minimum(amplitude / SURE_SHARE, 1)
