"""The picture of one inspection: the signal, and its spectrum over the noise."""

from collections.abc import Sequence
from typing import BinaryIO

from bayesden.dsp.bins import Spectrum
from bayesden.reports import panels
from bayesden.reports.figure import drawing, label
from bayesden.reports.inspection import StandingBand
from bayesden.reports.traces import Trace


def draw_inspection(
    file: BinaryIO,
    path: str,
    name: str,
    trace: Trace,
    noise: Spectrum,
    bands: Sequence[StandingBand],
) -> None:
    views = len(trace.names)
    rows = views + trace.full_scale
    with drawing(file, path, (panels.WIDTH, panels.ROW_HEIGHT * rows)) as figure:
        title = f"{label(name)}: the shaded bands stand above the noise"
        grid = panels.lay_out(figure, title, rows, trace)
        for view in range(views):
            panels.draw_outline(figure.add_subplot(grid[view, 0]), trace, view, "output")
            axes = figure.add_subplot(grid[view, 1])
            floor = trace.in_view(noise.energies, view)
            panels.draw_spectra(axes, trace, view, {"noise": (noise.frequencies, floor)})
            for band in bands:
                colour = panels.COLOURS["gain"]
                axes.axvspan(band.low_hz, band.high_hz, color=colour, alpha=0.12, linewidth=0)
        if trace.full_scale:
            panels.draw_spectrograms([figure.add_subplot(grid[1, :])], [trace])
