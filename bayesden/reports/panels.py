"""The parts that pictures of signals are made of. Importing it imports matplotlib."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesden.arrays import Floats
from bayesden.notation import SECONDS_IN, SLOW_HERTZ, duration
from bayesden.reports.figure import label
from bayesden.reports.traces import Trace

COLOURS = {
    "gain": "#2a7f4f",
    "input": "#b4b4b4",
    "output": "#1f66b0",
    "prior": "#1f66b0",
    "noise": "#d1492e",
}
# Characters that fit beside a row.
_LONGEST_NAME = 33
# How far under the loudest value a picture of energies reaches.
_SPECTRUM_RANGE_DB, _SPECTROGRAM_RANGE_DB = 100, 75
_MOST_CURVE_POINTS, _PIXEL_ROWS = 4096, 250
_PERIOD_TICKS = "30s 2min 10min 1h 4h 1d 7d 30d 90d 1y 3y 10y 30y 100y"


def decibels(energies: Floats) -> Floats:
    return 10 * np.log10(np.maximum(energies.astype(float), 1e-300))


def time_axis(trace: Trace, frames: Floats) -> tuple[Any, str]:
    """Where these frames lie, as dates or numbers, and the axis' label."""
    axis, signal = trace.axis, trace.signal
    if axis and axis.dated:
        return (axis.at(frames) * 1e6).astype("datetime64[us]"), label(axis.name)
    if axis and axis.unit != "s":
        return axis.at(frames), label(axis.name)
    if not signal.timed:
        return frames, "Sample"
    seconds = axis.at(frames) if axis else frames / signal.stream.rate
    unit = "s" if not _is_slow(trace) else "d" if trace.duration > 2 * SECONDS_IN["d"] else "h"
    return seconds / SECONDS_IN[unit], f"Time ({unit})"


def draw_outline(axes: Axes, trace: Trace, view: int, role: str, name: str = "") -> None:
    frames, lows, highs = trace.envelope()
    times, unit = time_axis(trace, frames)
    axes.set(xlabel=unit, ylabel=label(trace.names[view], _LONGEST_NAME) or "Amplitude", xmargin=0)
    if np.array_equal(lows[view], highs[view], equal_nan=True):
        axes.plot(times, lows[view], color=COLOURS[role], linewidth=0.9, label=name)
    else:
        axes.fill_between(times, lows[view], highs[view], color=COLOURS[role], lw=0.6, label=name)


def draw_curve(axes: Axes, trace: Trace, frequencies: Floats, values: Floats, role: str) -> None:
    """Of a long transform's bins, each run's least and greatest, so that no peak is lost."""
    run = -(-len(values) // _MOST_CURVE_POINTS)
    if run > 1:
        starts = np.arange(0, len(values), run)
        ranges = [np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]
        frequencies, values = np.repeat(frequencies[starts], 2), np.column_stack(ranges).ravel()
    _frequency_axis(axes, trace)
    axes.plot(frequencies, values, color=COLOURS[role], linewidth=1.2, label=role)


def draw_spectra(
    axes: Axes, trace: Trace, view: int, others: Mapping[str, tuple[Floats, Floats]]
) -> None:
    """The trace's own spectrum as the input, under `others`: frequencies and energies by role."""
    curves = {"input": (trace.frames.frequencies, trace.spectrum()[view]), **others}
    for role, (frequencies, energies) in curves.items():
        draw_curve(axes, trace, frequencies, decibels(energies), role)
    levels = np.concatenate([decibels(energies[energies > 0]) for _, energies in curves.values()])
    if len(levels):
        axes.set_ylim(max(levels.min(), levels.max() - _SPECTRUM_RANGE_DB) - 5, levels.max() + 5)
    axes.set_ylabel("Energy per bin (dB)")
    axes.legend(loc="upper right")


def draw_spectrograms(places: Sequence[Axes], traces: Sequence[Trace]) -> None:
    """All in the colours that suit the first, so that they can be compared; and a key to those."""
    pictures = [decibels(_fewer_rows(trace.spectrogram()[0])) for trace in traces]
    top = float(pictures[0].max(initial=-200))
    for axes, trace, picture in zip(places, traces, pictures, strict=True):
        axes.set(xlabel="Time (s)", ylabel="Frequency (Hz)")
        axes.grid(False)
        image = axes.imshow(
            picture.astype(np.float32) if picture.size else np.full((1, 1), -np.inf),
            "magma",
            aspect="auto",
            origin="lower",
            extent=(0, trace.duration, 0, trace.signal.stream.rate / 2),
            vmin=top - _SPECTROGRAM_RANGE_DB,
            vmax=top,
            interpolation_stage="data",
        )
    axes.figure.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.02, 1)), label="dB")


def _fewer_rows(energies: Floats) -> Floats:
    """Means over neighbouring bins, where there are several to a pixel."""
    run = max(1, len(energies) // _PIXEL_ROWS)
    rows = len(energies) // run
    return energies[: rows * run].reshape(rows, run, energies.shape[1]).mean(axis=1)


def _is_slow(trace: Trace) -> bool:
    return trace.signal.timed and trace.signal.stream.rate < SLOW_HERTZ


def _frequency_axis(axes: Axes, trace: Trace) -> None:
    """It counts Hz in any case, but for slow data it is logarithmic and marked in periods."""
    nyquist = trace.signal.stream.rate / 2
    if not _is_slow(trace):
        axes.locator_params("x", nbins=6)
        axes.set(xlim=(0, nyquist), xlabel=f"Frequency ({trace.signal.frequency_unit})")
        return
    periods = _PERIOD_TICKS.split()
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks([1 / duration(period, "a tick") for period in periods], periods)
    axes.set(xlim=(trace.frames.frequencies[1], nyquist), xlabel="Period")
