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
    with drawing(file, path, (panels.WIDTH, panels.ROW_HEIGHT * rows)) as figure:
        change = snr_change(report.snr_before_db, report.snr_after_db)
        hidden = 0 if before.full_scale else before.signal.stream.channels - views
        more = f" ({hidden} more column{'s' * (hidden > 1)} not shown)" if hidden else ""
        grid = panels.lay_out(figure, f"{label(name)}: estimated SNR {change}{more}", rows, before)
        for view in range(views):
            axes = figure.add_subplot(grid[2 * view, :])
            entries = {
                "input": panels.draw_outline(axes, before, view, "input"),
                "output": panels.draw_outline(axes, after, view, "output"),
            }
            if deviation is not None:
                entries["95% band"] = _draw_band(axes, after, view, deviation[view])
            legend(axes, entries, "upper right" if before.full_scale else "best")

            energies = {"prior": report.signal_energy, "noise": report.noise_energy}
            spectra = {
                role: (report.frequency_hz, before.in_view(values, view))
                for role, values in energies.items()
            }
            panels.draw_spectra(figure.add_subplot(grid[2 * view + 1, 0]), before, view, spectra)
            _draw_gain(figure.add_subplot(grid[2 * view + 1, 1]), before, view, report)
        if before.full_scale:
            titles = enumerate(("Input", "Output"))
            places = [figure.add_subplot(grid[2, at], title=title) for at, title in titles]
            panels.draw_spectrograms(places, (before, after))


def _draw_band(axes: Axes, trace: Trace, view: int, deviation: Floats) -> Artist:
    frames, lows, highs = trace.envelope()
    reach = _NORMAL_95 * deviation[np.minimum(frames.astype(int), len(deviation) - 1)]
    times, colour = panels.time_axis(trace, frames)[0], panels.COLOURS["output"]
    return axes.fill_between(
        times, lows[view] - reach, highs[view] + reach, color=colour, alpha=0.3, lw=0, zorder=2
    )


def _draw_gain(axes: Axes, trace: Trace, view: int, report: GainReport) -> None:
    levels = 2 * panels.decibels(trace.in_view(report.gain, view))
    panels.draw_curve(axes, trace, report.frequency_hz, levels, panels.COLOURS["gain"])
    lowest = min(max(levels.min(), _LOWEST_GAIN_DB), -1)
    axes.set_ylim(1.08 * lowest, -0.08 * lowest)
    axes.set_ylabel("Gain (dB)")
