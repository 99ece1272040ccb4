"""What all plots share. matplotlib, the extra `plot`, is imported only to draw."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, BinaryIO

from bayesden.errors import BayesdenError, UsageError
from bayesden.reports.text import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
# In inches. Fixed margins leave room for any labels; measuring those would draw three times.
_WIDTH, _ROW_HEIGHT, _SIDE, _END = 11, 2.7, 1.05, 0.55
_GAPS = {"wspace": 0.27, "hspace": 0.45}  # as shares of a panel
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
def drawing(file: BinaryIO, path: str, title: str, rows: int) -> Iterator[Callable[..., "Axes"]]:
    """Gives a function that adds a panel in a row and, if not across both, in column 0 or 1.

    The picture is saved to `file` on leaving, in the format that `path` names.

    The same drawing gives the same bytes, whatever the user's matplotlibrc says. Text is never
    read as mathematics, so a logarithmic axis needs a tick format such as "{x:g}".
    """
    kind = check_plot(path)
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # It shows as a box.
        figure = Figure(figsize=(_WIDTH, _ROW_HEIGHT * rows))
        side, end = _SIDE / _WIDTH, _END / (_ROW_HEIGHT * rows)
        figure.subplots_adjust(side, end, 1 - side, 1 - end, **_GAPS)
        figure.suptitle(title, y=1 - end / 5)
        grid = figure.add_gridspec(rows, 2)
        yield lambda row, column=slice(2), **more: figure.add_subplot(grid[row, column], **more)
        figure.savefig(file, format=kind, **_SAVING[kind])


def label(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A user's text as one printable line. A long one keeps its ends, where names differ most."""
    line, half = one_line(text), (longest - 1) // 2
    return line if len(line) <= longest else f"{line[:half]}…{line[-half:]}"
