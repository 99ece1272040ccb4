"""The recordings, split into those trained on and those held out."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import soundfile
from scipy.ndimage import uniform_filter
from scipy.signal import resample_poly

from bayesden.arrays import Floats
from bayesden.dsp.bins import bin_energies
from bayesden.gaussian.shrinkage import wiener_gain
from bayesden.priors.trained.features import FRAME_SECONDS
from training import sound
from training.sound import Recording

SUFFIXES = {".wav", ".flac", ".ogg", ".opus"}
# One file of speech or music in this many is held out. A speech file is taken to be one speaker.
HELD_OUT_EVERY = 24
HELD_OUT_NOISES = ("harbor", "construction", "exercise-bike", "snowmobile", "chainsaw", "creek")
# Animal calls are wanted sound, so they must not be learned as noise.
NOT_NOISE = ("birds", "summer-night", "bamboo-forest")
# A file whose pauses are within 24 dB of its mean is too noisy to stand for clean speech, and so
# is one with lower DNSMOS scores than these.
LEAST_RANGE = 10**2.4
LEAST_SCORES = {"sig": 3.3, "bak": 3.85}
# Rumble under this bin says nothing of whether a frame is a pause.
LOWEST_VOICE_BIN = 3


class Speaker(NamedTuple):
    recorded: Recording
    # Without the recording's own steady noise, lest the network learn to keep it.
    cleaned: Recording


@dataclass(frozen=True)
class Corpus:
    # Read speech, and everyday speech from many microphones.
    readers: list[Speaker] = field(default_factory=list)
    talkers: list[Speaker] = field(default_factory=list)
    # By kind: a file, or all the short clips that share a subfolder.
    noises: dict[str, list[Recording]] = field(default_factory=dict)
    # By folder: music, animals, singing and laughter, and the rendered music and singing.
    wanted: dict[str, list[Recording]] = field(default_factory=dict)
    rooms: list[dict[int, Floats]] = field(default_factory=list)


def load(data: Path, rendered: Path) -> tuple[Corpus, Corpus]:
    """The training and validation sets. docs/speech.md has the layout of the folders."""
    training, validation = Corpus(), Corpus()

    def by_turn(index: int) -> Corpus:
        return training if (index + 1) % HELD_OUT_EVERY else validation

    for index, speaker in enumerate(_speakers(_files(data / "speech/train"))):
        by_turn(index).readers.append(speaker)
    for index, speaker in enumerate(_speakers(_well_scored(data / "corpus"))):
        by_turn(index).talkers.append(speaker)
    for folder in (data / "noise/train", data / "corpus/noise"):
        for path in _files(folder):
            kind = path.stem if path.parent == folder else path.parent.name
            corpus = validation if any(word in kind for word in HELD_OUT_NOISES) else training
            if not any(word in kind for word in NOT_NOISE):
                corpus.noises.setdefault(kind, []).append(_stored(*_read(path)))
    for prefix, folder in (("", data / "corpus/keep"), ("rendered ", rendered)):
        for index, path in enumerate(_files(folder)):
            takes = by_turn(index).wanted.setdefault(prefix + path.parent.name, [])
            takes.append(_stored(*_read(path)))
    for samples, rate in map(_read, _files(data / "corpus/rooms")):
        rates = (sound.NARROW, sound.WIDE)
        training.rooms.append({each: resample_poly(samples, each, rate) for each in rates})
    validation.rooms.extend(training.rooms)
    return training, validation


def _files(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise click.ClickException(f"{folder} holds no recordings")
    return paths


def _well_scored(folder: Path) -> list[Path]:
    with open(folder / "speech-dnsmos.tsv") as file:
        return [
            folder / row["path"]
            for row in csv.DictReader(file, delimiter="\t")
            if all(float(row[name]) >= least for name, least in LEAST_SCORES.items())
        ]


def _read(path: Path) -> Recording:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    if not samples.any():
        raise click.ClickException(f"{path} is silent; take it out")
    return Recording(np.trim_zeros(samples.mean(axis=1)), rate)


def _stored(samples: Floats, rate: int) -> Recording:
    """Half precision rounds 70 dB under each sample, and halves the memory."""
    return Recording(sound.unit_power(samples).astype(np.float16), rate)


def _speakers(paths: list[Path]) -> Iterator[Speaker]:
    for samples, recorded_rate in map(_read, paths):
        rate = sound.played_at(recorded_rate)
        samples, hop = resample_poly(samples, rate, recorded_rate), round(rate * FRAME_SECONDS / 2)
        spectra = sound.analyse(np.pad(samples, (hop, hop + -len(samples) % hop)), rate)
        energies = bin_energies(spectra)
        loudness = energies[:, LOWEST_VOICE_BIN:].sum(axis=1)
        # Phones start and end in digital silence, which is no pause.
        is_heard = loudness > 1e-7 * loudness.mean()
        if loudness.mean() > LEAST_RANGE * np.percentile(loudness[is_heard], 5):
            pauses = is_heard & (loudness <= np.percentile(loudness[is_heard], 10))
            noise = 2 * energies[pauses].mean(axis=0) + 1e-20
            signal = np.maximum(uniform_filter(energies, (5, 3)) - noise, 0)
            cleaned = sound.synthesise(spectra * wiener_gain(signal, noise, 0.1), rate)
            yield Speaker(_stored(samples, rate), _stored(cleaned[: len(samples)], rate))
