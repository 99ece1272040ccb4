"""A look for clicks and clipping in audio as it streams past, which holds nothing back."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from bayesden.arrays import Block, Floats, Integers
from bayesden.dsp.stream import Stream, joined

_WINDOW_SECONDS, _GRAIN = 4, 64
# Clean speech and music have few clicks whose error is this many variances, and this share of the
# window's standard deviation.
_CLICK_HEIGHT, _CLICK_SIZE = 300.0, 0.25
# Quick tests spare most windows the models. A short block is likely to hold a click if it has this
# many times the treble of those around it, out to a pitch period; half the clicks are seen so.
_BLOCK_SECONDS, _BLOCK_RATIO, _SEEN_SHARE = 0.0015, 6.0, 0.5
_AROUND = np.r_[-8:-1, 2:9][:, None]
# Of the samples within a band at an extreme, a smooth peak has half in its outer quarter.
_BAND_SHARE, _PILED_SHARE, _FEWEST_PILED = 0.008, 0.7, 3
_NOWHERE = np.zeros(0, int)


@dataclass
class Count:
    """Of one fault. It is `serious` from so many `a_second` in a channel, and `fewest` in all."""

    a_second: float
    fewest: int
    found: int = 0
    # Summed over the channels.
    seconds: float = 0
    # Where it was seen, roughly.
    frames: set[int] = field(default_factory=set)

    @property
    def serious(self) -> bool:
        return self.found >= max(self.fewest, self.a_second * self.seconds)


class Scan:
    """The counts are there once `stream` has been read.

    One window in `every` is looked at; or in `once_serious`, for a fault that already is.
    """

    def __init__(
        self, stream: Stream, clicks: Count, clipped: Count, every: int, once_serious: int
    ) -> None:
        self.clicks, self.clipped, self._rate = clicks, clipped, stream.rate
        self._every, self._once_serious = every, once_serious
        self._window, self._next = round(_WINDOW_SECONDS * stream.rate), 0
        self.stream = replace(stream, blocks=lambda: self._watched(stream))

    def _watched(self, stream: Stream) -> Iterator[Block]:
        parts, position = [], 0
        for block in stream.blocks():
            yield block
            end = position + block.shape[1]
            while (start := self._next * self._window) < end:
                parts.append(block[:, max(start - position, 0) : start + self._window - position])
                if start + self._window > end:
                    break
                self._examine(joined(parts))
                parts = []
            position = end
        if parts:
            self._examine(joined(parts))

    # Samples too large to square hold no fault that could be named.
    @np.errstate(over="ignore", invalid="ignore")
    def _examine(self, window: Block) -> None:
        start, is_turn = self._next * self._window, self._next % self._once_serious == 0
        self._next += self._every
        for count, find in ((self.clicks, self._clicks), (self.clipped, self._clipped)):
            if is_turn or not count.serious:
                count.seconds += window.size / self._rate
                for channel in window:
                    if len(places := find(channel)):
                        count.found += len(places)
                        count.frames.update(((start + places) // _GRAIN * _GRAIN).tolist())

    def _clicks(self, samples: Floats) -> Integers:
        block = round(_BLOCK_SECONDS * self._rate)
        bends = np.diff(samples, 2)
        blocks = bends[: len(bends) // block * block].reshape(-1, block)
        energies, deviation = np.vecdot(blocks, blocks), samples.std()
        loud = np.flatnonzero(energies > deviation**2)
        around = energies.take(loud + _AROUND, mode="clip").max(axis=0)
        likely = np.count_nonzero(energies[loud] > _BLOCK_RATIO * around)
        if likely <= _SEEN_SHARE * self.clicks.a_second * len(samples) / self._rate:
            return _NOWHERE
        from bayesden.repair.clicks import Declick

        places, sizes = Declick(self._rate).locate(samples, _CLICK_HEIGHT)
        return places[sizes > _CLICK_SIZE * deviation]

    def _clipped(self, samples: Floats) -> Integers:
        lowest, highest = samples.min(), samples.max()
        band = _BAND_SHARE * (highest - lowest)
        depths = (
            highest - samples[samples > highest - band],
            samples[samples < lowest + band] - lowest,
        )
        is_piled = any(
            np.count_nonzero(side < band / 4) >= max(_FEWEST_PILED, _PILED_SHARE * len(side))
            for side in depths
        )
        # Clicks can hide the level from that test.
        if not (is_piled or self.clicks.serious):
            return _NOWHERE
        from bayesden.repair.clipping import block_length, clipped_sides

        return np.flatnonzero(clipped_sides(samples, block_length(self._rate)))
