"""Frames, filters and rooms for training audio.

A sound is (FRAMES, COLUMNS) complex: its bins up to 8 kHz, then the amplitude of each band above.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import fft

from bayesden.arrays import Complexes, Floats
from bayesden.dsp.bands import Bands
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.frames import Frames
from bayesden.priors.trained.features import BAND_WIDTHS, FRAME_SECONDS

# Sounds with nothing over 8 kHz are made at the lower rate, in a third of the time.
NARROW, WIDE = 16000, 48000
# Every sound is made this long, and cropped when it is mixed.
SECONDS = 4.096
FRAMES = round(2 * SECONDS / FRAME_SECONDS) - 1
BINS = round(NARROW * FRAME_SECONDS / 2)
# Those of a frame at 8 kHz.
LOW_BINS = BINS // 2 + 1

_IS_LOW = np.cumsum(BAND_WIDTHS) <= BINS
_TREBLE = Bands(BAND_WIDTHS[~_IS_LOW])
# How many bins each column stands for, and the columns of each of the network's bands.
COLUMN_BINS = np.r_[np.ones(BINS), _TREBLE.widths].astype(np.float32)
COLUMN_BANDS = Bands(np.where(_IS_LOW, BAND_WIDTHS, 1))
HERTZ = (np.cumsum(COLUMN_BINS) - (COLUMN_BINS + 1) / 2) / FRAME_SECONDS

_OCTAVES = np.log2(np.maximum(HERTZ, 30) / 1000)
_RIPPLES = np.cos(np.outer(np.arange(1, 13), np.pi * (_OCTAVES - 3) / 8))


class Recording(NamedTuple):
    samples: Floats
    rate: int


def length_at(rate: float) -> int:
    return round(SECONDS * rate)


def any_rate(rng: Generator) -> int:
    return WIDE if rng.random() < 0.35 else NARROW


def analyse(samples: Floats, rate: int) -> Complexes:
    """(frames, bins), of the whole frames only."""
    return Frames.lasting(FRAME_SECONDS, rate).analyse(samples[None])[0]


def synthesise(spectra: Complexes, rate: int) -> Floats:
    return Frames.lasting(FRAME_SECONDS, rate).synthesise(spectra[None])[0]


def amplitude(decibels: Floats | float) -> Floats:
    return np.exp(np.float32(decibels * np.log(10) / 20))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def unit_power(samples: Floats) -> Floats:
    return samples * float(samples @ samples / len(samples) + 1e-24) ** -0.5


def power(energies: Floats) -> float:
    """Of a sound with these mean energies in its columns."""
    return float(energies @ COLUMN_BINS) / BINS + 1e-24


def white(rng: Generator, length: int) -> Floats:
    return rng.standard_normal(length, np.float32)


def excerpt(rng: Generator, samples: Floats, length: int) -> Floats:
    """From a random place, wrapping round at the end."""
    start = rng.integers(len(samples))
    head = samples[start : start + length]
    return np.concatenate([head, np.resize(samples[:length], length - len(head))], dtype=np.float32)


def sped(rng: Generator, recording: Recording, speed: float) -> Floats:
    """As many samples as `replay` plays at about this speed."""
    length = fft.next_fast_len(length_at(recording.rate * speed), real=True)
    return excerpt(rng, recording.samples, length)


def wander(rng: Generator, points: int, length: int) -> Floats:
    """A random curve of about unit spread, straight between `points` values."""
    places = np.linspace(0, points - 1, length)
    return np.interp(places, np.arange(points), rng.standard_normal(points)).astype(np.float32)


def periodic(rng: Generator, cycles: Floats, levels: Floats) -> Floats:
    """A wave at unit power with harmonics of these levels, read from a table at these phases."""
    size = 1 << 14
    spectrum = np.r_[0, levels * np.exp(2j * np.pi * rng.random(len(levels)))]
    table = unit_power(fft.irfft(spectrum.astype(np.complex64), size))
    return table[(cycles * size).astype(int) & (size - 1)]


def timbre(rng: Generator, harmonics: float, dullness: float) -> Floats:
    count = max(1, int(harmonics))
    return rng.lognormal(0, 0.8, count) / np.arange(1, count + 1) ** dullness


def add_somewhere(rng: Generator, samples: Floats, event: Floats) -> None:
    start = rng.integers(len(samples) - len(event))
    samples[start : start + len(event)] += event


def colour(rng: Generator, ripple_db: float, tilt_db: float) -> Floats:
    """A random smooth response for each column. The tilt is in dB an octave."""
    ripples = rng.standard_normal(len(_RIPPLES)) / np.sqrt(np.arange(2, len(_RIPPLES) + 2))
    return amplitude(ripple_db * ripples @ _RIPPLES + tilt_db * _OCTAVES)


def low_pass(corner: float, order: float, hertz: Floats = HERTZ) -> Floats:
    return ((1 + (hertz / corner) ** (2 * order)) ** -0.5).astype(np.float32)


def high_pass(corner: float, order: float) -> Floats:
    return ((1 + (corner / np.maximum(HERTZ, 10)) ** (2 * order)) ** -0.5).astype(np.float32)


def diffuse_room(rng: Generator, decay_seconds: float, direct_db: float, rate: int) -> Floats:
    length = int(decay_seconds * rate)
    tail = unit_power(white(rng, length) * amplitude(np.linspace(0, -60, length)))
    tail[: int(rate * rng.uniform(0.001, 0.012))] = 0
    tail[0] = amplitude(direct_db) * np.sqrt(length)
    return tail


def played_at(recorded_rate: int) -> int:
    return NARROW if recorded_rate <= NARROW else WIDE


def replay(samples: Floats, rate: int, room: Floats | None = None) -> Complexes:
    """The sound of `samples` at the speed that makes them SECONDS long, in a room at `rate`."""
    length = length_at(rate)
    if room is not None or len(samples) != length:
        spectrum = fft.rfft(samples)[: length // 2 + 1]
        # Slowing down empties the top of a narrow band. Its mirror image is a fair stand-in.
        missing = (0, length // 2 + 1 - len(spectrum))
        spectrum = np.pad(spectrum, missing, "reflect" if rate == NARROW else "constant")
        samples = fft.irfft(spectrum if room is None else spectrum * fft.rfft(room, length))
    spectra = analyse(unit_power(samples), rate)
    sound = np.zeros((FRAMES, len(HERTZ)), np.complex64)
    sound[:, :BINS] = spectra[:, :BINS]
    if rate == WIDE:
        sound[:, BINS:] = np.sqrt(_TREBLE.means(bin_energies(spectra[:, BINS:])))
    return sound
