"""The picture of one inspection: the signal, its spectrum over the noise, and its faults."""

from collections.abc import Sequence
from itertools import cycle
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes

from bayesden.dsp.bins import Spectrum
from bayesden.repair.faults import Fault
from bayesden.reports import panels
from bayesden.reports.figure import drawing, label
from bayesden.reports.traces import Trace

_COLOURS = ("#d1492e", "#2a7f4f", "#c98a00", "#8a4fb0")
# Marks in time stand in rows of this share of a panel's height, at no more than so many places.
_MARK_HEIGHT, _MOST_MARKS = 0.05, 1000


def draw_inspection(
    file: BinaryIO, path: str, name: str, trace: Trace, noise: Spectrum, faults: Sequence[Fault]
) -> None:
    found = ", ".join(dict.fromkeys(fault.name for fault in faults)) or "no faults found"
    views, coloured = len(trace.names), list(zip(faults, cycle(_COLOURS)))
    with drawing(file, path, f"{label(name)}: {found}", views + trace.full_scale) as panel:
        for view in range(views):
            over_time, spectra = panel(view, 0), panel(view, 1)
            panels.draw_outline(over_time, trace, view, "output")
            floor = trace.in_view(noise.energies, view)
            panels.draw_spectra(spectra, trace, view, {"noise": (noise.frequencies, floor)})
            _mark_times(over_time, trace, [each for each in coloured if len(each[0].frames)])
            _mark_frequencies(spectra, coloured)
        if trace.full_scale:
            panels.draw_spectrograms([panel(1)], [trace])


def _mark_times(axes: Axes, trace: Trace, faults: list[tuple[Fault, str]]) -> None:
    for row, (fault, colour) in enumerate(faults):
        grain = 1 + fault.frames.max() // _MOST_MARKS
        times, _ = panels.time_axis(trace, np.unique(fault.frames // grain) * float(grain))
        top, across = 1 - _MARK_HEIGHT * row, axes.get_xaxis_transform()
        axes.vlines(times, top - _MARK_HEIGHT, top, colour, transform=across, label=fault.name)
    if faults:
        axes.margins(y=4 * _MARK_HEIGHT)
        axes.legend(loc="lower right")


def _mark_frequencies(axes: Axes, faults: list[tuple[Fault, str]]) -> None:
    for row, (fault, colour) in enumerate(faults):
        for hertz in fault.tones:
            axes.axvline(hertz, color=colour, alpha=0.6, linewidth=0.8, zorder=0)
        if fault.below:
            axes.axvspan(0, fault.below, color=colour, alpha=0.5, zorder=0)
        if fault.tones or fault.below:
            place = (fault.tones or [fault.below])[0], _MARK_HEIGHT * (1 + 2 * row)
            axes.text(*place, f" {fault.name}", color=colour, transform=axes.get_xaxis_transform())
