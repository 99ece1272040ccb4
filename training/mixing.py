"""Batches of noisy speech, reduced to the band sums that the network and the loss need."""

from typing import NamedTuple

import numpy as np

from bayesden.dsp.bins import bin_energies
from bayesden.priors.speech.features import band_means, features
from training import sound
from training.noises import noise, rumble
from training.sound import FRAMES, amplitude, log_uniform
from training.voices import voice

BATCH_FRAMES = 1536
# Frames in a clip, 1 to 3 s: short files have little context, and the network must cope.
CLIP_LENGTHS = (64, 96, 128, 192, 192, 192, 192)
# Making a voice or a noise costs more than mixing it, so each serves a few times.
VOICES = 200
NOISES = 200
RUMBLES = 24
CLEAN_SHARE = 0.06
NOISE_ONLY_SHARE = 0.02


class Batch(NamedTuple):
    """Band means (clips, frames, BANDS) of |x|², |s|² and Re(x·s*), for speech of unit power.

    They give a gain's exact error, g²|x|² − 2g·Re(x·s*) + |s|², without going back to bins.
    """

    features: np.ndarray
    noisy: np.ndarray
    clean: np.ndarray
    cross: np.ndarray


class Mixer:
    def __init__(self, corpus, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.voices = [_with_spectrum(voice(rng, corpus.voices)) for _ in range(VOICES)]
        self.noises = [_with_spectrum(noise(rng, corpus)) for _ in range(NOISES)]
        self.rumbles = [_with_spectrum(rumble(rng, corpus)) for _ in range(RUMBLES)]

    def batch(self):
        frames = self.rng.choice(CLIP_LENGTHS)
        clips = [self._clip(frames) for _ in range(BATCH_FRAMES // frames)]
        noisy, clean, cross = map(np.stack, zip(*clips, strict=True))
        return Batch(features(noisy), noisy, clean, cross)

    def _clip(self, frames):
        rng = self.rng
        speech = self._crop(self.voices, frames, self._microphone())
        is_clean = rng.random() < CLEAN_SHARE
        if rng.random() < (0.5 if is_clean else 0.15):
            # Even studio takes have faint sub-bass of their own, and clean input is left alone.
            own = self._crop(self.rumbles, frames, sound.low_pass(rng.uniform(30, 70), 2))
            speech += own * amplitude(rng.uniform(-32, -14))
        snr = rng.uniform(38, 75) if is_clean else max(rng.normal(10.5, 7.5), -5)
        noisy = self._background(frames) * amplitude(-snr)
        if not is_clean and rng.random() < 0.2:
            heavy = self._crop(self.rumbles, frames, sound.colour(rng, 2, 0))
            noisy += heavy * amplitude(min(rng.uniform(0, 15) - snr, 8))
        if rng.random() < NOISE_ONLY_SHARE:
            speech[:] = 0
        noisy += speech
        if rng.random() < 0.22:
            channel = self._channel()
            noisy *= channel
            speech *= channel
        if rng.random() < 0.05:
            # Edited files start or end faded, or in digital silence.
            cut = rng.integers(1, frames // 3)
            silent = slice(cut) if rng.random() < 0.5 else slice(-cut, None)
            fade = amplitude(rng.uniform(-60, -10)) * np.float32(rng.random() < 0.6)
            noisy[silent] *= fade
            speech[silent] *= fade
        return (
            _band_product(noisy, noisy),
            _band_product(speech, speech),
            _band_product(noisy, speech),
        )

    def _crop(self, pool, frames, response):
        """Part of one of the pool through `response`, scaled by the power of the whole."""
        whole, spectrum = pool[self.rng.integers(len(pool))]
        response = response / np.sqrt(np.mean(spectrum * response**2) + 1e-20)
        start = self.rng.integers(FRAMES - frames + 1)
        return whole[start : start + frames] * response.astype(np.complex64)

    def _microphone(self):
        rng = self.rng
        response = sound.colour(rng, rng.uniform(0, 4), rng.normal(-0.3, 1.2))
        if rng.random() < 0.25:
            # Close to a studio microphone, the lowest harmonics rule.
            response *= 1 + rng.uniform(0, 2.5) * sound.low_pass(rng.uniform(120, 350), 2)
        if rng.random() < 0.5:
            response *= sound.high_pass(log_uniform(rng, 40, 160), rng.uniform(1, 4))
        if rng.random() < 0.1:
            response *= sound.low_pass(rng.uniform(3400, 7800), 12)
        return response

    def _background(self, frames):
        rng = self.rng
        total = 0
        for layer in range(rng.choice([1, 2, 3], p=[0.45, 0.4, 0.15])):
            response = sound.colour(rng, rng.uniform(0, 5), rng.normal(-0.5, 1.8))
            part = self._crop(self.noises, frames, response)
            if rng.random() < 0.25:
                swell = rng.uniform(1, 5) * sound.wander(rng, rng.integers(2, 12), frames)
                part *= amplitude(swell)[:, None]
            if layer and rng.random() < 0.15:
                # A source that starts or stops.
                part[:: rng.choice([1, -1])][: rng.integers(frames)] = 0
            total = total + part * amplitude(rng.uniform(-15, 0) if layer else 0)
        return total

    def _channel(self):
        """What a telephone line, a low sample rate or a codec does to speech and noise alike."""
        rng = self.rng
        nyquist = rng.choice([4000, 4000, 4000, 5512, 6000, 8000])
        response = sound.low_pass(nyquist * rng.uniform(0.85, 1), rng.uniform(10, 40))
        if nyquist == 4000 and rng.random() < 0.5:
            response *= sound.high_pass(rng.uniform(200, 340), rng.uniform(2, 8))
        return response * (nyquist >= sound.HERTZ)


def _with_spectrum(spectra):
    return spectra, bin_energies(spectra).mean(axis=0)


def _band_product(first, second):
    return band_means((first * second.conj()).real.copy())
