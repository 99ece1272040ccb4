"""The sample rate, where an instrument states it above or beside the data."""

import re
from typing import NamedTuple

from bayesden.files.table.spelling import read_number
from bayesden.files.table.units import hertz_in, normal, seconds_in, split_unit, words

_SAMPLING = r"(?:sampl(?:e|es|ing)|scan|logging|log|acquisition|data|frame|output data|record)"
_RATE = re.compile(
    rf"(?:.* )?(?:{_SAMPLING} ?(?:rate|freq|frequency)|samples per sec(?:ond)?"
    r"|abtast(?:rate|frequenz))|rate|fs|sr|srate|odr"
)
_INTERVAL = re.compile(
    rf"(?:.* )?(?:(?:{_SAMPLING}|time|x|t|horizontal) ?(?:interval|period|step|inc|incr|increment)"
    r"|sampl(?:e|ing) time|delta ?[xt]|abtastintervall)|interval|intervall|increment|dt"
)
# A label, then perhaps a value and its unit: `# Sample rate: 1 kHz`.
_STATEMENT = re.compile(r"(?P<label>[^:=\d]*(?:\(1/s\))?)[:= ]*(?P<rest>.*)")
_QUANTITY = re.compile(r"(?:\w+:)? ?(?P<number>\+?[\d.,]*\d(?:[eE][-+]?\d+)?) ?(?P<unit>[^\s,;]*)")


# Past these, a row of names holds only more channels.
_SEARCHED_COLUMNS = 64


class StatedRate(NamedTuple):
    hertz: float
    label: str


def mentions_rate(label: str) -> bool:
    name = _name(label)
    return bool(_RATE.fullmatch(name) or _INTERVAL.fullmatch(name))


def stated_rate(
    rows: list[list[str]], data_columns: set[int], first_data: int
) -> StatedRate | None:
    """The first rate or interval in `rows`, with its value after its label or under it.

    From `first_data` on, the `data_columns` hold samples, which state nothing.
    """

    def heading_cells(number: int) -> list[str]:
        row = rows[number] if number < len(rows) else []
        return [
            "" if number >= first_data and at in data_columns else c for at, c in enumerate(row)
        ]

    for number in range(len(rows)):
        row, below = heading_cells(number), heading_cells(number + 1)
        for at, cell in enumerate(row[:_SEARCHED_COLUMNS]):
            for clause in re.split(r"[;,] +", normal(cell)):
                statement = _STATEMENT.match(clause)
                if not statement or not mentions_rate(statement["label"]):
                    continue
                beside = " ".join([statement["rest"], *row[at + 1 : at + 3]]).strip(" :=")
                for value in (beside, *below[at : at + 1]):
                    if hertz := _hertz(statement["label"].strip(" #%/"), value):
                        return StatedRate(hertz, statement["label"].strip(" #%/"))
    return None


def _name(label: str) -> str:
    return " ".join(words(split_unit(label.strip(" :="))[0]))


def _hertz(label: str, value: str) -> float | None:
    quantity = _QUANTITY.match(normal(value))
    if not quantity or value[quantity.end("number") :].startswith(":"):
        return None
    # A mark before three digits groups a rate (48,000 Hz), since rates are seldom given so finely.
    number = read_number(quantity["number"], ".") or read_number(quantity["number"], ",")
    if not number or not 1e-30 < number[0] < 1e30:
        return None
    for unit in (quantity["unit"].strip("()[]"), split_unit(label)[1]):
        if hertz := hertz_in(unit):
            return number[0] * hertz
        if seconds := seconds_in(unit):
            return 1 / (number[0] * seconds)
    return number[0] if _RATE.fullmatch(_name(label)) else 1 / number[0]
