"""What all plots share. matplotlib, the extra `plot`, is imported only to draw."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, BinaryIO

from bayesden.errors import BayesdenError, UsageError
from bayesden.reports.text import one_line

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.gridspec import GridSpec

# How each format is saved: without the time of writing, and a PNG in a third of the usual time.
_SAVING: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 2}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a column may be called $x$
    "axes.formatter.use_mathtext": False,
    "svg.hashsalt": "bayesden",  # identifiers are random otherwise
    "svg.fonttype": "none",
    "savefig.dpi": 120,
    "axes.titley": 1.0,  # it is measured otherwise
    "axes.formatter.limits": (-4, 6),  # so that a tick's label has at most seven characters
    "date.converter": "concise",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.framealpha": 0.9,
    "legend.fontsize": "small",
}
# Inches for an axis' label and its ticks'.
_LEFT, _BOTTOM = 1.05, 0.55
_LONGEST_LABEL = 70  # characters: more would run out of the picture


def check_plot(path: str) -> str:
    """The plot's format. Call it before any work, so that a plot that must fail fails first."""
    kind = os.path.splitext(path)[1][1:].lower()
    if kind not in _SAVING:
        raise UsageError("is not a plot's name", "end it in .png, .svg or .pdf", path)
    if find_spec("matplotlib") is None:
        raise BayesdenError(
            "--plot needs matplotlib", "in bayesden's folder, run: pip install '.[plot]'"
        )
    return kind


@contextmanager
def drawing(file: BinaryIO, path: str, size: tuple[float, float] = (9, 6)) -> Iterator[Figure]:
    """A figure of `size` inches, saved to `file` on leaving, in the format that `path` names.

    The same drawing gives the same bytes, whatever the user's matplotlibrc says. Text is never
    read as mathematics, so a logarithmic axis needs a tick format such as "{x:g}".
    """
    kind = check_plot(path)
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # It shows as a box.
        figure = Figure(figsize=size)
        yield figure
        figure.savefig(file, format=kind, **_SAVING[kind])


def grid(
    figure: Figure,
    rows: int,
    columns: int,
    *,
    top: float = 0.25,
    right: float = 0.3,
    gap: float = 0.7,
    height_ratios: Sequence[float] | None = None,
) -> GridSpec:
    """Places for axes, with margins and a `gap` between rows in inches.

    Fixed margins leave room for any labels. Measuring those would draw the picture three times.
    """
    width, height = figure.get_size_inches()
    across = (width - _LEFT - right - (columns - 1) * _LEFT) / columns
    down = (height - top - _BOTTOM - (rows - 1) * gap) / rows
    return figure.add_gridspec(
        rows,
        columns,
        left=_LEFT / width,
        right=1 - right / width,
        bottom=_BOTTOM / height,
        top=1 - top / height,
        wspace=_LEFT / across,
        hspace=gap / down,
        height_ratios=height_ratios,
    )


def label(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A user's text as one printable line. A long one keeps its ends, where names differ most."""
    line, half = one_line(text), (longest - 1) // 2
    return line if len(line) <= longest else f"{line[:half]}…{line[-half:]}"


def legend(axes: Axes, entries: Mapping[str, Artist], where: str = "best") -> None:
    """A legend that also shows labels with a leading underscore, which matplotlib would hide."""
    box = axes.legend(list(entries.values()), ["-"] * len(entries), loc=where)  # type: ignore[call-overload]
    for text, name in zip(box.get_texts(), entries, strict=True):
        text.set_text(label(name))
