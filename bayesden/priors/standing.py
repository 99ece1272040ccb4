"""The bands in which a signal's mean energy stands above its noise."""

import math

import numpy as np

from bayesden.arrays import Floats

# A band needs a bin where the signal is as strong as the noise, and runs on while it is a third.
_PEAK_RATIO, _EDGE_RATIO = 2.0, 1.33
# And each must be this many deviations clear of what noise alone shows.
_PEAK_DEVIATIONS, _EDGE_DEVIATIONS = 7.0, 2.5
# A clean signal's bands end this far under its strongest bin, not at the rounding error.
_LOWEST_NOISE = 1e-9
# Gaps under this share of their frequency are closed, as between a voice's harmonics.
_SMALL_GAP = 0.25
_MOST_BANDS = 6
# One bin of room on each side keeps a stream's transition off the signal.
_ROOM_BINS = 1


def standing_bands(
    frequencies: Floats, observed: Floats, noise: Floats, frames: float
) -> list[tuple[float, float, float]]:
    """(low, high, SNR in dB) from (channels, bins) energies, each the mean of so many `frames`.

    A band counts if it stands out in any channel. Its edges are round numbers.
    """
    floor = _LOWEST_NOISE * observed.max(axis=1, keepdims=True)
    ratios = observed / np.maximum(noise, np.maximum(floor, np.finfo(float).tiny))
    ratio, scatter = ratios.max(axis=0), 1 / math.sqrt(max(frames, 1))
    above = ratio > max(_EDGE_RATIO, 1 + _EDGE_DEVIATIONS * scatter)
    changes = np.flatnonzero(np.diff(above, prepend=False, append=False)).reshape(-1, 2)
    runs = [
        [max(0, start - _ROOM_BINS), min(len(ratio) - 1, stop - 1 + _ROOM_BINS)]
        for start, stop in changes.tolist()
        if ratio[start:stop].max() > max(_PEAK_RATIO, 1 + _PEAK_DEVIATIONS * scatter)
    ]
    while len(runs) > 1:
        gaps = [(runs[at + 1][0] - run[1] - 2) / run[1] for at, run in enumerate(runs[:-1])]
        at = int(np.argmin(gaps))
        if gaps[at] > _SMALL_GAP and len(runs) <= _MOST_BANDS:
            break
        runs[at][1] = runs.pop(at + 1)[1]
    digits = -math.floor(math.log10(frequencies[1]))
    return [
        (
            round(math.floor(frequencies[first] * 10**digits) / 10**digits, digits),
            min(
                round(math.ceil(frequencies[last] * 10**digits) / 10**digits, digits),
                frequencies[-1],
            ),
            10 * math.log10(max(ratios[:, first : last + 1].mean(axis=1).max() - 1, 0.01)),
        )
        for first, last in runs
    ]
