"""A white noise level from the quiet end of a signal's energies over time and frequency.

Bins outside the user's bands may hold loud unwanted signal, so their mean says nothing. The
spectrogram's quiet cells are read instead.
"""

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.bins import fast_length
from bayesden.dsp.excerpts import Excerpts
from bayesden.dsp.frames import centred_energies, sine_window, unit_scale, whole_blocks
from bayesden.dsp.quantiles import quantile
from bayesden.dsp.signal import present
from bayesden.dsp.stream import joined

_LONGEST_FRAME = 4096
# Samples of all channels that are kept of a long signal: they fix the level to about 1%.
_KEPT_SAMPLES = 1 << 20
_CELL_BINS = 16
# The search starts at this quantile of the cells, and moves toward the nearest cluster.
_START_QUANTILE, _SEARCH_STEPS = 0.1, 4
# Cells from this many deviations under the level to this many over it count as noise. Lower ones
# lie in a notch, such as an anti-aliasing filter's.
_BELOW, _ABOVE = 5.0, 1.0


def spaced_frames(length: int, channels: int) -> Excerpts:
    length = fast_length(min(max(length, 4 * _CELL_BINS), _LONGEST_FRAME))
    return Excerpts(length, max(16, _KEPT_SAMPLES // (channels * length)))


def quiet_end(frames: Excerpts, linked: bool) -> tuple[Floats, Floats]:
    """For each group of channels: the noise's variance, and the signal's mean energy."""
    found = np.array([_levels(present(row), frames.length) for row in joined(frames.kept())])
    variance, mean_energy = (found.mean(axis=0, keepdims=True) if linked else found).T
    return variance, mean_energy


def _levels(samples: Floats, length: int) -> tuple[float, float]:
    length = min(length, len(samples))
    bins = (length - 1) // 2
    if bins < 1:
        return 0.0, 0.0
    frames = whole_blocks(samples[None], length)[0]
    # Digital silence is the absence of a recording, not a quiet moment in it.
    heard = frames[(frames != frames[:, :1]).any(axis=1)].reshape(1, -1)
    if not heard.size:
        return 0.0, 0.0
    scale = float(unit_scale(heard, linked=True)[0])
    inner = centred_energies(heard, np.sqrt(2) * scale * sine_window(length))[0, :, 1 : bins + 1]
    width = min(_CELL_BINS, max(1, bins // 2))
    cells = inner[:, bins % width :].reshape(-1, width) @ np.full(width, 1 / width, inner.dtype)
    return _quiet_level(cells, width) / scale / scale, float(inner.mean()) / scale / scale


def _quiet_level(cells: Floats, width: int) -> float:
    """The variance of the white noise whose quiet cells, means of `width` bins, would be as quiet.

    Cells of noise alone scatter by a known amount, and signal only raises them.
    """
    # A cell's mean is about gamma-distributed; the window makes neighbours partly redundant.
    degrees = width / (1.55 - 0.55 / width)
    low, high = np.exp(-_BELOW / degrees**0.5), 1 + _ABOVE / degrees**0.5
    grid = np.linspace(low, high, 257)
    density = np.exp((degrees - 1) * np.log(grid) - degrees * (grid - 1))
    mean_of_kept = grid @ density / density.sum()
    # A handful of cells has no quantile to speak of, so the start is never the very lowest.
    start = quantile(cells, min(max(_START_QUANTILE, 2.5 / len(cells)), 0.5))
    level = float(start / (mean_of_kept * max(0.75, 1 - degrees**-0.5)))
    for _ in range(_SEARCH_STEPS):
        if len(kept := cells[(cells >= low * level) & (cells <= high * level)]):
            level = float(kept.sum() / len(kept) / mean_of_kept)
    return level
