"""Overlapping frames at fixed places in the signal, for repairs that fit a model to each."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bayesden.arrays import Floats
from bayesden.dsp.stages import Piece

Kind = TypeVar("Kind", bound=np.generic)


def hops_of(piece: Piece, hop: int, before: int, after: int) -> Iterator[Floats]:
    """Each channel's own samples in whole hops, and so many more on each side, or a mirror."""
    count = -(-(piece.own.stop - piece.own.start) // hop)
    start, stop = piece.own.start - before, piece.own.start + count * hop + after
    lacking = max(-start, 0), max(stop - piece.samples.shape[1], 0)
    for samples in piece.samples[:, max(start, 0) : stop]:
        yield np.pad(samples, lacking, "reflect") if any(lacking) else samples


def frames_of(samples: NDArray[Kind], length: int, hop: int) -> NDArray[Kind]:
    """A view, whose last axis has become (frames, length)."""
    return sliding_window_view(samples, length, axis=-1)[..., ::hop, :]


def normalised(frames: Floats, dtype: type = float) -> tuple[Floats, Floats]:
    """Each row less its mean and with a peak of about 1, and the unit of each, as a column."""
    highest, lowest = frames.max(axis=1, keepdims=True), frames.min(axis=1, keepdims=True)
    units = np.where(highest > lowest, highest / 2 - lowest / 2, 1 + np.abs(highest))
    scaled = np.divide(frames, units, dtype=np.result_type(frames, dtype))
    scaled -= scaled.mean(axis=1, keepdims=True)
    return scaled.astype(dtype, copy=False), units
