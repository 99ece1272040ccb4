"""Above the network's 24 kHz, where no training sound reaches: what stands over the floor stays."""

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.gaussian.shrinkage import wiener_gain
from bayesden.priors.trained.features import AHEAD, PAST, SPAN, least

# Calls can come ten times a second, so each span stands for its third quietest frame.
QUIET_RANK = 2
# A band of n bins scatters by about 1/√n. The least of many spans lies this many times that under
# the noise's mean, and a frame of noise alone seldom lies the second number of times over it.
FLOOR_BIAS, CHANCE = 1.7, 2.5
# A floor this many times that of the bands two away on each side is a steady tone.
TONE_CONTRAST = 1.5


def ultrasound_widths() -> Integers:
    """Twelve bands an octave, up to 384 kHz and the rounding of a frame's length."""
    return np.repeat([64, 128, 256, 512, 1024], 12)


def ultrasound_shares(energies: Floats, widths: Integers) -> Floats:
    """σ² / (σ² + ν²) from band energies (groups, frames, bands) in whole spans."""
    in_spans = energies.reshape(len(energies), -1, SPAN, len(widths))
    floor = least(np.sort(in_spans, axis=2)[:, :, QUIET_RANK], PAST, AHEAD)
    beside = np.pad(floor, ((0, 0), (0, 0), (2, 2)), "reflect")
    floor = np.minimum(floor, TONE_CONTRAST * np.maximum(beside[..., :-4], beside[..., 4:]))
    scatter = widths.astype(np.float32) ** -0.5
    noise = (floor * np.exp(FLOOR_BIAS * scatter)).repeat(SPAN, axis=1)
    return wiener_gain((energies - (1 + CHANCE * scatter) * noise).clip(0), noise)
