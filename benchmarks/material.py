"""Inputs for the speed benchmarks: the noisy speech in BAYESDEN_DATA, in any length and shape."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

CLIP_RATE = 16000
MAINS_HZ = 50.02


@cache
def clips() -> list[np.ndarray]:
    paths = sorted(Path(os.environ.get("BAYESDEN_DATA", ""), "speech/dev/noisy").glob("*.flac"))
    if not paths:
        raise SystemExit("set BAYESDEN_DATA to the folder that holds speech/dev/noisy")
    return [soundfile.read(path, dtype="float32")[0] for path in paths]


@cache
def _joined(rate: int) -> np.ndarray:
    return resample_poly(np.concatenate(clips()), rate, CLIP_RATE)


def write_recording(
    path: Path, seconds: float, rate: int, channels: int, subtype: str = "PCM_16", hum: float = 0
) -> Path:
    """The clips end to end, over and over. `hum` is the amplitude of mains hum with harmonics.

    As from spaced microphones, the channels share one sound and each has a weaker one of its own.
    """
    speech, total, step = _joined(rate), round(seconds * rate), 1 << 18
    own = np.arange(1, channels + 1) * len(speech) // (channels + 1)
    with soundfile.SoundFile(path, "w", rate, channels, subtype) as file:
        for start in range(0, total, step):
            at = np.arange(start, min(total, start + step))[:, None]
            block = 0.8 * speech[at % len(speech)] + 0.1 * speech[(at + own) % len(speech)]
            if hum:
                block += hum * np.angle(1 - 0.8 * np.exp(2j * np.pi * MAINS_HZ / rate * at))
            file.write(block)
    return path


def write_clips(folder: Path, count: int) -> None:
    """The first 2 to 3 s of each clip in turn, no two of the same length."""
    folder.mkdir()
    for index in range(count):
        clip = clips()[index % len(clips())][: round((2 + index / count) * CLIP_RATE)]
        soundfile.write(folder / f"{index:03}.wav", clip, CLIP_RATE)
