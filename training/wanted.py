"""Sound that is to be kept: recorded and rendered music, animals, tones and plain notes."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bayesden.arrays import Complexes
from training import sound
from training.corpus import Corpus
from training.sound import SECONDS, amplitude, log_uniform
from training.voices import room

Maker = Callable[[Generator, Corpus], Complexes]


def recorded(folder: str, speed_spread: float, room_chance: float) -> Maker:
    def make(rng: Generator, corpus: Corpus) -> Complexes:
        takes = corpus.wanted[folder]
        take = takes[rng.integers(len(takes))]
        samples = sound.sped(rng, take, np.exp(rng.uniform(-speed_spread, speed_spread)))
        rate = sound.played_at(take.rate)
        return sound.replay(samples, rate, room(rng, corpus, rate, room_chance))

    return make


def tones(rng: Generator, corpus: Corpus) -> Complexes:
    """A few sinusoids that hold, sweep, throb or beep."""
    rate = rng.choice([sound.NARROW, sound.WIDE, sound.WIDE])
    time = np.arange(sound.length_at(rate)) / rate
    samples = np.zeros(len(time), np.float32)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        hertz = log_uniform(rng, 40, 7500) if rng.random() < 0.4 else rng.uniform(0.02, 0.47) * rate
        octaves = rng.normal(0, 1.5) * (time / SECONDS - 0.5) * (rng.random() < 0.2)
        pitch = hertz * np.exp2(octaves)
        cycles = np.cumsum(pitch) / rate % 1
        tone = np.sin(2 * np.pi * (cycles + rng.random()).astype(np.float32)) * (pitch < rate / 2)
        if rng.random() < 0.35:
            throb = np.sin(2 * np.pi * (log_uniform(rng, 0.15, 6) * time + rng.random()))
            tone *= np.clip(0.5 + throb * rng.choice([0.4, 5, 100]), 0, 1)
        samples += tone * amplitude(rng.uniform(-15, 0))
    return sound.replay(samples, rate)


def held_note(rng: Generator, corpus: Corpus) -> Complexes:
    rate, pitch = sound.any_rate(rng), log_uniform(rng, 55, rng.choice([220, 1200]))
    harmonics = min(0.48 * rate / pitch, log_uniform(rng, 5, 400))
    # A synthesiser's harmonics fall off evenly.
    evenly = 1 / np.arange(1, int(harmonics) + 1)
    levels = evenly if rng.random() < 0.5 else sound.timbre(rng, harmonics, rng.uniform(0.7, 2))
    cycles = np.arange(sound.length_at(rate)) * (pitch / rate)
    return sound.replay(sound.periodic(rng, cycles, levels), rate)


def notes(rng: Generator, corpus: Corpus) -> Complexes:
    """Overlapping synthetic notes, plucked or held."""
    rate = sound.any_rate(rng)
    samples = np.zeros(sound.length_at(rate), np.float32)
    lowest, duration = log_uniform(rng, 60, 900), log_uniform(rng, 0.12, 2.6)
    decay, dullness = rng.choice([0, 15, 40]), rng.uniform(0.7, 3)
    for _ in range(int(rng.uniform(4, 12) / duration)):
        pitch = lowest * 2 ** (rng.integers(25) / 12)
        time = np.arange(int(duration * rng.uniform(0.5, 1.5) * rate)) / rate
        levels = sound.timbre(rng, min(0.48 * rate / pitch, log_uniform(rng, 3, 200)), dullness)
        edges = np.minimum(1, 100 * np.minimum(time, time[::-1]))
        note = sound.periodic(rng, pitch * time, levels) * edges
        sound.add_somewhere(rng, samples, note * amplitude(-decay * time / duration))
    return sound.replay(samples, rate, room(rng, corpus, rate, 0.4))
