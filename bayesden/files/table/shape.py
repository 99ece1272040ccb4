"""The arrays that count as a signal, in a file or from Python."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesden.errors import UsageError

# So many columns, and so many times more than rows, are frames and not channels.
_TRANSPOSED_COLUMNS, _TRANSPOSED_RATIO = 32, 8


def as_columns(samples: ArrayLike, name: str) -> NDArray[Any]:
    """Real numbers, as (frames, channels)."""
    try:
        array = np.asarray(samples)
    except ValueError:
        raise UsageError("its rows differ in length", "give (frames, channels)", name) from None
    if array.dtype.kind not in "fiu":
        raise UsageError(f"its type is {array.dtype}", "give real numbers", name)
    if array.ndim not in (1, 2) or not array.size:
        remedy = "give (frames,) or (frames, channels)"
        raise UsageError(f"its shape is {array.shape}", remedy, name)
    if array.size // len(array) > max(_TRANSPOSED_COLUMNS, _TRANSPOSED_RATIO * len(array)):
        remedy = "give (frames, channels), as .T does"
        raise UsageError(f"its shape {array.shape} looks transposed", remedy, name)
    return array.reshape(len(array), -1)
