"""The trained network as a prior for the frame engine, at any audio rate."""

from functools import cache

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.frames import Frames
from bayesden.errors import BayesdenError
from bayesden.priors.speech import WEIGHTS_FILE
from bayesden.priors.speech.features import (
    BAND_OF_BIN,
    BANDS,
    BINS,
    averaging,
    band_means,
    features,
)
from bayesden.priors.speech.network import Network
from bayesden.priors.speech.treble import treble_shares, treble_widths

# Training uses it too. Where the rate rounds the length, bins move by a few per cent, as voices do.
FRAME_SECONDS = 0.032
LOWEST_RATE = 8000


class SpeechPrior:
    # The network reaches further, but more context than this costs time and gains 0.03 dB.
    context = 16
    # 60 dB. The network is trained with no limit, and every shallower one scores worse.
    floor = 0.001
    needs_noise = False

    def __init__(self, rate: float) -> None:
        if rate < LOWEST_RATE:
            raise BayesdenError(
                f"--prior speech needs a rate of at least {LOWEST_RATE} Hz, not {rate:g} Hz",
                "use --prior adaptive",
            )
        self.frames = Frames.lasting(FRAME_SECONDS, rate)
        self._network = _trained_network()
        bins = self.frames.hop + 1
        widths = treble_widths(bins)
        self._treble = averaging(widths)
        band_of_bin = np.append(BAND_OF_BIN, BANDS + np.repeat(np.arange(len(widths)), widths))
        # A few bins past the last band, such as 16 kHz audio's Nyquist bin, go with it.
        self.widths = np.bincount(band_of_bin.take(np.arange(bins), mode="clip"))

    def energies(self, observed: Floats) -> tuple[Floats, Floats]:
        """Divides each band's observed energy into σ² and ν²."""
        bands = band_means(observed)
        log_ratios = np.stack([self._network.log_ratios(group) for group in features(bands)])
        # The logistic function, in the form that cannot overflow.
        shares = 0.5 + 0.5 * np.tanh(0.5 * log_ratios)
        if self._treble.size:
            above = observed[..., BINS:] @ self._treble
            shares = np.concatenate([shares, treble_shares(above, bands, shares)], axis=-1)
            bands = np.concatenate([bands, above], axis=-1)
        bands = bands[..., : len(self.widths)]
        signal = shares[..., : len(self.widths)] * bands
        return signal, bands - signal


@cache
def _trained_network() -> Network:
    with np.load(WEIGHTS_FILE) as arrays:
        return Network(arrays)
