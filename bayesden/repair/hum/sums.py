"""Moving sums along the last axis, which is the frames'."""

from typing import TypeVar

import numpy as np

from bayesden.arrays import Complexes, Floats

Values = TypeVar("Values", Floats, Complexes)


def moving_sum(values: Values, reach: int, times: int = 1) -> Values:
    """Over `reach` frames each way, as far as there are any; and that so many `times` over.

    Running totals would lose the quiet frames beside loud ones, so this doubles its runs instead.
    """
    count, margin = values.shape[-1], reach * times
    rows = values.size // count
    # End to end with zeros between, since one pass over all rows is far quicker than one for each.
    flat = np.zeros(rows * (count + margin) + 2 * margin, values.dtype)
    flat[margin : len(flat) - margin].reshape(rows, -1)[:, :count] = values.reshape(rows, -1)
    for _ in range(times):
        runs, total, taken = flat, flat[: len(flat) - 2 * reach], 1
        for power in range(1, (2 * reach).bit_length()):
            half = 1 << power - 1
            runs = runs[:-half] + runs[half:]
            if 2 * reach >> power & 1:
                total = total + runs[taken : taken + len(total)]
                taken += 2 * half
        flat = total
    return flat.reshape(*values.shape[:-1], -1)[..., :count]
