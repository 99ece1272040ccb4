"""Which numeric columns are signals, and which are counters, IDs or flags."""

import re

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.files.table.reader import Table
from bayesden.files.table.units import is_unit, normal, seconds_in, words

# The last word of a name that says its numbers are labels.
_IDENTIFIER = re.compile(
    r"id|uid|index|idx|no|nr|num|number|seq|sequence|counter|label|class|category|code|status|state"
    r"|mode|flags?|marker|event|trigger|serial|run|trial|subject|participant|group|batch|station"
    r"|year|month|day|weekday|hour|minute|crc|checksum"
)
# What stands in brackets after a name, and is no unit.
_NO_UNIT = re.compile(r"(?i)[\W\d]*|bool|boolean|binary|flag|int|id|index|no\.?|on/off|yes/no")
# A counter takes its usual step on at least this share of rows; it may wrap round or skip.
_COUNTER_SHARE = 0.75
# An ID holds each value for at least this many rows, and never returns to one.
_ID_RUN = 8
# What loggers and archives write for "no reading". SCPI instruments write 9.9e37 and 9.91e37.
_FILL_VALUES = (-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, 9.9e37, 9.91e37)


def is_identifier(label: str) -> bool:
    # A name that ends in a digit, such as `Run 2`, is one of several measurements.
    last = words(label)[-1:] if not normal(label)[-1:].isdigit() else []
    return label == "#" or any(_IDENTIFIER.fullmatch(word) for word in last)


def why_not_signal(table: Table, column: int, values: Floats) -> str | None:
    """What the column is, if it is no signal. One with a unit or fractions is always a signal."""
    known = values[~np.isnan(values)]
    if _has_unit(table, column) or (known != np.rint(known)).any() or np.abs(known).max() > 1e30:
        return None
    if is_identifier(table.header.labels[column]):
        return "an ID"
    if known.min() == known.max():
        return "constant"
    if known.min() == 0 and known.max() == 1:
        return "a 0/1 flag"
    steps = np.diff(known)
    usual = np.median(steps)
    if usual and len(steps) > 1 and np.mean(steps == usual) >= _COUNTER_SHARE:
        return "a counter"
    held = known[np.append(True, steps != 0)]
    if len(known) >= _ID_RUN * len(held) and len(np.unique(held)) == len(held):
        return "an ID"
    return None


def fill_values(values: Floats) -> Mask:
    """Cells such as -9999 that lie farther from the readings than those do from each other."""
    marked = (values < -99) | (values > 9e37)
    if marked.any():
        marked = np.isin(values, _FILL_VALUES)
    if marked.any() and len(readings := values[~marked & ~np.isnan(values)]):
        low, high = float(readings.min()), float(readings.max())
        return marked & ((values < low - (high - low)) | (values > high + (high - low)))
    return marked & False


def _has_unit(table: Table, column: int) -> bool:
    label, unit = table.header.labels[column], table.unit(column)
    # In `flag_A` or `sensor C` a lone letter tells columns apart.
    lettered = len(unit) == 1 and label[-2:] in (f"_{unit}", f" {unit}") and unit in "ACFJKLST"
    bracketed = label.endswith((")", "]")) and not _NO_UNIT.fullmatch(unit)
    named_unit = is_unit(label) and len(label) > 1 and not seconds_in(label)
    return (is_unit(unit) and not lettered) or bracketed or named_unit
