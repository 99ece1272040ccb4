"""Noises, recorded and synthesised."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from bayesden.arrays import Complexes, Floats
from training import sound
from training.corpus import Corpus
from training.sound import FRAMES, HERTZ, NARROW, SECONDS, WIDE, amplitude, log_uniform
from training.voices import speaker

# Most recordings are of weather and water, and most speech is recorded in places like these.
PLACES = (
    "city",
    "coffee",
    "cafe",
    "library",
    "-bus-",
    "train",
    "boat",
    "dishes",
    "indoors",
    "ac-room",
)
PLACE_ODDS = 5


def recorded(rng: Generator, corpus: Corpus) -> Complexes:
    kinds = list(corpus.noises.values())
    # A long recording has more to teach than a loop of a few seconds.
    odds = np.sqrt([sum(len(take.samples) / take.rate for take in takes) for takes in kinds])
    odds *= [PLACE_ODDS if any(word in kind for word in PLACES) else 1 for kind in corpus.noises]
    takes = kinds[rng.choice(len(kinds), p=odds / odds.sum())]
    take = takes[rng.integers(len(takes))]
    samples, rate = sound.sped(rng, take, log_uniform(rng, 0.65, 1.5)), sound.played_at(take.rate)
    return sound.replay(samples[:: rng.choice([1, 1, -1])], rate, _far_room(rng, rate, 0.25))


def crowd(rng: Generator, corpus: Corpus, talkers: int, length: int) -> Floats:
    """The samples of several people talking at once, at the NARROW rate."""
    total = np.zeros(length, np.float32)
    while talkers:
        samples, rate = speaker(rng, corpus).cleaned
        if rate == NARROW:
            total += sound.excerpt(rng, samples, length) * amplitude(rng.normal(0, 2.5))
            talkers -= 1
    return total


def babble(rng: Generator, corpus: Corpus) -> Complexes:
    talkers = int(log_uniform(rng, 3, 20))
    length = fft.next_fast_len(sound.length_at(NARROW * log_uniform(rng, 0.85, 1.2)), real=True)
    # A few dry voices are a conversation, which must be kept.
    room = _far_room(rng, NARROW, 1 if talkers < 5 else 0.5)
    return sound.replay(crowd(rng, corpus, talkers, length), NARROW, room)


def white(rng: Generator, corpus: Corpus) -> Complexes:
    return sound.replay(sound.white(rng, sound.length_at(WIDE)), WIDE)


def hiss(rng: Generator, corpus: Corpus) -> Complexes:
    """Gaussian noise of any colour, often with the resonances of a duct or a cabin."""
    spectra = white(rng, corpus) * sound.colour(rng, 4, rng.uniform(-7, 1))
    for _ in range(rng.integers(4)):
        centre = log_uniform(rng, 80, 7000)
        distance = (HERTZ - centre) / (20 + centre * log_uniform(rng, 0.02, 0.2))
        spectra *= amplitude(rng.uniform(3, 15) / (1 + distance**2))
    return spectra


def traffic(rng: Generator, corpus: Corpus) -> Complexes:
    """Noise whose colour and loudness drift, as when vehicles pass."""
    drift = sound.wander(rng, rng.integers(2, 10), FRAMES)[:, None] * rng.uniform(2, 7)
    steady = hiss(rng, corpus)
    passing = hiss(rng, corpus) * sound.low_pass(log_uniform(rng, 300, 5000), 1)
    return steady / np.linalg.norm(steady) + passing / np.linalg.norm(passing) * amplitude(drift)


def rumble(rng: Generator, corpus: Corpus) -> Complexes:
    """Filtered before it is framed, so that it leaks into higher bins as real rumble does."""
    length = sound.length_at(NARROW)
    hertz = np.arange(length // 2 + 1) / SECONDS
    shape = sound.low_pass(log_uniform(rng, 12, 200), rng.uniform(1, 3.5), hertz)
    gusts = sound.wander(rng, rng.integers(2, 40), FRAMES) * rng.uniform(0, 6)
    samples = fft.irfft(fft.rfft(sound.white(rng, length)) * shape)
    return sound.replay(samples, NARROW) * amplitude(gusts)[:, None]


def howl(rng: Generator, corpus: Corpus) -> Complexes:
    """Wind round an edge: resonances that rise in pitch and loudness with each gust."""
    gusts = sound.wander(rng, rng.integers(3, 14), FRAMES)[:, None]
    shape = sound.low_pass(log_uniform(rng, 100, 2000), rng.uniform(1, 2))
    for _ in range(rng.integers(1, 4)):
        centre = log_uniform(rng, 200, 1800) * np.exp(rng.uniform(0.03, 0.25) * gusts)
        distance = (HERTZ - centre) / (25 + centre * log_uniform(rng, 0.02, 0.15))
        shape = shape + log_uniform(rng, 1, 15) / (1 + distance**2)
    return white(rng, corpus) * (shape * amplitude(rng.uniform(0, 5) * gusts)).astype(np.float32)


def machine(rng: Generator, corpus: Corpus) -> Complexes:
    """Low harmonics in noise that hold steady or drift slowly: mains, fans, engines."""
    length = sound.length_at(NARROW)
    pitch = rng.choice([50, 60, 100, 120, log_uniform(rng, 15, 130), log_uniform(rng, 15, 130)])
    drift = rng.choice([0, 0.003, 0.03]) * sound.wander(rng, rng.integers(2, 6), length)
    cycles = np.cumsum(pitch / NARROW * (1.0 + drift), dtype=float)
    tone = sound.periodic(rng, cycles, sound.timbre(rng, 55, rng.uniform(0, 1.5)))
    return sound.replay(tone + sound.white(rng, length) * amplitude(rng.uniform(-30, -5)), NARROW)


def clatter(rng: Generator, corpus: Corpus) -> Complexes:
    """Knocks and rings that die away: keys, cutlery, steps, doors."""
    rate = sound.any_rate(rng)
    samples = sound.white(rng, sound.length_at(rate)) * np.float32(1e-3)
    longest, lowest = log_uniform(rng, 0.02, 0.5), log_uniform(rng, 80, 2500)
    for _ in range(int(log_uniform(rng, 2, 40))):
        time = np.arange(int(longest * rng.uniform(0.3, 1) * rate), dtype=np.float32) / rate
        fading = -50 * time / time[-1]
        knock = sound.white(rng, len(time)) * amplitude(fading * rng.uniform(1, 6))
        for _ in range(rng.integers(5)):
            ring = np.sin(2 * np.pi * log_uniform(rng, lowest, min(7800, 10 * lowest)) * time)
            knock += rng.random() * ring * amplitude(fading)
        sound.add_somewhere(rng, samples, knock * amplitude(rng.normal(0, 6)))
    spectra = sound.replay(samples, rate, _far_room(rng, rate, 0.6))
    return spectra * sound.low_pass(log_uniform(rng, 2 * lowest, 16000), 1)


def _far_room(rng: Generator, rate: int, chance: float) -> Floats | None:
    if rng.random() >= chance:
        return None
    return sound.diffuse_room(rng, rng.uniform(0.25, 1.4), rng.uniform(-15, 2), rate)
