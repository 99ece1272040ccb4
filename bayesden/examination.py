"""A signal's noise and faults, in one pass and without denoising it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from bayesden.arrays import Block
from bayesden.dsp.bins import Spectrum
from bayesden.dsp.excerpts import Excerpts
from bayesden.dsp.stream import Stream, exhaust, joined, segments
from bayesden.estimators.blind_noise import audio_noise
from bayesden.estimators.task import Task
from bayesden.repair import faults
from bayesden.repair.faults import Fault

# What lasts through a long signal shows in a few excerpts, each long enough to tell hum from notes.
_MOST_EXCERPTS, _EXCERPT_SECONDS, _SHORTEST_EXCERPT = 6, 5, 1 << 14


# Is shown every block of the signal.
Watch: TypeAlias = Callable[[Block], object]


class Findings(NamedTuple):
    noise: Spectrum
    faults: list[Fault]
    notes: list[str]


def examine_audio(task: Task, watch: Watch, thorough: bool) -> Findings:
    """If `thorough`, every click and clipped sample is placed."""
    scan, rate = faults.scanning(task.stream, thorough), task.stream.rate
    excerpts, length, notes = _excerpts(scan.stream, watch)
    noise = task.noise
    if noise is None:
        # The noise costs as much to find as to remove, so every other part must do.
        parts = [part for excerpt in excerpts for part in segments([excerpt], length)]
        sample = Stream.of_array(joined(parts[:: 1 + (len(parts) > 2)]), rate)
        noise = audio_noise(replace(task, stream=sample)).measured()
    return Findings(noise, faults.impulsive(scan) + faults.steady(excerpts, rate), notes)


def examine_series(task: Task, watch: Watch, timed: bool) -> Findings:
    """Only mains hum is sought among steady tones, since the others are often the signal."""
    from bayesden.noise.series import steady_series_noise

    samples, rate = task.stream.whole(), task.stream.rate
    excerpts, _, notes = _excerpts(Stream.of_array(samples, rate), watch)
    noise = task.noise or steady_series_noise(samples, task.threads)
    spikes = faults.spikes(samples, task.threads)
    return Findings(noise, spikes + (faults.mains(excerpts, rate) if timed else []), notes * timed)


def _excerpts(stream: Stream, watch: Watch) -> tuple[list[Block], int, list[str]]:
    """Reads the stream through. Returns the excerpts, their usual length, and a note on them."""
    length = max(round(_EXCERPT_SECONDS * stream.rate), _SHORTEST_EXCERPT)
    excerpts = Excerpts(length, _MOST_EXCERPTS)
    exhaust(map(watch, excerpts.watch(stream.blocks())))
    kept = excerpts.kept()
    note = f"steady faults: judged from {len(kept)} excerpts of {length / stream.rate:.3g} s"
    return kept, length, [note] * (len(kept) > 1)
