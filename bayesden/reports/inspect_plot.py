"""The picture of one inspection: the signal, its spectrum over the noise, and its faults."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from bayesden.dsp.bins import Spectrum
from bayesden.repair.faults import Fault
from bayesden.reports import panels
from bayesden.reports.figure import drawing, label, legend
from bayesden.reports.traces import Trace

if TYPE_CHECKING:
    from matplotlib.artist import Artist

_COLOURS = ("#d1492e", "#2a7f4f", "#c98a00", "#8a4fb0")
# Marks in time stand in rows of this share of a panel's height, at no more than so many places.
_MARK_HEIGHT, _MOST_MARKS = 0.05, 1000


def draw_inspection(
    file: BinaryIO, path: str, name: str, trace: Trace, noise: Spectrum, faults: Sequence[Fault]
) -> None:
    views = len(trace.names)
    rows = views + trace.full_scale
    with drawing(file, path, (panels.WIDTH, panels.ROW_HEIGHT * rows)) as figure:
        found = ", ".join(dict.fromkeys(fault.name for fault in faults)) or "no faults found"
        grid = panels.lay_out(figure, f"{label(name)}: {found}", rows, trace)
        for view in range(views):
            over_time, spectra = (figure.add_subplot(grid[view, column]) for column in (0, 1))
            panels.draw_outline(over_time, trace, view, "output")
            floor = trace.in_view(noise.energies, view)
            panels.draw_spectra(spectra, trace, view, {"noise": (noise.frequencies, floor)})
            marks: dict[str, Artist] = {}
            for number, (fault, colour) in enumerate(zip(faults, cycle(_COLOURS))):
                if len(fault.frames):
                    grain = 1 + fault.frames.max() // _MOST_MARKS
                    times, _ = panels.time_axis(
                        trace, np.unique(fault.frames // grain) * float(grain)
                    )
                    top, across = 1 - _MARK_HEIGHT * len(marks), over_time.get_xaxis_transform()
                    marks[fault.name] = over_time.vlines(
                        times, top - _MARK_HEIGHT, top, colour, transform=across
                    )
                for hertz in fault.tones:
                    spectra.axvline(hertz, color=colour, alpha=0.6, linewidth=0.8, zorder=0)
                if fault.below:
                    spectra.axvspan(0, fault.below, color=colour, alpha=0.5, zorder=0)
                if fault.tones or fault.below:
                    place = (fault.tones or [fault.below])[0], _MARK_HEIGHT * (1 + 2 * number)
                    spectra.text(
                        *place,
                        f" {fault.name}",
                        color=colour,
                        transform=spectra.get_xaxis_transform(),
                    )
            if marks:
                over_time.margins(y=4 * _MARK_HEIGHT)
                legend(over_time, marks, "lower right")
        if trace.full_scale:
            panels.draw_spectrograms([figure.add_subplot(grid[1, :])], [trace])
