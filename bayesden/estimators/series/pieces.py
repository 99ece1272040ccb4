"""Columns cut into pieces of work, each without its trend and in units of its noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.parallel import ordered_map
from bayesden.estimators.series.estimate import Choice, Posterior, estimate, estimate_with
from bayesden.estimators.series.noise import SeriesNoise
from bayesden.estimators.series.selection import Lengths, select_bases
from bayesden.noise.series import NoiseEstimate

# A long column is shrunk in pieces that fade into each other. They fit the cache, and each
# chooses its own resolution. Short columns go together, up to as many samples.
_PIECE, _FADE = 1 << 16, 1 << 11
_RISE = np.sin(np.pi / 2 * (np.arange(_FADE) + 0.5) / _FADE) ** 2
# A thread takes a group of short columns, and sorts them by their bases. There are this many
# groups, as far as these bounds on their samples allow.
_GROUPS, _GROUP = 8, (1 << 15, 1 << 18)
# Beyond these ratios of signal to noise amplitude, float32, and then float64, has no digits left.
_SINGLE_RANGE, _DOUBLE_RANGE = 2e4, 1e12
# No sample is taken to have less noise variance than this, relative to its piece's mean.
_QUIETEST = 1e-8
# Up to this many pieces in a row share one choice of bases, while the mean square of their
# differences at these lags stays within this factor.
_RUN, _LAGS, _ALIKE = 8, (1, 4, 16, 64), 2.0
# By that measure, a piece with one value in this many missing is unlike a whole one.
_GAPS_WEIGHT = 20


@dataclass(frozen=True)
class Piece:
    column: int
    span: slice
    # Without their trend, and in units of `scale`: the noise's root mean square.
    samples: Floats
    level: Floats
    scale: float


def shrink_columns(
    samples: Floats, noise: NoiseEstimate, columns: list[int], bins: int, threads: int
) -> Posterior:
    """The other columns, and whatever holds no noise, keep their values and all their noise."""
    count = samples.shape[1]
    change, variance = np.zeros(samples.shape), noise.deviation**2
    present = ~np.isnan(samples)
    cut = np.zeros((len(samples), bins))
    for batch, posterior in _shrunk_pieces(samples, noise, columns, bins, threads):
        for piece, its_change, its_variance, gain in zip(batch, *posterior, strict=True):
            place, weight = (piece.column, piece.span), _fade(piece.span, count)
            deviation = noise.deviation[place]
            scale = weight * piece.scale * (deviation > 0)
            change[place] += scale * its_change
            variance[place] += scale * piece.scale * its_variance - weight * deviation**2
            cut[piece.column] += (1 - gain) * (weight @ present[place])
    gain = 1 - cut / present.sum(axis=1, keepdims=True).clip(1)
    return Posterior(change, variance.clip(0, out=variance), gain.clip(0, 1))


def _shrunk_pieces(
    samples: Floats, noise: NoiseEstimate, columns: list[int], bins: int, threads: int
) -> Iterator[tuple[list[Piece], Posterior]]:
    count, deviation = samples.shape[1], noise.deviation
    parts = max(1, -(-(count - _FADE) // (_PIECE - _FADE)))
    starts = [index * (count - _FADE) // parts for index in range(parts + 1)]
    spans = [slice(start, following + _FADE) for start, following in pairwise(starts)]
    coloured = [bool(row[1:].any()) for row in noise.correlation]

    def arrays(batch: list[Piece]) -> tuple[Floats, SeriesNoise, int]:
        rows = [piece.column for piece in batch]
        correlation = noise.correlation[rows] if coloured[rows[0]] else np.ones((len(rows), 1))
        its_noise = SeriesNoise(np.stack([piece.level for piece in batch]), correlation)
        return np.stack([piece.samples for piece in batch]), its_noise, bins

    def side_by_side(group: list[int]) -> list[tuple[list[Piece], Posterior]]:
        pieces = [
            p for column in group if (p := piece_of(column, slice(0, count), samples, deviation))
        ]
        alike: dict[tuple[object, Lengths], list[Piece]] = {}
        # Only pieces that take the same steps go together, so that none depends on the others.
        for kind in product("fd", (False, True)):
            same = [p for p in pieces if (p.samples.dtype.char, coloured[p.column]) == kind]
            for batch in in_batches(same):
                for piece, lengths in zip(batch, select_bases(*arrays(batch)[:2]), strict=True):
                    alike.setdefault((kind, lengths), []).append(piece)
        return [
            (batch, estimate(*arrays(batch), lengths)[0])
            for (_, lengths), same in alike.items()
            for batch in in_batches(same)
        ]

    def in_batches(pieces: list[Piece]) -> Iterator[list[Piece]]:
        size = max(1, _PIECE // count)
        return (pieces[first : first + size] for first in range(0, len(pieces), size))

    def in_a_row(run: tuple[int, int]) -> list[tuple[list[Piece], Posterior]]:
        column, first = run
        done = []
        known: list[tuple[Floats, Choice]] = []
        for span in spans[first : first + _RUN]:
            if not (piece := piece_of(column, span, samples, deviation)):
                continue
            roughness = _roughness(piece.samples)
            choice = next(
                (c for seen, c in known if (abs(np.log(roughness / seen)) < np.log(_ALIKE)).all()),
                None,
            )
            if choice:
                posterior = estimate_with(choice, *arrays([piece]))
            else:
                given = arrays([piece])
                posterior, choose = estimate(*given, select_bases(*given[:2])[0])
                known.append((roughness, choose()))
            done.append(([piece], posterior))
        return done

    if parts == 1:
        step = max(1, int(np.clip(count * len(columns) // _GROUPS, *_GROUP)) // count)
        groups = (columns[first : first + step] for first in range(0, len(columns), step))
        results = ordered_map(side_by_side, groups, threads)
    else:
        results = ordered_map(in_a_row, product(columns, range(0, parts, _RUN)), threads)
    for result in results:
        yield from result


def _roughness(samples: Floats) -> Floats:
    values = samples[~np.isnan(samples)]
    differences = (values[lag:] - values[:-lag] for lag in _LAGS)
    roughness = 1 + np.array([each @ each for each in differences], float) / len(values)
    return np.append(roughness, 1 + _GAPS_WEIGHT * (1 - len(values) / len(samples)))


def piece_of(column: int, span: slice, samples: Floats, deviation: Floats) -> Piece | None:
    values, spread = samples[column, span].astype(float), deviation[column, span]
    there = ~np.isnan(values)
    loudest = spread.max(where=there, initial=0)
    if np.count_nonzero(there) < 3 or not loudest:
        return None
    if not there.all():
        spread = np.interp(np.arange(len(spread)), np.flatnonzero(there), spread[there])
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
    level = np.maximum(level / level.mean(), _QUIETEST)
    return Piece(column, span, (values / scale).astype(dtype), level.astype(dtype), scale)


def _fade(span: slice, count: int) -> Floats:
    weights = np.ones(span.stop - span.start)
    if span.start:
        weights[:_FADE] = _RISE
    if span.stop < count:
        weights[-_FADE:] = _RISE[::-1]
    return weights
