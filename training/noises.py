"""Noises, recorded and synthesised. Each maker returns (FRAMES, BINS) complex spectra."""

import numpy as np

from training import sound
from training.sound import FRAMES, RATE, SAMPLES, SECONDS, amplitude, log_uniform


def recorded(rng, corpus):
    kinds = list(corpus.noises.values())
    takes = kinds[rng.integers(len(kinds))]
    length = sound.source_length(log_uniform(rng, 0.55, 1.6))
    samples = sound.excerpt(rng, takes[rng.integers(len(takes))], length)
    return sound.replay(samples[:: rng.choice([1, 1, -1])], _maybe_room(rng, 0.35))


def crowd(rng, corpus, talkers, length=SAMPLES):
    """The samples of several people talking at once."""
    return sum(
        sound.excerpt(rng, corpus.voices[index], length) * amplitude(rng.normal(0, 2.5))
        for index in rng.integers(len(corpus.voices), size=talkers)
    )


def babble(rng, corpus):
    talkers = int(log_uniform(rng, 3, 20))
    samples = crowd(rng, corpus, talkers, sound.source_length(log_uniform(rng, 0.85, 1.2)))
    # A few dry voices are a conversation, which must be kept.
    return sound.replay(samples, _maybe_room(rng, 1 if talkers < 5 else 0.5))


def hiss(rng, corpus):
    """Gaussian noise of any colour, often with the resonances of a duct or a cabin."""
    spectra = sound.replay(sound.white(rng)) * sound.colour(rng, 4, rng.uniform(-7, 1))
    for _ in range(rng.integers(4)):
        centre = log_uniform(rng, 80, 7000)
        distance = (sound.HERTZ - centre) / (20 + centre * log_uniform(rng, 0.005, 0.2))
        spectra *= amplitude(rng.uniform(3, 18) / (1 + distance**2))
    return spectra


def traffic(rng, corpus):
    """Noise whose colour and loudness drift, as when vehicles pass."""
    drift = sound.wander(rng, rng.integers(2, 10), FRAMES)[:, None] * rng.uniform(2, 7)
    other = hiss(rng, corpus) * sound.low_pass(log_uniform(rng, 300, 5000), 1)
    return sound.unit_power(hiss(rng, corpus)) + sound.unit_power(other) * amplitude(drift)


def rumble(rng, corpus):
    """Filtered before it is framed, so that it leaks into higher bins as real rumble does."""
    hertz = np.fft.rfftfreq(SAMPLES, 1 / RATE)
    shape = sound.low_pass(log_uniform(rng, 12, 200), rng.uniform(1, 3.5), hertz)
    gusts = sound.wander(rng, rng.integers(2, 40), FRAMES) * rng.uniform(0, 6)
    return sound.replay(sound.white(rng), shape) * amplitude(gusts)[:, None]


def machine(rng, corpus):
    """Harmonics that hold steady or drift slowly: mains, fans, engines."""
    pitch = rng.choice([50, 60, 100, 120, log_uniform(rng, 20, 200), log_uniform(rng, 100, 2000)])
    drift = rng.choice([0, 0.003, 0.03]) * sound.wander(rng, rng.integers(2, 6), SAMPLES)
    cycles = np.cumsum(pitch / RATE * (1.0 + drift), dtype=float)
    tone = _periodic(rng, cycles, min(60, int(7500 / pitch)), rng.uniform(0, 1.5))
    return sound.replay(tone + sound.white(rng) * amplitude(rng.uniform(-40, -5)))


def music(rng, corpus):
    """Overlapping notes, plucked or held. Short high ones pass for beeps and ringtones."""
    samples = np.zeros(SAMPLES, np.float32)
    lowest, duration = log_uniform(rng, 60, 900), log_uniform(rng, 0.12, 1.5)
    decay, dullness = rng.choice([0, 15, 40]), rng.uniform(0.7, 3)
    for _ in range(int(rng.uniform(3, 10) / duration)):
        pitch = lowest * 2 ** (rng.integers(25) / 12)
        time = SECONDS[: int(duration * rng.uniform(0.5, 1.5) * RATE)]
        note = _periodic(rng, pitch / RATE * np.arange(len(time)), int(7800 / pitch), dullness)
        edges = np.minimum(1, 100 * np.minimum(time, time[::-1]))
        _add_somewhere(rng, samples, note * edges * amplitude(-decay * time / duration))
    return sound.replay(samples, _maybe_room(rng, 0.7))


def clatter(rng, corpus):
    """Knocks and rings that die away: keys, cutlery, steps, doors."""
    samples = sound.white(rng) * np.float32(1e-3)
    longest = log_uniform(rng, 0.02, 0.6)
    lowest = log_uniform(rng, 80, 2500)
    for _ in range(int(log_uniform(rng, 2, 40))):
        time = SECONDS[: int(longest * rng.uniform(0.3, 1) * RATE)]
        fading = amplitude(-50 * time / time[-1])
        knock = sound.white(rng, len(time)) * fading ** rng.uniform(1, 6)
        for _ in range(rng.integers(5)):
            ring = np.sin(2 * np.pi * log_uniform(rng, lowest, min(7800, 10 * lowest)) * time)
            knock += rng.random() * ring * fading
        _add_somewhere(rng, samples, knock * amplitude(rng.normal(0, 6)))
    spectra = sound.replay(samples, _maybe_room(rng, 0.6))
    return spectra * sound.low_pass(log_uniform(rng, 2 * lowest, 16000), 1)


# How often each is drawn.
MAKERS = {
    recorded: 0.38,
    babble: 0.22,
    hiss: 0.08,
    traffic: 0.08,
    rumble: 0.03,
    machine: 0.06,
    music: 0.05,
    clatter: 0.10,
}


def noise(rng, corpus):
    maker = list(MAKERS)[rng.choice(len(MAKERS), p=list(MAKERS.values()))]
    return sound.unit_power(maker(rng, corpus))


def _maybe_room(rng, chance):
    if rng.random() >= chance:
        return None
    return sound.room(rng, rng.uniform(0.25, 1.4), rng.uniform(-15, 2))


def _periodic(rng, cycles, harmonics, dullness):
    """A wave of random timbre at unit power, read from a table at the given phases."""
    size = 4096
    spectrum = np.zeros(harmonics + 1, complex)
    spectrum[1:] = rng.lognormal(0, 0.8, harmonics) * np.exp(2j * np.pi * rng.random(harmonics))
    spectrum[1:] /= np.arange(1, harmonics + 1) ** dullness
    table = sound.unit_power(np.fft.irfft(spectrum, size)).astype(np.float32)
    return table[(cycles * size).astype(int) & (size - 1)]


def _add_somewhere(rng, samples, event):
    start = rng.integers(len(samples) - len(event))
    samples[start : start + len(event)] += event
