"""`inspect`: what one file holds, and how to clean it."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.average import mean_energies
from bayesden.dsp.bins import Spectrum, bin_frequencies, fast_length, mean_square
from bayesden.dsp.frames import sine_window
from bayesden.dsp.moments import Moments
from bayesden.dsp.signal import Signal, bridged
from bayesden.errors import flag
from bayesden.estimators.listening import Listening
from bayesden.estimators.noise_source import reads_far_ahead
from bayesden.files.formats import LOSSY_FORMATS, format_of
from bayesden.files.outputs import Outputs, check_outputs
from bayesden.files.signals import SignalFile, open_signal
from bayesden.jobs.cores import usable_cores
from bayesden.notation import Band
from bayesden.priors.standing import standing_bands
from bayesden.profile import Profile
from bayesden.recipe import Recipe
from bayesden.repair.hum import HumFindings, remove_hum
from bayesden.reports.figure import check_plot
from bayesden.reports.inspection import ChannelLevels, Inspection, StandingBand
from bayesden.reports.summary import describe_signal
from bayesden.reports.traces import Trace

# A series' spectrum is the mean of at least this many frames, of at most this length.
_SERIES_FRAMES, _LONGEST_SERIES_FRAME = 8, 2048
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
        trace = Trace(signal, full_scale) if plot else None
        frames, channels, noise, findings, bands = _measure(signal, recipe, trace)
        hum_hz = findings.frequency if findings.found else None
        inspection = Inspection(
            name,
            opened.description,
            signal.stream.rate if signal.timed else None,
            frames,
            channels,
            hum_hz,
            findings.describe(),
            bands,
            _command(path, opened, recipe, hum_hz, ()),
            _command(path, opened, recipe, hum_hz, bands) if bands else None,
            opened.notes,
        )
        if profile is not None:
            from bayesden.files.profiles import write_profile

            saved = Profile(noise, signal.names, signal.stream.rate, name, signal.timed)
            write_profile(outputs.open(profile), saved)
        if trace and plot:
            from bayesden.reports.inspect_plot import draw_inspection

            draw_inspection(outputs.open(plot), plot, os.path.basename(name), trace, noise, bands)
        extent = describe_signal(signal, frames)
        lines = inspection.lines(extent, full_scale, signal.frequency_unit)
        return Inspected(inspection, lines, opened.warnings)


class _Measured(NamedTuple):
    frames: int
    channels: list[ChannelLevels]
    noise: Spectrum
    hum: HumFindings
    bands: list[StandingBand]


def _measure(signal: Signal, recipe: Recipe, trace: Trace | None) -> _Measured:
    """In one pass: the noise, the levels, the hum, and the bands of what is left without it."""
    threads = usable_cores()
    listening = Listening(signal, recipe, threads)
    moments, peaks = Moments(len(signal.names)), np.zeros(len(signal.names))

    def watched() -> Iterator[Block]:
        for block in listening.stream.blocks():
            moments.add(block)
            np.fmax(peaks, np.fmax.reduce(np.abs(block), axis=1), out=peaks)
            if trace:
                trace.add(block)
            yield block

    stream = bridged(replace(listening.stream, blocks=watched, replayable=False))
    hum = HumFindings("the sample rate is not known")
    if signal.timed:
        stream, hum = remove_hum(stream, None)
    length = listening.frames.length
    if not signal.is_audio:
        length = fast_length(min((stream.frames or 0) / _SERIES_FRAMES, _LONGEST_SERIES_FRAME))
    observed, count = mean_energies(
        stream, length, listening.offset, window=sine_window, threads=threads
    )

    noise, frequencies = listening.noise, bin_frequencies(length, stream.rate)
    bands = standing_bands(frequencies, observed, noise.at(frequencies), count)
    variances = mean_square(noise.energies, listening.frames.length)
    levels = np.stack([peaks, np.sqrt(moments.variance), moments.mean, variances], axis=1).tolist()
    channels = [ChannelLevels(name, *row) for name, row in zip(signal.names, levels, strict=True)]
    found = [StandingBand(*map(float, band)) for band in bands]
    return _Measured(moments.frames, channels, noise, hum, found)


def _command(
    path: str,
    opened: SignalFile,
    recipe: Recipe,
    hum_hz: float | None,
    bands: Sequence[StandingBand],
) -> str:
    stem, extension = os.path.splitext(os.path.basename(path) if os.path.isfile(path) else "signal")
    if format_of(path) is None or (opened.audio and format_of(path) in LOSSY_FORMATS):
        extension = ".wav" if opened.audio else ".csv"
    output = f"{stem}-{'bands' if bands else 'denoised'}{extension}"
    # A name that starts with a dash would be read as an option.
    source, output = (
        f"./{name}" if name[0] == "-" and name != "-" else name for name in (path, output)
    )
    words = ["bayesden", "denoise", source, "-o", output]
    nyquist = opened.signal.stream.rate / 2
    bounded = tuple(Band(b.low_hz, b.high_hz if b.high_hz < nyquist else None) for b in bands)
    wanted = replace(recipe, band=bounded, hum=() if hum_hz is None else ("auto",))
    defaults = Recipe().settings() | {"prior": wanted.settings()["prior"]}
    for name, value in wanted.settings().items():
        if value != defaults[name]:
            values = [",".join(value)] if name == "columns" else value
            for each in values if isinstance(values, list) else [values]:
                words += [flag(name), str(each)]
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """For a shell, and on one line even if the word has a line break in it."""
    if not _CONTROL.search(word):
        return shlex.quote(word)
    plain = word.replace("\\", "\\\\").replace("'", "\\'")
    return "$'" + _CONTROL.sub(lambda found: f"\\{ord(found[0]):03o}", plain) + "'"
