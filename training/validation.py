"""Writes held-out speakers in held-out noises, on which designs and checkpoints are chosen.

python -m training.validation DATA RENDERED DIR
python -m benchmarks.quality DIR/clean DIR/noisy --speech
"""

from pathlib import Path

import click
import numpy as np
import soundfile
from scipy.signal import resample_poly

from bayesden.arrays import Floats
from training import sound
from training.corpus import Corpus, load
from training.noises import crowd
from training.sound import NARROW, Recording

SNRS_DB = (2.5, 7.5, 12.5, 17.5)
ROUNDS = 2
BABBLE_TALKERS = 6
# Speech at unit power would clip.
LEVEL = 0.03
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def pairs(corpus: Corpus) -> list[tuple[str, Floats, Floats]]:
    """(name, clean, noisy) for each kind of noise, and babble, at each SNR. Always the same."""
    rng, length = np.random.default_rng(0), sound.length_at(NARROW)
    speakers = corpus.readers + corpus.talkers

    def part_of(recording: Recording) -> Floats:
        narrow = resample_poly(recording.samples.astype(float), NARROW, recording.rate)
        return sound.unit_power(sound.excerpt(rng, narrow, length))

    made: list[tuple[str, Floats, Floats]] = []
    for snr in SNRS_DB * ROUNDS:
        for kind, takes in [*corpus.noises.items(), ("babble", None)]:
            clean = part_of(speakers[len(made) % len(speakers)].cleaned)
            if takes:
                noise = part_of(takes[rng.integers(len(takes))])
            else:
                noise = sound.unit_power(crowd(rng, corpus, BABBLE_TALKERS, length))
            name = f"{len(made):02}-{kind}-{snr}dB"
            made.append((name, clean, clean + noise * sound.amplitude(-snr)))
    return made


@click.command(context_settings={"show_default": True})
@click.argument("data", type=FOLDER)
@click.argument("rendered", type=FOLDER)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--rate", type=click.IntRange(1), default=NARROW, help="8000 for telephone band.")
def main(data: Path, rendered: Path, folder: Path, rate: int) -> None:
    """Mix the speech and noise that training leaves out into FOLDER/clean and FOLDER/noisy."""
    _, held_out = load(data, rendered)
    for name, *pair in pairs(held_out):
        for side, samples in zip(("clean", "noisy"), pair, strict=True):
            (folder / side).mkdir(parents=True, exist_ok=True)
            resampled = resample_poly(LEVEL * samples, rate, NARROW)
            soundfile.write(folder / side / f"{name}.wav", resampled, rate, "FLOAT")


if __name__ == "__main__":
    main()
