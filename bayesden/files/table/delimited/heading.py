"""The sample rate, where an instrument states it above or beside the data."""

import re

from bayesden.files.table import units
from bayesden.files.table.delimited.cells import Cells
from bayesden.files.table.spelling import read_any_number

_SAMPLING = r"(?:sampl(?:e|es|ing)|scan|logging|log|acquisition|data|frame|record|recording)"
_RATE = re.compile(
    rf"(?:.* )?(?:{_SAMPLING} ?(?:rate|freq|frequency)|samples per sec(?:ond)?"
    r"|(?:abtast|mess)(?:rate|frequenz))|rate|fs|sr|srate|odr"
)
_INTERVAL = re.compile(
    rf"(?:.* )?(?:(?:{_SAMPLING}|time|x|t|horizontal) ?(?:interval|period|step|inc|incr|increment)"
    r"|sampl(?:e|ing) time|delta ?[xt]|abtastintervall)|interval|intervall|increment|dt"
)
# A label, then perhaps a value and its unit: `# Sample rate: 1 kHz`.
_STATEMENT = re.compile(r"([^:=\d]*)[:= ]*(.*)", re.S)
_QUANTITY = re.compile(
    r"(?:[A-Za-z]\w*: ?)?(?P<number>\+?[\d.,]*\d(?:[eE][-+]?\d+)?)(?![\d:]) ?(?P<unit>[^\s,;]*)"
)
_DURATION = re.compile(r"([0-9]{1,2}):([0-9]{2}):([0-9]{2}(?:\.[0-9]+)?)")
# Any delimiter but a comma inside a number.
_ANY_DELIMITER = re.compile(r"[\t;]|,(?!\d)|(?<!\d),")
# Past these, a row of names holds only more channels.
_SEARCHED_COLUMNS = 64


def mentions_rate(label: str) -> bool:
    name = units.bare_name(label.strip(" :="))
    return bool(_RATE.fullmatch(name) or _INTERVAL.fullmatch(name))


def heading_row(cells: Cells, row: int) -> list[str]:
    """A row above the data, which need not be delimited as the data is."""
    line = cells.line(row)
    if cells.delimiter in (" ", None) or line.startswith(("#", "%")):
        return [cell.strip(' "') for cell in _ANY_DELIMITER.split(line, _SEARCHED_COLUMNS)]
    return cells.row(row)


def rate_in_second_row(cells: Cells) -> float | None:
    """Wristbands write the time since 1970 in the first row of each column, and the rate next."""
    top = [set(cells.row(row)) for row in range(min(cells.row_count, 3))]
    if len(top) < 3 or len(top[0]) + len(top[1]) > 2:
        return None
    start, rate, first = (read_any_number(min(row)) or 0 for row in top)
    is_start = units.EPOCH_SECONDS[0] < start < units.EPOCH_SECONDS[1]
    return rate if is_start and 0 < rate < 1e5 > abs(first) else None


def stated_rate(rows: list[list[str]], decimal: str) -> tuple[float, str] | None:
    """The first rate or interval in `rows`, with its value after its label or under it."""
    for row, below in zip(rows, [*rows[1:], []], strict=False):
        for at, cell in enumerate(row[:_SEARCHED_COLUMNS]):
            for clause in re.split(r"[;,] +|(?<=\d) +(?=\w+ ?=)", units.normal(cell)):
                label, rest = _STATEMENT.findall(clause)[0]
                if not mentions_rate(label := label.strip(" #%/")):
                    continue
                beside = " ".join([rest, *row[at + 1 : at + 3]]).strip(" :=")
                for value in (beside, *below[at : at + 1]):
                    if hertz := _hertz(label, units.normal(value), decimal):
                        return hertz, label
    return None


def _hertz(label: str, value: str, decimal: str) -> float | None:
    # `Sample time 12:30:00` is a time of day.
    if (duration := _DURATION.match(value)) and "interval" in label.casefold():
        hours, minutes, seconds = map(float, duration.groups())
        value = f"{3600 * hours + 60 * minutes + seconds:.6f} s"
    quantity = _QUANTITY.match(value)
    number = read_any_number(quantity["number"], decimal) if quantity else None
    if not (quantity and number and 1e-30 < number < 1e30):
        return None
    for unit in (quantity["unit"].strip("()[]"), units.split_unit(label)[1]):
        if hertz := units.hertz_in(unit):
            return number * hertz
        if interval := units.seconds_in(unit):
            return 1 / (number * interval)
        if units.is_unit(unit):
            # A scan rate in mV/s, or an increment in mm.
            return None
    return number if _RATE.fullmatch(units.bare_name(label)) else 1 / number
