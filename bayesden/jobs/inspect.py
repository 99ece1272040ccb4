"""`inspect`: what one file holds, and how to clean it."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.bins import Spectrum, mean_square
from bayesden.dsp.moments import Moments
from bayesden.dsp.signal import Signal
from bayesden.dsp.stream import Stream, joined, segments
from bayesden.errors import flag
from bayesden.files.formats import LOSSY_FORMATS, format_of
from bayesden.files.outputs import Outputs, check_outputs
from bayesden.files.signals import SignalFile, open_signal
from bayesden.jobs.cores import usable_cores
from bayesden.listening import Listening
from bayesden.noise.sources import reads_far_ahead
from bayesden.profile import Profile
from bayesden.recipe import Recipe
from bayesden.repair import faults
from bayesden.repair.faults import Fault
from bayesden.reports.figure import check_plot
from bayesden.reports.inspection import ChannelLevels, Inspection
from bayesden.reports.summary import describe_signal
from bayesden.reports.traces import Trace

# What lasts through a long signal shows in a few excerpts, each long enough to tell hum from notes.
_MOST_EXCERPTS, _EXCERPT_SECONDS, _SHORTEST_EXCERPT = 6, 5, 1 << 14
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class Inspected:
    inspection: Inspection
    lines: list[str]
    warnings: list[str]


def inspect_file(
    path: str, recipe: Recipe, plot: str | None, profile: str | None, force: bool
) -> Inspected:
    """`recipe` says how a table is read, and where the input holds only noise, if anywhere."""
    if plot is not None:
        check_plot(plot)
    check_outputs([name for name in (plot, profile) if name is not None], [path], force)
    with (
        Outputs(force) as outputs,
        open_signal(path, recipe, read_twice=reads_far_ahead) as opened,
    ):
        signal, name, full_scale = opened.signal, opened.source.name, bool(opened.audio)
        table = opened.table
        trace = Trace(signal, full_scale, table.axis if table else None) if plot else None
        frames, channels, noise, found, notes = _measure(signal, recipe, trace)
        if table:
            empty = [
                column.places[~column.known & (column.places >= 0)] for column in table.columns
            ]
            found += faults.gaps(np.concatenate(empty) % frames)
        inspection = Inspection(
            name,
            opened.description,
            signal.stream.rate if signal.timed else None,
            frames,
            channels,
            found,
            _command(path, opened, recipe, found),
            [*opened.notes, *notes],
        )
        if profile is not None:
            from bayesden.files.profiles import write_profile

            saved = Profile(noise, signal.names, signal.stream.rate, name, signal.timed)
            write_profile(outputs.open(profile), saved)
        if trace and plot:
            from bayesden.reports.inspect_plot import draw_inspection

            draw_inspection(outputs.open(plot), plot, os.path.basename(name), trace, noise, found)
        lines = inspection.lines(describe_signal(signal, frames), full_scale)
        return Inspected(inspection, lines, opened.warnings)


class _Measured(NamedTuple):
    frames: int
    channels: list[ChannelLevels]
    noise: Spectrum
    faults: list[Fault]
    notes: list[str]


def _measure(signal: Signal, recipe: Recipe, trace: Trace | None) -> _Measured:
    """In one pass, which keeps excerpts for the noise and the steady faults."""
    threads, rate = usable_cores(), signal.stream.rate
    listens_to_all = recipe.noise_region or not signal.is_audio
    listening = Listening(signal, recipe, threads) if listens_to_all else None
    stream = listening.stream if listening else signal.stream
    scan = faults.scanning(stream, thorough=bool(trace)) if signal.is_audio else None
    if not scan:
        stream = Stream.of_array(stream.whole(), rate)
    moments, peaks = Moments(len(signal.names)), np.zeros(len(signal.names))

    def watched() -> Iterator[Block]:
        for block in (scan.stream if scan else stream).blocks():
            moments.add(block)
            np.fmax(peaks, np.fmax.reduce(np.abs(block), axis=1), out=peaks)
            if trace:
                trace.add(block)
            yield block

    length = max(round(_EXCERPT_SECONDS * rate), _SHORTEST_EXCERPT)
    excerpts = _excerpts(watched(), length)
    if not listening:
        # The noise costs as much to find as to remove, so every other part must do.
        parts = [part for each in excerpts for part in segments([each], length)]
        sampled = Stream.of_array(joined(parts[:: 1 + (len(parts) > 2)]), rate)
        listening = Listening(replace(signal, stream=sampled), recipe, threads)
        for _ in listening.stream.blocks():
            pass
    found = faults.impulsive(scan) if scan else faults.spikes(stream.whole(), threads)
    found += faults.steady(excerpts, rate, signal.is_audio) if signal.timed else []

    variances = mean_square(listening.noise.energies, listening.frames.length)
    levels = np.stack([peaks, np.sqrt(moments.variance), moments.mean, variances], axis=1).tolist()
    channels = [ChannelLevels(name, *row) for name, row in zip(signal.names, levels, strict=True)]
    note = f"steady faults: judged from {len(excerpts)} excerpts of {length / rate:.3g} s"
    notes = [note] if len(excerpts) > 1 and signal.timed else []
    return _Measured(moments.frames, channels, listening.noise, found, notes)


def _excerpts(blocks: Iterator[Block], length: int) -> list[Block]:
    """Evenly spaced, though the signal's length is not known. A short signal is its own."""
    kept, every = [], 1
    for index, piece in enumerate(segments(blocks, length)):
        if index % every == 0:
            kept.append(piece.copy())
            if len(kept) > _MOST_EXCERPTS:
                kept, every = kept[::2], 2 * every
    return [joined(kept)] if every == 1 else [each for each in kept if each.shape[1] == length]


def _command(path: str, opened: SignalFile, recipe: Recipe, found: list[Fault]) -> str:
    stem, extension = os.path.splitext(os.path.basename(path) if os.path.isfile(path) else "signal")
    if format_of(path) is None or (opened.audio and format_of(path) in LOSSY_FORMATS):
        extension = ".wav" if opened.audio else ".csv"
    # A name that starts with a dash would be read as an option.
    source, output = (
        f"./{name}" if name[0] == "-" and name != "-" else name
        for name in (path, f"{stem}-denoised{extension}")
    )
    words, defaults = ["bayesden", "denoise", source, "-o", output], Recipe().settings()
    for name, value in recipe.settings().items():
        if value != defaults[name]:
            values = [",".join(value)] if name in ("columns", "group_by") else value
            for each in values if isinstance(values, list) else [values]:
                words += [flag(name), str(each)]
    return " ".join([*map(_quoted, words), *(fault.options for fault in found)])


def _quoted(word: str) -> str:
    """For a shell, and on one line even if the word has a line break in it."""
    if not _CONTROL.search(word):
        return shlex.quote(word)
    plain = word.replace("\\", "\\\\").replace("'", "\\'")
    return "$'" + _CONTROL.sub(lambda found: f"\\{ord(found[0]):03o}", plain) + "'"
