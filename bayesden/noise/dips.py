"""A check of the noise floor against frames too short for the survey to see.

Shakers, rolls and fast syllables can look steady over an eighth of a second. But nothing is
quieter than its own noise, so a floor that the signal keeps dipping far under is not one.
"""

import numpy as np

from bayesden.arrays import Floats

# Bands of this many bins scatter by only 1 dB in steady noise.
BAND_BINS = 32
# A band's dip is the level that this share of the frames lies under, relative to the floor.
DIP_SHARE = 0.1
# Real noise dips no lower than this. Beyond it the floor falls with this power of the dip.
USUAL_DIP = 0.5
DISTRUST = 5
# A bin counts as no more than this, so that one tone cannot fill its band's dips.
LOUDEST_RATIO = 3
# This many frames in a row this far under the floor are a gap in the recording, and no dip.
GAP_FRAMES = 9
GAP_RATIO = 1e-2
# With fewer frames the dip would be the half-empty first or last one.
FEWEST_FRAMES = 20


def belief_in_floor(ratios: Floats) -> Floats:
    """(groups, 1, bins) factors of 0 to 1, from |x|² over the floor in each frame."""
    groups, frames, bins = ratios.shape
    bands = max(1, bins // BAND_BINS)
    width = bins // bands
    limited = ratios[..., : bands * width].clip(0, LOUDEST_RATIO)
    levels = limited.reshape(-1, width) @ np.full(width, 1 / width, ratios.dtype)
    dips = np.array([_dips(group) for group in levels.reshape(groups, frames, bands)], ratios.dtype)
    belief = np.minimum(dips / USUAL_DIP, 1) ** DISTRUST
    # The bins that are left over go with the last band.
    return belief.take(np.arange(bins) // width, axis=1, mode="clip")[:, None]


def _dips(levels: Floats) -> Floats:
    # The lowest band is left out: an offset keeps it from falling silent.
    empty = levels[:, 1:].max(axis=1, initial=0) < GAP_RATIO
    if len(levels) >= FEWEST_FRAMES and empty.any():
        centres = np.convolve(empty, np.ones(GAP_FRAMES), "same") == GAP_FRAMES
        # Two more frames on each side are partly in the gap.
        levels = levels[np.convolve(centres, np.ones(GAP_FRAMES + 4), "same") == 0]
    if len(levels) < FEWEST_FRAMES:
        return np.ones(levels.shape[1])
    return np.sort(levels, axis=0)[int(DIP_SHARE * len(levels))]
