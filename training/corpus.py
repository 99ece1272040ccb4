"""The recordings, split into those trained on and those held out."""

from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import soundfile
from scipy.ndimage import uniform_filter
from scipy.signal import resample_poly

from bayesden.dsp.bins import bin_energies
from bayesden.gaussian.shrinkage import wiener_gain
from training.sound import RATE, analyse, scale_bins, unit_power

SUFFIXES = {".wav", ".flac", ".ogg"}
# One speech file in this many is held out. Each file is taken to be one speaker.
HELD_OUT_EVERY = 16
# A file whose pauses are within 24 dB of its mean is too noisy to stand for clean speech.
LEAST_RANGE = 10**2.4


@dataclass(frozen=True)
class Corpus:
    voices: list[np.ndarray]
    # Recordings by kind: a file at the top of the folder, or all that share a subfolder.
    noises: dict[str, list[np.ndarray]]


def load(speech: Path, noise: Path, held_out: tuple[str, ...]) -> tuple[Corpus, Corpus]:
    """The training and validation sets. Noise kinds that contain a `held_out` word validate."""
    training, validation = Corpus([], {}), Corpus([], {})
    voices = [voice for voice in map(_read, _files(speech)) if _is_clean(voice)]
    for index, voice in enumerate(voices):
        corpus = training if index % HELD_OUT_EVERY else validation
        corpus.voices.append(unit_power(scale_bins(voice, _without_own_noise)))
    for path in _files(noise):
        kind = path.stem if path.parent == noise else path.parent.name
        corpus = validation if any(word in kind for word in held_out) else training
        corpus.noises.setdefault(kind, []).append(unit_power(np.trim_zeros(_read(path))))
    if not (training.voices and training.noises):
        raise click.ClickException(
            f"nothing is left to train on: {speech} has {len(voices)} clean files, of which one is "
            f"held out, and {noise} has {len(training.noises)} kinds of noise that are not"
        )
    return training, validation


def _files(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)


def _read(path):
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    if len(samples) < rate / 10 or not samples.any():
        raise click.ClickException(f"{path} is silent or shorter than 0.1 s; take it out")
    return resample_poly(samples.mean(axis=1), RATE, rate)


def _is_clean(voice):
    frames = bin_energies(analyse(voice)[:, 3:]).sum(axis=1)
    return frames.mean() > LEAST_RANGE * np.percentile(frames, 5)


def _without_own_noise(energies):
    """Gains that lower a recording's own steady noise, lest the network learn to keep it."""
    loudness = energies[:, 3:].sum(axis=1)
    noise = 2 * energies[loudness <= np.percentile(loudness, 8)].mean(axis=0) + 1e-20
    return wiener_gain(np.maximum(uniform_filter(energies, (5, 3)) - noise, 0), noise, 0.1)
