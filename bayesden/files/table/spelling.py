"""Numbers as people spell them: either decimal mark, thousands marks, units and missing values."""

import math
import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import fastnumbers

from bayesden.arrays import Floats
from bayesden.files.table.units import is_unit

_MISSING = re.compile(
    r"|NA|na|MM|[.?*]|:?[-=–—]+:?"
    r"|(?i:[+-]?nan(?:\(ind\))?|nat|#?n/a|n\.a\.|#nv|<na>|null|none|missing|unavailable|unknown|-?1\.#(?:ind|qnan)0*)"
)
_INFINITE = re.compile(r"[+-]?(?i:inf|infinity|∞)")
# No number is longer, and the patterns stay quick whatever a cell holds.
_LONGEST_NUMBER = 400


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d*"
    return re.compile(
        rf"(?P<sign>[-+(]?) ?(?P<currency>[$€£¥]?) ?(?P<late_sign>-?)(?=[{decimal}]?\d)"
        rf"(?P<whole>{whole})(?:[{decimal}](?P<fraction>\d+|(?<=\.)))?"
        r"(?:[eEdD](?P<exponent>[-+]?\d+))?(?P<last_sign>[-)]?)(?P<unit> ?[^\d\s.,:;].{0,9}|;)?",
        re.ASCII,
    )


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# Whether a cell is a number turns on where its digits stand, and on a leading zero.
SHAPE = bytes.maketrans(b"23456789", b"11111111")
# Quotes become padding, and the decimal mark a point. The other mark must not pass for one.
_PLAIN = {".": bytes.maketrans(b'"', b" "), ",": bytes.maketrans(b'",.', b" .,")}


class Spelling(NamedTuple):
    """How a column writes a number: its decimal mark, and any currency before or unit after."""

    decimal: str = "."
    before: str = ""
    after: str = ""


class BadCell(Exception):
    """A column's cell at `position` cannot be read."""

    def __init__(self, position: int, problem: str, remedy: str = "correct it") -> None:
        self.position, self.problem, self.remedy = position, problem, remedy


def unquote(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "\"'":
        return cell[1:-1].replace('""', '"').strip()
    return cell


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def read_number(cell: str, decimal: str) -> tuple[float, Spelling] | None:
    """The value and spelling of one cell, or None if it is no number with this decimal mark."""
    if len(cell) > _LONGEST_NUMBER:
        return None
    plain = cell if cell.isascii() else unicodedata.normalize("NFKC", cell)
    plain = plain.replace("−", "-").replace("–", "-")
    if _INFINITE.fullmatch(plain):
        return math.inf, Spelling(decimal)
    match = _NUMBER[decimal].fullmatch(plain)
    if not match:
        return None
    signs, unit = match["sign"] + match["late_sign"] + match["last_sign"], match["unit"] or ""
    if signs not in ("", "+", "-", "()") or (unit and not _is_suffix(unit.strip())):
        return None
    digits = re.sub(r"\D", "", match["whole"])
    size = float(f"0{digits}.{match['fraction'] or 0}e{match['exponent'] or 0}")
    # The unit is written back as the file has it, not in its normal form.
    endings = (cell[-length:] for length in range(1, len(unit) + 1))
    after = next((end for end in endings if unicodedata.normalize("NFKC", end) == unit), unit)
    return -size if signs in ("-", "()") else size, Spelling(decimal, match["currency"], after)


def read_any_number(cell: str, decimal: str = ".") -> float | None:
    """With this decimal mark, or else with the other."""
    number = read_number(cell, decimal) or read_number(cell, "," if decimal == "." else ".")
    return number and number[0]


def _is_suffix(unit: str) -> bool:
    return unit in "$€£¥;" or (is_unit(unit) and unit[0] not in "([")


def usual_spelling(cells: list[str], decimal: str) -> Spelling:
    """The currency or unit that most of the cells have, if any."""
    dressed = [cell for cell in cells if cell.strip("0123456789+-.,eE")]
    found = Counter(number[1] for cell in dressed if (number := read_number(cell, decimal)))
    found[Spelling(decimal)] += len(cells) - len(dressed)
    return found.most_common(1)[0][0]


def read_numbers(joined: bytes, spelling: Spelling) -> Floats:
    """The values of NUL-separated cells, with infinity for one that is no number."""
    if spelling.after:
        joined = (joined + b"\0").replace(spelling.after.encode() + b"\0", b"\0")[:-1]
    plain = joined.translate(_PLAIN[spelling.decimal]).split(b"\0")
    return fastnumbers.try_array(plain, on_fail=lambda cell: _read_cell(cell, spelling))


@lru_cache(maxsize=256)
def _read_cell(plain: bytes, spelling: Spelling) -> float:
    """A cell with a unit, thousands marks or no value. Infinity if it is none of these."""
    cell = unquote(plain.translate(_PLAIN[spelling.decimal]).decode())
    if is_missing(cell):
        return math.nan
    value, found = read_number(cell, spelling.decimal) or (math.inf, spelling)
    same_unit = found.after.strip() in ("", spelling.after.strip())
    return value if same_unit and found.before in ("", spelling.before) else math.inf
