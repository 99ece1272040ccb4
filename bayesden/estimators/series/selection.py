"""The bases that are worth trying on a series: those in which it is nearly as sparse as in any."""

from itertools import compress
from typing import TypeAlias

import numpy as np

from bayesden.arrays import Floats
from bayesden.estimators.series.bases import Basis, IdentityBasis
from bayesden.estimators.series.frames import FrameBasis
from bayesden.estimators.series.gaps import filled, noise_when_filled
from bayesden.estimators.series.haar import HaarBasis
from bayesden.estimators.series.noise import SeriesNoise

# Bases by their frame lengths. Haar's has frames of two, and frames of one change nothing.
Lengths: TypeAlias = tuple[int, ...]

# A finer ladder gains under 0.1 dB.
_LENGTHS = (2, 8, 32, 128, 512, 2048, 8192)
# A basis stays if it needs at most this many times as many coefficients as the best, plus this
# times the root of the length for chance. The others cost time, and add only scatter to the mix.
_RATIO, _CHANCE = 3.0, 0.3


def basis_of(length: int, copies: Floats, noise: SeriesNoise) -> Basis:
    return IdentityBasis(copies) if length == 1 else _transform(length, copies, noise)


def _transform(length: int, copies: Floats, noise: SeriesNoise) -> HaarBasis | FrameBasis:
    return HaarBasis(copies, noise) if length == 2 else FrameBasis(copies, noise, length)


def significant_counts(series: Floats, noise: SeriesNoise) -> tuple[list[int], Floats]:
    """The bases that fit, and as (series, bases) how many coefficients stand above the noise."""
    lengths = [length for length in _LENGTHS if length <= max(series.shape[1], 8)]
    given = filled(series)[None], noise_when_filled(noise, ~np.isnan(series))
    return lengths, np.stack([_transform(n, *given).significant() for n in lengths], axis=1)


def select_bases(series: Floats, noise: SeriesNoise) -> list[Lengths]:
    """For each row."""
    lengths, counts = significant_counts(series, noise)
    limit = _RATIO * np.maximum(counts.min(axis=1), 0) + _CHANCE * np.sqrt(series.shape[1])
    kept = np.column_stack([np.isnan(series).any(axis=1), counts <= limit[:, None]])
    return [tuple(compress([1, *lengths], row)) for row in kept]
