"""Stand-ins for missing samples, so that a transform can run over them."""

import numpy as np

from bayesden.arrays import Block


def bridge_gaps(samples: Block) -> Block:
    """`samples` with each NaN replaced by an interpolation; a channel of nothing else becomes 0."""
    missing = np.isnan(samples)
    if not missing.any():
        return samples
    bridged = np.where(missing, 0, samples)
    for row, gaps in zip(bridged, missing, strict=True):
        if gaps.any() and not gaps.all():
            row[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), row[~gaps])
    return bridged
