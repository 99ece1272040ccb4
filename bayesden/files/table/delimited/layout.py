"""Finding the block of values among titles, headings, comments and footers.

A sample of the rows gives the pattern that the data follows. The block runs from the first rows of
that pattern to the last, so that a stray word in between is an error and never cuts it short.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Integers, Mask
from bayesden.errors import NotASeries
from bayesden.files.table.delimited.cells import Cells, trim
from bayesden.files.table.delimited.heading import mentions_rate
from bayesden.files.table.kinds import VALUES, Kind, kind_of, spread
from bayesden.files.table.pieces import as_bytes

# A spreadsheet's error, such as #N/A or #DIV/0!, begins a row of data and not a comment.
COMMENT = re.compile(r"\s*(?:#(?![A-Z/0]+[!?]|N/A|NV\b)|//|%(?![,;\t]))")
_SUMMARY = re.compile(
    r"(?i)(?:grand |sub)?(?:totals?|sum|summe|gesamt|mean|average|avg|mittelwert|median"
    r"|min(?:imum)?|max(?:imum)?|std|stdev|std\.? ?dev|count)\b[^\d]*(?:\(.*\))?"
)
# In one column, where any word could be the name, these are still a value gone wrong.
_SPOILT_NUMBER = re.compile(
    r"#[A-Z/0]+[!?]|(?:about |approx\.? |ca\.? |[~<>≈] ?)-?[\d.,]+|-?\d+[.,]\d+[*?]"
)
# The sample is this many rows, or fewer where they would hold more than this many cells.
_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 240, 10_000, 6
# A heading may hold a row or two that look like data, but hardly three together.
_CONVINCING_ROWS = 3
_SETTINGS_ROWS = 200


class _Fit(Enum):
    BLANK = auto()  # nothing but missing values
    DATA = auto()
    STRAY = auto()  # values, and text where another should be
    LABELLED = auto()  # values after a label, where the first value should be
    WORDS = auto()  # text and no values


class Layout(NamedTuple):
    """`rows` are the data. `pattern` has the kind of each column that holds values."""

    rows: Integers
    pattern: dict[int, Kind]
    width: int
    rate: float | None = None


def find_layout(cells: Cells, cut_short: bool) -> Layout:
    """`cut_short` says that the last row has no line end, and so may be half written."""
    blank, comment = _blank_and_comment_rows(cells)
    rows: Integers = np.flatnonzero(~blank & ~comment).astype(np.int32)
    widest = int(np.diff(cells.firsts).max())
    size = np.clip(_SAMPLE_CELLS // widest, _FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS)
    picks = spread(np.arange(len(rows)), int(size))
    sample = [[kind_of(cell) for cell in cells.row(row)] for row in rows[picks]]
    run = _longest_run(sample)
    block = _Block(cells, rows, blank, sample, run)
    first = block.edge(range(picks[run[0]], -1, -1))
    last = block.edge(range(picks[run[-1]], len(rows)))
    while last > first and block.is_summary(last):
        last -= 1
    if cut_short and last == len(rows) - 1 > first and cells.counts(rows[last]) < block.length:
        last -= 1
    if block.length == 1:
        first = min(max(first, block.end_of_settings()), last)
    rows = rows[first : last + 1]
    if block.length == 1:
        rows = _with_blank_samples(rows, blank)
    return Layout(rows, block.pattern, block.width)


def _blank_and_comment_rows(cells: Cells) -> tuple[Mask, Mask]:
    line_bounds = cells.bounds[cells.firsts]
    starts, ends = line_bounds[:-1] + 1, line_bounds[1:]
    trim(cells.text, starts, ends, b' \r"' if cells.delimiter == "\t" else b' \r\t"')
    blank, comment = starts == ends, np.zeros(len(cells), bool)
    for row in np.flatnonzero(np.isin(as_bytes(cells.text)[starts], as_bytes(b"#%/"))):
        line = cells.text[line_bounds[row] + 1 : ends[row]]
        comment[row] = bool(COMMENT.match(line[:80].decode(errors="ignore")))
    return blank, comment


def _longest_run(sample: list[list[Kind]]) -> list[int]:
    """The successive rows, with text in the same places, that hold the most values between them."""

    def text_places(pick: int) -> list[int]:
        return [at for at, kind in enumerate(sample[pick]) if kind is Kind.TEXT]

    def values(run: list[int]) -> int:
        return sum(kind in VALUES for pick in run for kind in sample[pick])

    filled = [pick for pick, row in enumerate(sample) if set(row) != {Kind.MISSING}]
    runs = [list(run) for _, run in groupby(filled, text_places)]
    # Headings come first, so the later of two equal runs is the data.
    best = max(reversed(runs), key=values, default=[])
    if not values(best):
        raise NotASeries(
            "no rows of numbers were found",
            "give audio, or a table with a row for each sample; "
            "an unusual table may need --delimiter or --encoding",
        )
    return best


def _with_blank_samples(rows: Integers, blank: Mask) -> Integers:
    """In one column a blank line is an empty cell, unless the whole file is double-spaced."""
    blanks = (rows[0] + np.flatnonzero(blank[rows[0] : rows[-1]])).astype(np.int32)
    double_spaced = len(rows) > 2 and bool((np.diff(rows) > 1).all())
    return rows if double_spaced else np.sort(np.concatenate([rows, blanks]), kind="stable")


class _Block:
    """Judges rows against the pattern of `run`. Positions count `rows`: no blanks or comments."""

    def __init__(
        self, cells: Cells, rows: Integers, blank: Mask, sample: list[list[Kind]], run: list[int]
    ) -> None:
        self.cells, self.rows, self.blank = cells, rows, blank
        typical = [sample[pick] for pick in run if any(kind in VALUES for kind in sample[pick])]
        self.length = sorted(map(len, typical))[len(typical) // 2]
        # A cell beyond the usual length is a remark, or a fault that the reader will name.
        columns = list(zip_longest(*typical, fillvalue=Kind.MISSING))[: self.length]
        self.width = 1 + max(at for at, kinds in enumerate(columns) if set(kinds) != {Kind.MISSING})
        self.pattern = {
            at: max(VALUES, key=kinds.count)
            for at, kinds in enumerate(columns)
            if any(kind in kinds for kind in VALUES)
        }
        # Labels such as 12, A7, 9 are numbers only by chance, and say nothing about a row.
        valued = [row for row in sample if any(kind in VALUES for kind in row)]
        steady = {at: kind for at, kind in self.pattern.items() if not _is_mixed(valued, at)}
        self.expected = steady or self.pattern
        # The data leaves the first column empty, where the heading has its labels.
        self.margin = min(self.pattern) == 1 and set(columns[0]) == {Kind.MISSING}

    def edge(self, outward: range) -> int:
        """The outermost position of the block, going from a row of data to one end of the file."""
        inner = self._outermost_run(outward)
        edge = inner
        for position in range(inner + outward.step, outward.stop, outward.step):
            fit = self._fit(position)
            parted = self._is_parted(position, position - outward.step)
            if fit is _Fit.BLANK:
                # NaN is a sample; a row of dashes or bare delimiters is not.
                said = any(map(str.isalpha, "".join(self._cells(position))))
                edge = position if said and edge == position - outward.step else edge
            elif self._belongs(position, fit, parted, outward):
                edge = position
            else:
                break
        return edge

    def end_of_settings(self) -> int:
        """In one column: the position after any settings that have their values under them."""
        top = range(min(len(self.rows) - 1, _SETTINGS_ROWS))
        is_word = [self._fit(position) is _Fit.WORDS for position in top]
        start = next((at for at in top[:-1] if not (is_word[at] or is_word[at + 1])), 0)
        labels = [self._cells(at)[0] for at in top[:start] if is_word[at]]
        # Fewer may be a name, a value and a stray word.
        if len(set(labels)) < _CONVINCING_ROWS and not any(map(mentions_rate, labels)):
            return 0
        return start + self._is_parted(start, start + 1)

    def is_summary(self, position: int) -> bool:
        return any(_SUMMARY.fullmatch(cell[:80]) for cell in self._cells(position)[:1])

    def _outermost_run(self, outward: range) -> int:
        streak = 0
        for position in reversed(outward):
            full = self._is_full(position)
            fit = self._fit(position)
            if fit is not _Fit.BLANK:
                streak = streak + 1 if full and fit is _Fit.DATA else 0
            if streak == _CONVINCING_ROWS:
                return position + outward.step * (streak - 1)
        return outward[0]

    def _belongs(self, position: int, fit: _Fit, parted: bool, outward: range) -> bool:
        """Whether a row just outside the known data is data too, perhaps with a fault in it."""
        if fit is _Fit.DATA:
            return not parted or self._is_full(position)
        if parted or self.is_summary(position):
            return False
        beyond = position + outward.step
        outside = self._fit(beyond) if 0 <= beyond < len(self.rows) else _Fit.BLANK
        joined = outside is not _Fit.BLANK and not self._is_parted(position, beyond)
        amid_data = joined and outside is _Fit.DATA
        if fit is _Fit.WORDS:
            spoilt = self.length == 1 and _SPOILT_NUMBER.fullmatch(self._cells(position)[0])
            return (amid_data and not self._is_header(position)) or bool(spoilt and joined)
        if fit is _Fit.STRAY or amid_data:
            return True
        label = self._cells(position)[0 if self.margin else min(self.expected)]
        if label.endswith((":", "=")) or mentions_rate(label):
            return False
        if outward.step > 0:
            return any(map(str.isdigit, label))
        return joined and outside is _Fit.WORDS and self._is_header(beyond)

    def _cells(self, position: int) -> list[str]:
        return self.cells.row(self.rows[position])

    def _is_full(self, position: int) -> bool:
        return bool(self.cells.counts(self.rows[position]) >= self.length)

    def _is_parted(self, one: int, other: int) -> bool:
        top, bottom = sorted((self.rows[one], self.rows[other]))
        return bool(self.blank[top:bottom].any())

    def _is_header(self, position: int) -> bool:
        row = self._cells(position)
        named = len(row) > max(self.expected) and all(row[at] for at in self.expected)
        return named and len(set(row) - {""}) > 1

    def _fit(self, position: int) -> _Fit:
        kinds = [kind_of(cell) for cell in self._cells(position)]
        filled = [at for at in self.expected if at < len(kinds) and kinds[at] is not Kind.MISSING]
        wrong = [at for at in filled if kinds[at] is not self.expected[at]]
        if len(wrong) == len(filled):
            return _Fit.BLANK if set(kinds) == {Kind.MISSING} else _Fit.WORDS
        if self.margin and kinds[0] is Kind.TEXT:
            return _Fit.LABELLED
        if not wrong:
            return _Fit.DATA
        if wrong[0] == min(self.expected):
            return _Fit.LABELLED
        return _Fit.WORDS if len(wrong) > 1 and 2 * len(wrong) > len(filled) else _Fit.STRAY


def _is_mixed(sample: Sequence[list[Kind]], column: int) -> bool:
    """Whether text and values take turns more often than a heading and a footer explain."""
    is_text = [
        row[column] is Kind.TEXT
        for row in sample
        if column < len(row) and row[column] is not Kind.MISSING
    ]
    return sum(one != other for one, other in pairwise(is_text)) > 4
