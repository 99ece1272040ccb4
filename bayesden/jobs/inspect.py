"""`inspect`: what one file holds, and how to clean it."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesden.denoising.pipeline import Denoising, Sides
from bayesden.errors import flag
from bayesden.files.formats import LOSSY_FORMATS, format_of
from bayesden.files.outputs import Outputs, check_outputs
from bayesden.files.signals import SignalFile, open_signal
from bayesden.jobs.cores import usable_cores
from bayesden.noise.hum import remove_hum
from bayesden.notation import Band
from bayesden.priors.standing import standing_bands
from bayesden.recipe import Recipe
from bayesden.reports.figure import check_plot
from bayesden.reports.inspection import ChannelLevels, Inspection, StandingBand, draw_inspection
from bayesden.reports.summary import describe_signal
from bayesden.reports.traces import Trace
from bayesden.spectral.average import mean_energies, sine_window
from bayesden.spectral.bins import Spectrum, bin_frequencies, fast_length, mean_square
from bayesden.spectral.moments import Moments
from bayesden.spectral.profile import Profile
from bayesden.spectral.signal import Signal, bridged

# A series' spectrum is the mean of at least this many frames, of at most this length.
_SERIES_FRAMES, _LONGEST_SERIES_FRAME = 8, 2048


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
    with Outputs(force) as outputs, open_signal(path, recipe, spool=True) as opened:
        signal, name, full_scale = opened.signal, opened.source.name, bool(opened.audio)
        trace = Trace(signal, full_scale) if plot else None
        moments, noise, length = _listen(signal, recipe, trace)
        hum_hz, hum, bands = _find_bands(signal, moments, noise, length)
        levels = (moments.peak, np.sqrt(moments.variance), moments.mean)
        variances = mean_square(noise.energies, length)
        inspection = Inspection(
            name,
            opened.description,
            signal.stream.rate if signal.timed else None,
            moments.frames,
            [
                ChannelLevels(channel, *map(float, figures))
                for channel, *figures in zip(signal.names, *levels, variances, strict=True)
            ],
            hum_hz,
            hum,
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
            draw_inspection(outputs.open(plot), plot, os.path.basename(name), trace, noise, bands)
        extent = describe_signal(signal, moments.frames)
        lines = inspection.lines(extent, full_scale, signal.frequency_unit)
        return Inspected(inspection, lines, opened.warnings)


def _listen(signal: Signal, recipe: Recipe, trace: Trace | None) -> tuple[Moments, Spectrum, int]:
    """The levels, and the noise just as the default denoiser sees it, with its transform length."""
    denoising = Denoising(signal, recipe, Sides(), linked=False, threads=usable_cores())
    moments = Moments(signal.stream.channels)
    for original, _ in denoising.pairs():
        moments.add(original)
        if trace:
            trace.add(original)
    gains = denoising.outcome.gains
    frequencies = bin_frequencies(gains.length, signal.stream.rate)
    return moments, Spectrum(frequencies, gains.noise_energy), gains.length


def _find_bands(
    signal: Signal, moments: Moments, noise: Spectrum, length: int
) -> tuple[float | None, str, list[StandingBand]]:
    """The hum's frequency and description, and the bands of what is left without it."""
    stream, findings = bridged(signal.stream), None
    if signal.timed:
        stream, findings = remove_hum(stream, None, usable_cores())
    if not signal.is_audio:
        length = fast_length(min(moments.frames / _SERIES_FRAMES, _LONGEST_SERIES_FRAME))
    observed, frames = mean_energies(
        stream, length, moments.mean, window=sine_window, threads=usable_cores()
    )
    frequencies = bin_frequencies(length, stream.rate)
    found = standing_bands(frequencies, observed, noise.at(frequencies), frames)
    bands = [StandingBand(*map(float, band)) for band in found]
    if findings is None:
        return None, "not sought, as the sample rate is not known", bands
    return findings.frequency if findings.found else None, findings.describe(), bands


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
    wanted = replace(recipe, band=bounded, hum="off" if hum_hz is None else "auto")
    defaults = Recipe().settings() | {"prior": wanted.settings()["prior"]}
    for name, value in wanted.settings().items():
        if value != defaults[name]:
            values = [",".join(value)] if name == "columns" else value
            for each in values if isinstance(values, list) else [values]:
                words += [flag(name), str(each)]
    return shlex.join(words)
