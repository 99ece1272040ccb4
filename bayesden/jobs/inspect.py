"""`inspect`: what one file holds, and how to clean it."""

import os
import re
import shlex
from dataclasses import dataclass

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.bins import mean_square
from bayesden.dsp.moments import Moments
from bayesden.dsp.signal import Signal
from bayesden.errors import flag
from bayesden.examination import Findings
from bayesden.files.formats import LOSSY_FORMATS, format_of
from bayesden.files.outputs import Outputs, check_outputs
from bayesden.files.signals import SignalFile, open_signal
from bayesden.jobs.cores import usable_cores
from bayesden.noise.sources import reads_far_ahead
from bayesden.pipeline import examine
from bayesden.profile import Profile
from bayesden.recipe import Recipe
from bayesden.repair import faults
from bayesden.repair.faults import Fault
from bayesden.reports.figure import check_plot
from bayesden.reports.inspection import ChannelLevels, Inspection
from bayesden.reports.summary import describe_signal
from bayesden.reports.traces import Trace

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
        frames, channels, (noise, found, notes) = _measure(signal, recipe, trace)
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


def _measure(
    signal: Signal, recipe: Recipe, trace: Trace | None
) -> tuple[int, list[ChannelLevels], Findings]:
    moments, peaks = Moments(len(signal.names)), np.zeros(len(signal.names))

    def watch(block: Block) -> None:
        moments.add(block)
        np.fmax(peaks, np.fmax.reduce(np.abs(block), axis=1), out=peaks)
        if trace:
            trace.add(block)

    found = examine(signal, recipe, usable_cores(), watch, thorough=bool(trace))
    variances = mean_square(found.noise.energies, 2 * len(found.noise.frequencies) - 2)
    levels = np.stack([peaks, np.sqrt(moments.variance), moments.mean, variances], axis=1).tolist()
    channels = [ChannelLevels(name, *row) for name, row in zip(signal.names, levels, strict=True)]
    return moments.frames, channels, found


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
