"""Audio and tables behind one face."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from bayesden.dsp.signal import Signal
from bayesden.dsp.stream import Stream
from bayesden.errors import naming
from bayesden.files.formats import format_of
from bayesden.files.inputs import Input, open_input
from bayesden.files.table.formats import TABLE_FORMATS
from bayesden.kind import sampled
from bayesden.recipe import Recipe

if TYPE_CHECKING:
    from bayesden.files.audio import AudioInput
    from bayesden.files.table.signals import Signals


class SignalFile(NamedTuple):
    """Exactly one of `audio` and `table` is there."""

    source: Input
    signal: Signal
    audio: "AudioInput | None" = None
    table: "Signals | None" = None

    @property
    def notes(self) -> list[str]:
        return self.table.notes if self.table else []

    @property
    def description(self) -> str:
        count = self.signal.stream.channels
        if self.audio:
            return f"{self.audio.description}, {count} channel{'s' * (count > 1)}"
        return "table"

    @property
    def warnings(self) -> list[str]:
        """Complete once the signal has been read. Every pass over a file finds the same faults."""
        found = [warning for part in (self.audio, self.table) if part for warning in part.warnings]
        return [f"{self.source.name}: {warning}" for warning in dict.fromkeys(found)]


@contextmanager
def open_signal(
    path: str,
    recipe: Recipe,
    spool: bool = False,
    read_twice: Callable[[Recipe, Stream], bool] = lambda *_: False,
    keep_on_interrupt: bool = False,
) -> Iterator[SignalFile]:
    """Errors raised inside that name no file get this one's name.

    A pipe is kept in a file if told to `spool`, or if its stream turns out to be `read_twice`.
    """
    with open_input(path) as source, naming(source.name):
        if keep_on_interrupt:
            source.end_at_interrupt()
        if spool:
            source.spool()
        is_audio = _is_audio(source, recipe)
        yield _audio(source, recipe, read_twice) if is_audio else _table(source, recipe)


def _is_audio(source: Input, recipe: Recipe) -> bool:
    """One recipe may serve a folder of raw samples and tables. Raw files often end in .dat."""
    name = source.name.lower()
    if recipe.raw and (name.endswith(".dat") or format_of(name) not in TABLE_FORMATS):
        return True
    return source.is_audio


def _audio(
    source: Input, recipe: Recipe, read_twice: Callable[[Recipe, Stream], bool]
) -> SignalFile:
    from bayesden.files.audio import open_audio

    settings = recipe.raw, recipe.track, recipe.live
    audio = open_audio(source, *settings)
    if not audio.stream.replayable and read_twice(recipe, audio.stream):
        source.spool()
        audio = open_audio(source, *settings)
    # Telling the kind reads ahead, which a live run cannot wait for.
    kind = recipe.kind or ("audio" if recipe.live else None)
    return SignalFile(source, sampled(audio.stream, kind), audio=audio)


def _table(source: Input, recipe: Recipe) -> SignalFile:
    from bayesden.files.table.signals import read_signals

    found = read_signals(source.read_all(), source.name, recipe)
    stream = Stream.of_array(found.samples, found.rate or 1.0)
    signal = Signal(stream, tuple(found.names), recipe.kind == "audio", found.rate is not None)
    return SignalFile(source, signal, table=found)
