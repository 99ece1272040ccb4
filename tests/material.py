"""Signals that tests make, and ways to read what the commands write."""

import csv
import sys
import time
from pathlib import Path

import numpy as np
import soundfile

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
PROCESS = [sys.executable, "-m", "bayesden"]


def draw(rng, energies, length):
    """A real Gaussian signal whose unitary bins have the mean `energies`."""
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * np.sqrt(energies), length)


def in_band(length, rate, low, high):
    frequencies = np.arange(length // 2 + 1) * rate / length
    return (frequencies >= low) & (frequencies <= high)


def tone(hertz, rate, length, amplitude=1.0):
    return amplitude * np.sin(2 * np.pi * hertz * np.arange(length) / rate + 0.3)


def snr_db(clean, other):
    return 10 * np.log10(np.sum(clean**2) / np.sum((other - clean) ** 2))


def write_clip(path, seed=0, seconds=0.5, rate=16000, channels=1, subtype=None):
    """A tone that starts halfway, in white noise."""
    length = round(seconds * rate)
    signal = tone(700, rate, length, 0.3) * (np.arange(length) > length / 2)
    noise = np.random.default_rng(seed).normal(0, 0.02, (length, channels))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, signal[:, None] + noise, rate, subtype)
    return Path(path)


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_column(path, name):
    return np.array([float(row[name]) for row in read_rows(path)])


def files_in(folder):
    return sorted(
        str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()
    )


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
