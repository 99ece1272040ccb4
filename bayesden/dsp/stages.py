"""Stages, and the one driver that cuts a stream for them, spreads it over threads and joins it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol, TypeVar

from bayesden.arrays import Block
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.stream import Buffer, Stream, joined

Tally = TypeVar("Tally", covariant=True)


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
    # Where `samples` starts in the signal.
    start: int


class Stage(Protocol[Tally]):
    """A step that holds no state, so that pieces of any size give what the whole signal gives."""

    @property
    def reach(self) -> Reach: ...

    @property
    def grid(self) -> int:
        """Pieces' own parts start at multiples of this many samples, such as a hop."""

    @property
    def piece_seconds(self) -> float:
        """The length of piece that suits it. A pipe's output waits for a whole one."""

    def process(self, piece: Piece) -> tuple[Block, Tally]:
        """The piece's own samples, and a record of what was done to them. Threads share it."""


def delay_of(stage: Stage[object]) -> float:
    """The most, in seconds of signal, by which its output lags its input."""
    return stage.piece_seconds + stage.reach.future


def run(
    stage: Stage[Tally], stream: Stream, threads: int = 1, piece_seconds: float | None = None
) -> Iterator[tuple[Block, Tally]]:
    """What the stage makes of each piece, in order.

    Pieces are cut at fixed places, whatever the stream's blocks, each as soon as it has arrived.
    """
    grid, rate = stage.grid, stream.rate
    past, future = (round(seconds * rate) for seconds in stage.reach)
    step = max(1, round((piece_seconds or stage.piece_seconds) * rate / grid)) * grid

    def cuts() -> Iterator[tuple[list[Block], slice, int]]:
        buffer, position = Buffer(stream.blocks()), 0
        while (end := buffer.fill(position + step + future)) > position:
            start = max(0, position - past)
            parts = buffer.parts(start, position + step + future)
            own = slice(position - start, min(position + step, end) - start)
            position += step
            buffer.drop(position - past)
            yield parts, own, start

    return ordered_map(
        # Joined by the worker, which spares the one reader a copy.
        lambda cut: stage.process(Piece(joined(cut[0]), *cut[1:])),
        cuts(),
        threads,
        piece_bytes=(past + step + future) * stream.frame_bytes,
        from_pipe=not stream.replayable,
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
