"""Which numeric columns are signals, and which are counters, IDs or flags."""

import re

import numpy as np

from bayesden.arrays import Floats
from bayesden.files.table.reader import Table
from bayesden.files.table.units import is_unit, normal, seconds_in, words

# Names whose numbers are labels. The first few say so only alone: `UV index` is a measurement.
_IDENTIFIER = re.compile(
    r"index|num|number|code|year|month|day|weekday|hour|minute"
    r"|(?:.* )?(?:id|uid|idx|no|nr|seq|sequence|counter|label|class|category|status|state|mode"
    r"|flags?|marker|event|trigger|serial|run|trial|subject|participant|group|batch|station"
    r"|crc|checksum|(?:status|error|event|zip) code|(?:serial|sensor|device|channel) number)"
)
# What stands in brackets after a name, and is no unit.
_NO_UNIT = re.compile(r"(?i)[\W\d]*|bool|boolean|binary|flag|int|id|index|no\.?|on/off|yes/no")
# A counter takes its usual step on at least this share of rows; it may wrap round or skip.
_COUNTER_SHARE = 0.75
# A setting holds its values for this many rows. A measurement flickers as it passes between two.
_HELD_ROWS = 12
# Fewer rows than this may all rise by chance.
_RISING_ROWS = 12
QUIET = _CONSTANT, _SETTING = "constant", "a setting or label"


def is_identifier(label: str) -> bool:
    # A name that ends in a digit, such as `Run 2`, is one of several measurements.
    numbered = normal(label)[-1:].isdigit()
    return label == "#" or (not numbered and bool(_IDENTIFIER.fullmatch(" ".join(words(label)))))


def why_not_signal(table: Table, column: int, values: Floats) -> str | None:
    """What the column is, if it is no signal. One with a unit or fractions is always a signal."""
    known = values[~np.isnan(values)]
    if _has_unit(table, column) or (known != np.rint(known)).any() or np.abs(known).max() > 1e30:
        return None
    if is_identifier(table.header.labels[column]):
        return "an ID"
    if known.min() == known.max():
        return _CONSTANT
    if known.min() == 0 and known.max() == 1:
        return "a 0/1 flag"
    steps = np.diff(known)
    usual = np.median(steps)
    if usual and len(steps) > 1 and np.mean(steps == usual) >= _COUNTER_SHARE:
        return "a counter"
    runs = np.diff(np.flatnonzero(np.r_[True, steps != 0, True]))
    if np.median(runs) >= _HELD_ROWS:
        return _SETTING
    return "a counter" if len(known) >= _RISING_ROWS and (steps >= 0).all() else None


def _has_unit(table: Table, column: int) -> bool:
    label, unit = table.header.labels[column], table.unit(column)
    # In `flag_A` or `sensor C` a lone letter tells columns apart.
    lettered = len(unit) == 1 and label[-2:] in (f"_{unit}", f" {unit}") and unit in "ACFJKLST"
    bracketed = label.endswith((")", "]")) and not _NO_UNIT.fullmatch(unit)
    named_unit = is_unit(label) and len(label) > 1 and not seconds_in(label)
    return (is_unit(unit) and not lettered) or bracketed or named_unit
