"""Dates and clock times in their usual spellings, as calendar fields.

A column has few shapes (`0000-00-00 00:00:00`). Each is matched once, and its cells' digits are
then read together, which is what makes a million time stamps cheap.
"""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Floats
from bayesden.files.table.spelling import distinct_cells, is_missing, unquote

# A value for each row by field: year, month, day, hour, minute, second, fraction, and `shift`, the
# seconds to add for the zone. `one`, `two` and `three` are the parts of a date whose order the
# spelling does not tell. `quarter`, `ordinal`, or `week` and `weekday` may stand for month and day.
# Rows with no stamp hold NaN.
Fields: TypeAlias = dict[str, Floats]

_SHAPE = bytes.maketrans(b"123456789", b"000000000")
_LONGEST_STAMP, _ROWS_AT_ONCE = 100, 16384
# English, German, French, Spanish, Italian, Dutch and Portuguese, by how the names begin.
_MONTHS = (
    "jan jän ene gen", "feb fév fev", "mar mär mrz mrt maa", "apr avr abr", "may mai mag mei",
    "jun juin giu", "jul juil lug", "aug aoû ago", "sep set", "oct okt ott out", "nov",
    "dec dez déc dic",
)  # fmt: skip
_NAME = r"(?P<name>[^\W\d_]{3,10})\.?"
_CLOCK = (
    r"(?P<hour>0{1,4}):(?P<minute>00?)(?::(?P<second>00?)(?:[.,:](?P<fraction>0+))?)?"
    r"(?:\s?(?P<half>[AaPp])\.? ?[Mm]\.?| Uhr)?"
)
_ZONE = (
    r"(?: ?(?P<zone>[Zz]|[A-Z]{2,3}[TZC]))?"
    r"(?: ?(?P<east>[-+])(?P<zone_hour>00?):?(?P<zone_minute>00)?)?"
    # Its name, as Java, JavaScript and Go add it, and Go's second clock.
    r"(?: ?\[[\w/+-]+\]| \([^()]+\)| [A-Z]\w+/[\w/+-]+| [A-Z]{3,5}| [-+]0+)?(?: m=[-+][0.]+)?"
)
_WEEKDAY = r"(?:[^\W\d_]{2,10}\.?,? )?"
_DATES = (
    r"(?P<year>0000)[-/.:年] ?(?P<month>00?)[-/.:月] ?(?P<day>00?)[日.]?",
    r"(?P<one>00?)[-/](?P<two>00?)[-/](?P<three>00|0000)",
    r"(?P<day>00?)\. ?(?P<month>00?)\. ?(?P<year>00|0000)",
    rf"(?P<day>00?)(?:st|nd|rd|th|\.)?[-/ ]?{_NAME}[-/ ,]*(?P<year>00|0000)",
    rf"{_NAME}[-/ ](?P<day>00?)(?:st|nd|rd|th)?[-/ ,]+(?P<year>00|0000)",
    rf"(?P<year>0000)[-/ ]{_NAME}[-/ ](?P<day>00?)",
    r"(?P<year>0000)-(?P<ordinal>000)",
    r"(?P<year>0000)-?W(?P<week>00)(?:-?(?P<weekday>0))?",
)
_COMPACT_DATE = r"(?P<year>0000)(?P<month>00)(?P<day>00)"
_SPELLINGS = (
    # With no year, as system logs have it.
    rf"{_WEEKDAY}{_NAME} +(?P<day>00?) {_CLOCK}",
    rf"(?P<one>00)[-/](?P<two>00)(?:T| +){_CLOCK}",
    *(rf"{_WEEKDAY}{date}(?:(?:[Tt_:-]|,?\s+(?:at |- )?){_CLOCK}{_ZONE})?" for date in _DATES),
    _CLOCK + _ZONE,
    *(rf"{_CLOCK},? +{date}" for date in _DATES[:3]),
    r"(?P<minute>0{1,4}):(?P<second>00)[.,](?P<fraction>0+)",
    r"(?P<year>0000)[-/](?P<month>00)",
    r"(?P<month>00?)/(?P<year>0000)",
    rf"{_NAME}[- ](?P<year>0000)",
    r"(?P<name>Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)-(?P<day_or_year>00)",
    r"(?P<year>0000)[- ]?Q(?P<quarter>0)",
    rf"{_COMPACT_DATE}[Tt_ -]{_CLOCK}{_ZONE}",
    *(
        rf"{date}[Tt_ -](?P<hour>00)[-_.]?(?P<minute>00)(?:[-_.]?(?P<second>00)"
        rf"(?:[.,_](?P<fraction>0+))?)?{_ZONE}"
        for date in (_COMPACT_DATE, *_DATES[:3])
    ),
    rf"{_WEEKDAY}{_NAME} +(?P<day>00?) {_CLOCK}{_ZONE} (?P<year>0000)",
    rf"(?P<days>0+)(?: days?,? |\.){_CLOCK}",
)
# Every spelling above has one of these.
_TELLTALE = re.compile(r"0[-/:TtWQ_年 ][WQ]0|0[-/:TtWQ_年]0|0\. ?00?\.|0{8} |0[-/年] |[^\W\d_]{3}")
_SEVERAL_CELLS = re.compile(r"[;|]|[0Z],-?0+\.0")
_SUMMER_TIME = re.compile(r".+DT|[CEWM]ES[TZ]|BST")


