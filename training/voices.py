"""New voices from the recorded ones: other pitches, throats, pauses and rooms, songs and laughs."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from bayesden.arrays import Complexes, Floats
from bayesden.dsp.bins import bin_energies
from training import sound
from training.corpus import Corpus, Speaker
from training.sound import BINS, FRAMES, NARROW, SECONDS, amplitude, log_uniform

# This many cosines follow the formants but not the harmonics of even a high voice.
ENVELOPE_TERMS = 24
READER_SHARE = 0.62
# The rest keep their own faint noise. Trained on dead silence alone, it cuts holes in the speech.
CLEANED_SHARE = 0.45
# Pitch and loudness are drawn at this many points, 4 ms apart.
POINTS = 1024
_PLACES = (np.arange(BINS) + 0.5) / BINS


def speaker(rng: Generator, corpus: Corpus) -> Speaker:
    speakers = corpus.readers if rng.random() < READER_SHARE else corpus.talkers
    return speakers[rng.integers(len(speakers))]


def speech(rng: Generator, corpus: Corpus) -> Complexes:
    # A few are as high as a child's voice, or a shout.
    pitch = np.exp(rng.uniform(0.3, 0.6) if rng.random() < 0.04 else rng.normal(0, 0.13))
    recorded, cleaned = speaker(rng, corpus)
    recording = cleaned if rng.random() < CLEANED_SHARE else recorded
    samples = sound.sped(rng, recording, pitch)
    if rng.random() < 0.3:
        samples = _with_pause(rng, samples, recording.rate)
    spectra = sound.replay(samples, recording.rate, room(rng, corpus, recording.rate, 0.14))
    throat = pitch**0.3 * np.exp(rng.normal(0, 0.04))
    cepstra = _cepstra(spectra)
    moved = _cosines(np.minimum(_PLACES * pitch / throat, 1)) - _cosines(_PLACES)
    spectra[:, :BINS] *= np.exp(np.clip(cepstra @ moved, -2, 2))
    stress = rng.uniform(0, 3) * sound.wander(rng, rng.integers(3, 16), FRAMES)
    return spectra * amplitude(stress)[:, None]


def speech_as_recorded(rng: Generator, corpus: Corpus) -> Complexes:
    """With its breaths and its faint room tone, which a clean recording is to keep."""
    recording = speaker(rng, corpus).recorded
    return sound.replay(sound.sped(rng, recording, rng.uniform(0.92, 1.08)), recording.rate)


def two_talkers(rng: Generator, corpus: Corpus) -> Complexes:
    """One breaks in on the other, or falls silent for them."""
    first, second = speech(rng, corpus), speech(rng, corpus)
    second[:: rng.choice([1, -1])][: rng.integers(FRAMES * 3 // 4)] = 0
    return first + second * amplitude(rng.uniform(-6, 3))


def room(rng: Generator, corpus: Corpus, rate: int, chance: float) -> Floats | None:
    """A source's own room is part of the signal: this is a denoiser, not a dereverberator."""
    if rng.random() >= chance:
        return None
    if rng.random() < 0.5:
        return corpus.rooms[rng.integers(len(corpus.rooms))][rate]
    return sound.diffuse_room(rng, log_uniform(rng, 0.1, 1), rng.uniform(0, 18), rate)


def singing(rng: Generator, corpus: Corpus) -> Complexes:
    """Held notes with vibrato, on a real speaker's vowels."""
    ends = np.cumsum(rng.lognormal(np.log(log_uniform(rng, 0.2, 1.5)), 0.5, 64))
    time = np.linspace(0, SECONDS, POINTS)
    note = np.searchsorted(ends, time).clip(max=len(ends) - 1)
    tune = np.cumsum(rng.integers(-3, 4, len(ends))).clip(-7, 7)
    vibrato = rng.choice([0.05, 0.3, 0.3, 0.8]) * np.sin(2 * np.pi * rng.uniform(4.5, 7) * time)
    semitones = uniform_filter1d(tune[note].astype(float), rng.integers(1, 30)) + vibrato
    is_sounding = (rng.random(len(ends)) < 0.88)[note] & (ends[note] - time > rng.choice([0, 0.06]))
    loudness = uniform_filter1d(is_sounding.astype(float), rng.integers(5, 40))
    pitch = log_uniform(rng, 100, 650) * 2 ** (semitones / 12)
    return _voiced(rng, corpus, pitch, loudness, note, breath_db=rng.uniform(-50, -14))


