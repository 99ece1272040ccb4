"""Columns cut into pieces of work, each without its trend and in units of its noise."""

from collections import defaultdict
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.frames import sine_window
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.signal import present
from bayesden.estimators.series.bases import SeriesNoise
from bayesden.estimators.series.estimate import Posterior, estimate
from bayesden.noise.series import NoiseEstimate
from bayesden.noise.series.tones import without_tones

# A long column is shrunk in pieces that fit the cache and fade into each other. Short columns go
# together, up to half as many samples.
_PIECE, _FADE = 1 << 16, 1 << 11
_RISE = sine_window(2 * _FADE)[:_FADE] ** 2
# Up to this many pieces in a row share one choice of bases, while the mean squares of their
# differences at these lags stay within this factor.
_RUN, _LAGS, _ALIKE = 8, (1, 8, 64), 2.0
# By that measure, a piece with one value in this many missing is unlike a whole one.
_GAPS_WEIGHT = 20
# Beyond these ratios of signal to noise amplitude, float32, and then float64, has no digits left.
_SINGLE_RANGE, _DOUBLE_RANGE = 2e4, 1e12
# No sample is taken to have less noise variance than this, relative to its piece's mean.
_QUIETEST = 1e-8


class _Piece(NamedTuple):
    column: int
    span: slice
    # Without their trend, and in units of `scale`: the noise's root mean square.
    samples: Floats
    noise: SeriesNoise
    scale: float


def shrink_columns(
    samples: Floats, noise: NoiseEstimate, columns: list[int], threads: int
) -> Posterior:
    """The other columns, and whatever holds no noise, keep their values and all their noise."""
    count = samples.shape[1]
    parts = max(1, -(-(count - _FADE) // (_PIECE - _FADE)))
    starts = [index * (count - _FADE) // parts for index in range(parts + 1)]
    spans = [slice(start, following + _FADE) for start, following in pairwise(starts)]
    size = max(1, _PIECE // 2 // count)
    groups = [columns[first : first + size] for first in range(0, len(columns), size)]
    runs = [spans[first : first + _RUN] for first in range(0, parts, _RUN)]

    def shrink(work: tuple[list[int], list[slice]]) -> list[tuple[_Piece, Floats, Floats]]:
        pieces = [p for c in work[0] for span in work[1] if (p := _piece(c, span, samples, noise))]
        return _side_by_side(pieces) if parts == 1 else _in_a_row(pieces)

    change, variance = np.zeros(samples.shape), noise.deviation**2
    for done in ordered_map(shrink, product(groups, runs), threads):
        for piece, its_change, its_variance in done:
            place, weight = (piece.column, piece.span), _fade(piece.span, count)
            deviation = noise.deviation[place]
            scale = weight * piece.scale * (deviation > 0)
            change[place] += scale * its_change
            variance[place] += scale * piece.scale * its_variance - weight * deviation**2
    return Posterior(change, variance.clip(0, out=variance))


def _side_by_side(pieces: list[_Piece]) -> list[tuple[_Piece, Floats, Floats]]:
    """Only pieces that take the same steps go together, so that none depends on the others."""
    alike, done = defaultdict(list), []
    for piece in pieces:
        has_gaps = np.isnan(piece.samples).any()
        alike[piece.samples.dtype, piece.noise.correlation.shape, has_gaps].append(piece)
    for batch in alike.values():
        noise = SeriesNoise(*map(np.vstack, zip(*(piece.noise for piece in batch), strict=True)))
        posterior, _ = estimate(np.vstack([piece.samples for piece in batch]), noise)
        done += list(zip(batch, *posterior, strict=True))
    return done


def _in_a_row(pieces: list[_Piece]) -> list[tuple[_Piece, Floats, Floats]]:
    choice, usual, done = None, np.zeros(1), []
    for piece in pieces:
        values = present(piece.samples[0])
        missing = _GAPS_WEIGHT * (1 - len(values) / piece.samples.size)
        steps = (values[lag:] - values[:-lag] for lag in _LAGS)
        roughness = np.log1p([*(float(each @ each) / len(values) for each in steps), missing])
        if not choice or np.abs(roughness - usual).max() > np.log(_ALIKE):
            choice, usual = None, roughness
        (change, variance), choose = estimate(piece.samples, piece.noise, choice)
        choice = choose()
        done.append((piece, change[0], variance[0]))
    return done


def _piece(column: int, span: slice, samples: Floats, noise: NoiseEstimate) -> _Piece | None:
    values, spread = samples[column, span].astype(float), noise.deviation[column, span]
    there = ~np.isnan(values)
    loudest = spread.max(where=there, initial=0)
    if np.count_nonzero(there) < 3 or not loudest:
        return None
    if not there.all():
        spread = np.interp(np.arange(len(spread)), np.flatnonzero(there), spread[there])
        values[there] = without_tones(values[there], np.flatnonzero(there))
    level = (spread / loudest) ** 2
    scale = loudest * np.sqrt(level.mean())
    times = slice(None) if there.all() else there
    centred = np.arange(len(values), dtype=float)
    centred -= centred[times].mean()
    values -= values[times].mean()
    values -= centred * (centred[times] @ values[times] / (centred[times] @ centred[times]))
    peak = np.abs(values[times]).max()
    if not peak or peak / _DOUBLE_RANGE > scale:
        return None
    dtype = np.float32 if peak / _SINGLE_RANGE < scale else np.float64
    level = np.maximum(level / level.mean(), _QUIETEST).astype(dtype)
    correlation = np.trim_zeros(noise.correlation[column], "b")
    its_noise = SeriesNoise(level[None], correlation[None])
    return _Piece(column, span, (values / scale).astype(dtype)[None], its_noise, scale)


def _fade(span: slice, count: int) -> Floats:
    weights = np.ones(span.stop - span.start)
    if span.start:
        weights[:_FADE] = _RISE
    if span.stop < count:
        weights[-_FADE:] = _RISE[::-1]
    return weights
