"""What a cell holds, judged from its spelling alone."""

from enum import IntEnum, auto
from functools import lru_cache

import numpy as np

from bayesden.arrays import Integers
from bayesden.files.table.clocks.stamps import fields_in
from bayesden.files.table.spelling import is_missing, read_number

_DIGITS = bytes.maketrans(b"23456789", b"11111111")


class Kind(IntEnum):
    MISSING = auto()
    NUMBER = auto()
    STAMP = auto()
    TEXT = auto()


VALUES = (Kind.NUMBER, Kind.STAMP)


def shape_of(cell: str) -> str:
    """Spelled like the cell, with only 0 and 1 for digits. A column has few, so they cache well."""
    return cell.encode().translate(_DIGITS).decode()


def kind_of(cell: str) -> Kind:
    return _kind_of_shape(shape_of(cell))


@lru_cache(maxsize=4096)
def _kind_of_shape(shape: str) -> Kind:
    if is_missing(shape):
        return Kind.MISSING
    if read_number(shape, ".") or read_number(shape, ","):
        return Kind.NUMBER
    return Kind.STAMP if fields_in(shape) else Kind.TEXT


def spread(length: int, count: int) -> Integers:
    """At most `count` of `length` positions, from first to last, by which to judge them all."""
    if length <= count:
        return np.arange(length)
    # Even steps could fall in with a pattern in the file, such as every tenth cell being empty.
    steps = np.arange(count - 1)
    return np.append((steps + steps * 0.618034 % 1) * (length / count), length - 1).astype(np.intp)
