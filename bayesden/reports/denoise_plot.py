"""The picture of one denoising: the signal, the energies and the gain."""

from __future__ import annotations

from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.reports import panels
from bayesden.reports.figure import drawing, label, legend
from bayesden.reports.gains import GainReport
from bayesden.reports.summary import snr_change
from bayesden.reports.traces import Trace

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_WIDTH, _ROW_HEIGHT = 11, 2.6
_LOWEST_GAIN_DB = -60
_NORMAL_95 = 1.96


def draw_denoising(
    file: BinaryIO,
    path: str,
    name: str,
    before: Trace,
    after: Trace,
    report: GainReport,
    deviation: Block | None,
) -> None:
    views = len(before.names)
    rows = 2 * views + before.full_scale
    with drawing(file, path, (_WIDTH, _ROW_HEIGHT * rows)) as figure:
        change = snr_change(report.snr_before_db, report.snr_after_db)
        hidden = 0 if before.full_scale else before.signal.stream.channels - views
        more = f" ({hidden} more columns not shown)" if hidden else ""
        figure.suptitle(f"{label(name)}: estimated SNR {change}{more}")
        grid = figure.add_gridspec(rows, 2)
        for view in range(views):
            axes = figure.add_subplot(grid[2 * view, :])
            entries = {
                "input": panels.draw_outline(axes, before, view, "input"),
                "output": panels.draw_outline(axes, after, view, "output"),
            }
            if deviation is not None:
                entries["95% band"] = _draw_band(axes, after, view, deviation[view])
            legend(axes, entries, "upper right")

            def shown(values: Floats, view: int = view) -> Floats:
                return values.mean(axis=0) if before.full_scale else values[view]

            energies = {"prior": shown(report.signal_energy), "noise": shown(report.noise_energy)}
            spectra = {role: (report.frequency_hz, values) for role, values in energies.items()}
            panels.draw_spectra(figure.add_subplot(grid[2 * view + 1, 0]), before, view, spectra)
            _draw_gain(
                figure.add_subplot(grid[2 * view + 1, 1]), before, report, shown(report.gain)
            )
        if before.full_scale:
            for column, (title, trace) in enumerate({"Input": before, "Output": after}.items()):
                axes = figure.add_subplot(grid[2, column], title=title)
                picture = panels.draw_spectrogram(axes, trace, scale=before)
            figure.colorbar(picture, ax=axes, label="dB")


def _draw_band(axes: Axes, trace: Trace, view: int, deviation: Floats) -> Artist:
    times, lows, highs = trace.outline()
    nearest = np.minimum(np.rint(times * trace.signal.stream.rate).astype(int), len(deviation) - 1)
    reach = _NORMAL_95 * deviation[nearest]
    colour = panels.COLOURS["output"]
    return axes.fill_between(
        times, lows[view] - reach, highs[view] + reach, color=colour, alpha=0.3, lw=0, zorder=2
    )


def _draw_gain(axes: Axes, trace: Trace, report: GainReport, gain: Floats) -> None:
    levels = 2 * panels.decibels(gain)
    panels.draw_curve(axes, trace, report.frequency_hz, levels, "#2a7f4f")
    lowest = min(max(levels.min(), _LOWEST_GAIN_DB), -1)
    axes.set_ylim(1.08 * lowest, -0.08 * lowest)
    axes.set_ylabel("Gain (dB)")
