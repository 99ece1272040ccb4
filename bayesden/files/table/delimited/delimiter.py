"""Which mark separates the columns."""

import csv
import re
from collections import Counter
from itertools import takewhile

import numpy as np

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.table.delimited.cells import PRINTED, PRINTED_VALUE, Cells
from bayesden.files.table.delimited.layout import COMMENT
from bayesden.files.table.kinds import VALUES, Kind, kind_of, spread
from bayesden.files.table.spelling import unquote
from bayesden.files.table.units import is_unit

# The rarer a mark is inside a cell, the earlier it stands. None is a table of one column.
_CANDIDATES = ("\t", ";", "|", ",", " ", None)
_NAMED = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
# Enough lines to outvote a heading, and enough of each to see how it is split.
_LINES, _LINE_LENGTH, _CELLS = 160, 2000, 16
# A line that still holds unsplit values gets one point, which counts only for want of better.
_CLEAN_LINE_POINTS = 4
# Fewer lines of `label:value` are settings.
_FEWEST_PRINTED_LINES = 8
# Values after a terminal's time stamp, or in a tuple or a list.
_WRAPPED = re.compile(
    r"(?:[\d:.]+ ->|\[[-\d:. T]+\]) [^,]*\d,.*|[(\[] *[-\d.e]+[, ][-\d.e, ]+[)\]]"
)


def given_delimiter(given: str) -> str:
    mark = _NAMED.get(given.casefold(), given)
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
        problem = f"--delimiter {given!r} cannot separate columns"
        raise UsageError(problem, "give one mark, or tab or space")
    return mark


def find_delimiter(text: Cells, decimal: str | None) -> str | None:
    """The first candidate that splits about as many lines into clean values as the best does."""
    lines = [text.line(row)[:_LINE_LENGTH].strip(" ") for row in spread(text.row_count, _LINES)]
    lines = [line for line in lines if not COMMENT.match(line)] or lines
    if 2 * sum(map(_is_printed, lines)) > sum(map(bool, lines)) > _FEWEST_PRINTED_LINES:
        return PRINTED
    scores = {mark: _score(lines, mark) for mark in _CANDIDATES}
    best = next(mark for mark, score in scores.items() if 2 * score >= max(scores.values()))
    if best == "," and scores[None] >= scores[","] > 0:
        return "," if decimal != "," and _comma_separates(text, lines, decimal) else None
    # The space in 2024-03-05 14:30 parts nothing, if that is all that the lines hold.
    only_stamps = scores[None] >= scores[" "] and not any(map(_is_number, lines))
    return None if best == " " and only_stamps else best


def _is_printed(line: str) -> bool:
    """Whether more of the line's values have a label than lack one, not counting the first."""
    found = list(PRINTED_VALUE.finditer(line.encode() + b"\n"))
    votes = sum(1 if value["label"] else -(value.start() > 0) for value in found)
    return votes > 0 or bool(_WRAPPED.fullmatch(line))


def _is_number(line: str) -> bool:
    return kind_of(unquote(line)) is Kind.NUMBER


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
    return kind_of(cell) is Kind.TEXT and Kind.TEXT not in map(kind_of, re.split("[\t;|, ]+", cell))


def _comma_separates(text: Cells, lines: list[str], decimal: str | None) -> bool:
    """Whether lines like `20,33` hold two numbers, and not one."""
    numbers = list(filter(_is_number, lines))
    top = (text.line(row)[:_LINE_LENGTH] for row in range(min(text.row_count, _LINES)))
    heading = list(filter(str.strip, takewhile(lambda line: not _is_number(line), top)))
    # The comma is part of `20,05` and `-0,3`, and of lines that may go without it.
    has_fractions = any(re.search(r",0\d|^-0,|^[^,]*$", line) for line in numbers)
    if heading and len(names := _split(heading[-1], ",")) > 1:
        # `Temperature, °C` is one name.
        return not (is_unit(names[1]) and len(names[1]) > 1 and has_fractions)
    if decimal == "." and "." not in "".join(numbers):
        return True
    steps = np.diff([float(x[0]) for line in numbers if (x := re.match(r"-?[0-9]{1,99}", line))])
    counts_rows = len(steps) > 1 and 0 < steps.max() < 4 * steps.min()
    if has_fractions or (heading and not counts_rows):
        return False
    # Two lines of two are a matrix, and too short for a signal.
    if counts_rows or len(numbers) <= 2:
        return True
    raise BayesdenError(
        f"lines like {numbers[0]!r} may hold one number or two",
        "give --decimal , for one number with a decimal comma, or --delimiter , for two",
    )
