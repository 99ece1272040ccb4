"""Numbers as people spell them: either decimal mark, thousands marks, units and missing values."""

import math
import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import compress, count
from typing import NamedTuple

import numpy as np
import orjson

from bayesden.arrays import Floats
from bayesden.files.table.cells import unquote
from bayesden.files.table.units import is_unit

_MISSING = re.compile(
    r"|NA|na|[.?*]|:?[-=–—]+:?"
    r"|(?i:[+-]?nan(?:\(ind\))?|nat|#?n/a|n\.a\.|#nv|<na>|null|none|missing|-?1\.#(?:ind|qnan)0*)"
)
_INFINITE = re.compile(r"[+-]?(?i:inf|infinity|∞)")
# No number is longer, and the patterns stay quick whatever a cell holds.
_LONGEST_NUMBER = 400


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d*"
    return re.compile(
        rf"(?P<sign>[-+(]?) ?(?P<currency>[$€£¥]?) ?(?P<late_sign>-?)(?=[{decimal}]?\d)"
        rf"(?P<whole>{whole})(?:[{decimal}](?P<fraction>\d+|(?<=\.)))?"
        r"(?:[eEdD](?P<exponent>[-+]?\d+))?(?P<last_sign>[-)]?)(?P<unit> ?[^\d\s.,:;].{0,9})?",
        re.ASCII,
    )


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# Whether a cell is a number turns on where its digits stand, and on a leading zero.
SHAPE = bytes.maketrans(b"23456789", b"11111111")
# Longer ones may overflow, which JSON does not allow.
_JSON_NUMBER = re.compile(rb" *-?(?:0|1[01]{0,99})(?:\.[01]+)?(?:[eE][-+]?[01]{1,2})? *")


def _as_json(decimal: str) -> bytes:
    """Separators become commas and quotes spaces. What has no place in a number becomes `?`."""
    table = bytearray(b"?" * 256)
    for old, new in zip(f'0123456789eE+-{decimal}\0 \t\r"', "0123456789eE+-.,    ", strict=True):
        table[ord(old)] = ord(new)
    return bytes(table)


_AS_JSON = {".": _as_json("."), ",": _as_json(",")}


class Spelling(NamedTuple):
    """How a column writes a number: its decimal mark, and any currency before or unit after."""

    decimal: str = "."
    before: str = ""
    after: str = ""


class NotANumber(Exception):
    def __init__(self, position: int) -> None:
        self.position = position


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


def _is_suffix(unit: str) -> bool:
    return unit in "$€£¥" or (is_unit(unit) and unit[0] not in "([")


def usual_spelling(cells: list[str], decimal: str) -> Spelling:
    """The currency or unit that most of the cells have, if any."""
    dressed = [cell for cell in cells if cell.strip("0123456789+-.,eE")]
    found = Counter(number[1] for cell in dressed if (number := read_number(cell, decimal)))
    found[Spelling(decimal)] += len(cells) - len(dressed)
    return found.most_common(1)[0][0]


def read_numbers(joined: bytes, spelling: Spelling) -> Floats:
    """The values of NUL-separated cells.

    They are parsed as a JSON list, which rounds as `float` does and is several times as fast. A
    cell that JSON would not take is respelled first.
    """
    cells = b"\0" + joined + b"\0"
    if spelling.after:
        cells = cells.replace(spelling.after.encode() + b"\0", b"\0")
    listed = _without_plus_signs(cells.translate(_AS_JSON[spelling.decimal]))
    try:
        numbers = orjson.loads(b"[0" + listed + b"0]")
    except orjson.JSONDecodeError:
        numbers = orjson.loads(b"[0" + _respell_odd_cells(listed, joined, spelling) + b"0]")
    return np.array(numbers[1:-1], np.float64)


def _without_plus_signs(listed: bytes) -> bytes:
    """`+1.5E+3` as ` 1.5E+3`, since many instruments sign every number."""
    if b"+" not in listed:
        return listed
    codes = np.frombuffer(bytearray(listed), np.uint8)
    at = np.flatnonzero(codes == ord("+"))
    before, after = codes[at - 1], codes[at + 1]
    leading = ((before == ord(",")) | (before == ord(" "))) & (after != ord("-"))
    codes[at[leading]] = ord(" ")
    return codes.tobytes()


def _respell_odd_cells(listed: bytes, joined: bytes, spelling: Spelling) -> bytes:
    cells, originals = listed.split(b","), joined.split(b"\0")
    shapes = listed.translate(SHAPE).split(b",")[1:-1]
    odd = {shape for shape in set(shapes) if not _JSON_NUMBER.fullmatch(shape)}
    for position in compress(count(), map(odd.__contains__, shapes)):
        try:
            # JSON refuses `.5` and `007`, which need none of our patterns.
            value: float | None = float(cells[position + 1])
        except ValueError:
            value = _read_cell(originals[position], spelling)
        if value is None or math.isinf(value):
            raise NotANumber(position)
        cells[position + 1] = orjson.dumps(value)
    return b",".join(cells)


@lru_cache(maxsize=256)
def _read_cell(raw: bytes, spelling: Spelling) -> float | None:
    cell = unquote(raw.decode())
    if is_missing(cell):
        return math.nan
    number = read_number(cell, spelling.decimal)
    if number is None:
        return None
    value, found = number
    same_unit = found.after.strip() in ("", spelling.after.strip())
    return value if same_unit and found.before in ("", spelling.before) else None
