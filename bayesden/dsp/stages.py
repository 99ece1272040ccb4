"""Stages, and the one driver that cuts a stream for them, spreads it over threads and joins it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil
from typing import NamedTuple, Protocol, TypeVar

from bayesden.arrays import Block
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.stream import Buffer, Stream

Tally = TypeVar("Tally", covariant=True)

# Pieces in waiting keep the threads busy while the caller reads and writes.
_SPARE_PIECES = 2


class Reach(NamedTuple):
    """Seconds of signal before and after a place that a stage's output there depends on."""

    past: float
    future: float


class Piece(NamedTuple):
    """The `own` part of `samples` is to be processed, and the rest is context.

    Context is short of the stage's reach only where the signal ends.
    """

    samples: Block
    own: slice
    # Where `samples` starts in the signal: a multiple of the stage's `grid`, as is `own.start`.
    start: int


class Stage(Protocol[Tally]):
    """A step that holds no state, so that pieces of any size give what the whole signal gives."""

    @property
    def reach(self) -> Reach: ...

    @property
    def grid(self) -> int:
        """Pieces start at multiples of this many samples, such as a hop."""

    @property
    def piece_seconds(self) -> float:
        """The length of piece that suits it. A pipe's output waits for a whole one."""

    def process(self, piece: Piece) -> tuple[Block, Tally]:
        """The piece's own samples, and a record of what was done to them. Threads share it."""


def pieces(stream: Stream, reach: Reach, grid: int, seconds: float) -> Iterator[Piece]:
    """Cut at fixed places, whatever the stream's blocks, and each as soon as it has arrived."""
    past = ceil(round(reach.past * stream.rate) / grid) * grid
    future = round(reach.future * stream.rate)
    step = max(1, round(seconds * stream.rate / grid)) * grid
    buffer, position = Buffer(stream), 0
    while buffer.fill(position + step + future) > position:
        start = max(0, position - past)
        samples = buffer.read(start, position + step + future)
        own = slice(position - start, min(position - start + step, samples.shape[1]))
        position += step
        buffer.drop(position - past)
        yield Piece(samples, own, start)


def run(
    stage: Stage[Tally], stream: Stream, threads: int = 1, piece_seconds: float | None = None
) -> Iterator[tuple[Block, Tally]]:
    """What the stage makes of each piece, in order."""
    seconds = piece_seconds or stage.piece_seconds
    return ordered_map(
        stage.process,
        pieces(stream, stage.reach, stage.grid, seconds),
        threads,
        spare=_SPARE_PIECES,
        piece_bytes=ceil((seconds + sum(stage.reach)) * stream.rate * stream.frame_bytes),
        live=not stream.replayable,
    )


def through(
    stage: Stage[Tally], stream: Stream, threads: int, finished: Callable[[list[Tally]], None]
) -> Stream:
    """The stream after the stage. Whenever it is read to its end, `finished` gets the tallies."""

    def blocks() -> Iterator[Block]:
        tallies = []
        for block, tally in run(stage, stream, threads):
            tallies.append(tally)
            yield block
        finished(tallies)

    return replace(stream, blocks=blocks)
