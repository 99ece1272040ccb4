"""A coarse picture of a signal's energy over time and frequency, in which to look for noise."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bayesden.arrays import Block, Floats, Integers
from bayesden.spectral.bins import bin_energies, fast_length
from bayesden.spectral.frames import unit_scale

# Long enough to see between the partials of a low note, short enough to fit between words.
CELL_SECONDS = 0.128
SHORTEST_CELL = 64
# Under a Hann window an offset reaches only the bins below this one.
FIRST_BIN = 2
# A band holds at least this many bins, and above that this share of its frequency.
NARROWEST_BAND = 8
BAND_SHARE = 0.12
# The mean of the logarithm of a Gaussian bin's energy lies this far below the mean's logarithm.
LOG_BIAS = np.euler_gamma
# Stands in for an energy of 0, relative to the peak.
SILENT = 1e-30


@dataclass(frozen=True)
class Survey:
    """Cells of one Hann frame by one band."""

    rate: float
    length: int
    edges: Integers
    window: Floats

    @property
    def hop(self) -> int:
        return self.length // 2

    @property
    def widths(self) -> Integers:
        return self.edges[1:] - self.edges[:-1]

    @property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1] - 1) / 2 * self.rate / self.length

    def cells(self, samples: Block, linked: bool) -> Floats:
        """(2, groups, frames, bands): the energy between the tones, and the mean energy.

        The first is a geometric mean over the bins, which a few loud ones hardly move, scaled
        to equal the second in Gaussian noise. Both are 0 in digital silence.
        """
        count = max(0, (samples.shape[1] - self.length) // self.hop + 1)
        scale = unit_scale(samples, linked)
        across, along = samples.strides
        framed = as_strided(
            samples, (len(samples), count, self.length), (across, along * self.hop, along)
        )
        window = (self.window * scale[:, None, None]).astype(samples.dtype)
        windowed = np.multiply(framed, window, out=np.empty(framed.shape, np.float32))
        energies = bin_energies(np.fft.rfft(windowed, norm="ortho")[..., : self.edges[-1]])
        mean = np.add.reduceat(energies, self.edges[:-1], axis=-1) / self.widths
        energies += SILENT
        logs = np.add.reduceat(np.log(energies, out=energies), self.edges[:-1], axis=-1)
        cells = np.stack([np.exp(logs / self.widths + LOG_BIAS) * (mean > 0), mean])
        cells /= scale[:, None, None] ** 2
        return cells.mean(axis=1, keepdims=True) if linked else cells


@cache
def survey_at(rate: float) -> Survey:
    length = fast_length(max(CELL_SECONDS * rate, SHORTEST_CELL))
    top = length // 2
    edges = [FIRST_BIN]
    while edges[-1] < top:
        width = max(NARROWEST_BAND, int(BAND_SHARE * edges[-1]))
        edges.append(edges[-1] + width if edges[-1] + 1.5 * width < top else top)
    hann = np.sqrt(8 / 3) * np.sin(np.pi * np.arange(length) / length) ** 2
    return Survey(rate, length, np.array(edges), hann)
