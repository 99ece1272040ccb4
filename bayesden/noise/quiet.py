"""A white noise level from the quiet end of a signal's energies over time and frequency.

Bins outside the user's bands may hold loud unwanted signal, so their mean says nothing. The
spectrogram's quiet cells are read instead.
"""

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.bins import fast_length
from bayesden.dsp.excerpts import Excerpts
from bayesden.dsp.frames import centred_energies, sine_window, unit_scale
from bayesden.dsp.quantiles import quiet_level
from bayesden.dsp.signal import present
from bayesden.dsp.stream import joined

_LONGEST_FRAME = 4096
# Samples of all channels that are kept of a long signal: they fix the level to about 1%.
_KEPT_SAMPLES = 1 << 20
_CELL_BINS = 16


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
    frames = samples[: len(samples) // length * length].reshape(-1, length)
    # Digital silence is the absence of a recording, not a quiet moment in it.
    heard = frames[(frames != frames[:, :1]).any(axis=1)].reshape(1, -1)
    if not heard.size:
        return 0.0, 0.0
    scale = float(unit_scale(heard, linked=True)[0])
    inner = centred_energies(heard, np.sqrt(2) * scale * sine_window(length))[..., 1 : bins + 1]
    level = quiet_level(inner, 1, min(_CELL_BINS, max(1, bins // 2)))[0]
    return float(level) / scale / scale, float(inner.mean()) / scale / scale
