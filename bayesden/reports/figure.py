"""What all plots share. matplotlib, the extra `plot`, is imported only to draw."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, BinaryIO

from bayesden.errors import BayesdenError, UsageError

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Each format's metadata, less the time of writing.
_METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a column may be called $x$
    "axes.formatter.use_mathtext": False,
    "svg.hashsalt": "bayesden",  # identifiers are random otherwise
    "svg.fonttype": "none",
    "savefig.dpi": 120,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.framealpha": 0.9,
    "legend.fontsize": "small",
}
_LONGEST_LABEL = 70  # characters: more would squeeze the axes out of the picture


def check_plot(path: str) -> str:
    """The plot's format. Call it before any work, so that a plot that must fail fails first."""
    kind = os.path.splitext(path)[1][1:].lower()
    if kind not in _METADATA:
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
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        figure.savefig(file, format=kind, metadata=_METADATA[kind])


def one_line(text: str) -> str:
    """A user's text with spaces for line breaks and for what would steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def label(text: str) -> str:
    """A user's text as one printable line of bounded length."""
    line = one_line(text)
    return line if len(line) <= _LONGEST_LABEL else line[: _LONGEST_LABEL - 1] + "…"


def legend(axes: Axes, entries: Mapping[str, Artist], where: str = "best") -> None:
    """A legend that also shows labels with a leading underscore, which matplotlib would hide."""
    box = axes.legend(list(entries.values()), ["-"] * len(entries), loc=where)  # type: ignore[call-overload]
    for text, name in zip(box.get_texts(), entries, strict=True):
        text.set_text(label(name))
