"""A white noise level from the quiet end of a signal's energies over time and frequency.

Bins outside the user's bands may hold loud unwanted signal, so their mean says nothing. The
spectrogram's quiet cells are read instead.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.bins import bin_energies, fast_length
from bayesden.dsp.frames import sine_window, unit_scale
from bayesden.dsp.quantiles import quiet_level
from bayesden.dsp.signal import present
from bayesden.dsp.stream import joined

_LONGEST_FRAME = 4096
# Samples of all channels that are kept of a long signal: they fix the level to about 1%.
_KEPT_SAMPLES = 1 << 20
_CELL_BINS = 16


class SpacedFrames:
    """Frames from all over a stream, ever further apart as it goes on, in bounded memory."""

    def __init__(self, length: int, channels: int) -> None:
        self.length = fast_length(min(max(length, 4 * _CELL_BINS), _LONGEST_FRAME))
        self._most = max(16, _KEPT_SAMPLES // (channels * self.length))
        self._stride = self.length
        self._kept: dict[int, list[Block]] = {}

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        seen = 0
        for block in blocks:
            end = seen + block.shape[1]
            while end > self._most * self._stride:
                self._stride *= 2
                self._kept = {at: kept for at, kept in self._kept.items() if not at % self._stride}
            for at in range(seen - seen % self._stride, end, self._stride):
                if at + self.length > seen:
                    part = block[:, max(0, at - seen) : at + self.length - seen]
                    self._kept.setdefault(at, []).append(part.copy())
            seen = end
            yield block

    def quiet_end(self, linked: bool) -> tuple[Floats, Floats]:
        """For each group of channels: the noise's variance, and the signal's mean energy."""
        rows = joined([part for parts in self._kept.values() for part in parts])
        found = np.array([_levels(present(row), self.length) for row in rows])
        variance, mean_energy = (found.mean(axis=0, keepdims=True) if linked else found).T
        return variance, mean_energy


def _levels(samples: Floats, length: int) -> tuple[float, float]:
    length = min(length, len(samples))
    bins = (length - 1) // 2
    if bins < 1:
        return 0.0, 0.0
    frames = samples[: len(samples) // length * length].reshape(-1, length)
    # Digital silence is the absence of a recording, not a quiet moment in it.
    frames = frames[frames.max(axis=1) > frames.min(axis=1)]
    if not len(frames):
        return 0.0, 0.0
    frames -= frames.mean(axis=1, keepdims=True)
    scale = float(unit_scale(frames, linked=True)[0])
    frames *= (np.sqrt(2) * scale * sine_window(length)).astype(frames.dtype)
    inner = bin_energies(np.fft.rfft(frames, norm="ortho"))[None, :, 1 : bins + 1]
    level = quiet_level(inner, 1, min(_CELL_BINS, max(1, bins // 2)))[0]
    return float(level) / scale / scale, float(inner.mean()) / scale / scale
