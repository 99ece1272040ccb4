"""What a cell holds, judged from its spelling alone."""

from collections.abc import Iterable
from enum import IntEnum, auto
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from bayesden.files.table.clocks.stamps import fields_in
from bayesden.files.table.spelling import SHAPE, is_missing, read_number

_Item = TypeVar("_Item", bound=np.generic)


class Kind(IntEnum):
    MISSING = auto()
    NUMBER = auto()
    STAMP = auto()
    TEXT = auto()


VALUES = (Kind.NUMBER, Kind.STAMP)


def kind_of(cell: str) -> Kind:
    return _kind_of_shape(cell.encode().translate(SHAPE))


@lru_cache(maxsize=4096)
def _kind_of_shape(raw_shape: bytes) -> Kind:
    shape = raw_shape.decode()
    if is_missing(shape):
        return Kind.MISSING
    if _marks_of_shape(raw_shape):
        return Kind.NUMBER
    return Kind.STAMP if fields_in(shape) else Kind.TEXT


def decimal_votes(cells: Iterable[str]) -> int:
    """Cells that need a decimal comma, less those that need a point. `1,234` has no vote."""
    marks = "".join(_marks_of_shape(cell.encode().translate(SHAPE)) for cell in cells)
    return marks.count(",") - marks.count(".")


@lru_cache(maxsize=4096)
def _marks_of_shape(raw_shape: bytes) -> str:
    """The decimal marks with which it is a number."""
    return "".join(mark for mark in ".," if read_number(raw_shape.decode(), mark))


def spread(items: NDArray[_Item], count: int) -> NDArray[_Item]:
    """At most `count` items from first to last, by which to judge them all."""
    if len(items) <= count:
        return items
    # Even steps could fall in with a pattern in the file, such as every tenth cell being empty.
    scatter = np.arange(count) * 0.618034 % 1
    picks = ((np.arange(count) + scatter) * (len(items) / count)).astype(np.intp)
    picks[-1] = len(items) - 1
    return items[picks]
