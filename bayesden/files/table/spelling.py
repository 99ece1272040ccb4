"""Numbers as people spell them: either decimal mark, thousands marks, units and missing values."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import fastnumbers
import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.files.table.units import is_unit

is_missing = re.compile(
    r"|NA|na|MM|[.?*]|:?[-=–—]+(?::|[.,]-+)?|(?i:[+-]?nan(?:\(ind\))?|nat|#?n/a|n\.a\.|#nv|<na>|null|none"
    r"|missing|unavailable|unknown|-?1\.#(?:ind|qnan)0*)"
).fullmatch
_INFINITE = re.compile(r"[+-]?(?i:inf|infinity|∞)")
_NUMBER = {
    decimal: re.compile(
        rf"(?P<sign>[-+(]?) ?(?P<currency>[$€£¥]?) ?(?P<late_sign>-?)(?=[{decimal}]?\d)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d*)"
        rf"(?:[{decimal}](?P<fraction>\d+|(?<=\.)))?(?:[eEdD](?P<exponent>[-+]?\d+))?"
        r"(?P<last_sign>[-)]?)(?P<unit> ?[^\d\s.,:;(\[].{0,9}|;|)"
    )
    for decimal, thousands in (".,", ",.")
}
# No number is longer, and the patterns stay quick whatever a cell holds.
_LONGEST_NUMBER = 400
_TYPOGRAPHIC = str.maketrans("−–－＋．，￥\xa0\u2009\u202f", "---+.,¥   ")
# Quotes become padding, and the decimal mark a point. The other mark must not pass for one.
_PLAIN = {".": bytes.maketrans(b'"', b" "), ",": bytes.maketrans(b'",.', b" .,")}


class Spelling(NamedTuple):
    """How a column writes a number: its decimal mark, and any currency before or unit after."""

    decimal: str = "."
    before: str = ""
    after: str = ""


def unquote(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "\"'":
        return cell[1:-1].replace('""', '"').strip()
    return cell


def distinct_cells(cells: bytes) -> tuple[list[bytes], Integers]:
    """Of NUL-separated cells: the distinct ones, and the position of each cell among those."""
    first, count = cells.partition(b"\0")[0], cells.count(b"\0") + 1
    # If all are the same, the text repeats itself after one cell.
    if (len(first) + 1) * count == len(cells) + 1 and cells.startswith(cells[len(first) + 1 :]):
        return [first], np.zeros(count, np.intp)
    each = cells.split(b"\0")
    numbers = {cell: at for at, cell in enumerate(dict.fromkeys(each))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, each), np.intp, count)


@lru_cache(maxsize=4096)
def read_number(cell: str, decimal: str) -> tuple[float, Spelling] | None:
    """The value and spelling of one cell, or None if it is no number with this decimal mark."""
    if _INFINITE.fullmatch(plain := cell.translate(_TYPOGRAPHIC)):
        return math.inf, Spelling(decimal)
    if len(cell) > _LONGEST_NUMBER or not (match := _NUMBER[decimal].fullmatch(plain)):
        return None
    signs = match["sign"] + match["late_sign"] + match["last_sign"]
    unit = cell[match.start("unit") :]
    # Any word after a fraction is its unit. After a whole number, it is as likely part of a label.
    is_word = match["fraction"] and re.fullmatch(r"(?: [%°]?[^\W\d_]+){1,2}", match["unit"])
    is_suffix = is_word or unit.strip() in "$€£¥;" or is_unit(unit)
    if signs not in ("", "+", "-", "()") or not is_suffix:
        return None
    digits = re.sub(r"\D", "", match["whole"])
    size = float(f"0{digits}.{match['fraction'] or 0}e{match['exponent'] or 0}")
    return -size if signs in ("-", "()") else size, Spelling(decimal, match["currency"], unit)


def read_any_number(cell: str, decimal: str = ".") -> float | None:
    """With this decimal mark, or else with the other."""
    number = read_number(cell, decimal) or read_number(cell, "," if decimal == "." else ".")
    return number and number[0]


def read_numbers(cells: bytes, spelling: Spelling) -> Floats:
    """The values of NUL-separated cells, with infinity for one that is no number."""

    @lru_cache(maxsize=256)
    def read_other(plain: bytes) -> float:
        """A cell with a unit, thousands marks or no value."""
        cell = unquote(plain.translate(_PLAIN[spelling.decimal]).decode())
        if is_missing(cell):
            return math.nan
        value, found = read_number(cell, spelling.decimal) or (math.inf, spelling)
        same_unit = found.after.strip() in ("", spelling.after.strip())
        return value if same_unit and found.before in ("", spelling.before) else math.inf

    if spelling.after:
        cells = (cells + b"\0").replace(spelling.after.encode() + b"\0", b"\0")[:-1]
    plain = cells.translate(_PLAIN[spelling.decimal]).split(b"\0")
    return fastnumbers.try_array(plain, on_fail=read_other)
