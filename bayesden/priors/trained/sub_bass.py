"""Faint sub-bass in a clean recording, which is the room's own and is left alone.

The network cannot tell it from rumble, and would change a studio take for no audible gain.
"""

import numpy as np

from bayesden.arrays import Floats
from bayesden.priors.trained.features import BAND_WIDTHS, LEAST_ENERGY, Levels

# The bands under 50 Hz, and those from 190 Hz up.
SUB_BASS, ABOVE = slice(0, 2), slice(6, None)
# In dB against the sound above: where its floor is clean and not, and the sub-bass faint and not.
CLEAN_DB, FAINT_DB = (-32, -27), (-10, -6)


def kept_share(levels: Levels) -> Floats:
    """From 0 to 1 for each span."""
    sound = levels.mean[..., ABOVE] @ BAND_WIDTHS[ABOVE] + LEAST_ENERGY
    floor = levels.floor[..., ABOVE] @ BAND_WIDTHS[ABOVE]
    is_clean, is_faint = (
        np.interp(10 * np.log10((part + LEAST_ENERGY) / sound), limits, (1, 0))
        for part, limits in ((floor, CLEAN_DB), (levels.mean[..., SUB_BASS].sum(axis=2), FAINT_DB))
    )
    return is_clean * is_faint
