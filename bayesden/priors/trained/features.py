"""What the network sees. Training uses this same code."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats

# Where the rate rounds a frame's length, bins move by a few per cent, as voices do.
FRAME_SECONDS = 0.032
# Single bins of 31.25 Hz resolve harmonics up to 1.75 kHz. Bands then widen, up to 24 kHz.
SINGLE_BINS = 56
BAND_WIDTHS = np.repeat([1, 2, 4, 8, 16, 32, 64], [SINGLE_BINS, 28, 20, 8, 8, 4, 4])
BANDS = len(BAND_WIDTHS)
PHASE_FEATURES, SLOW_FEATURES, SCENE_FEATURES = 4, 5, 3

# Slow statistics are kept for spans of this many frames, which also smooths them.
SPAN = 8
# Spans before and after: together they nearly always hold a pause, and a pipe waits for few.
PAST, AHEAD = 16, 6
# So few spans on each side follow a noise that changes.
NEAR = 4
# The level is taken from 190 Hz up, where rumble does not rule it.
LEVEL_BANDS = slice(6, None)
# Anything 70 dB under the level looks like silence, as do the bands that a low rate lacks.
DEPTH = 1e-7
# Keeps digital silence finite. The loudest energies are about 1.
LEAST_ENERGY = 1e-20
# These bring each feature's usual values to about ±1.
LOG_SCALE = 0.3
FLOOR_CENTRE, SLOW_CENTRES = 1.5, np.array([5, -0.5, -3, -1, 0], np.float32)

# Half a frame on, a steady tone at the centre of an odd bin has turned by half a cycle.
_CARRIER = np.resize(np.array([1, -1], np.float32), SINGLE_BINS)


class Features(NamedTuple):
    """Each starts with (clips, frames) or (clips, spans). None depends on the loudness."""

    # (frames, BANDS): the energy over the band's floor.
    detail: Floats
    # (frames, SINGLE_BINS, PHASE_FEATURES): how the phase turns in time and in frequency.
    phases: Floats
    # (spans, BANDS, SLOW_FEATURES): the floor beside other levels, and whether a noise is given.
    slow: Floats
    # (spans, SCENE_FEATURES · BANDS): the spectrum's shape, steadiness and change.
    scene: Floats


def phase_products(spectra: Complexes) -> Complexes:
    """(..., frames, SINGLE_BINS, 2): each bin times the conjugate of the one before and above it.

    Like energies, they add up over channels.
    """
    low = spectra[..., : SINGLE_BINS + 1].astype(np.complex64)
    mirrored = low.conj()
    products = np.zeros((*low.shape[:-1], SINGLE_BINS, 2), np.complex64)
    np.multiply(low[..., 1:, :-1], mirrored[..., :-1, :-1], out=products[..., 1:, :, 0])
    np.multiply(low[..., :-1], mirrored[..., 1:], out=products[..., 1])
    return products


class Levels(NamedTuple):
    """For each span, (clips, spans, BANDS): its energy, and the mean and the least around it."""

    spans: Floats
    mean: Floats
    floor: Floats

    @classmethod
    def of(cls, energies: Floats) -> "Levels":
        """From band energies (clips, frames, BANDS) in whole spans."""
        spans = span_means(energies)
        mean = window_mean(spans.shape[1], PAST, AHEAD) @ spans
        return cls(spans, mean, least(spans, PAST, AHEAD))


def features(
    energies: Floats, levels: Levels, products: Complexes, given: Floats, near: slice
) -> Features:
    """From band energies with their levels, and a noise (clips, BANDS) or NaN.

    Only the `near` frames, which `products` is of, get a detail, phases and slow features.
    """
    clips, (spans, mean, floor) = len(energies), levels
    in_spans = energies.reshape(clips, -1, SPAN, BANDS)
    level = mean[..., LEVEL_BANDS].mean(axis=-1, keepdims=True)
    before, after = least(spans, NEAR, 0), least(spans, 0, NEAR)
    depth = DEPTH * level + LEAST_ENERGY
    floor = floor + depth

    own = np.s_[:, near.start // SPAN : near.stop // SPAN]
    is_given = ~np.isnan(given[:, None, :1])
    others = (level, np.maximum(before, after), mean, np.where(is_given, given[:, None], 0), level)
    slow = np.stack([((other + depth) / floor)[own] for other in others], axis=-1)
    np.log(slow, out=slow)
    slow[..., 0] *= -1
    slow += SLOW_CENTRES
    slow *= LOG_SCALE
    slow[..., 3] *= is_given
    slow[..., 4] = is_given

    detail = in_spans[own] + depth[own][:, :, None]
    detail *= (np.float32(np.exp(-FLOOR_CENTRE)) / floor[own])[:, :, None]
    np.log(detail, out=detail)
    detail *= LOG_SCALE
    phases = _phases(energies[:, near], products)
    return Features(detail.reshape(clips, -1, BANDS), phases, slow, _scene(energies, spans))


def _phases(energies: Floats, products: Complexes) -> Floats:
    """Each product over its two bins' mean energy, so that it is at most 1."""
    low = energies[..., : SINGLE_BINS + 1] / 2 + LEAST_ENERGY
    before = np.concatenate([low[:, :1, :-1], low[:, :-1, :-1]], axis=1)
    scaled = np.empty_like(products)
    np.multiply(products[..., 0], _CARRIER / (low[..., :-1] + before), out=scaled[..., 0])
    np.multiply(products[..., 1], 1 / (low[..., :-1] + low[..., 1:]), out=scaled[..., 1])
    return scaled.view(np.float32)


def _scene(energies: Floats, spans: Floats) -> Floats:
    level = spans[..., LEVEL_BANDS].mean(axis=-1, keepdims=True) + LEAST_ENERGY
    padded = spans + DEPTH * level
    shape = LOG_SCALE * (np.log(padded / level) - SLOW_CENTRES[2])
    # 1 for a tone, π/4 for noise, and less for a knock.
    steadiness = span_means(np.sqrt(energies)) ** 2 / padded
    before = np.concatenate([padded[:, :1], padded[:, :-1]], axis=1)
    change = (padded - before) / (padded + before)
    return np.concatenate([shape / 2, 3 * steadiness - 2, change], axis=-1)


def span_means(per_frame: Floats) -> Floats:
    clips, _, bands = per_frame.shape
    return np.full(SPAN, 1 / SPAN, np.float32) @ per_frame.reshape(clips, -1, SPAN, bands)


@lru_cache(maxsize=16)
def window_mean(spans: int, past: int, ahead: int) -> Floats:
    """The matrix that averages, for each span, those within this reach that exist."""
    within = np.tri(spans, k=ahead, dtype=np.float32) - np.tri(spans, k=-past - 1, dtype=np.float32)
    return within / within.sum(axis=1, keepdims=True)


def least(spans: Floats, past: int, ahead: int) -> Floats:
    """The minimum within this reach. Clipped places repeat an end, which changes no minimum."""
    places = np.arange(-past, ahead + 1)[:, None] + np.arange(spans.shape[1])
    return spans.take(places, axis=1, mode="clip").min(axis=1)
