"""Which mark separates the columns."""

import csv
import re
from collections import Counter

import numpy as np

from bayesden.arrays import Integers
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.table.delimited.cells import LABELLED_VALUE, LABELS
from bayesden.files.table.delimited.layout import COMMENT
from bayesden.files.table.kinds import VALUES, Kind, kind_of, spread
from bayesden.files.table.spelling import unquote
from bayesden.files.table.units import is_unit

# The rarer a mark is inside a cell, the earlier it stands. None is a table of one column.
_CANDIDATES = ("\t", ";", "|", ",", " ", None)
_NAMED = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
# Enough lines to outvote a heading, and enough of each to see how it is split.
_LINES, _LINE_BYTES, _CELLS = 160, 2000, 16
# A line that still holds unsplit values gets one point, which counts only for want of better.
_CLEAN_LINE_POINTS = 4
# Fewer lines of `label:value` are settings.
_FEWEST_LABELLED_LINES = 8


def given_delimiter(given: str) -> str:
    mark = _NAMED.get(given.casefold(), given)
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
        raise UsageError(
            f"--delimiter {given!r} cannot separate columns", "give one mark, or tab or space"
        )
    return mark


def find_delimiter(text: bytes, line_ends: Integers, decimal: str | None) -> str | None:
    """The first candidate that splits about as many lines into clean values as the best does."""
    picks = spread(np.arange(len(line_ends)), _LINES)
    lines = [_line(text, line_ends, int(pick)) for pick in picks]
    lines = [line for line in lines if not COMMENT.match(line)] or lines
    if 2 * sum(map(_is_labelled, lines)) > sum(map(bool, lines)) > _FEWEST_LABELLED_LINES:
        return LABELS
    scores = {mark: _score(lines, mark) for mark in _CANDIDATES}
    best = next(mark for mark, score in scores.items() if 2 * score >= max(scores.values()))
    if best == "," and scores[None] >= scores[","] > 0:
        return "," if _comma_separates(text, line_ends, lines, decimal) else None
    # The space in 2024-03-05 14:30 parts nothing, if that is all that the lines hold.
    only_stamps = scores[None] >= scores[" "] and Kind.NUMBER not in map(kind_of, lines)
    return None if best == " " and only_stamps else best


def _line(text: bytes, line_ends: Integers, number: int) -> str:
    start = int(line_ends[number - 1]) + 1 if number else 0
    end = min(int(line_ends[number]), start + _LINE_BYTES)
    return text[start:end].decode(errors="ignore").strip("\r ")


def _is_labelled(line: str) -> bool:
    """Whether the line has values, and a label before each."""
    rest = LABELLED_VALUE.sub(lambda match: b"\0" * bool(match[1]), line.encode())
    return b"\0" in rest and not re.search(rb"\b\d+\b(?! \0)", rest)


def _split(line: str, mark: str | None) -> list[str]:
    if mark is None:
        return [unquote(line)]
    spaced = line.replace("\t", " ") if mark == " " else line
    cells = next(csv.reader([spaced], delimiter=mark, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _score(lines: list[str], mark: str | None) -> int:
    """Points for the lines that have a value and the commonest number of cells."""
    points: Counter[int] = Counter()
    for line in lines:
        cells = _split(line, mark)
        if (mark is None or len(cells) > 1) and any(kind_of(cell) in VALUES for cell in cells):
            unsplit = any(_is_unsplit(cell) for cell in cells[:_CELLS] if f'"{cell}"' not in line)
            points[min(len(cells), _CELLS)] += 1 if unsplit else _CLEAN_LINE_POINTS
    return max(points.values(), default=0)


def _is_unsplit(cell: str) -> bool:
    """Whether this is `5;2` or `1.5,`: no value, but values with another delimiter among them."""
    if kind_of(cell) is not Kind.TEXT:
        return False
    parts = re.split(r"[\t;|, ]+", cell)
    return len(parts) > 1 and all(kind_of(part) is not Kind.TEXT for part in parts)


def _comma_separates(
    text: bytes, line_ends: Integers, lines: list[str], decimal: str | None
) -> bool:
    """Whether lines like `20,33` hold two numbers, and not one."""
    if decimal == ",":
        return False
    numbers = [line for line in lines if kind_of(unquote(line)) is Kind.NUMBER]
    top = (_line(text, line_ends, number) for number in range(min(len(line_ends), _LINES)))
    names: list[str] = []
    for line in top:
        if kind_of(unquote(line)) is Kind.NUMBER:
            break
        names = _split(line, ",") if line else names
    if len(names) > 1:
        # `Temperature, °C` is one name.
        return not (is_unit(names[1]) and len(names[1]) > 1 and _has_fractions(numbers))
    if decimal == "." and "." not in "".join(numbers):
        return True
    if _has_fractions(numbers):
        return False
    firsts = [int(match[0]) for line in numbers if (match := re.match(r"-?[0-9]+", line))]
    steps = np.diff(np.array(firsts, float))
    counts_rows = len(steps) > 1 and bool((steps > 0).all()) and steps.min() * 4 > steps.max()
    if counts_rows:
        return True
    if names:
        return False
    # Two lines of two are a matrix, and too short for a signal.
    if len(numbers) <= 2:
        return True
    example = next((line for line in numbers if "," in line), "")
    raise BayesdenError(
        f"lines like {example!r} may hold one number or two",
        "give --decimal , for one number with a decimal comma, or --delimiter , for two",
    )


def _has_fractions(numbers: list[str]) -> bool:
    """Signs that the comma is part of a number: `20,05`, `-0,3`, or lines without one."""
    return any(re.search(r",0\d|^-0,|^[^,]*$", line) for line in numbers)
