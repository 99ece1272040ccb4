"""The names and units of the columns, from the rows above the data."""

import re

from bayesden.errors import BayesdenError
from bayesden.files.table.delimited.cells import PRINTED, Cells
from bayesden.files.table.delimited.heading import mentions_rate, rate_in_second_row
from bayesden.files.table.delimited.layout import COMMENT, Layout
from bayesden.files.table.kinds import VALUES, Kind, kind_of, spread
from bayesden.files.table.table import Header
from bayesden.files.table.units import is_unit

# Instruments put up to a screenful of settings between the names and the data.
_SEARCHED_ROWS = 24
# What loggers write in a row of units, for columns that have none.
_NO_UNIT = {"sequence", "index", "ts", "rn", "unit", "units", "unitless", "time", "date"}
# As a header, a full row of names has a merit of 1. These serve for want of one.
_MERIT_OF_UNITS, _MERIT_OF_NUMBERS = 0.3, 0.2


def numeric_heading_rows(cells: Cells, layout: Layout) -> int:
    """How many of the first rows of numbers are no data."""
    if len(layout.rows) < 2 or cells.delimiter == PRINTED:
        return 0
    if not layout.rows[0] and rate_in_second_row(cells):
        return 2
    # A data frame names its columns `,0,1` or `0,1,2` by default.
    first, second = cells.row(layout.rows[0]), cells.row(layout.rows[1])
    indexed = first[0] == "" and second[0] == "0"
    numbers = first[indexed:]
    fractions = len(numbers) > 2 and all(re.search(r"[.,]\d", cell) for cell in second)
    return (indexed or fractions) and numbers == [str(at) for at in range(len(numbers))]


def find_header(cells: Cells, layout: Layout) -> Header:
    if cells.delimiter == PRINTED:
        return _header_of_labels(cells, layout)
    above = range(layout.rows[0])[::-1][:_SEARCHED_ROWS]
    candidates = [(row, _labels(cells, row, layout)) for row in above]
    candidates = [(row, labels) for row, labels in candidates if any(map(_is_name, labels))]
    units: list[str] = []
    names: list[str] = []
    best, name_row = 0.0, None
    # Any line could name one column, so then only the nearest do: a name, and perhaps a unit.
    for nearness, (row, labels) in enumerate(candidates[: 2 if layout.width == 1 else None]):
        merit = _merit(labels, layout, nearest=nearness == 0)
        if nearness < 2 and not units and _is_units_row(labels, layout):
            units, merit = labels, min(merit, _MERIT_OF_UNITS)
        # A title farther up must not outdo the names of a row that has some.
        if merit > best and (name_row is None or name_row - row <= 2):
            best, name_row, names = merit, row, labels
    if name_row is None and candidates:
        _check_unsplit_numbers(cells, layout, *candidates[0])
    if cells.delimiter == " ":
        name_row, names = _aligned_names(cells, int(layout.rows[0]), names) or (name_row, names)
    width = max([layout.width] + [at + 1 for at, name in enumerate(names) if name])
    return Header(name_row, *((row + [""] * width)[:width] for row in (names, units)))


def _is_name(label: str) -> bool:
    return any(map(str.isalnum, label)) or is_unit(label)


def _header_of_labels(cells: Cells, layout: Layout) -> Header:
    """In `left:1.5,right:2.5` each value's name is the cell before it, if that stays the same."""
    rows = [cells.row(row) for row in layout.rows[spread(len(layout.rows), _SEARCHED_ROWS)]]
    labels = [""] * layout.width
    for at in layout.pattern:
        before = {row[at - 1] for row in rows if 0 < at < len(row)}
        if len(before) == 1 and kind_of(label := before.pop()) not in VALUES:
            labels[at] = re.sub(r"^\W+|[\s:=]+$", "", label)
    return Header(None, labels, [""] * layout.width)


