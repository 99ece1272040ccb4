"""Finding the block of values among titles, headings, comments and footers.

A sample of the rows gives the pattern that the data follows. The block runs from the first rows of
that pattern to the last, so that a stray word in between is an error and never cuts it short.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Integers, Mask
from bayesden.errors import NotASeries
from bayesden.files.table.delimited.cells import Cells, as_bytes, trim
from bayesden.files.table.delimited.heading import mentions_rate
from bayesden.files.table.kinds import VALUES, Kind, kind_of, spread

# A spreadsheet's error, such as #N/A or #DIV/0!, begins a row of data and not a comment.
COMMENT = re.compile(r"\s*(?:#(?![A-Z/0]+[!?]|N/A|NV\b)|//|%(?![,;\t]))")
_SUMMARY = re.compile(
    r"(?i)(?:grand |sub)?(?:totals?|sum|summe|gesamt|mean|average|avg|mittelwert|median"
    r"|min(?:imum)?|max(?:imum)?|std|stdev|std\.? ?dev|count)\b[^\d]{0,80}(?:\(.*\))?"
)
# In one column, where any word could be the name, these are still a value gone wrong.
_SPOILT_NUMBER = re.compile(
    r"#[A-Z/0]+[!?]|(?:about |approx\.? |ca\.? |[~<>≈] ?)-?[\d.,]+|-?\d+[.,]\d+[*?]"
)
# The sample is this many rows, or fewer where they would hold more than this many cells.
_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 240, 10_000, 6
# A heading may hold a row or two that look like data, but hardly three together.
_CONVINCING_ROWS = 3
# A heading and a footer change a column between text and values no more often than this.
_MOST_CHANGES = 4
_SETTINGS_ROWS = 200


class Layout(NamedTuple):
    """`rows` are the data. `pattern` has the kind of each column that holds values."""

    rows: Integers
    pattern: dict[int, Kind]
    width: int


class _Fit(Enum):
    BLANK = auto()  # nothing but missing values
    DATA = auto()
    STRAY = auto()  # values, and text where another should be
    LABELLED = auto()  # values after a label, where the first value should be
    WORDS = auto()  # text and no values


class _Row(NamedTuple):
    """`label` stands where the values begin. Rows of one `paragraph` have no blank line between."""

    fit: _Fit = _Fit.BLANK
    label: str = ""
    paragraph: int = -1
    is_full: bool = False
    is_header: bool = False
    is_summary: bool = False
    has_letters: bool = False


def find_layout(cells: Cells, cut_short: bool) -> Layout:
    """`cut_short` says that the last row has no line end, and so may be half written."""
    blank, comment = _blank_and_comment_rows(cells)
    # Positions count these.
    rows: Integers = np.flatnonzero(~blank & ~comment).astype(np.int32)
    size = np.clip(_SAMPLE_CELLS // np.diff(cells.firsts).max(), _FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS)
    sample = {at: list(map(kind_of, cells.row(rows[at]))) for at in spread(len(rows), size)}
    run = _longest_run(sample)
    valued = {at: row for at, row in sample.items() if not set(row).isdisjoint(VALUES)}
    typical = [valued[at] for at in run if at in valued]
    length = sorted(map(len, typical))[len(typical) // 2]
    # A cell beyond the usual length is a remark, or a fault that the table will name.
    columns = list(zip_longest(*typical, fillvalue=Kind.MISSING))[:length]
    used = [at for at, kinds in enumerate(columns) if set(kinds) != {Kind.MISSING}]
    pattern = {
        at: kind for at in used if (kind := max(VALUES, key=columns[at].count)) in columns[at]
    }
    # Labels such as 12, A7, 9 are numbers only by chance, and say nothing about a row.
    expected = {at: x for at, x in pattern.items() if not _is_mixed([*valued.values()], at)}
    expected = expected or pattern
    # The data may leave the first column empty, where the heading has its labels.
    label_at = 0 if min(pattern) == used[0] == 1 else min(expected)
    blanks = np.flatnonzero(blank).astype(np.int32)

    @lru_cache(maxsize=4)
    def row_at(position: int) -> _Row:
        if not 0 <= position < len(rows):
            return _Row()
        row = cells.row(rows[position])
        named = len(row) > max(expected) and all(row[at] for at in expected)
        return _Row(
            _fit(list(map(kind_of, row)), expected, label_at),
            "".join(row[label_at : label_at + 1]),
            paragraph=int(np.searchsorted(blanks, rows[position])),
            is_full=len(row) >= length,
            is_header=named and len(set(row) - {""}) > 1,
            is_summary=bool(_SUMMARY.fullmatch(row[0])),
            has_letters=any(map(str.isalpha, "".join(row))),
        )

    first = _edge(row_at, range(run[0], -1, -1), length)
    last = _edge(row_at, range(run[-1], len(rows)), length)
    while last > first and row_at(last).is_summary:
        last -= 1
    # A capture may begin or end in the middle of a line.
    last -= cut_short and last == len(rows) - 1 > first and not row_at(last).is_full
    first += first < last and not (row_at(first).is_full or row_at(first - 1).is_header)
    if length > 1:
        return Layout(rows[first : last + 1], pattern, used[-1] + 1)
    rows = rows[min(max(first, _end_of_settings(row_at)), last) : last + 1]
    # In one column a blank line is an empty cell, unless the whole file is double-spaced.
    if len(rows) <= 2 or np.diff(rows).min() == 1:
        rows = np.sort(np.r_[rows, blanks[(rows[0] < blanks) & (blanks < rows[-1])]], kind="stable")
    return Layout(rows, pattern, 1)


def _blank_and_comment_rows(cells: Cells) -> tuple[Mask, Mask]:
    line_bounds = cells.bounds[cells.firsts]
    starts, ends = line_bounds[:-1] + 1, line_bounds[1:]
    trim(cells.text, starts, ends, b' \n"' if cells.delimiter == "\t" else b' \n\t"')
    comment = np.isin(as_bytes(cells.text)[starts], as_bytes(b"#%/"))
    comment[comment] = [bool(COMMENT.match(cells.line(int(x)))) for x in np.flatnonzero(comment)]
    return starts == ends, comment


def _longest_run(sample: dict[int, list[Kind]]) -> list[int]:
    """The successive rows, with text in the same places, that hold the most values between them."""

    def text_places(position: int) -> list[int]:
        return [at for at, kind in enumerate(sample[position]) if kind is Kind.TEXT]

    def values(run: list[int]) -> int:
        return sum(kind in VALUES for position in run for kind in sample[position])

    filled = [int(at) for at, row in sample.items() if set(row) != {Kind.MISSING}]
    runs = [list(run) for _, run in groupby(filled, text_places)]
    # Headings come first, so the later of two equal runs is the data.
    if not values(best := max(reversed(runs), key=values, default=[])):
        raise NotASeries(
            "no rows of numbers were found",
            "give audio, or a table with a row for each sample; "
            "an unusual table may need --delimiter or --encoding",
        )
    return best


def _is_mixed(sample: list[list[Kind]], column: int) -> bool:
    kinds = [row[column] for row in sample if column < len(row)]
    is_text = [kind is Kind.TEXT for kind in kinds if kind is not Kind.MISSING]
    return sum(one != other for one, other in pairwise(is_text)) > _MOST_CHANGES


def _fit(kinds: list[Kind], expected: dict[int, Kind], label_at: int) -> _Fit:
    filled = [at for at in expected if at < len(kinds) and kinds[at] is not Kind.MISSING]
    wrong = [at for at in filled if kinds[at] is not expected[at]]
    if len(wrong) == len(filled):
        return _Fit.BLANK if set(kinds) == {Kind.MISSING} else _Fit.WORDS
    if min(expected) in wrong or kinds[label_at] is Kind.TEXT:
        return _Fit.LABELLED
    if len(wrong) > 1 and 2 * len(wrong) > len(filled):
        return _Fit.WORDS
    return _Fit.STRAY if wrong else _Fit.DATA


def _edge(row_at: Callable[[int], _Row], outward: range, length: int) -> int:
    """The outermost position of the block, going from a row of data to one end of the file."""
    step, edge, streak = outward.step, outward[0], 0
    for position in reversed(outward):
        if (row := row_at(position)).fit is not _Fit.BLANK:
            streak = streak + 1 if row.is_full and row.fit is _Fit.DATA else 0
        if streak == _CONVINCING_ROWS:
            edge = position + step * (streak - 1)
            break
    for position in range(edge + step, outward.stop, step):
        inner, row, outer = (row_at(position + at) for at in (-step, 0, step))
        if row.fit is _Fit.BLANK:
            # NaN is a sample; a row of dashes or bare delimiters is not.
            edge = position if row.has_letters and edge == position - step else edge
        elif _belongs(inner, row, outer, is_below=step > 0, is_alone=length == 1):
            edge = position
        else:
            break
    return edge


def _belongs(inner: _Row, row: _Row, outer: _Row, is_below: bool, is_alone: bool) -> bool:
    """Whether a row just outside the known data is data too, perhaps with a fault in it."""
    if row.fit is _Fit.DATA:
        return row.is_full or row.paragraph == inner.paragraph
    if row.is_summary or row.paragraph != inner.paragraph:
        return False
    beyond = outer.fit if outer.paragraph == row.paragraph else _Fit.BLANK
    if row.fit is _Fit.WORDS:
        spoilt = is_alone and beyond is not _Fit.BLANK and _SPOILT_NUMBER.fullmatch(row.label)
        return bool(spoilt) or (beyond is _Fit.DATA and not row.is_header)
    if row.fit is _Fit.STRAY or beyond is _Fit.DATA:
        return True
    if row.label.endswith((":", "=")) or mentions_rate(row.label):
        return False
    if is_below:
        return any(map(str.isdigit, row.label))
    return beyond is _Fit.WORDS and outer.is_header


def _end_of_settings(row_at: Callable[[int], _Row]) -> int:
    """In one column: the position after any settings that have their values under them."""
    labels = set()
    for position in range(_SETTINGS_ROWS):
        row, below = row_at(position), row_at(position + 1)
        if row.fit is _Fit.WORDS:
            labels.add(row.label)
        elif below.fit is not _Fit.WORDS:
            # Fewer may be a name, a value and a stray word.
            are_settings = len(labels) >= _CONVINCING_ROWS or any(map(mentions_rate, labels))
            return position + (row.paragraph != below.paragraph) if are_settings else 0
    return 0
