"""Speech-like and music-like signals, as (channels, frames), and a way to stream them."""

import numpy as np

from bayesden.dsp.stream import Stream

RATE = 16000


def syllables(rng, seconds, rate=RATE):
    """Voiced bursts of gliding pitch, with a pause after every few."""
    parts = []
    while sum(map(len, parts)) < seconds * rate:
        time = np.arange(int(rng.uniform(0.15, 0.3) * rate)) / rate
        phase = 2 * np.pi * rng.uniform(110, 220) * (time + rng.uniform(-0.6, 0.6) * time**2)
        voice = np.angle(1 - 0.85 * np.exp(1j * phase))
        parts.append(rng.uniform(0.1, 0.3) * voice * np.hanning(len(time)))
        if len(parts) % 4 == 3:
            parts.append(np.zeros(int(rng.uniform(0.25, 0.5) * rate)))
    return np.concatenate(parts)[None, : int(seconds * rate)]


def chords(rng, seconds, rate=RATE):
    """Legato harmony over a held bass: it never pauses, and its level hardly changes."""
    time = np.arange(int(seconds * rate)) / rate
    music = np.zeros_like(time)
    bar = 2 * rate
    for start in range(0, len(time), bar // 2):
        during = time[start : start + bar]
        for semitones in (-12, *rng.choice([0, 2, 4, 5, 7, 9, 11, 12, 16, 19], 3, replace=False)):
            phase = 2 * np.pi * 220 * 2 ** (semitones / 12) * during
            note = np.angle(1 - 0.6 * np.exp(1j * phase))
            music[start : start + bar] += 0.1 * note * np.hanning(bar)[: len(during)]
    return music[None]


def with_noise(rng, clean, snr_db, tilt=0.0):
    """Gaussian noise whose amplitude falls with frequency to the power `tilt`."""
    length = clean.shape[-1]
    shape = (np.arange(length // 2 + 1) + length / 200) ** -tilt
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(clean.shape)) * shape, length)
    return clean + noise * np.sqrt(np.mean(clean**2) / noise.var() / 10 ** (snr_db / 10))


def in_blocks(samples, size):
    return (samples[:, start : start + size] for start in range(0, samples.shape[1], size))


def piped(blocks, channels=1, rate=RATE, dtype=np.float32):
    return Stream(rate, channels, None, np.dtype(dtype), lambda: blocks, replayable=False)
