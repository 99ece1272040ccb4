"""The repairs that a recipe asks for, in order."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayesden.arrays import Mask
from bayesden.dsp.signal import Signal, bridged
from bayesden.dsp.stages import Stage, delay_of, through
from bayesden.dsp.stream import Stream
from bayesden.errors import UsageError
from bayesden.recipe import AUTO, Recipe
from bayesden.repair.scan import Count, Scan

# A run that repairs neither names the option from this many clicks a second, or this share of
# clipped samples. It looks at one window of the signal in so many.
_MANY_CLICKS, _HEAVY_CLIPPING, _FEWEST, _SCAN_EVERY = 3.0, 0.003, 8, 8
# For all the repairs together, since each thread holds on to some 25 MB.
_MOST_THREADS = 3


class Repair(Stage[Any], Protocol):
    def notes(self, tallies: list[Any]) -> list[str]:
        """Lines for the summary."""


class Repaired(NamedTuple):
    stream: Stream
    # Seconds of signal by which the repairs hold a pipe's output back.
    delay: float
    # Lines for the summary, once the stream has been read.
    notes: Callable[[], list[str]]


def stages(signal: Signal, recipe: Recipe) -> list[Repair]:
    """Clipping goes first, while its samples still lie at one level, and clicks before the hum."""
    stream = signal.stream
    chosen: list[Repair] = []
    if recipe.declip:
        from bayesden.repair.clipping import Declip

        chosen.append(Declip(stream.rate))
    if recipe.declick:
        from bayesden.repair.clicks import Declick

        chosen.append(Declick(stream.rate))
    if recipe.hum:
        from bayesden.repair.hum import Dehum

        if not signal.timed:
            raise UsageError("--hum needs the sample rate, which is not known", "give --rate")
        tones = [None if tone == AUTO else float(tone) for tone in recipe.hum]
        chosen.append(Dehum(stream.rate, tones, _missing(stream)))
    return chosen


def repaired(signal: Signal, recipe: Recipe, threads: int, advises: bool = False) -> Repaired:
    """If it `advises`, its notes name the repairs that the sound seems to need."""
    stream, scan, spike_notes = signal.stream, None, []
    if recipe.despike:
        from bayesden.repair.spikes import find_spikes

        # Spikes become gaps, which the estimators fill.
        samples = stream.whole()
        spikes = find_spikes(samples, threads)
        stream = Stream.of_array(np.where(spikes, np.nan, samples), stream.rate)
        signal = replace(signal, stream=stream)
        spike_notes.append(f"spikes: {np.count_nonzero(spikes):,} replaced")
    if advises and not (recipe.declick and recipe.declip):
        counts = Count(_MANY_CLICKS, _FEWEST), Count(_HEAVY_CLIPPING * stream.rate, _FEWEST)
        scan = Scan(stream, *counts, _SCAN_EVERY, _SCAN_EVERY)
        stream = scan.stream
    tallies: dict[Repair, list[Any]] = {stage: [] for stage in stages(signal, recipe)}
    missing = _missing(signal.stream) if tallies else None
    stream = stream if missing is None else bridged(stream)
    threads = max(1, min(threads, _MOST_THREADS // max(len(tallies), 1)))
    for stage in tallies:
        stream = through(stage, stream, threads, partial(tallies.__setitem__, stage))
    if missing is not None:
        stream = Stream.of_array(np.where(missing, np.nan, stream.whole()), stream.rate)

    def notes() -> list[str]:
        lines = [line for stage, done in tallies.items() for line in stage.notes(done)]
        return [*spike_notes, *lines, *(_advice(scan, recipe) if scan else [])]

    return Repaired(stream, sum(map(delay_of, tallies)), notes)


def _missing(stream: Stream) -> Mask | None:
    return np.isnan(stream.whole()) if stream.gaps else None


def _advice(scan: Scan, recipe: Recipe) -> list[str]:
    found = {}
    if scan.clipped.serious and not recipe.declip:
        found["heavy clipping"] = "--declip"
    if scan.clicks.serious and not recipe.declick:
        found["many clicks"] = "--declick"
    return [f"the input has {' and '.join(found)}; try {' '.join(found.values())}"] if found else []
