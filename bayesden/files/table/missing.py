"""Numbers that stand for no reading."""

from collections.abc import Sequence

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.errors import BayesdenError
from bayesden.files.table.table import Table, counted

# What loggers and archives write for "no reading". SCPI instruments write 9.9e37 and 9.91e37.
_FILL_VALUES = (-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, 9.9e37, 9.91e37)
# These are also ordinary numbers, so they count only where they recur.
_RECURRING_FILL_VALUES = (999, 999.9, 999.99, 9999, 9999.9, 99999)


def readings(
    table: Table,
    column: int,
    missing: Sequence[float],
    warnings: list[str],
    values: Floats | None = None,
) -> Floats:
    """The column's numbers, with NaN for the `missing` codes and for fill values such as -9999.

    `values` are its numbers, if they have been read already.
    """
    name = table.names[column]
    values = table.numbers(column) if values is None else values
    values = np.where(np.isin(values, missing), np.nan, values) if missing else values
    if np.isnan(values).all():
        raise BayesdenError(f"column {name!r} holds no numbers", "choose another", table.name)
    filled = fill_values(values)
    if count := int(filled.sum()):
        warnings.append(
            f"{values[filled][0]:g} in column {name!r} is taken to mean 'no reading' "
            f"({counted(count, 'cell')})"
        )
        values = np.where(filled, np.nan, values)
    return values


def without_codes(values: Floats, missing: Sequence[float]) -> Floats:
    """Only the values that are readings."""
    absent = np.isnan(values) | np.isin(values, missing)
    values = values[~absent] if absent.any() else values
    filled = fill_values(values)
    return values[~filled] if filled.any() else values


def fill_values(values: Floats) -> Mask:
    """Cells such as -9999 that lie farther from the readings than those do from each other."""
    marked = (values < -99) | (values > 998)
    if marked.any():
        recurring = [x for x in _RECURRING_FILL_VALUES if np.count_nonzero(values == x) > 1]
        marked = np.isin(values, [*_FILL_VALUES, *recurring])
    if marked.any() and len(others := values[~marked & ~np.isnan(values)]):
        low, high = float(others.min()), float(others.max())
        return marked & ((values < low - (high - low)) | (values > high + (high - low)))
    return marked & False
