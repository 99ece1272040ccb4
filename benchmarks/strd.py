"""NIST's Statistical Reference Datasets for linear regression."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

MOST_DIGITS = 15  # that NIST certifies


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    settings: dict[str, Any]
    estimates: np.ndarray
    sd: np.ndarray


def read_problem(path: Path) -> Problem:
    head, _, rest = path.read_text().rpartition("Data:")
    numbers, *certified = np.array(re.findall(r"^ +B(\d+) +(\S+) +(\S+) *$", head, re.M), float).T
    rows = np.loadtxt(rest.splitlines()[1:])
    basis = "linear" if rows.shape[1] > 2 else f"poly:{numbers[-1]:.0f}"
    settings = {"basis": basis, "no_intercept": bool(numbers[0])}
    return Problem(rows[:, 1:], rows[:, 0], settings, *certified)


def correct_digits(found: np.ndarray, certified: np.ndarray) -> float:
    """Of the worst value."""
    return -np.log10(np.max(np.abs(found / certified - 1), initial=10.0**-MOST_DIGITS))
