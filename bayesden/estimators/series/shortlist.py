"""The bases that are worth trying on a series: those in which it is nearly as sparse as in any."""

from itertools import compress
from typing import TypeAlias

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.gaps import bridge_gaps
from bayesden.estimators.series.bases import Basis, Untouched
from bayesden.estimators.series.frames import FrameBasis
from bayesden.estimators.series.noise import SeriesNoise
from bayesden.estimators.series.steps import StepBasis

# Bases by their frame lengths. Haar's has frames of two, and frames of one change nothing.
Lengths: TypeAlias = tuple[int, ...]

# A finer ladder gains under 0.1 dB.
_LENGTHS = (2, 8, 32, 128, 512, 2048, 8192)
# A basis stays if it needs at most this many times as many coefficients as the best, plus this
# times the root of the length for chance. The others cost time, and add only scatter to the mix.
_RATIO, _CHANCE = 3.0, 0.3


def basis_of(length: int, copies: Floats, noise: SeriesNoise) -> Basis:
    return Untouched(copies) if length == 1 else _transform(length, copies, noise)


def _transform(length: int, copies: Floats, noise: SeriesNoise) -> StepBasis | FrameBasis:
    return StepBasis(copies, noise) if length == 2 else FrameBasis(copies, noise, length)


def shortlists(series: Floats, noise: SeriesNoise) -> list[Lengths]:
    """One for each row."""
    count = series.shape[1]
    lengths = [length for length in _LENGTHS if length <= max(count, 8)]
    filled = bridge_gaps(series)[None]
    needs = np.stack([_transform(n, filled, noise).outstanding() for n in lengths], axis=1)
    limit = _RATIO * np.maximum(needs.min(axis=1), 0) + _CHANCE * np.sqrt(count)
    kept = np.column_stack([np.isnan(series).any(axis=1), needs <= limit[:, None]])
    return [tuple(compress([1, *lengths], row)) for row in kept]
