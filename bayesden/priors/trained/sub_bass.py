"""Faint sub-bass in a clean recording, which is the room's own and is left alone.

The network cannot tell it from rumble, and would change a studio take for no audible gain.
"""

import numpy as np

from bayesden.arrays import Floats
from bayesden.priors.trained.features import (
    AHEAD,
    BAND_WIDTHS,
    LEAST_ENERGY,
    PAST,
    least,
    span_means,
    window_mean,
)

# The bands under 50 Hz, and those from 190 Hz up.
SUB_BASS, ABOVE = slice(0, 2), slice(6, None)
# In dB against the sound above: where its floor is clean and not, and the sub-bass faint and not.
CLEAN_DB, FAINT_DB = (-32, -27), (-10, -6)


def kept_share(energies: Floats) -> Floats:
    """From 0 to 1 for each span of the band energies (groups, frames, BANDS)."""
    spans = span_means(energies)
    mean = window_mean(spans.shape[1], PAST, AHEAD) @ spans
    sound = mean[..., ABOVE] @ BAND_WIDTHS[ABOVE] + LEAST_ENERGY
    floor = least(spans[..., ABOVE], PAST, AHEAD) @ BAND_WIDTHS[ABOVE]
    is_clean, is_faint = (
        np.interp(10 * np.log10((part + LEAST_ENERGY) / sound), limits, (1, 0))
        for part, limits in ((floor, CLEAN_DB), (mean[..., SUB_BASS].sum(axis=2), FAINT_DB))
    )
    return is_clean * is_faint
