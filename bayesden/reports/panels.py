"""The parts that pictures of signals are made of."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bayesden.arrays import Floats
from bayesden.reports.figure import label, legend
from bayesden.reports.traces import Trace

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable

COLOURS = {"input": "#b4b4b4", "output": "#1f66b0", "prior": "#1f66b0", "noise": "#d1492e"}
# How far under the loudest value a picture of energies reaches.
_SPECTRUM_RANGE_DB, _SPECTROGRAM_RANGE_DB = 100, 75
_MOST_CURVE_POINTS = 4096


def decibels(energies: Floats) -> Floats:
    return 10 * np.log10(np.maximum(energies.astype(float), 1e-300))


def draw_outline(axes: Axes, trace: Trace, view: int, role: str) -> Artist:
    times, lows, highs = trace.outline()
    axes.set_xlabel(_time_label(trace))
    axes.set_ylabel(label(trace.names[view]) or "Amplitude")
    axes.margins(x=0)
    if np.array_equal(lows[view], highs[view], equal_nan=True):
        return axes.plot(times, lows[view], color=COLOURS[role], linewidth=0.9)[0]
    return axes.fill_between(times, lows[view], highs[view], color=COLOURS[role], linewidth=0.6)


def draw_curve(
    axes: Axes, trace: Trace, frequencies: Floats, values: Floats, colour: str
) -> Artist:
    """Of a long transform's bins, each run's least and greatest, so that no peak is lost."""
    run = -(-len(values) // _MOST_CURVE_POINTS)
    if run > 1:
        starts = np.arange(0, len(values), run)
        ranges = [np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]
        frequencies, values = np.repeat(frequencies[starts], 2), np.column_stack(ranges).ravel()
    axes.set_xlabel(f"Frequency ({trace.signal.frequency_unit})")
    axes.locator_params("x", nbins=6)
    axes.set_xlim(0, trace.signal.stream.rate / 2)
    return axes.plot(frequencies, values, color=colour, linewidth=1.2)[0]


def draw_spectra(
    axes: Axes, trace: Trace, view: int, others: Mapping[str, tuple[Floats, Floats]]
) -> None:
    """The trace's own spectrum as the input, under `others`: frequencies and energies by role."""
    curves = {"input": (trace.frames.frequencies, trace.spectrum()[view]), **others}
    entries = {
        role: draw_curve(axes, trace, frequencies, decibels(energies), COLOURS[role])
        for role, (frequencies, energies) in curves.items()
    }
    levels = np.concatenate([decibels(energies[energies > 0]) for _, energies in curves.values()])
    if len(levels):
        axes.set_ylim(max(levels.min(), levels.max() - _SPECTRUM_RANGE_DB) - 5, levels.max() + 5)
    axes.set_ylabel("Energy per bin (dB)")
    legend(axes, entries, "upper right")


def draw_spectrogram(axes: Axes, trace: Trace, scale: Trace) -> ScalarMappable:
    """With the colours that suit `scale`, so that two can be compared."""
    top = decibels(np.array(scale.spectrogram().max(initial=1e-20)))
    picture = decibels(trace.spectrogram()[0])
    axes.set_xlabel(_time_label(trace))
    axes.set_ylabel(f"Frequency ({trace.signal.frequency_unit})")
    axes.grid(False)
    return axes.imshow(
        picture if picture.size else np.full((1, 1), -np.inf),
        "magma",
        aspect="auto",
        origin="lower",
        extent=(0, trace.duration, 0, trace.signal.stream.rate / 2),
        vmin=float(top) - _SPECTROGRAM_RANGE_DB,
        vmax=float(top),
    )


def _time_label(trace: Trace) -> str:
    return "Time (s)" if trace.signal.timed else "Sample"
