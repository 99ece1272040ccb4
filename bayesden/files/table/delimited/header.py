"""The names and units of the columns, from the rows above the data."""

import re

from bayesden.errors import BayesdenError
from bayesden.files.table.delimited.cells import Cells
from bayesden.files.table.delimited.heading import mentions_rate
from bayesden.files.table.delimited.layout import COMMENT, Layout
from bayesden.files.table.kinds import VALUES, Kind, kind_of, spread
from bayesden.files.table.spelling import read_any_number
from bayesden.files.table.table import Header
from bayesden.files.table.units import EPOCH_SECONDS, is_unit

# Instruments put up to a screenful of settings between the names and the data.
_SEARCHED_ROWS = 24
# What loggers write in a row of units, for columns that have none.
_NO_UNIT = {"sequence", "index", "ts", "rn", "unit", "units", "unitless", "time", "date"}


def find_header(cells: Cells, layout: Layout) -> tuple[Header, Layout]:
    """The header, and the layout without its first row if that turns out to be the header."""
    if cells.labelled:
        return _header_of_labels(cells, layout), layout
    if _is_numbered_header(cells, layout):
        layout = layout._replace(rows=layout.rows[1:])
    layout = _without_start_and_rate(cells, layout)
    first = int(layout.rows[0])
    above = range(first - 1, max(first - _SEARCHED_ROWS, 0) - 1, -1)
    candidates = [(row, _labels(cells, row, layout)) for row in above]
    candidates = [(row, labels) for row, labels in candidates if any(map(_is_name, labels))]
    if layout.width == 1:
        # Any line could name one column, so only the nearest do: a name, and perhaps a unit.
        candidates = candidates[:2]
    units: list[str] = []
    best: tuple[float, int | None, list[str]] = (0, None, [])
    for nearness, (row, labels) in enumerate(candidates):
        merit = _merit(labels, layout, nearest=nearness == 0)
        if nearness < 2 and not units and _is_units_row(labels, layout):
            units, merit = labels, min(merit, 0.3)
        # A title farther up must not outdo the names of a row that has some.
        if merit > best[0] and (best[1] is None or best[1] - row <= 2):
            best = (merit, row, labels)
    if best[1] is None and candidates:
        _check_unsplit_numbers(cells, layout, *candidates[0])
    _, name_row, labels = best
    if cells.delimiter == " " and (aligned := _aligned_labels(cells, layout, name_row)):
        name_row, labels = aligned
    width = max([layout.width] + [at + 1 for at, label in enumerate(labels) if label])
    padding = [""] * width
    return Header(name_row, (labels + padding)[:width], (units + padding)[:width]), layout


def _is_name(label: str) -> bool:
    return any(map(str.isalnum, label)) or is_unit(label)


def _is_numbered_header(cells: Cells, layout: Layout) -> bool:
    """Whether the first row is `,0,1` or `0,1,2`, as a data frame names columns by default."""
    if len(layout.rows) < 2:
        return False
    first, second = cells.row(layout.rows[0]), cells.row(layout.rows[1])
    indexed = first[0] == "" and second[0] == "0"
    numbers = first[indexed:]
    fractions = len(numbers) > 2 and all(re.search(r"[.,]\d", cell) for cell in second)
    return (indexed or fractions) and numbers == [str(at) for at in range(len(numbers))]


def _without_start_and_rate(cells: Cells, layout: Layout) -> Layout:
    """Wristbands write the time since 1970 in the first row of each column, and the rate next."""
    top = [set(cells.row(row)) for row in layout.rows[:3]]
    if layout.rows[0] or len(top) < 3 or len(top[0]) + len(top[1]) > 2:
        return layout
    start, rate, first = (read_any_number(min(row)) or 0 for row in top)
    if EPOCH_SECONDS[0] < start < EPOCH_SECONDS[1] and 0 < rate < 1e5 > abs(first):
        return layout._replace(rows=layout.rows[2:], rate=rate)
    return layout


def _header_of_labels(cells: Cells, layout: Layout) -> Header:
    """In `left:1.5,right:2.5` each value's name is the cell before it, if that stays the same."""
    rows = [cells.row(row) for row in spread(layout.rows, _SEARCHED_ROWS)]
    labels = [""] * layout.width
    for at in layout.pattern:
        before = {row[at - 1] for row in rows if 0 < at < len(row)}
        if len(before) == 1:
            labels[at] = re.sub(r"^\W+|[\s:=]+$", "", before.pop())
    return Header(None, labels, [""] * layout.width)


