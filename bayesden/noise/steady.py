"""How much of a surveyed stretch is steady noise."""

import numpy as np

from bayesden.arrays import Floats
from bayesden.noise.survey import Survey


def steady_noise(cells: Floats, survey: Survey) -> Floats:
    """ν² for each band, from one group's cells (2, frames, bands)."""
    between = cells[0][cells[0].min(axis=1) > 0]
    if len(between) < 4:
        return np.zeros(cells.shape[-1])
    level = np.sort(np.log(between[:-1] + between[1:]) - np.log(2), axis=0)
    low, high = level[int(0.02 * len(level))], level[int(0.2 * len(level))]
    deviation = 1.2 / np.sqrt(survey.widths)
    trusted = high - low < 1.5 * deviation + 0.15
    noise = np.where(trusted, np.exp(high + 0.6 * deviation), 0)
    for band in range(len(noise) - 2, -1, -1):
        if not trusted[band]:
            noise[band] = min(noise[band + 1], np.exp(high[band]))
    return noise
