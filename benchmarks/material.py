"""Seeded inputs for the speed benchmarks. No estimator was tuned on them."""

from pathlib import Path

import numpy as np
import soundfile

LEAD_IN_SECONDS = 0.5


def write_recording(
    path: Path,
    seconds: float,
    rate: int,
    channels: int,
    subtype: str = "PCM_16",
    seed: int = 0,
    hum: float = 0,
) -> Path:
    """Bursts of a gliding harmonic tone in white noise. The first half second is noise alone.

    `hum` is the amplitude of mains hum with many harmonics.
    """
    rng = np.random.default_rng(seed)
    total, step = round(seconds * rate), 1 << 18
    base, pace = rng.uniform(110, 220), rng.uniform(1.5, 2.5)
    with soundfile.SoundFile(path, "w", rate, channels, subtype) as file:
        for start in range(0, total, step):
            time = np.arange(start, min(total, start + step)) / rate
            phase = 2 * np.pi * base * time + 20 * np.sin(2 * np.pi * 0.7 * time)
            # A sawtooth's harmonics fall off much as a voice's do.
            tone = np.angle(1 - 0.85 * np.exp(1j * phase))
            bursts = np.maximum(np.sin(2 * np.pi * pace * time), 0) * (time > LEAD_IN_SECONDS)
            noise = 0.02 * rng.standard_normal((len(time), channels), np.float32)
            signal = 0.25 * tone * bursts
            if hum:
                signal += hum * np.angle(1 - 0.8 * np.exp(2j * np.pi * 50.02 * time))
            file.write(signal[:, None] + noise)
    return path
