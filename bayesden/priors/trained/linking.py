"""Where channels share their sound, so that one gain is right for all of them."""

import numpy as np

from bayesden.arrays import Floats
from bayesden.priors.trained.features import AHEAD, LEAST_ENERGY, PAST, span_means, window_mean

# So many bands are pooled, which leaves independent noises of one level about 0.5 dB apart.
POOLED_BANDS = 8
# What lies 50 dB under a channel's level does not count.
DEPTH = 1e-5
# Channels are linked in full up to the first spread, in dB, and not at all from the second. Stereo
# music and spaced microphones lie at 1 to 3; a clean channel beside a noisy one at 4 and more.
ALIKE_DB, APART_DB = 3.25, 3.75


def linked_share(energies: Floats) -> Floats:
    """From 0 to 1 for each span of the band energies (channels, frames, bands).

    It is 1 where each channel's spectrogram, over the last seconds, is that of their mean at some
    level of its own. A channel that is digitally silent suits any gain.
    """
    spans = span_means(energies)
    pooled = np.add.reduceat(spans, np.arange(0, spans.shape[2], POOLED_BANDS), axis=2)
    pooled += DEPTH * pooled.mean(axis=2, keepdims=True)
    is_heard = pooled.any(axis=2)
    decibels = 10 * np.log10((pooled + LEAST_ENERGY) / (pooled.mean(axis=0) + LEAST_ENERGY))
    window = window_mean(spans.shape[1], PAST, AHEAD).T
    sums = [(is_heard * (decibels**power).mean(axis=2)) @ window for power in range(3)]
    mean, mean_square = sums[1:] / (sums[0] + LEAST_ENERGY)
    spread = np.sqrt((mean_square - mean**2).max(axis=0).clip(0))
    return ((APART_DB - spread) / (APART_DB - ALIKE_DB)).clip(0, 1)
