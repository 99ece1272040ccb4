"""The parts that pictures of signals are made of."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesden.arrays import Floats
from bayesden.reports.figure import grid, label, legend
from bayesden.reports.traces import Trace

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.gridspec import GridSpec

# In inches.
WIDTH, ROW_HEIGHT = 11, 2.7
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


def decibels(energies: Floats) -> Floats:
    return 10 * np.log10(np.maximum(energies.astype(float), 1e-300))


def lay_out(figure: Figure, title: str, rows: int, trace: Trace) -> GridSpec:
    """Two columns under the title. Audio leaves room on the right for its spectrograms' key."""
    figure.suptitle(title, y=1 - 0.08 / figure.get_figheight())
    if trace.full_scale:
        return grid(figure, rows, 2, top=0.5, right=0.95, gap=0.8)
    return grid(figure, rows, 2, top=0.5)


def draw_outline(axes: Axes, trace: Trace, view: int, role: str) -> Artist:
    times, lows, highs = trace.outline()
    axes.set_xlabel(_time_label(trace))
    axes.set_ylabel(label(trace.names[view], _LONGEST_NAME) or "Amplitude")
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
    axes.set_xlabel(_frequency_label(trace))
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


def draw_spectrograms(places: Sequence[Axes], traces: Sequence[Trace]) -> None:
    """All in the colours that suit the first, so that they can be compared; and a key to those."""
    pictures = [decibels(_fewer_rows(trace.spectrogram()[0])) for trace in traces]
    top = float(pictures[0].max(initial=-200))
    for axes, trace, picture in zip(places, traces, pictures, strict=True):
        axes.set_xlabel(_time_label(trace))
        axes.set_ylabel(_frequency_label(trace))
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
    figure, beside = axes.figure, axes.get_position()
    inch = 1 / WIDTH
    key = figure.add_axes((beside.x1 + 0.15 * inch, beside.y0, 0.1 * inch, beside.height))
    figure.colorbar(image, cax=key, label="dB")


def _fewer_rows(energies: Floats) -> Floats:
    """Means over neighbouring bins, where there are several to a pixel."""
    run = max(1, len(energies) // _PIXEL_ROWS)
    rows = len(energies) // run
    return energies[: rows * run].reshape(rows, run, energies.shape[1]).mean(axis=1)


def _frequency_label(trace: Trace) -> str:
    return f"Frequency ({trace.signal.frequency_unit})"


def _time_label(trace: Trace) -> str:
    return "Time (s)" if trace.signal.timed else "Sample"
