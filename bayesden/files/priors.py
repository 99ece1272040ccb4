"""Tables of signal energies, such as gain reports."""

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.bins import Spectrum
from bayesden.dsp.signal import LINKED_NAME
from bayesden.errors import BayesdenError
from bayesden.files.inputs import read_text_input
from bayesden.profile import Profile

_COLUMNS = ("frequency_hz", "signal_energy")


def read_prior(path: str) -> Profile:
    data, name = read_text_input(path, "is not a table", "for a clean recording use --reference")
    reader = _json_columns if data.lstrip().startswith(b"{") else _table_columns
    channels, frequencies, energies = reader(data, name)

    listed = ~(np.isnan(frequencies) & np.isnan(energies))
    for column, values in zip(_COLUMNS, (frequencies, energies), strict=True):
        for row in np.flatnonzero(listed & ~((values >= 0) & np.isfinite(values))):
            value = "empty" if np.isnan(values[row]) else f"{values[row]:g}"
            problem = f"{column} is {value} in data row {row + 1}"
            raise BayesdenError(problem, "give a finite number, 0 or more", name)

    labels = np.array(channels)
    names = tuple(dict.fromkeys(labels[listed].tolist()))
    rows = [listed & (labels == label) for label in names]
    curves = [_curve(frequencies[own], energies[own], name) for own in rows]
    if not curves:
        raise BayesdenError("has no rows of energies", "give at least two frequencies", name)
    points = np.unique(frequencies[listed])
    joined = np.concatenate([curve.at(points, outside=0) for curve in curves])
    return Profile(Spectrum(points, joined), names, None, name)


def _curve(frequencies: Floats, energies: Floats, name: str) -> Spectrum:
    if len(frequencies) < 2:
        raise BayesdenError("gives an energy at only one frequency", "give at least two", name)
    order = np.argsort(frequencies, kind="stable")
    frequencies, energies = frequencies[order], energies[order]
    for index in np.flatnonzero((np.diff(frequencies) == 0) & (np.diff(energies) != 0)):
        raise BayesdenError(
            f"gives two energies at {frequencies[index]:g} Hz",
            "for a step, put them a little apart, or use --band",
            name,
        )
    return Spectrum(frequencies, energies[None])


def _table_columns(data: bytes, name: str) -> tuple[list[str], Floats, Floats]:
    from bayesden.files.table.plain import spreadsheet_text
    from bayesden.files.table.reader import read_table

    table = read_table(data, name)
    frequencies, energies = (table.numbers(table.find(column)) for column in _COLUMNS)
    if "channel" not in (column.casefold() for column in table.names):
        return [LINKED_NAME] * len(frequencies), frequencies, energies
    written = table.texts(table.find("channel"))
    # A report guards names that a spreadsheet would run; the table's own column has no guard.
    plain = {
        text: text[1:] if spreadsheet_text(text[1:]) == text else text for text in set(written)
    }
    return [plain[text] for text in written], frequencies, energies


def _json_columns(data: bytes, name: str) -> tuple[list[str], Floats, Floats]:
    import json

    try:
        rows = json.loads(data)["bins"]
        frequencies, energies = (np.array([float(row[key]) for row in rows]) for key in _COLUMNS)
        return [str(row["channel"]) for row in rows], frequencies, energies
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise BayesdenError(
            "is not a gain report",
            "give one, or a table of frequency_hz and signal_energy; "
            "a noise profile goes to --noise-profile",
            name,
        ) from None
