"""Faint sub-bass in a clean recording, which is the room's own and is left alone.

The network cannot tell it from rumble, and would change a studio take for no audible gain.
"""

import numpy as np

from bayesden.arrays import Floats
from bayesden.priors.trained.features import BAND_WIDTHS, LEAST_ENERGY

# The bands under 50 Hz, and those from 190 Hz up.
SUB_BASS, ABOVE = slice(0, 2), slice(6, None)
# In dB against the sound above: where what is removed there is little and not, and where the
# sub-bass is faint and not.
CLEAN_DB, FAINT_DB = (-26, -20), (-15, -12)


def kept_share(energies: Floats, means: Floats, shares: Floats) -> Floats:
    """From 0 to 1 for each frame: from its energies, their means around it, and σ²'s shares."""
    sound = means[:, ABOVE] @ BAND_WIDTHS[ABOVE] + LEAST_ENERGY
    removed = ((1 - shares) ** 2 * energies)[:, ABOVE] @ BAND_WIDTHS[ABOVE]
    is_clean, is_faint = (
        np.interp(10 * np.log10((part + LEAST_ENERGY) / sound), limits, (1, 0))
        for part, limits in ((removed, CLEAN_DB), (means[:, SUB_BASS].sum(axis=1), FAINT_DB))
    )
    return is_clean * is_faint
