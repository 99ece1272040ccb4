"""The repairs that a recipe asks for, in order."""

from collections.abc import Callable
from typing import NamedTuple

from bayesden.dsp.signal import Signal
from bayesden.dsp.stream import Stream
from bayesden.errors import UsageError
from bayesden.recipe import Recipe


class Repaired(NamedTuple):
    stream: Stream
    # Seconds of signal by which the repairs hold a pipe's output back.
    delay: float
    # Lines for the summary, once the stream has been read.
    notes: Callable[[], list[str]]


def repaired(signal: Signal, recipe: Recipe, threads: int) -> Repaired:
    stream = signal.stream
    if not recipe.hum:
        return Repaired(stream, 0, list)
    from bayesden.repair.hum import remove_hum

    if not signal.timed:
        raise UsageError("--hum needs the sample rate, which is not known", "give --rate")
    cleaned, hum = remove_hum(stream, None if recipe.hum[0] == "auto" else float(recipe.hum[0]))
    stream = Stream.of_array(cleaned.whole(), stream.rate) if stream.gaps else cleaned
    return Repaired(stream, 0, lambda: [f"hum: {hum.describe()}"])
