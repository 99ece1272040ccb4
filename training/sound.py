"""Frames, filters and rooms for 16 kHz training audio."""

import numpy as np
from scipy import fft

from bayesden.dsp.bins import bin_energies
from bayesden.dsp.frames import Frames
from bayesden.priors.speech.features import BINS
from bayesden.priors.speech.prior import FRAME_SECONDS

RATE = 16000
FRAMING = Frames.lasting(FRAME_SECONDS, RATE)
HOP = FRAMING.hop
HERTZ = FRAMING.frequencies[:BINS]

# Every voice and noise is made this long, about 4 s, and cropped when it is mixed.
SAMPLES = 1 << 16
FRAMES = SAMPLES // HOP - 1
SECONDS = (np.arange(SAMPLES) / RATE).astype(np.float32)

_OCTAVES = np.log2(np.maximum(HERTZ, 30) / 1000)
_RIPPLES = np.cos(np.outer(np.arange(1, 13), np.pi * (_OCTAVES - 3) / 8))


def analyse(samples):
    """(frames, bins), of the whole frames only."""
    return FRAMING.analyse(samples[None])[0]


def scale_bins(samples, gains_of):
    """`samples` with each bin scaled by `gains_of(energies)`."""
    spectra = analyse(np.pad(samples, (HOP, HOP + -len(samples) % HOP)))
    return FRAMING.synthesise(spectra[None] * gains_of(bin_energies(spectra)))[0, : len(samples)]


def amplitude(decibels):
    return np.float32(10) ** np.float32(decibels / 20)


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def unit_power(values):
    return values * float(np.vdot(values, values).real / values.size + 1e-24) ** -0.5


def white(rng, length=SAMPLES):
    return rng.standard_normal(length, np.float32)


def excerpt(rng, recording, length):
    """From a random place, wrapping round at the end."""
    start = rng.integers(len(recording))
    head = recording[start : start + length]
    return np.concatenate([head, np.resize(recording[:length], length - len(head))])


def wander(rng, points, length):
    """A random curve of about unit spread, straight between `points` values."""
    places = np.linspace(0, points - 1, length)
    return np.interp(places, np.arange(points), rng.standard_normal(points)).astype(np.float32)


def colour(rng, ripple_db, tilt_db):
    """A random smooth response for each bin. The tilt is in dB an octave."""
    ripples = rng.standard_normal(len(_RIPPLES)) / np.sqrt(np.arange(2, len(_RIPPLES) + 2))
    return amplitude(ripple_db * ripples @ _RIPPLES + tilt_db * _OCTAVES)


def low_pass(corner, order, hertz=HERTZ):
    return ((1 + (hertz / corner) ** (2 * order)) ** -0.5).astype(np.float32)


def high_pass(corner, order):
    return ((1 + (corner / np.maximum(HERTZ, 10)) ** (2 * order)) ** -0.5).astype(np.float32)


def room(rng, decay_seconds, direct_db):
    """The response of a diffuse room, to multiply the `rfft` of SAMPLES samples."""
    length = int(decay_seconds * RATE)
    tail = unit_power(white(rng, length) * amplitude(-60 * SECONDS[:length] / decay_seconds))
    tail[: rng.integers(20, 200)] = 0
    tail[0] = amplitude(direct_db) * np.sqrt(length)
    return fft.rfft(tail, SAMPLES)


def source_length(speed):
    """How many samples `replay` turns into SAMPLES at about this speed."""
    return fft.next_fast_len(int(SAMPLES * speed), real=True)


def replay(samples, response=None):
    """The frames of `samples` played at the speed that makes them SAMPLES long."""
    spectrum = fft.rfft(samples)[: SAMPLES // 2 + 1]
    # Slowing down empties the top of the band. Its mirror image is a fair stand-in.
    spectrum = np.pad(spectrum, (0, SAMPLES // 2 + 1 - len(spectrum)), "reflect")
    if response is not None:
        spectrum *= response
    return unit_power(analyse(fft.irfft(spectrum))[:, :BINS].copy())
