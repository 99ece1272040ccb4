"""Clipping: samples that pile up at one level are unknown, except that they lie beyond it."""

import numpy as np

from bayesden.arrays import Block, Floats, Integers, Mask
from bayesden.dsp.bins import fast_length
from bayesden.dsp.frames import sine_window
from bayesden.dsp.stages import Piece, Reach
from bayesden.gaussian.autoregression import Autoregression
from bayesden.repair.framing import frames_of, hops_of, normalised

# The order spans the pitch period of most notes. It is also the length of a block, the unit below.
_ORDER_SECONDS, _LEAST_ORDER, _MOST_ORDER = 0.0058, 16, 512
# Frames are two hops long, with a block of context at each end.
_HOP_BLOCKS, _PIECE_HOPS = 8, 40
# A level is judged from a second before a block and a quarter of one after it, and then holds for
# a few blocks each way, such as those that have a click on top or are clipped throughout.
_PAST_BLOCKS, _FUTURE_BLOCKS, _HELD_BLOCKS = 172, 44, 6
# Samples are at a level if within this share of their block's range, which allows for dither.
# A click on the other side widens the range, so it counts as twice the level at most.
_TOLERANCE = 0.002
# A smooth peak has over twice as many samples in a band this much wider below it. Clipping has
# at most half as many there, and at least a few at the level.
_BAND_BELOW, _PILE_UP, _FEWEST = 10, 2, 4
# The model is fitted to its own last guess, so each round sharpens it, until one changes what was
# restored by less than this share of its energy.
_MOST_ROUNDS, _SETTLED = 8, 0.01
# The prior precision of what was cut off, for a frame whose peak is 1. It only stops a runaway.
_DAMPING = 0.01


def block_length(rate: float) -> int:
    return fast_length(min(max(_ORDER_SECONDS * rate, _LEAST_ORDER), _MOST_ORDER))


def clipped_sides(samples: Floats, block: int) -> Integers:
    """For one channel: 1 where clipped from above, −1 from below, and else 0."""
    blocks = np.pad(samples, (0, -len(samples) % block), "reflect").reshape(-1, block)
    highest, lowest = blocks.max(axis=1), blocks.min(axis=1)
    above = _at_level(blocks, highest, lowest)
    return (above.view(np.int8) - _at_level(-blocks, -lowest, -highest)).ravel()[: len(samples)]


def _at_level(blocks: Floats, peaks: Floats, troughs: Floats) -> Mask:
    tolerances = 2 * _TOLERANCE * np.minimum(peaks / 2 - troughs / 2, np.abs(peaks))
    found = np.zeros(blocks.shape, bool)
    around = _around(peaks, _PAST_BLOCKS, _FUTURE_BLOCKS, -np.inf)
    higher = around > (peaks + tolerances)[:, None]
    alike = (around >= (peaks - tolerances)[:, None]) & ~higher
    # Only clicks that came later can pass a clipping level.
    likely = np.flatnonzero((higher.sum(axis=1) <= alike.sum(axis=1)) & (tolerances > 0))
    depths = peaks[likely, None] / 2 - blocks[likely] / 2
    limits = tolerances[likely, None] / 2
    at = depths <= limits
    # Coarse samples repeat every value, so the band always takes in the repeats of the next one.
    next_value = np.where(at, np.inf, depths).min(axis=1, keepdims=True)
    counts = np.zeros((2, len(peaks)))
    counts[0, likely] = at.sum(axis=1)
    counts[1, likely] = np.maximum(
        (~at & (depths <= (1 + _BAND_BELOW) * limits)).sum(axis=1),
        (depths == next_value).sum(axis=1) - 1,
    )
    piled, below = (
        np.vecdot(_around(each, _PAST_BLOCKS, _FUTURE_BLOCKS, 0)[likely], alike[likely])
        for each in counts
    )
    sure = likely[piled >= np.maximum(_PILE_UP * below, _FEWEST)]
    if len(sure):
        levels = np.full((2, len(peaks)), -np.inf)
        levels[:, sure] = peaks[sure], tolerances[sure]
        level, margin = (
            _around(each, _HELD_BLOCKS, _HELD_BLOCKS, -np.inf).max(axis=1) for each in levels
        )
        held = np.flatnonzero(margin > 0)
        low, high = level[held] - margin[held], level[held] + margin[held]
        found[held] = (blocks[held] >= low[:, None]) & (blocks[held] <= high[:, None])
    return found


def _around(values: Floats, before: int, after: int, beyond: float) -> Floats:
    padded = np.concatenate([np.full(before, beyond), values, np.full(after, beyond)])
    return frames_of(padded, before + 1 + after, 1)


class Declip:
    """A stage whose tally is the number of samples restored."""

    def __init__(self, rate: float) -> None:
        self._block = block_length(rate)
        self.grid = _HOP_BLOCKS * self._block
        self._margin = self.grid + self._block
        self._before = self._margin + (_PAST_BLOCKS + _HELD_BLOCKS) * self._block
        self._after = self._margin + (_FUTURE_BLOCKS + _HELD_BLOCKS) * self._block
        self.reach = Reach(self._before / rate, self._after / rate)
        self.piece_seconds = _PIECE_HOPS * self.grid / rate

    def process(self, piece: Piece) -> tuple[Block, int]:
        restored, count = piece.samples[:, piece.own].copy(), 0
        modelled = slice(self._before - self._margin, self._margin - self._after)
        own = slice(self._margin, self._margin + restored.shape[1])
        for channel, samples in enumerate(hops_of(piece, self.grid, self._before, self._after)):
            sides = clipped_sides(samples, self._block)[modelled]
            if sides.any():
                restored[channel] += self._cut_off(samples[modelled], sides)[own]
                count += int(np.count_nonzero(sides[own]))
        return restored, count

    def notes(self, tallies: list[int]) -> list[str]:
        count = sum(tallies)
        return [f"clipping: {count:,} samples restored" if count else "clipping: none found"]

    def _cut_off(self, samples: Floats, sides: Integers) -> Floats:
        """Each sample lies in two frames, whose estimates are cross-faded."""
        order, span = self._block, 2 * self.grid
        marks = frames_of(sides, span + 2 * order, self.grid)[:, order:-order]
        hit = np.flatnonzero(marks.any(axis=1))
        frames, units = normalised(frames_of(samples, span + 2 * order, self.grid)[hit])
        rows, offsets = np.nonzero(marks[hit])
        places, signs = offsets + order, marks[hit[rows], offsets]
        levels, excess = frames[rows, places], np.zeros(len(rows))
        moving = np.ones(len(frames), bool)
        for _ in range(_MOST_ROUNDS):
            own = moving[rows]
            model = Autoregression.fit(frames[moving], order)
            where = np.cumsum(moving)[rows[own]] - 1, places[own]
            before = excess.copy()
            excess[own] -= signs[own] * model.damage(
                model.gradient(frames[moving]), *where, _DAMPING
            )
            frames[rows, places] = levels + signs * np.maximum(excess, 0, out=excess)
            moved, size = (np.bincount(rows, each**2) for each in (excess - before, excess))
            if not (moving := moved > _SETTLED * size).any():
                break
        fade = sine_window(span)[offsets] ** 2
        cut_off = np.zeros(len(samples))
        np.add.at(cut_off, hit[rows] * self.grid + places, signs * excess * fade * units[rows, 0])
        return cut_off
