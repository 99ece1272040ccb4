"""Where a processed signal goes: audio or a table, like the file that it came from."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO, Protocol

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.stream import joined
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.signals import SignalFile
from bayesden.files.table.formats import TABLE_FORMATS
from bayesden.recipe import Recipe

if TYPE_CHECKING:
    from bayesden.files.audio import AudioInput
    from bayesden.files.table.signals import Signals


class Sink(Protocol):
    # The largest value that it holds, and how many were larger.
    ceiling: float = math.inf
    clipped: int = 0
    notes: list[str]
    warnings: list[str]

    def write(self, block: Block) -> None: ...

    def stored(self, block: Block) -> Block:
        """The values as they will read back."""
        return block


class TableSink(Sink):
    """Gathers the new values of a table's cells. `deviation` adds columns beside them."""

    def __init__(self) -> None:
        self.notes, self.warnings = [], []
        self._blocks: list[Block] = []
        self.deviation: Block | None = None

    def write(self, block: Block) -> None:
        self._blocks.append(block)

    def finish(
        self, file: BinaryIO, table: "Signals", format: str | None, is_residual: bool
    ) -> None:
        values = joined(self._blocks)
        self._blocks.clear()
        table.write(file, values, self.deviation, format, is_residual)


class _SampleRows(Sink):
    """Audio as CSV, with a time column."""

    def __init__(self, file: BinaryIO, rate: float) -> None:
        self.notes, self.warnings = [], []
        self._file, self._rate, self._done = file, rate, 0

    def write(self, block: Block) -> None:
        from bayesden.files.table.plain import write_columns

        time = (self._done + np.arange(block.shape[1])) / self._rate
        # All of a float32's digits: read as float64, its short form is another number.
        channels = {f"channel_{index + 1}": row for index, row in enumerate(block.astype(float))}
        write_columns(self._file, {"time": time, **channels}, header=not self._done)
        self._done += block.shape[1]


@contextmanager
def open_sink(
    file: BinaryIO,
    name: str,
    like: SignalFile,
    format: str | None,
    recipe: Recipe,
    is_residual: bool = False,
    others: "Sequence[tuple[AudioInput, str]]" = (),
) -> Iterator[Sink]:
    """With no `format`, it is of the same kind as `like`."""
    stream = like.signal.stream
    if like.table and format in (None, *TABLE_FORMATS):
        sink = TableSink()
        yield sink
        sink.finish(file, like.table, format, is_residual)
        return
    if format == "csv":
        yield _SampleRows(file, stream.rate)
        return
    if format in TABLE_FORMATS:
        raise UsageError(f"audio is not written as {format}", "use .csv for a table of its samples")
    if not like.signal.timed:
        raise BayesdenError("audio needs a sample rate, and this table has none", "give --rate")
    if stream.gaps:
        raise BayesdenError("audio cannot hold this table's gaps", "write a table, or fill them")

    from bayesden.files.audio import open_audio_writer

    choices = (format, recipe.sample_format, recipe.bitrate, is_residual)
    with open_audio_writer(file, name, stream, like.audio, *choices, others) as writer:
        yield writer
