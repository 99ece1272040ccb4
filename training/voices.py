"""New voices from a few recordings: other pitches, throats, pauses and rooms."""

import numpy as np

from bayesden.priors.speech.features import BINS
from training import sound
from training.sound import RATE

# This many cosines follow the formants but not the harmonics of even a high voice.
ENVELOPE_TERMS = 24


def voice(rng, recordings):
    """(FRAMES, BINS) complex spectra of one talker, at unit power."""
    pitch = np.exp(np.clip(rng.normal(0, 0.16), -0.35, 0.4))
    length = sound.source_length(pitch)
    samples = sound.excerpt(rng, recordings[rng.integers(len(recordings))], length)
    if rng.random() < 0.45:
        samples = _with_pause(rng, samples)
    # A talker's own room is part of the signal: this is a denoiser, not a dereverberator.
    near = rng.random() < 0.85
    response = None if near else sound.room(rng, rng.uniform(0.1, 0.6), rng.uniform(2, 18))
    spectra = sound.replay(samples, response)

    throat = pitch**0.3 * np.exp(rng.normal(0, 0.04))
    spectra *= _formant_shift(spectra, throat * sound.SAMPLES / length)
    stress = rng.uniform(0, 4) * sound.wander(rng, rng.integers(3, 16), sound.FRAMES)
    return sound.unit_power(spectra * sound.amplitude(stress)[:, None])


def _with_pause(rng, samples):
    """Silence let in at the quietest moment near a random place."""
    energies = (samples[: len(samples) // 256 * 256].reshape(-1, 256) ** 2).sum(axis=1)
    first = rng.integers(len(energies) - 40)
    cut = 256 * (first + np.argmin(energies[first : first + 40])) + 128
    pause = np.zeros(int(rng.uniform(0.2, 1.6) * RATE), np.float32)
    return np.concatenate([samples[:cut], pause, samples[cut:]])[: len(samples)]


def _formant_shift(spectra, ratio):
    """Gains that move each frame's envelope up by `ratio` and leave its harmonics in place."""
    places = (np.arange(BINS) + 0.5) / BINS
    here, there = (
        np.cos(np.pi * np.outer(np.arange(ENVELOPE_TERMS), at)).astype(np.float32)
        for at in (places, np.minimum(places / ratio, 1))
    )
    cepstra = np.log(np.abs(spectra) + 1e-4) @ here.T * (2 / BINS)
    return np.exp(np.clip(cepstra @ (there - here), -2, 2))
