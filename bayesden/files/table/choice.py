"""Which numeric columns are signals, and which are labels, calendar fields or error bars."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import NotASeries
from bayesden.files.table.clocks.columns import measures_axis
from bayesden.files.table.groups import coordinates
from bayesden.files.table.kinds import VALUES, Kind
from bayesden.files.table.missing import without_codes
from bayesden.files.table.steps import RISING_ROWS, Steps
from bayesden.files.table.table import Table, listing
from bayesden.files.table.units import is_unit, normal, seconds_in, words

# Names whose numbers are labels. The first few say so only alone: `UV index` is a measurement.
_IDENTIFIER = re.compile(
    r"index|num|number|code|.* (?:no|state)"
    r"|(?:.* )?(?:id|uid|idx|nr|seq|sequence|counter|label|class|category|status|mode"
    r"|flags?|marker|event|trigger|serial|run|trial|subject|participant|group|batch|station|qc"
    r"|crc|checksum|\w+ code|(?:serial|sensor|device|channel) number)"
)
# These are labels if they take few values.
_CODE = re.compile(
    r"(?:.* )?(?:user|channel|device|node|site|type|kind|error|err|fault|alarm|quality|activity"
    r"|state|season|holiday|weather\w*|version|satellites|sats|fix)"
)
_CALENDAR = re.compile(
    r"(?:decimal |frac(?:tional)? |julian |iso )?(?:year|yr|month|mnth|week|day|date)|doy|dow|hour"
    r"|weekday|quarter|minute|(?:day|week|hour) ?of ?(?:year|month|week|day)|year ?(?:frac|dec)\w*"
)
_DAY_COUNT = re.compile(r"(?:n|no|num|number|valid|missing|obs)? ?(?:of )?days(?: count)?|n ?obs")
_ERROR_BAR = re.compile(
    r"(?:.* )?(?:err(?:or)?s?|sd|sdev|std|st ?d?dev|stderr|sem|sigma(?! t)|σ|unc|uncert(?:ainty)?"
    r"|standard deviation)(?: .*)?|\w+ se|e [a-z]*(?:mag|flux)|.+(?:err|std|stdev)"
)
_FAULTS = re.compile(r"err|error|(?:.* )?err(?:or)?s(?: .*)?")
_TALLY = re.compile(r"\b(?:count|cnt|rate|ratio|total|num|number|code)\b")
_BOUND = re.compile(
    r"(?:.* )?(?:ci (?:low|lower|lo|high|upper|hi)|(?:lower|upper) (?:ci|bound))\b.*"
)
# What stands in brackets after a name, and is no unit.
_NO_UNIT = re.compile(r"(?i)[\W\d]*|bool|boolean|binary|flag|code|int|id|index|no\.?|on/off|yes/no")
# A counter takes its usual step on at least this share of rows; it may wrap round or skip.
_COUNTER_SHARE = 0.75
# A setting holds its values for this many rows. A measurement flickers as it passes between two.
_HELD_ROWS = 12
# Codes take at most this many values, with at least this many rows for each.
_MOST_CODES, _ROWS_A_CODE = 64, 10
# The kurtosis of codes that are equally likely is 1.8 or less. That of noise about a level is 3.
_FLAT_KURTOSIS = 2.1
# A measurement with a label's name takes more values than this.
_FEWEST_LEVELS = 6
# The numbers of sensors that take turns are all as common, to within this factor.
_TAKING_TURNS = 1.15

CONSTANT, SETTING, CODE = "constant", "a setting or label", "a code"
CALENDAR, ERROR_BAR, AXIS = "a calendar field", "an error bar", "an axis"
ID, FLAG, COUNTER = "an ID", "a 0/1 flag", "a counter"
# What these name may tell a long table's series apart.
LABELS = (ID, FLAG, COUNTER, SETTING, CODE)
# What these name is denoised after all if the table holds no other signal.
_DOUBTFUL = (CONSTANT, SETTING, CODE, ERROR_BAR, AXIS)


def choose_signals(
    table: Table,
    reasons: dict[int, str],
    angles: Collection[int],
    missing: Sequence[float],
    times: Floats | None,
) -> list[int]:
    """The numeric columns that are signals. `reasons` gains why each other one is none."""
    numeric = [at for at in table.numeric_columns() if at not in reasons]
    for at in (at for at in numeric if at not in angles):
        values, _ = without_codes(table.numbers(at), missing)
        if reason := _why_not_signal(table, at, values, times is not None, at == numeric[0]):
            reasons[at] = reason
    if times is not None:
        unnamed = {
            at: table.numbers(at) for at in numeric if at not in reasons and at not in angles
        }
        reasons |= dict.fromkeys(coordinates(unnamed, times), SETTING)
    chosen = [at for at in numeric if at not in reasons]
    # A quiet channel, or the only column in the file, is what the user meant if nothing else is.
    chosen = chosen or [at for at in numeric if reasons[at] in _DOUBTFUL or len(table.names) == 1]
    if not chosen:
        left = left_out(table, reasons, set(reasons) - set(numeric))
        rest = f", only {left}" if left else " beside the time"
        problem = f"no column looks like a signal{rest}"
        raise NotASeries(problem, "name one with --columns", table.name)
    return chosen


def left_out(table: Table, reasons: dict[int, str], used: set[int]) -> str:
    left = [at for at in table.columns_of(*VALUES, Kind.TEXT) if at not in used]
    return listing([f"{table.names[at]} ({reasons.get(at, 'text')})" for at in left])


def _why_not_signal(
    table: Table, column: int, values: Floats, has_clock: bool, leads: bool
) -> str | None:
    """What the column is, if it is no signal. It `leads` if no other candidate is before it."""
    known = values[~np.isnan(values)] if np.isnan(values).any() else values
    if not len(known):
        return "empty"
    whole = np.array_equal(known, np.rint(known)) and np.abs(known).max() < 1e30
    if measures_axis(table, column, surely=has_clock) and Steps(known).never_turn:
        return AXIS
    if leads and not (has_clock or whole) and ((x := Steps(known)).one_way or x.sweep_evenly):
        return AXIS
    measured = not whole or _has_unit(table, column)
    named = _named_as(table.header.labels[column], known, whole)
    if named not in (None, CALENDAR) and whole and _drifts(known):
        return None
    if named in (CALENDAR, ERROR_BAR) or (named == ID and not measured):
        return named
    return None if measured else _why_not_measured(known, named == CODE)


def _named_as(label: str, values: Floats, whole: bool) -> str | None:
    name = " ".join(words(label))
    # A name that ends in a digit, such as `Run 2`, is one of several measurements.
    plain_name = "" if normal(label)[-1:].isdigit() else name
    years = name.endswith(" year") and 1500 < values.min() <= values.max() < 2200
    if whole and (years or _DAY_COUNT.fullmatch(name)):
        return CALENDAR
    if _CALENDAR.fullmatch(plain_name) and (whole or not Steps(values).wander):
        return CALENDAR
    is_bar = _ERROR_BAR.fullmatch(name) and not _TALLY.search(name)
    # Whole numbers of errors are counts or codes, and archives mark an unknown one with a -1.
    is_bar = is_bar and not (whole and _FAULTS.fullmatch(name))
    if (is_bar and len(np.unique(values[values < 0])) < 2) or _BOUND.fullmatch(name):
        return ERROR_BAR
    # NO in capitals is a gas.
    if label in ("#", "no", "No", "No.") or _IDENTIFIER.fullmatch(plain_name):
        return ID
    # Under `sensor` there may be its number, or its readings.
    coded = _CODE.fullmatch(plain_name) or (plain_name == "sensor" and values.max() < _MOST_CODES)
    return CODE if coded else None


def _drifts(values: Floats) -> bool:
    """Up and down on most rows, each near the last, as an air quality `index` does and no label."""
    steps = Steps(values)
    busy = steps.wander and 2 * len(steps.moves) > len(values)
    return bool(busy and steps.all.var() < values.var() and len(np.unique(values)) > _FEWEST_LEVELS)


def _why_not_measured(values: Floats, named_as_code: bool) -> str | None:
    """From whole numbers alone."""
    if values.min() == values.max():
        return CONSTANT
    if values.min() == 0 and values.max() == 1:
        return FLAG
    steps = np.diff(values)
    usual = np.median(steps)
    if usual and len(steps) > 1 and np.mean(steps == usual) >= _COUNTER_SHARE:
        return COUNTER
    runs = np.diff(np.flatnonzero(np.r_[True, steps != 0, True]))
    if np.median(runs) >= _HELD_ROWS:
        return SETTING
    if len(values) >= RISING_ROWS and (steps >= 0).all():
        return COUNTER
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) > min(_MOST_CODES, len(values) / _ROWS_A_CODE):
        return None
    # A converter's levels are evenly spaced, and it moves between near ones or scatters about one.
    spaced_oddly = len(np.unique(np.diff(levels))) == len(levels) - 1 > 1
    centred = values - values.mean()
    flat = np.mean(centred**4) < _FLAT_KURTOSIS * values.var() ** 2
    # A fast wave is flat too, but its values depend on the last two.
    echo = max(abs(centred[lag:] @ centred[:-lag]) for lag in (1, 2))
    unrelated = echo < 4 * np.sqrt(len(values)) * values.var()
    if spaced_oddly or (unrelated and flat) or counts.max() < _TAKING_TURNS * counts.min():
        return CODE
    return CODE if named_as_code and (unrelated or runs.mean() > 2 or flat) else None


def _has_unit(table: Table, column: int) -> bool:
    label, unit = table.header.labels[column], table.unit(column)
    # In `flag_A` or `sensor C` a lone letter tells columns apart.
    lettered = len(unit) == 1 and label[-2:] in (f"_{unit}", f" {unit}") and unit in "ACFJKLST"
    bracketed = label.endswith((")", "]")) and not _NO_UNIT.fullmatch(unit)
    named_unit = is_unit(label) and len(label) > 1 and not seconds_in(label)
    return (is_unit(unit) and not lettered) or bracketed or named_unit
