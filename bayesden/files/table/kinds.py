"""What a cell holds, judged from its spelling alone."""

from enum import Enum
from functools import lru_cache

import numpy as np

from bayesden.arrays import Integers
from bayesden.files.table.spelling import is_missing, read_number
from bayesden.files.table.stamps import is_stamp

# Whether a cell is a number turns on where its digits stand, and on a leading zero.
_SHAPE = str.maketrans("23456789", "11111111")


class Kind(Enum):
    MISSING = "missing"
    NUMBER = "number"
    STAMP = "date or time"
    TEXT = "text"


VALUES = (Kind.NUMBER, Kind.STAMP)


def kind_of(cell: str) -> Kind:
    return _kind_of_shape(cell.translate(_SHAPE))


@lru_cache(maxsize=4096)
def _kind_of_shape(shape: str) -> Kind:
    if is_missing(shape):
        return Kind.MISSING
    if read_number(shape, ".") or read_number(shape, ","):
        return Kind.NUMBER
    return Kind.STAMP if is_stamp(shape) else Kind.TEXT


def spread(items: Integers, count: int) -> Integers:
    """At most `count` items from first to last, by which to judge them all."""
    if len(items) <= count:
        return items
    # Even steps could fall in with a pattern in the file, such as every tenth cell being empty.
    scatter = np.arange(count) * 0.618034 % 1
    picks = ((np.arange(count) + scatter) * (len(items) / count)).astype(np.intp)
    picks[-1] = len(items) - 1
    return items[picks]
