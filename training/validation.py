"""Scores on held-out speakers in held-out noises. Designs and checkpoints are chosen on these."""

import numpy as np
import torch

from bayesden.priors.speech.features import BAND_OF_BIN, band_means, features
from training import sound
from training.noises import crowd

SNRS_DB = (2.5, 7.5, 12.5, 17.5)
ROUNDS = 2


def pairs(corpus):
    """(clean, noisy) for each kind of noise, and babble, at each SNR. Always the same ones."""
    rng = np.random.default_rng(0)
    made = []
    for snr in SNRS_DB * ROUNDS:
        for takes in [*corpus.noises.values(), None]:
            clean = corpus.voices[len(made) % len(corpus.voices)]
            clean = sound.unit_power(sound.excerpt(rng, clean, sound.SAMPLES))
            if takes:
                noise = sound.excerpt(rng, takes[rng.integers(len(takes))], sound.SAMPLES)
            else:
                noise = crowd(rng, corpus, talkers=6)
            made.append((clean, clean + sound.unit_power(noise) * sound.amplitude(-snr)))
    return made


@torch.no_grad()
def enhance(model, noisy):
    def gains(energies):
        log_ratios = model(torch.from_numpy(features(band_means(energies)[None])))[0]
        return torch.sigmoid(log_ratios).numpy()[:, np.append(BAND_OF_BIN, -1)]

    return sound.scale_bins(noisy, gains)
