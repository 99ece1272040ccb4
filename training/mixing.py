"""Batches of noisy sound, reduced to the band sums that the network and the loss need."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.priors.trained.features import BANDS, Features, Levels, features, phase_products
from training import noises, sound, voices, wanted
from training.corpus import Corpus
from training.sound import BINS, COLUMN_BANDS, FRAMES, HERTZ, LOW_BINS, amplitude, log_uniform
from training.wanted import Maker

CLIPS, CLIP_FRAMES = 12, 192
# How many sounds each maker adds to each pool. Making one costs more than mixing it, so each
# serves some ten times.
POOLS: dict[str, Mapping[Maker, int]] = {
    "speech": {voices.speech: 440, voices.two_talkers: 10},
    "speech as recorded": {voices.speech_as_recorded: 40, voices.two_talkers: 8},
    "song": {
        voices.singing: 30,
        voices.laughter: 20,
        wanted.recorded("singing", 0.35, 0.4): 30,
        wanted.recorded("rendered singing", 0.2, 0.2): 3,
        wanted.recorded("laughter", 0.4, 0.4): 5,
    },
    "other": {
        wanted.recorded("music", 0.25, 0.1): 110,
        wanted.recorded("rendered music", 0.2, 0.15): 65,
        wanted.recorded("animals", 0.35, 0.2): 30,
        wanted.tones: 12,
        wanted.notes: 12,
    },
    "tone": {wanted.tones: 120},
    "held note": {wanted.held_note: 24},
    "noise": {
        noises.recorded: 190,
        noises.babble: 85,
        noises.hiss: 22,
        noises.traffic: 20,
        noises.rumble: 8,
        noises.howl: 10,
        noises.machine: 14,
        noises.clatter: 36,
    },
    "hiss": {noises.white: 24},
    "rumble": {noises.rumble: 24},
}
# The share of clips that hold each mixture of a voice and other wanted sound, and of those the
# shares that are clean and that train the voice's output.
SCENES = {
    ("speech", None): (0.54, 0.01, 0.5),
    ("speech as recorded", None): (0.055, 1, 0.35),
    ("song", None): (0.08, 0.12, 0.75),
    ("speech", "other"): (0.08, 0.22, 0.65),
    (None, "other"): (0.16, 0.27, 0.07),
    (None, "tone"): (0.06, 0.06, 0.03),
    (None, "held note"): (0.015, 0.6, 0.04),
    (None, None): (0.01, 0, 0.5),
}
GIVEN_NOISE_SHARE, INTRO_SHARE = 0.15, 0.09
MOST_DRAWS = 8
# Above 8 kHz a sound is one amplitude a band. Noise is turned by a right angle there, as the
# products of its many bins with the signal's all but cancel.
_RIGHT_ANGLE = np.where(np.arange(len(HERTZ)) < BINS, 1, 1j).astype(np.complex64)
# What they leave by chance, in radians.
_CHANCE_ANGLES = (2 * sound.COLUMN_BINS[BINS:]) ** -0.5


class Targets(NamedTuple):
    """Band means (clips, frames, BANDS) of |x|², |s|² and Re(x·s*), for sound of unit power.

    They give a gain's error, g²|x|² − 2g·Re(x·s*) + |s|², without going back to bins.
    """

    noisy: Floats
    clean: Floats
    cross: Floats
    # (clips, frames, LOW_BINS): x and s themselves, where the bands are narrow.
    noisy_bins: Complexes
    clean_bins: Complexes
    # For each clip: whether s is the voice alone, and whether it is speech and nothing else.
    voice_only: Mask
    is_speech: Mask


class Mixer:
    def __init__(self, corpus: Corpus, seed: tuple[int, ...]) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.pools = {
            name: [_with_mean(make(rng, corpus)) for make in makers for _ in range(makers[make])]
            for name, makers in POOLS.items()
        }

    def batch(self) -> tuple[Features, Targets]:
        clips = (self._clip() for _ in range(CLIPS))
        products, given, *parts = map(np.stack, zip(*clips, strict=True))
        targets = Targets(*parts)
        levels = Levels.of(targets.noisy)
        return features(targets.noisy, levels, products, given, slice(0, CLIP_FRAMES)), targets

    def _clip(self) -> tuple[object, ...]:
        rng = self.rng
        scene = rng.choice(len(SCENES), p=[share for share, *_ in SCENES.values()])
        (voiced, other), (_, clean_share, voice_share) = list(SCENES.items())[scene]
        is_clean, voice_only = rng.random(2) < (clean_share, voice_share)
        # Sound with no voice is more often heard at its full width.
        channel = self._channel(wide_share=0.3 if voiced else 0.7)
        voice = np.zeros((CLIP_FRAMES, len(HERTZ)), np.complex64)
        if voiced:
            voice = self._crop(voiced, self._microphone() * channel)
            if rng.random() < (0.6 if is_clean else 0.1):
                # Even studio takes have faint sub-bass of their own, which is left alone.
                corner = log_uniform(rng, 15, 100 if is_clean else 70)
                own = sound.low_pass(corner, rng.uniform(0.7, 2))
                voice += self._crop("rumble", own, rng.uniform(-32, -14))
        keep = voice + self._other(other, channel, bool(voiced)) if other else voice
        is_milder = (other or voiced == "song") and rng.random() < 0.8
        usual_snr = (20, 7) if is_milder else (10.5, 7.5)
        # A tone stands clear of the noise in its own bin even where the noise is louder in all.
        usual_snr = (4, 10) if other == "tone" else usual_snr
        snr = (
            rng.uniform(45, 90) if is_clean else max(rng.normal(*usual_snr), -5 if voiced else -10)
        )
        noise = self._noise(channel * _RIGHT_ANGLE, snr, 0.6 if other else 0.06)
        noise[:, BINS:] *= np.exp(1j * _CHANCE_ANGLES * rng.standard_normal(noise[:, BINS:].shape))
        given = np.full(BANDS, np.nan, np.float32)
        if is_given := rng.random() < GIVEN_NOISE_SHARE:
            # A drone that the noise sample holds is noise, however much it is like a held note.
            if has_drone := rng.random() < 0.3:
                noise += self._drone() * channel * amplitude(rng.uniform(-10, 8) - snr)
            given = self._measured(noise, has_drone)
        noisy, clean = keep + noise, voice if voice_only else keep
        if not is_given and rng.random() < 0.1:
            self._edit(noisy, clean)
        elif voiced and not other and not is_given and rng.random() < INTRO_SHARE:
            # Clean music is cut to a noisy take, whose floor it hides.
            other, way, frames = "other", rng.choice([1, -1]), rng.integers(8, CLIP_FRAMES * 3 // 4)
            music = self._other(other, channel, False)[:frames] * amplitude(rng.uniform(-8, 4))
            noisy[::way][:frames], clean[::way][:frames] = music, 0 if voice_only else music
        is_speech = voiced == "speech" and (voice_only or not other)
        sums = (_band_product(*pair) for pair in ((noisy, noisy), (clean, clean), (noisy, clean)))
        low = noisy[:, :LOW_BINS], clean[:, :LOW_BINS]
        return phase_products(noisy), given, *sums, *low, voice_only, is_speech

    def _crop(self, pool: str, response: Floats | Complexes, decibels: float = 0) -> Complexes:
        """Part of one of the pool through `response`, scaled by the power of the whole."""
        rng, sounds = self.rng, self.pools[pool]
        for draw in range(MOST_DRAWS):
            whole, mean = sounds[rng.integers(len(sounds))]
            # Wide clips more often have treble, and no clip holds just a sound's leakage.
            lacks_treble = response[-1] and not mean[BINS] and not draw
            if not lacks_treble and sound.power(mean * (response != 0)) > 0.2 * sound.power(mean):
                break
        scale = amplitude(decibels) * sound.power(mean * np.abs(response) ** 2) ** -0.5
        start = rng.integers(FRAMES - CLIP_FRAMES + 1)
        return whole[start : start + CLIP_FRAMES] * (response * scale).astype(np.complex64)

    def _other(self, pool: str, channel: Floats, under_voice: bool) -> Complexes:
        rng = self.rng
        response = sound.colour(rng, rng.uniform(0, 3), rng.normal(0, 0.8)) * channel
        part = self._crop(pool, response, rng.uniform(-18, 3) if under_voice else 0)
        if rng.random() < (0.3 if under_voice else 0.08):
            self._silence_one_end(part)
        return part

    def _noise(self, channel: Complexes, snr: float, hiss_share: float) -> Complexes:
        rng = self.rng
        if rng.random() < hiss_share:
            tilt = rng.choice([0, 0, -3, rng.uniform(-6, 1)])
            total = self._crop("hiss", sound.colour(rng, rng.choice([0, 2]), tilt) * channel, -snr)
        else:
            total = self._layer(channel, -snr)
            for _ in range(rng.choice(3, p=[0.5, 0.37, 0.13])):
                part = self._layer(channel, rng.uniform(-15, 0) - snr)
                if rng.random() < 0.15:
                    self._silence_one_end(part)
                total += part
            if snr < 35 and rng.random() < 0.22:
                response = sound.colour(rng, 2, 0) * channel
                total += self._crop("rumble", response, min(rng.uniform(0, 15) - snr, 8))
        return total

    def _layer(self, channel: Complexes, decibels: float) -> Complexes:
        rng = self.rng
        response = sound.colour(rng, rng.uniform(0, 5), rng.normal(-0.4, 1.6)) * channel
        part = self._crop("noise", response, decibels)
        if rng.random() < 0.22:
            swell = rng.uniform(1, 5) * sound.wander(rng, rng.integers(2, 12), CLIP_FRAMES)
            part *= amplitude(swell)[:, None]
        return part

    def _drone(self) -> Complexes:
        rng = self.rng
        pitch = log_uniform(rng, 45, 7500)
        levels = sound.timbre(rng, min(7800 / pitch, log_uniform(rng, 1, 30)), rng.uniform(0, 2))
        cycles = np.arange(sound.length_at(sound.NARROW)) * (pitch / sound.NARROW)
        return sound.replay(sound.periodic(rng, cycles, levels), sound.NARROW)[:CLIP_FRAMES]

    def _measured(self, noise: Complexes, has_drone: bool) -> Floats:
        """What a sample of the noise would show: part of it, at about its level."""
        rng = self.rng
        frames = int(log_uniform(rng, 16, CLIP_FRAMES))
        sample = noise[rng.integers(CLIP_FRAMES - frames + 1) :][:frames]
        # Some samples are far too quiet, as when they are a fade or dither.
        decibels = rng.uniform(-50, -5) if rng.random() < 0.08 and not has_drone else rng.normal()
        error = sound.colour(rng, rng.uniform(0, 1.5), 0) * amplitude(decibels)
        return COLUMN_BANDS.means(bin_energies(sample).mean(axis=0) * error**2)

    def _silence_one_end(self, part: Complexes) -> None:
        part[:: self.rng.choice([1, -1])][: self.rng.integers(CLIP_FRAMES)] = 0

    def _edit(self, noisy: Complexes, clean: Complexes) -> None:
        """Edited files hold stretches that are faded, dithered or digitally silent."""
        rng = self.rng
        start, stop = np.sort(rng.integers(-CLIP_FRAMES // 2, 3 * CLIP_FRAMES // 2, 2)).clip(0)
        cut = slice(start, min(stop, start + 2 * CLIP_FRAMES // 3))
        fade = amplitude(rng.uniform(-50, -10)) * np.float32(rng.random() < 0.3)
        noisy[cut] *= fade
        clean[cut] *= fade
        if rng.random() < 0.5:
            noisy += self._crop("hiss", _RIGHT_ANGLE * (noisy[:, -1].any() | (HERTZ < 8000)), -65)

    def _microphone(self) -> Floats:
        rng = self.rng
        response = sound.colour(rng, rng.uniform(0, 3.5), rng.normal(-0.3, 1))
        if rng.random() < 0.25:
            # Close to a studio microphone, the lowest harmonics rule.
            response *= 1 + rng.uniform(0, 2.5) * sound.low_pass(rng.uniform(120, 350), 2)
        if rng.random() < 0.4:
            response *= sound.high_pass(log_uniform(rng, 40, 160), rng.uniform(1, 4))
        if rng.random() < 0.06:
            response *= sound.low_pass(rng.uniform(3400, 7800), 12)
        return response

    def _channel(self, wide_share: float) -> Floats:
        """What a sample rate, a codec or a telephone line does to signal and noise alike."""
        rng = self.rng
        if rng.random() < wide_share:
            nyquist = rng.choice([11025, 12000, 16000, 22050, 22050, 24000, 24000, 24000])
        else:
            nyquist = rng.choice([8000, 4000, 5512, 2500], p=[0.85, 0.115, 0.025, 0.01])
        response = (nyquist >= HERTZ).astype(np.float32)
        if nyquist < 8000 or rng.random() < 0.3:
            response *= sound.low_pass(nyquist * rng.uniform(0.8, 1), rng.uniform(10, 40))
        if nyquist == 4000 and rng.random() < 0.5:
            response *= sound.high_pass(rng.uniform(200, 340), rng.uniform(2, 8))
        return response


def _with_mean(spectra: Complexes) -> tuple[Complexes, Floats]:
    return spectra, bin_energies(spectra).mean(axis=0)


def _band_product(first: Complexes, second: Complexes) -> Floats:
    parts = first.view(np.float32) * second.view(np.float32)
    return COLUMN_BANDS.means(parts[:, ::2] + parts[:, 1::2])