def _aligned_labels(
    cells: Cells, layout: Layout, name_row: int | None
) -> tuple[int, list[str]] | None:
    """Names that stand over their columns in comment lines, each perhaps broken over two."""
    first = int(layout.rows[0])
    lines = {row: cells.line(row) for row in range(max(first - 2, 0), first)}
    lines = {row: line for row, line in lines.items() if COMMENT.match(line) and "   " in line}
    spans = [word.span() for word in re.finditer(r"\S+", cells.line(first))]
    # A line that names every column needs no help from its alignment.
    named = set() if name_row is None else set(_labels(cells, name_row, layout))
    if not lines or len(named - {""}) >= len(spans):
        return None
    labels = [""] * len(spans)
    for line in lines.values():
        for word in re.finditer(r"(?<=\s)\S+(?: \S+)*", line):
            overlaps = [min(end, word.end()) - max(start, word.start()) for start, end in spans]
            labels[overlaps.index(max(overlaps))] += " " + word[0]
    labels = [label.strip() for label in labels]
    return (min(lines), labels) if sum(map(_is_name, labels)) > 1 else None


def _labels(cells: Cells, row: int, layout: Layout) -> list[str]:
    """The row's cells, each over the column that it names."""
    labels = cells.row(row)
    if COMMENT.match(labels[0]):
        labels[0] = labels[0].lstrip("#%/ ") or ("" if cells.delimiter == " " else labels[0])
    if cells.delimiter == " ":
        labels = _rejoin_words(cells.line(row), [label for label in labels if label], layout.width)
    # R leaves the row names without a heading, and `timestamp` may stand over a date and a time.
    first = cells.row(layout.rows[0])
    shifts = first[0] == "1" or layout.pattern.get(1) is Kind.STAMP or 0 not in layout.pattern
    if shifts and len(labels) == layout.width - 1 and (len(labels) > 1 or '"' in cells.line(row)):
        labels = ["", *labels]
    return [" ".join(label.split()) for label in labels]


def _rejoin_words(line: str, words: list[str], width: int) -> list[str]:
    """Names that hold spaces, in a table whose delimiter is the space."""
    if len(words) <= width:
        return words
    line = line.lstrip("#%/ ").strip()
    for labels in (
        re.split(r"\s{2,}|\t", line),
        re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line),
        words[1:] if words[0].endswith(":") else [],
    ):
        if len(labels) == width:
            return labels
    return []


def _merit(labels: list[str], layout: Layout, nearest: bool) -> float:
    """From 1 for a row that names every column of values, down to 0 for one that is no header."""
    over = [labels[at] if at < len(labels) else "" for at in layout.pattern]
    if len(labels) <= max(layout.pattern) and 2 * len(labels) <= len(over) + 1:
        return 0
    is_setting = labels[0].endswith((":", "=")) or (
        layout.width == 1 and re.search("[:=]", labels[0])
    )
    if is_setting and layout.width <= 2:
        return 0
    if any(kind_of(label) in VALUES for label in over):
        # Wavelengths or channel numbers, unless this is a setting and its value.
        distinct = len(set(over)) == len(over)
        return 0.2 if nearest and distinct and not (is_setting or mentions_rate(labels[0])) else 0
    share = sum(map(_is_name, over)) / len(over)
    lacks_only_first = all(over[1:]) and len(over) > 1
    return share if share > 0.5 or lacks_only_first else 0


def _is_units_row(labels: list[str], layout: Layout) -> bool:
    given = [labels[at] for at in layout.pattern if at < len(labels) and _is_name(labels[at])]
    known = sum(is_unit(label) or label.casefold() in _NO_UNIT for label in given)
    return len(labels) > max(layout.pattern) and 2 * known > len(given)


def _check_unsplit_numbers(cells: Cells, layout: Layout, row: int, labels: list[str]) -> None:
    """Refuse `0,5,1,25` under two names: its decimal commas cannot be told from its delimiters."""
    first = cells.row(layout.rows[0])
    whole = not any("." in cell for cell in first)
    named = sum(kind_of(label) is Kind.TEXT for label in labels)
    if cells.delimiter == "," and whole and 1 < named == len(labels) < layout.width <= 2 * named:
        raise BayesdenError(
            f"row {row + 1} names {named} columns, but row {layout.rows[0] + 1} has {layout.width}",
            "if its numbers have decimal commas, save it with semicolons between the columns",
        )
