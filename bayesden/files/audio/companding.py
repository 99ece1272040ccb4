"""The µ-law and A-law of ITU-T G.711, as tables between codes and 16-bit levels."""

from functools import cache

import numpy as np

from bayesden.arrays import Floats, Integers


@cache
def levels(law: str) -> Floats:
    """The value of each of the 256 codes, at a full scale of 1."""
    codes = np.arange(256)
    bits = codes ^ (0xFF if law == "ulaw" else 0x55)
    segment, step = (bits >> 4) & 7, bits & 15
    if law == "ulaw":
        size = ((8 * step + 132) << segment) - 132
    else:
        size = np.where(segment, ((16 * step + 264) << segment) >> 1, 16 * step + 8)
    return (np.where(codes & 0x80, size, -size) / 32768).astype(np.float32)


@cache
def nearest_codes(law: str) -> Integers:
    """The nearest code to each 16-bit sample, indexed by the sample's bits."""
    values = levels(law)
    order = np.argsort(values, kind="stable")
    borders = (values[order][:-1] + values[order][1:]) / 2
    samples = np.arange(1 << 16, dtype=np.uint16).view(np.int16) / 32768
    # From the right, so that of µ-law's two zeros silence gets the usual one, 0xFF.
    return order[np.searchsorted(borders, samples, side="right")].astype(np.uint8)
