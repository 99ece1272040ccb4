"""A stream cut into overlapping stretches, with what the fit needs of each in a small form."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats, Mask
from bayesden.dsp.quantiles import quantile
from bayesden.dsp.stream import Stream, segments
from bayesden.repair.hum.backlog import Backlog
from bayesden.repair.hum.cells import Cells
from bayesden.repair.hum.verdict import SHORTEST_SECONDS

# Hum that starts too late in one stretch to be believed lies wholly in the next.
_STEP_SECONDS, _OVERLAP_SECONDS = 14.0, SHORTEST_SECONDS + 1
# A piece lasts a second, or a fraction of it that has at most this many samples, for the cache.
_PIECE_SAMPLES = 1 << 17
# The swing of the samples is taken over runs of two periods, one run in so many.
_RUN_SECONDS, _RUN_EVERY = 0.04, 5
_QUIET_SHARE = 0.1
# A frame is used if this share of its samples is present.
_PRESENT_SHARE = 0.6
# Shares of a piece at which its level is probed, scattered so as not to keep step with any tone.
# The pieces take the rows in turn, and a row is for a whole second.
_PROBES = np.sort((np.arange(1 << 13) ** 3 * np.sqrt(2) % 1).reshape(-1, 512))


class Layout(NamedTuple):
    """In samples. The step and the overlap are whole pieces, and a piece is whole cells."""

    piece: int
    step: int
    overlap: int

    @classmethod
    def of(cls, cells: Cells, channels: int) -> "Layout":
        parts = min(-(-cells.rate * channels // _PIECE_SAMPLES), 1 / _RUN_SECONDS)
        piece = cells.length * round(cells.rate / parts / cells.length)
        counts = (round(time * cells.rate / piece) for time in (_STEP_SECONDS, _OVERLAP_SECONDS))
        return cls(piece, *(piece * count for count in counts))


class _Digest(NamedTuple):
    """Of one piece."""

    frames: int
    swings: Floats
    probes: Block


@dataclass(frozen=True)
class Stretch:
    """Its samples are those in the `backlog`. The `cells` keep the harmonics of most hum."""

    cells: Cells
    backlog: Backlog
    digests: list[_Digest]
    # For the nodes of the `cells`. The next stretch writes over them.
    condensed: Block
    # Where a table had no value.
    missing: Mask | None

    @cached_property
    def frames(self) -> int:
        return sum(digest.frames for digest in self.digests)

    def sums(self, cells: Cells) -> Block:
        if cells == self.cells:
            return self.condensed
        return np.hstack([cells.condense(piece) for piece in self.backlog])

    @cached_property
    def probes(self) -> Block:
        """A few thousand of the samples."""
        return np.hstack([digest.probes for digest in self.digests])

    def quiet(self) -> Floats:
        """Each channel's amplitude in its quiet moments."""
        return quantile(np.hstack([digest.swings for digest in self.digests]), _QUIET_SHARE) / 2

    def usable(self, hop: int) -> Mask:
        """(channels or 1, 1, frames), for half-overlapping frames."""
        hops = self.frames // hop
        if self.missing is None:
            return np.ones((1, 1, hops - 1), bool)
        shares = 1 - self.missing[:, : hops * hop].reshape(-1, 1, hops, hop).mean(axis=3)
        return shares[..., 1:] + shares[..., :-1] >= 2 * _PRESENT_SHARE


def stretches(
    stream: Stream, missing: Mask | None, cells: Cells, layout: Layout, backlog: Backlog
) -> Iterator[Stretch]:
    """Fills the backlog, of which the caller takes a step after each stretch."""
    digests: list[_Digest] = []
    longest = min(layout.step + layout.overlap, stream.frames or sys.maxsize)
    sums = np.empty((stream.channels, cells.size(longest)), stream.dtype)
    start, filled, is_new = 0, 0, False

    def stretch() -> Stretch:
        gaps = None if missing is None else missing[:, start:]
        return Stretch(cells, backlog, digests, sums[:, :filled], gaps)

    rows = cycle(_PROBES[:, :: round(cells.rate / layout.piece)])
    for piece, probes in zip(segments(stream.blocks(), layout.piece), rows, strict=False):
        backlog.append(piece)
        digests.append(_digest(piece, cells, probes))
        condensed = cells.condense(piece)
        sums[:, filled : filled + condensed.shape[1]] = condensed
        filled, is_new = filled + condensed.shape[1], True
        if len(digests) * layout.piece == layout.step + layout.overlap:
            yield stretch()
            digests = digests[layout.step // layout.piece :]
            start, filled, is_new = start + layout.step, cells.size(layout.overlap), False
            sums[:, :filled] = sums[:, -filled:]
    if is_new:
        yield stretch()


def _digest(piece: Block, cells: Cells, probes: Floats) -> _Digest:
    channels, frames = piece.shape
    run = min(round(_RUN_SECONDS * cells.rate), frames)
    runs = piece[:, : frames // run * run].reshape(channels, -1, run)[:, ::_RUN_EVERY]
    probed = piece.take((probes * frames).astype(int), axis=1)
    return _Digest(frames, runs.max(axis=2) - runs.min(axis=2), probed)
