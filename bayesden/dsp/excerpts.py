"""Evenly spaced excerpts of a stream whose length is not known, in bounded memory."""

from collections.abc import Iterable, Iterator

from bayesden.arrays import Block
from bayesden.dsp.stream import joined


class Excerpts:
    """At `most` so many of `length` frames, ever further apart as the stream goes on."""

    def __init__(self, length: int, most: int) -> None:
        self.length, self._most, self._stride = length, most, length
        self._parts: dict[int, list[Block]] = {}

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        seen = 0
        for block in blocks:
            end = seen + block.shape[1]
            while end > self._most * self._stride:
                self._stride *= 2
                self._parts = {at: it for at, it in self._parts.items() if not at % self._stride}
            for at in range(seen - seen % self._stride, end, self._stride):
                if at + self.length > seen:
                    part = block[:, max(0, at - seen) : at + self.length - seen]
                    self._parts.setdefault(at, []).append(part.copy())
            seen = end
            yield block

    def kept(self) -> list[Block]:
        """A short signal is its own, single excerpt."""
        excerpts = [joined(parts) for parts in self._parts.values()]
        if self._stride == self.length:
            return [joined(excerpts)]
        return [excerpt for excerpt in excerpts if excerpt.shape[1] == self.length]
