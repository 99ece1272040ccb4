"""The picture of one denoising: the signal, the energies and the gain."""

from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes

from bayesden.arrays import Block, Floats
from bayesden.reports import panels
from bayesden.reports.figure import drawing, label
from bayesden.reports.gains import GainReport
from bayesden.reports.summary import snr_change
from bayesden.reports.traces import Trace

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
    change = snr_change(report.snr_before_db, report.snr_after_db)
    hidden = 0 if before.full_scale else before.signal.stream.channels - views
    more = f" ({hidden} more column{'s' * (hidden > 1)} not shown)" if hidden else ""
    title = f"{label(name)}: estimated SNR {change}{more}"
    energies = {"prior": report.signal_energy, "noise": report.noise_energy}
    with drawing(file, path, title, 2 * views + before.full_scale) as panel:
        for view in range(views):
            axes = panel(2 * view)
            panels.draw_outline(axes, before, view, "input", "input")
            panels.draw_outline(axes, after, view, "output", "output")
            if deviation is not None:
                _draw_band(axes, after, view, deviation[view])
            axes.legend(loc="upper right" if before.full_scale else "best")
            spectra = {
                role: (report.frequency_hz, before.in_view(values, view))
                for role, values in energies.items()
            }
            panels.draw_spectra(panel(2 * view + 1, 0), before, view, spectra)
            _draw_gain(panel(2 * view + 1, 1), before, view, report)
        if before.full_scale:
            places = [panel(2, 0, title="Input"), panel(2, 1, title="Output")]
            panels.draw_spectrograms(places, (before, after))


def _draw_band(axes: Axes, trace: Trace, view: int, deviation: Floats) -> None:
    frames, lows, highs = trace.envelope()
    reach = _NORMAL_95 * deviation[np.minimum(frames.astype(int), len(deviation) - 1)]
    times, colour = panels.time_axis(trace, frames)[0], panels.COLOURS["output"]
    low, high = lows[view] - reach, highs[view] + reach
    axes.fill_between(times, low, high, color=colour, alpha=0.3, lw=0, zorder=2, label="95% band")


def _draw_gain(axes: Axes, trace: Trace, view: int, report: GainReport) -> None:
    levels = 2 * panels.decibels(trace.in_view(report.gain, view))
    panels.draw_curve(axes, trace, report.frequency_hz, levels, "gain")
    lowest = min(max(levels.min(), _LOWEST_GAIN_DB), -1)
    axes.set(ylim=(1.08 * lowest, -0.08 * lowest), ylabel="Gain (dB)")
