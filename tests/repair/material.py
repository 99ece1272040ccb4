"""Signals with known damage, and the repairs alone."""

import numpy as np

from bayesden.dsp.stages import run
from bayesden.dsp.stream import Stream
from bayesden.kind import sampled
from bayesden.recipe import Recipe
from bayesden.repair.chain import repaired


def through(stage, samples, rate, **options):
    stream = Stream.of_array(np.atleast_2d(samples), rate)
    blocks, tallies = zip(*run(stage, stream, **options), strict=True)
    return np.hstack(blocks).reshape(samples.shape), tallies


def mended(samples, rate, **settings):
    signal = sampled(Stream.of_array(np.atleast_2d(samples), rate))
    repairs = repaired(signal, Recipe.of(settings), 1)
    return repairs.stream.whole().reshape(samples.shape), repairs.notes()


def music(rng, rate, seconds):
    """Four plucked notes a second, over a faint hiss."""
    samples = 3e-4 * rng.standard_normal(round((seconds + 1) * rate))
    age = np.arange(rate) / rate
    envelope = np.exp(-6 * age) * np.minimum(age / 0.003, 1)
    for start in range(0, len(samples) - rate, rate // 4):
        phase = 2 * np.pi * 220 * 2 ** (rng.integers(0, 18) / 12) * age
        samples[start : start + rate] += (
            0.1 * envelope * sum(np.sin(k * phase) / k for k in range(1, 6))
        )
    return samples[:-rate]


def hum(count, rate, mains=50.0, swing=0.1, orders=range(1, 11), folded=False):
    frequency = mains + swing * np.sin(2 * np.pi * np.arange(count) / rate / 17)
    phase = 2 * np.pi * np.cumsum(frequency) / rate
    total = sum(np.cos(k * phase + k * k) / k for k in orders if folded or k * mains < rate / 2)
    return total / total.std()


def with_clicks(rng, clean, rate, shape=(1, 0.6, 0.36, 0.2), a_second=10):
    damaged = clean.copy()
    for at in rng.integers(0, len(clean) - len(shape), a_second * len(clean) // rate):
        damaged[at : at + len(shape)] += rng.normal(0, 3 * clean.std()) * np.array(shape)
    return damaged


def clipped(clean, share):
    level = np.quantile(np.abs(clean), 1 - share)
    return clean.clip(-level, level)