class BadTime(Exception):
    """Holds the position of a cell that cannot be read, the problem, and perhaps a remedy."""


def fields_in(cell: str) -> set[str]:
    """The fields that a stamp spells out. Any other cell has none."""
    match = _match(cell.encode().translate(_SHAPE).decode())
    return {field for field, text in match.groupdict().items() if text} if match else set()


def read_stamps(cells: bytes) -> Fields:
    """The fields of NUL-separated cells."""
    shapes, numbers = distinct_cells(cells.translate(_SHAPE))
    sizes = np.array([len(shape) + 1 for shape in shapes])[numbers]
    starts, order = np.cumsum(sizes) - sizes, np.argsort(numbers, kind="stable")
    fields: Fields = defaultdict(lambda: np.full(len(numbers), np.nan))
    for raw, rows in zip(shapes, np.split(order, np.bincount(numbers).cumsum()), strict=False):
        if is_missing(shape := unquote(raw.decode())):
            continue
        if not (match := _match(shape)):
            raise BadTime(rows[0], "is not a date or a time", "write it like 2024-03-05 14:30:00")
        windows = sliding_window_view(np.frombuffer(cells, np.uint8), len(shape.encode()))
        for some in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
            digits = windows[starts[some] + raw.index(shape.encode())].T - np.uint8(ord("0"))
            for field, values in _read_shape(match, np.ascontiguousarray(digits)).items():
                fields[field][some] = values
    return dict(fields)


@lru_cache(maxsize=1024)
def _match(shape: str) -> re.Match[str] | None:
    # Most cells are words or plain numbers, which need not wait for the patterns to compile.
    may_be = len(shape) <= _LONGEST_STAMP and shape.count("0") > 1 and _TELLTALE.search(shape)
    for spelling in _SPELLINGS if may_be and not _SEVERAL_CELLS.search(shape) else ():
        # An interval, `start - end`, stands at its start.
        match = re.fullmatch(rf"['\[]?(?:{spelling})\]?(?: - 0[-0 .:/T]+)?", shape)
        if match and ("name" not in match.groupdict() or _month(match["name"])):
            return match
    return None


def _month(name: str) -> int:
    known = (name.casefold().startswith(tuple(beginnings.split())) for beginnings in _MONTHS)
    return next((number for number, found in enumerate(known, 1) if found), 0)


def _read_shape(match: re.Match[str], digits: Any) -> dict[str, Any]:
    """`digits` is (bytes of the shape, cells). A field that all cells share is one number."""
    parts = {field: text for field, text in match.groupdict().items() if text}
    fields: dict[str, Any] = {"month": _month(parts["name"])} if "name" in parts else {}
    for field, text in parts.items():
        if text[0] == "0":
            start, places = len(match.string[: match.start(field)].encode()), np.arange(len(text))
            powers = -1 - places if field == "fraction" else places[::-1]
            fields[field] = 10.0**powers @ digits[start : start + len(text)]
    if "half" in parts:
        fields["hour"] = fields["hour"] % 12 + 12 * (parts["half"] in "Pp")
    east = 3600 * fields.pop("zone_hour", 0) + 60 * fields.pop("zone_minute", 0)
    if "east" not in parts and _SUMMER_TIME.fullmatch(parts.get("zone", "")):
        east = 3600
    shift = 86400 * fields.pop("days", 0) + (east if parts.get("east") == "-" else -east)
    return fields | {"shift": shift}
