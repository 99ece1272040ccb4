"""Numbers that stand for no reading."""

from collections.abc import Sequence

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.files.table.kinds import spread
from bayesden.files.table.table import Table, counted

# What loggers and archives write for "no reading". SCPI instruments write 9.9e37 and 9.91e37.
_FILL_VALUES = (-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, 9.9e37, 9.91e37)
# These are also ordinary numbers, so they count only where they recur.
_RECURRING = (999, 999.9, 999.99, 9999, 9999.9, 99999)
# These, and a least value of -99 or below, may also be one of a few settings. So they count only
# where they recur and the column has this many other values.
_DOUBTFUL, _FEWEST_LEVELS = (99, 99.9, 99.99, 32767, 65535), 10
_JUDGED_CELLS = 10_000


def readings(table: Table, column: int, missing: Sequence[float]) -> Floats:
    """The column's numbers, with NaN for the `missing` codes and for fill values such as -9999."""
    name, (values, fills) = table.names[column], without_codes(table.numbers(column), missing)
    if np.isnan(values).all():
        raise BayesdenError(f"column {name!r} holds no numbers", "choose another", table.name)
    if len(fills):
        cells = counted(len(fills), "cell")
        warning = f"{fills[0]:g} in column {name!r} is taken to mean 'no reading' ({cells})"
        table.warnings.append(warning)
    return values


def without_codes(values: Floats, missing: Sequence[float]) -> tuple[Floats, Floats]:
    """The values with NaN where there is no reading, and the fill values that were found.

    Those are codes farther from the readings than these are from each other, or of the other sign.
    """
    if missing:
        values = np.where(np.isin(values, _in_both_precisions(missing)), np.nan, values)
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    doubtful = [*_DOUBTFUL, least] if least <= -99 and (values == least).sum() > 1 else _DOUBTFUL
    # If any code lies outside the readings, one of these is a code.
    if {least, most}.isdisjoint(_in_both_precisions([*_FILL_VALUES, *_RECURRING, *doubtful])):
        return values, values[:0]
    varied = len(np.unique(values[spread(len(values), _JUDGED_CELLS)])) > _FEWEST_LEVELS
    recurring = _in_both_precisions([*_RECURRING, *doubtful] if varied else _RECURRING)
    codes = [code for code in recurring if np.count_nonzero(values == code) > 1]
    marked = np.isin(values, _in_both_precisions(_FILL_VALUES) + codes)
    others = np.where(marked, np.nan, values)
    low, high = float(np.fmin.reduce(others)), float(np.fmax.reduce(others))
    floor = low - (high - low) if low < 0 else max(low - (high - low), 0)
    marked &= (values < floor) | (values > high + (high - low))
    return np.where(marked, np.nan, values), values[marked]


def _in_both_precisions(codes: Sequence[float]) -> list[float]:
    """A column may have been stored as float32."""
    with np.errstate(over="ignore"):
        return list({*codes, *np.array(codes, np.float32).tolist()})
