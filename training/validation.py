"""Writes held-out speakers in held-out noises, on which designs and checkpoints are chosen.

python -m training.validation SPEECH NOISE DIR
python -m benchmarks.quality DIR/clean DIR/noisy --speech
"""

from pathlib import Path

import click
import numpy as np
import soundfile
from scipy.signal import resample_poly

from training import sound
from training.corpus import load
from training.noises import crowd
from training.options import corpus_options

SNRS_DB = (2.5, 7.5, 12.5, 17.5)
ROUNDS = 2
BABBLE_TALKERS = 6
# Speech at unit power would clip.
LEVEL = 0.03


def pairs(corpus):
    """(name, clean, noisy) for each kind of noise, and babble, at each SNR. Always the same."""
    rng = np.random.default_rng(0)
    made = []
    for snr in SNRS_DB * ROUNDS:
        for kind, takes in [*corpus.noises.items(), ("babble", None)]:
            clean = corpus.voices[len(made) % len(corpus.voices)]
            clean = sound.unit_power(sound.excerpt(rng, clean, sound.SAMPLES))
            if takes:
                noise = sound.excerpt(rng, takes[rng.integers(len(takes))], sound.SAMPLES)
            else:
                noise = crowd(rng, corpus, BABBLE_TALKERS)
            noisy = clean + sound.unit_power(noise) * sound.amplitude(-snr)
            made.append((f"{len(made):02}-{kind}-{snr}dB", clean, noisy))
    return made


@click.command(context_settings={"show_default": True})
@corpus_options
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--rate", type=click.IntRange(1), default=sound.RATE, help="8000 for telephone band.")
def main(speech, noise, hold_out, folder, rate):
    """Mix the part of SPEECH and NOISE that training leaves out into FOLDER/clean and /noisy."""
    _, held_out = load(speech, noise, hold_out)
    for name, *pair in pairs(held_out):
        for side, samples in zip(("clean", "noisy"), pair, strict=True):
            (folder / side).mkdir(parents=True, exist_ok=True)
            resampled = resample_poly(LEVEL * samples, rate, sound.RATE)
            soundfile.write(folder / side / f"{name}.wav", resampled, rate, "FLOAT")


if __name__ == "__main__":
    main()