def laughter(rng: Generator, corpus: Corpus) -> Complexes:
    """Bouts of breathy calls, some five a second, that fall in pitch and loudness."""
    bout, into = np.divmod(np.linspace(0, rng.uniform(1.5, 3.5), POINTS) + rng.random(), 1)
    call = np.cumsum(rng.uniform(4, 6.5) * (1 + 0.12 * sound.wander(rng, 12, POINTS)))
    within = call * SECONDS / POINTS % 1 / rng.uniform(0.4, 0.85)
    loudness = np.sin(np.pi * np.minimum(within, 1) ** rng.uniform(0.4, 1)).clip(0) ** 2
    loudness = (loudness + rng.uniform(0, 0.06)) * amplitude(-rng.uniform(0, 14) * into)
    octaves = -rng.uniform(0, 0.6) * into - rng.uniform(-0.1, 0.4) * np.minimum(within, 1)
    pitch = log_uniform(rng, 160, 600) * 2 ** (octaves + 0.1 * sound.wander(rng, 20, POINTS))
    loudness *= uniform_filter1d((into < rng.uniform(0.7, 1)).astype(float), 10)
    return _voiced(rng, corpus, pitch, loudness, bout.astype(int), breath_db=rng.uniform(-22, 2))


def _voiced(
    rng: Generator, corpus: Corpus, pitch: Floats, loudness: Floats, vowel: Floats, breath_db: float
) -> Complexes:
    """A source of this pitch, in Hz, through a vocal tract that changes with `vowel`."""
    length = sound.length_at(NARROW)
    places = np.linspace(0, POINTS - 1, length)
    pitch = pitch * (1 + rng.uniform(0, 0.006) * sound.wander(rng, 120, POINTS))
    cycles = np.cumsum(np.interp(places, np.arange(POINTS), pitch / NARROW))
    harmonics = int(rng.choice([7900, 7900, rng.uniform(2500, 7900)]) / pitch.max())
    source = sound.periodic(rng, cycles, rng.lognormal(0, 0.15, max(harmonics, 2)))
    breath = (
        np.diff(sound.white(rng, length + 1)) if rng.random() < 0.5 else sound.white(rng, length)
    )
    source += breath * amplitude(breath_db)
    source *= np.interp(places, np.arange(POINTS), loudness) + 1e-6

    recording = speaker(rng, corpus).cleaned
    spoken = sound.replay(sound.sped(rng, recording, rng.uniform(0.95, 1.15)), recording.rate)
    loudest = np.argsort(bin_energies(spoken[:, 8:48]).sum(axis=1))[-FRAMES // 5 :]
    vowels = _cepstra(spoken[rng.choice(loudest, vowel.max() + 1)])
    vowels[:, 0] = vowels[:, 0].mean()
    cepstra = uniform_filter1d(vowels[vowel[:: POINTS // (FRAMES + 1)][:FRAMES]], 5, axis=0)
    spectra = sound.replay(source, NARROW, room(rng, corpus, NARROW, 0.45))
    tract = np.exp(rng.uniform(0.8, 1.3) * cepstra @ _cosines(_PLACES))
    spectra[:, :BINS] *= tract / np.sqrt(np.mean(tract**2, axis=1, keepdims=True))
    return spectra


def _with_pause(rng: Generator, samples: Floats, rate: int) -> Floats:
    """Silence let in at the quietest moment near a random place."""
    hop, choices = rate // 64, 40
    energies = (samples[: len(samples) // hop * hop].reshape(-1, hop) ** 2).sum(axis=1)
    first = rng.integers(len(energies) - choices)
    cut = hop * (first + np.argmin(energies[first : first + choices])) + hop // 2
    pause = np.zeros(int(rng.uniform(0.2, 1.6) * rate), np.float32)
    return np.concatenate([samples[:cut], pause, samples[cut:]])[: len(samples)]


def _cepstra(spectra: Complexes) -> Floats:
    return np.log(np.abs(spectra[:, :BINS]) + 1e-4) @ _cosines(_PLACES).T * (2 / BINS)


def _cosines(places: Floats) -> Floats:
    return np.cos(np.pi * np.outer(np.arange(ENVELOPE_TERMS), places).astype(np.float32))
