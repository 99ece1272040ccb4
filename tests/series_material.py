"""Sensor series that tests make."""

import numpy as np
from scipy.signal import lfilter

from tests.material import snr_db


def blocks(count):
    time = np.arange(count)[:, None] / count
    return (time > [0.1, 0.13, 0.23, 0.4, 0.65, 0.78]) @ np.array([4.0, -5, 3, -4, 5, -2])


def heartbeat(count, rate):
    """Narrow peaks, each with a broad wave after it, at an uneven pace."""
    time = np.arange(count) / rate
    since = ((1.2 * time + 0.2 * np.sin(0.9 * time)) % 1) / 1.2
    return np.exp(-(((since - 0.2) / 0.012) ** 2)) + 0.25 * np.exp(-(((since - 0.45) / 0.05) ** 2))


def _time(count):
    return np.arange(count) / count


KINDS = {
    "blocks": blocks,
    "heartbeat": lambda count: heartbeat(count, 250),
    "doppler": lambda count: np.sqrt(_time(count)) * np.sin(2.1 * np.pi / (_time(count) + 0.05)),
    "chirp": lambda count: np.sin(0.4 * np.pi * count * _time(count) ** 2),
    "tones": lambda count: np.sin(0.31 * np.arange(count)) + np.sin(1.73 * np.arange(count)) / 2,
    "spikes": lambda count: (np.arange(count) ** 2 % 1009 < 5) * 1.0,
    "seasons": lambda count: np.sin(40 * np.pi * _time(count)) + 6 * _time(count) ** 2,
}


def process(rng, poles, count, columns):
    """(count, columns) draws of an all-pole process."""
    return lfilter([1], poles, rng.standard_normal((count + 300, columns)), axis=0)[300:]


def noisy(rng, clean, decibels):
    return clean + rng.standard_normal(clean.shape) * clean.std(axis=0) * 10 ** (-decibels / 20)


def improvement(clean, before, after):
    """In dB, over the samples that are present."""
    kept = ~np.isnan(before)
    return snr_db(clean[kept], after[kept]) - snr_db(clean[kept], before[kept])
