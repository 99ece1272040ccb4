"""A white noise level from the quiet end of a signal's energies over time and frequency.

Bins outside the user's bands may hold loud unwanted signal, so their mean says nothing. The
spectrogram is pooled into cells instead. Cells of noise alone scatter by a known amount, and
the lowest such cluster is the noise.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.spectral.average import sine_window
from bayesden.spectral.bins import bin_energies, fast_length
from bayesden.spectral.signal import present

# Short enough to fit between words, long enough to see between the harmonics of a hum.
_AUDIO_FRAME_SECONDS = 0.064
_LONGEST_FRAME = 4096
_SERIES_FRAME = 1024
# Samples of all channels that are kept of a long signal: they fix the level to about 1%.
_KEPT_SAMPLES = 1 << 20
_CELL_BINS = 16
# Under a sine window, neighbouring bins are alike, so this many count as one.
_BINS_PER_DEGREE = 1.5
# The search starts at this quantile of the cells, and moves toward the nearest cluster.
_START_QUANTILE = 0.1
_SEARCH_STEPS = 4
# Cells up to this many deviations above the level count as noise.
_NOISE_DEVIATIONS = 1.0


class Excerpts:
    """Frames from all over a stream, ever further apart as it goes on, in bounded memory."""

    def __init__(self, rate: float, channels: int, is_audio: bool) -> None:
        wanted = _AUDIO_FRAME_SECONDS * rate if is_audio else _SERIES_FRAME
        self.length = fast_length(min(max(wanted, 4 * _CELL_BINS), _LONGEST_FRAME))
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

    def joined(self) -> Block:
        return np.concatenate([part for parts in self._kept.values() for part in parts], axis=1)


class QuietEnd(NamedTuple):
    """For each group of channels: the noise's variance, and the mean energy that it stood under."""

    variance: Floats
    mean_energy: Floats


def quiet_end(excerpts: Excerpts, linked: bool) -> QuietEnd:
    found = np.array([_levels(present(row), excerpts.length) for row in excerpts.joined()])
    return QuietEnd(*(found.mean(axis=0, keepdims=True) if linked else found).T)


def _levels(samples: Floats, length: int) -> tuple[float, float]:
    length = min(length, len(samples))
    bins = (length - 1) // 2
    if bins < 1:
        return 0.0, 0.0
    frames = samples[: len(samples) // length * length].reshape(-1, length).astype(float)
    # Digital silence is the absence of a recording, not a quiet moment in it.
    frames = frames[frames.max(axis=1) > frames.min(axis=1)]
    if not len(frames):
        return 0.0, 0.0
    frames -= frames.mean(axis=1, keepdims=True)
    energies = 2 * bin_energies(np.fft.rfft(frames * sine_window(length), norm="ortho"))
    width = min(_CELL_BINS, max(1, bins // 2))
    lowest = bins % width + 1
    cells = np.sort(energies[:, lowest : bins + 1].reshape(-1, width).mean(axis=1))
    degrees = width / (1 + (_BINS_PER_DEGREE - 1) * (1 - 1 / width))
    return _lowest_cluster(cells, degrees), float(cells.mean())


def _lowest_cluster(cells: Floats, degrees: float) -> float:
    """The mean of the gamma-distributed cluster at the low end of the ascending `cells`."""
    grid = np.linspace(0, 1 + _NOISE_DEVIATIONS / np.sqrt(degrees), 257)[1:]
    density = grid ** (degrees - 1) * np.exp(-degrees * grid)
    mean_of_kept = grid @ density / density.sum()
    totals = np.cumsum(cells)
    # A handful of cells has no quantile to speak of, so the start is never the very lowest.
    level = cells[max(int(_START_QUANTILE * len(cells)), min(2, len(cells) // 2))]
    level /= mean_of_kept * 0.75
    for _ in range(_SEARCH_STEPS):
        count = max(1, int(np.searchsorted(cells, grid[-1] * level, side="right")))
        level = totals[count - 1] / count / mean_of_kept
    return float(level)
