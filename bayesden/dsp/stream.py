"""A signal as a sequence of blocks, and ways to cut it up that ignore where the blocks end."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from bayesden.arrays import Block

Item = TypeVar("Item")

# Rates that were worked out from rounded time stamps differ by this share at most.
SAME_RATE = 1e-4


@dataclass(frozen=True)
class Stream:
    """`blocks()` yields the signal from its start; only once, unless it is `replayable`.

    Readers never write to a block. `frames` is None where the length is not known in advance.
    A stream with `gaps` is a series in memory whose missing samples are NaN.
    """

    rate: float
    channels: int
    frames: int | None
    dtype: np.dtype[Any]
    blocks: Callable[[], Iterator[Block]]
    replayable: bool = True
    gaps: bool = False

    @classmethod
    def of_array(cls, samples: Block, rate: float) -> "Stream":
        channels, frames = samples.shape
        gaps = bool(samples.size and np.isnan(samples.min()))
        return cls(rate, channels, frames, samples.dtype, lambda: iter([samples]), gaps=gaps)

    @property
    def frame_bytes(self) -> int:
        return self.channels * self.dtype.itemsize

    def whole(self) -> Block:
        return self._joined(list(self.blocks()))

    def peek(self, frames: int) -> tuple[Block, "Stream"]:
        """The first `frames` frames, or all there are, and a stream that still starts with them."""
        rest = self.blocks()
        taken: deque[Block] = deque()
        count = 0
        for block in rest:
            taken.append(block)
            count += block.shape[1]
            if count >= frames:
                break
        head = self._joined(list(taken))
        if count < frames:
            return head, Stream.of_array(head, self.rate)
        # Not from the head, all of which would live on as long as a view of any part does.
        unread = [chain(drained(taken), rest)]
        resumed = replace(self, blocks=lambda: unread.pop() if unread else self.blocks())
        return head[:, :frames], resumed

    def _joined(self, blocks: list[Block]) -> Block:
        if not blocks:
            return np.empty((self.channels, 0), self.dtype)
        return joined(blocks)


class Buffer:
    """Reads a stream no further than it is asked to, and holds it until it is told to let go."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._blocks = iter(blocks)
        self._held: deque[Block] = deque()
        self._start = self._end = 0

    def fill(self, stop: int) -> int:
        """Reads up to frame `stop`. Returns how far it has got, which is less only at the end."""
        while self._end < stop and (block := next(self._blocks, None)) is not None:
            self._held.append(block)
            self._end += block.shape[1]
        return self._end

    def parts(self, start: int, stop: int) -> list[Block]:
        """Views of those of these frames that it holds."""
        parts, position = [], self._start
        for block in self._held:
            if start - block.shape[1] < position < stop:
                parts.append(block[:, max(0, start - position) : stop - position])
            position += block.shape[1]
        return parts

    def drop(self, before: int) -> None:
        while self._held and self._start + self._held[0].shape[1] <= before:
            self._start += self._held.popleft().shape[1]


def joined(blocks: list[Block]) -> Block:
    """End to end. A single block is not copied."""
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)


def drained(queue: deque[Item]) -> Iterator[Item]:
    """Its items, each of which it lets go of."""
    while queue:
        yield queue.popleft()


def exhaust(items: Iterable[object]) -> None:
    """Reads them to their end, and keeps none."""
    deque(items, maxlen=0)


def segments(blocks: Iterable[Block], step: int, overlap: int = 0) -> Iterator[Block]:
    """Pieces of `step + overlap` frames that start every `step` frames.

    The last may be shorter, but always holds more than `overlap` frames.
    """
    buffer, start = Buffer(blocks), 0
    while buffer.fill(start + step + overlap) > start + overlap:
        piece = joined(buffer.parts(start, start + step + overlap))
        start += step
        buffer.drop(start)
        yield piece
