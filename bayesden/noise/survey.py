"""A coarse picture of a signal over time and frequency, in which to look for its noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats, Integers, Mask
from bayesden.dsp.bins import bin_energies, fast_length
from bayesden.dsp.frames import unit_scale

# Long enough to see between the partials of a low note, short enough to fit between words.
FRAME_SECONDS = 0.128
SHORTEST_FRAME = 64
# Under a Hann window an offset reaches only the bins below this one.
FIRST_BIN = 2
# A band holds at least this many bins, and above that this share of its frequency.
NARROWEST_BAND = 8
BAND_SHARE = 0.12
# A thorough survey has this many frames where a thinned one has one, every two frame lengths.
THINNING = 4

# The logarithm of a Gaussian bin's energy: how far its mean lies under the logarithm of the mean,
# and its variance.
_LOG_BIAS = np.euler_gamma
_LOG_VARIANCE = np.pi**2 / 6
# Under a Hann window neighbouring bins are alike, so this many count as one.
_BINS_PER_DEGREE = 1.37
# Stands in for an energy of 0, relative to the peak.
_SILENT = 1e-30
# Samples in the frames that are measured at once: enough to hide Python, few enough to cache.
_MEASURED_SAMPLES = 1 << 18
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Cells(NamedTuple):
    """What one group of channels holds in each (frame, band). Digital silence is left out.

    Stretches with equally many frames can be stacked on a first axis.
    """

    # The logarithm of the mean energy.
    level: Floats
    # The mean of the logarithms, which a few tones hardly move. In Gaussian noise it is `level`.
    bed: Floats
    # How like the band's fine structure is to that a moment later: 0 in noise, 1 in a held chord.
    likeness: Floats
    # Whether any frame was digital silence.
    silent: Mask

    @classmethod
    def joined(cls, stretches: Iterable["Cells"]) -> "Cells":
        level, bed, likeness, silent = zip(*stretches, strict=True)
        join = np.concatenate
        return cls(join(level), join(bed), join(likeness), np.array(any(silent)))


@dataclass(frozen=True)
class Survey:
    """Hann frames of `length` samples, pooled into bands of the bins between `edges`."""

    rate: float
    length: int
    edges: Integers
    window: Floats

    @property
    def stride(self) -> int:
        """The samples for each frame of a thinned survey."""
        return 2 * self.length

    @cached_property
    def widths(self) -> Integers:
        return self.edges[1:] - self.edges[:-1]

    @cached_property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1] - 1) / 2 * self.rate / self.length

    @cached_property
    def scatter(self) -> Floats:
        """The standard deviation of each band's `bed` in steady Gaussian noise."""
        return np.sqrt(_LOG_VARIANCE * _BINS_PER_DEGREE / self.widths)

    def cells(self, spans: Sequence[Block], linked: bool, thinned: bool = False) -> list[Cells]:
        """For spans of one length: each span's one group of linked channels, or its channels."""
        starts = self._starts(spans[0].shape[1], thinned)
        if len(starts) < (2 if thinned else THINNING):
            nothing = np.empty((0, len(self.widths)))
            groups = len(spans) * (1 if linked else len(spans[0]))
            return [Cells(nothing, nothing, nothing, np.array(False))] * groups
        lag = 1 if thinned else min(THINNING, len(starts) // 2)
        channels = [channel for span in spans for channel in span]
        together = max(1, _MEASURED_SAMPLES // (len(starts) * self.length))
        parts = (channels[at : at + together] for at in range(0, len(channels), together))
        measures = np.concatenate([self._measure(part, starts, lag) for part in parts], axis=1)
        if linked:
            measures = measures.reshape(3, len(spans), -1, *measures.shape[2:]).mean(axis=2)
        return _as_cells(*measures)

    def _starts(self, count: int, thinned: bool) -> Integers:
        if not thinned:
            return np.arange(0, count - self.length + 1, self.stride // THINNING)
        # Frames at even steps could all fall on the beat, and make drums look steady.
        index = np.arange(count // self.stride)
        return (index * self.stride + (index * _GOLDEN_RATIO % 0.5) * self.stride).astype(int)

    def _measure(self, channels: list[Floats], starts: Integers, lag: int) -> Floats:
        """Mean energy, bed, and likeness times bed: forms that can be averaged over channels."""
        places = starts.tolist()
        framed = np.array([[row[at : at + self.length] for at in places] for row in channels])
        scale = unit_scale(framed.reshape(len(channels), -1), linked=False)[:, None, None]
        framed *= (self.window * scale).astype(framed.dtype)
        energies = bin_energies(np.fft.rfft(framed.astype(np.float32, copy=False), norm="ortho"))
        mean = self._pooled(energies)
        energies += _SILENT
        logs = np.log(energies, out=energies)
        bed = np.exp(self._pooled(logs) + _LOG_BIAS) * (mean > 0)

        # Steps between bins keep the fine structure, and lose the level and most of the tilt.
        steps = np.empty_like(logs)
        np.subtract(logs.reshape(-1)[2:], logs.reshape(-1)[:-2], out=steps.reshape(-1)[1:-1])
        steps[..., [0, FIRST_BIN, -1]] = 0
        likeness = self._pooled(steps[:, :-lag] * steps[:, lag:]) / (2 * _LOG_VARIANCE)
        likeness = np.concatenate([likeness, likeness[:, -lag:]], axis=1)
        return np.array([mean, bed, likeness * bed]) / scale**2

    def _pooled(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.edges, axis=-1)[..., :-1] / self.widths


@cache
def survey_at(rate: float) -> Survey:
    length = fast_length(max(FRAME_SECONDS * rate, SHORTEST_FRAME))
    top = length // 2
    edges = [FIRST_BIN]
    while edges[-1] < top:
        width = max(NARROWEST_BAND, int(BAND_SHARE * edges[-1]))
        edges.append(edges[-1] + width if edges[-1] + 1.5 * width < top else top)
    hann = np.sqrt(8 / 3) * np.sin(np.pi * np.arange(length) / length) ** 2
    return Survey(rate, length, np.array(edges), hann)


def _as_cells(mean: Floats, bed: Floats, weighted_likeness: Floats) -> list[Cells]:
    # Digital silence is the absence of a recording, not a quiet moment in it. The frames beside
    # it are partly silent.
    sounding = bed.min(axis=2) > 0
    kept = sounding.copy()
    kept[:, 1:] &= sounding[:, :-1]
    kept[:, :-1] &= sounding[:, 1:]
    mean, bed = mean[kept], bed[kept]
    values = np.array([np.log(mean), np.log(bed), weighted_likeness[kept] / bed])
    groups = np.split(values, kept.sum(axis=1).cumsum()[:-1], axis=1)
    silences = ~sounding.all(axis=1)
    return [Cells._make([*group, silent]) for group, silent in zip(groups, silences, strict=True)]