def _aligned_names(cells: Cells, first: int, found: list[str]) -> tuple[int, list[str]] | None:
    """Names that stand over their columns in comment lines, each perhaps broken over two."""
    lines = {row: cells.line(row) for row in range(first)[-2:]}
    lines = {row: line for row, line in lines.items() if COMMENT.match(line) and "   " in line}
    spans = [word.span() for word in re.finditer(r"\S+", cells.line(first))]
    # A line that names every column needs no help from its alignment.
    if len(set(found) - {""}) >= len(spans):
        return None
    names = [""] * len(spans)
    for word in (x for line in lines.values() for x in re.finditer(r"(?<=\s)\S+(?: \S+)*", line)):
        overlaps = [min(end, word.end()) - max(start, word.start()) for start, end in spans]
        names[overlaps.index(max(overlaps))] += " " + word[0]
    return (min(lines), [x.strip() for x in names]) if sum(map(_is_name, names)) > 1 else None


def _labels(cells: Cells, row: int, layout: Layout) -> list[str]:
    """The row's cells, each over the column that it names."""
    labels, line, spaced = cells.row(row), cells.line(row), cells.delimiter == " "
    if COMMENT.match(labels[0]):
        labels[0] = labels[0].lstrip("#%/ ") or ("" if spaced else labels[0])
    if spaced and len(labels := list(filter(None, labels))) > layout.width:
        # The names hold spaces too: wider ones part them, or each has a unit, or one is a title.
        bare = line.lstrip("#%/ ").strip()
        readings = [re.split(r"\s{2,}|\t", bare), re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", bare)]
        readings += [labels[1:]] if labels[0].endswith(":") else []
        labels = next((x for x in readings if len(x) == layout.width), [])
    # R leaves the row names without a heading, and `timestamp` may stand over a date and a time.
    counted = cells.row(layout.rows[0])[0] == "1"
    shifts = counted or layout.pattern.get(1) is Kind.STAMP or 0 not in layout.pattern
    if shifts and len(labels) == layout.width - 1 and (len(labels) > 1 or '"' in line):
        labels = ["", *labels]
    return [" ".join(label.split()) for label in labels]


def _merit(labels: list[str], layout: Layout, nearest: bool) -> float:
    """From 1 for a row that names every column of values, down to 0 for one that is no header."""
    over = [labels[at] if at < len(labels) else "" for at in layout.pattern]
    too_short = len(labels) <= max(layout.pattern) and 2 * len(labels) <= len(over) + 1
    is_setting = re.search("[:=]" if layout.width == 1 else "[:=]$", labels[0])
    if too_short or (is_setting and layout.width <= 2):
        return 0
    if any(kind_of(label) in VALUES for label in over):
        # Wavelengths or channel numbers, unless this is a setting and its value.
        are_names = len(set(over)) == len(over) and not (is_setting or mentions_rate(labels[0]))
        return _MERIT_OF_NUMBERS if nearest and are_names and over[-1] else 0
    share = sum(map(_is_name, over)) / len(over)
    lacks_only_first = all(over[1:]) and len(over) > 1
    return share if share > 0.5 or lacks_only_first else 0


def _is_units_row(labels: list[str], layout: Layout) -> bool:
    given = [labels[at] for at in layout.pattern if at < len(labels) and _is_name(labels[at])]
    known = sum(is_unit(label) or label.casefold() in _NO_UNIT for label in given)
    return len(labels) > max(layout.pattern) and 2 * known > len(given)


def _check_unsplit_numbers(cells: Cells, layout: Layout, row: int, labels: list[str]) -> None:
    """Refuse `0,5,1,25` under two names: its decimal commas cannot be told from its delimiters."""
    whole = cells.delimiter == "," and "." not in cells.line(layout.rows[0])
    named = sum(kind_of(label) is Kind.TEXT for label in labels)
    if whole and 1 < named == len(labels) < layout.width <= 2 * named:
        raise BayesdenError(
            f"row {row + 1} names {named} columns, but row {layout.rows[0] + 1} has {layout.width}",
            "if its numbers have decimal commas, save it with semicolons between the columns",
        )
