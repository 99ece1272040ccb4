"""Between cells and the slowly turning complex amplitudes of a frequency's harmonics."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bayesden.arrays import Block, Complexes, Floats, Integers
from bayesden.repair.hum.cells import Cells

# A sinusoid that is off its tooth leaks up to this share of its amplitude into the next ones.
LEAKAGE = 0.01
# `synthesise` interpolates by cubics, and so needs this many more frames before and after.
MARGINS = (2, 3)
# A harmonic this close to Nyquist, in Hz, cannot be told from its mirror image.
_NYQUIST_MARGIN = 1.5


@dataclass(frozen=True)
class Comb:
    """Half-overlapping Hann frames of about four periods, each fitted with the harmonics.

    An amplitude c in harmonic k stands for Re(c·exp(2πi·k·frequency·t)), t from the first sample.
    """

    cells: Cells
    frequency: float
    # In samples, and a whole number of cells.
    hop: int

    @classmethod
    def for_mains(cls, mains: float, cells: Cells) -> "Comb":
        return cls(cells, mains, round(2 * cells.rate / mains / cells.length) * cells.length)

    @property
    def frame_rate(self) -> float:
        return self.cells.rate / self.hop

    def harmonics(self, most: int) -> int:
        """How many of the first `most` can be fitted."""
        return min(most, int((self.cells.rate / 2 - _NYQUIST_MARGIN) / self.frequency))

    def analyse(self, sums: Block, harmonics: int) -> tuple[Complexes, Floats]:
        """(channels, harmonics, frames) in single precision, and each channel's unit for them.

        `sums` are the cells' sums. The unit brings the largest amplitude to about 1.
        """
        size = self.cells.size(self.hop)
        hops = sums[:, : sums.shape[1] // size * size].reshape(len(sums), -1, size)
        halves = hops @ _projector(self, harmonics, sums.dtype)
        parts = halves[:, :-1, : 2 * harmonics] + halves[:, 1:, 2 * harmonics :]
        unit = np.maximum(np.abs(parts).max(axis=(1, 2), keepdims=True), np.finfo(sums.dtype).tiny)
        parts /= unit
        local = parts.astype(np.float32, copy=False).view(np.complex64).transpose(0, 2, 1)
        turns = rotations(harmonics, -self._phase(np.arange(local.shape[2]) * self.hop))
        return np.multiply(local, turns, order="C"), unit

    def response(self, offsets: Floats) -> Floats:
        """What `analyse` keeps of a sinusoid that lies `offsets` Hz from its harmonic."""
        bins = (2 * offsets / self.frame_rate).astype(np.float32)
        return np.sinc(bins) / (1 - bins**2)

    def synthesise(self, amplitudes: Complexes, orders: Integers) -> Block:
        """The values at the nodes. `amplitudes` is (channels, orders, frames), with `MARGINS`."""
        channels, _, frames = amplitudes.shape
        hops = frames - 3
        turns = rotations(orders[-1], self._phase(np.arange(hops) * self.hop))[orders - 1]
        local = np.empty((channels, hops, 4, len(orders)), np.complex64)
        for at in range(4):
            local[:, :, at] = (amplitudes[..., at : at + hops] * turns).transpose(0, 2, 1)
        times = self.cells.times(self.hop)
        u = ((times + 0.5) / self.hop).astype(np.float32)
        lagrange = np.stack([
            -u * (u - 1) * (u - 2) / 6,
            (u + 1) * (u - 1) * (u - 2) / 2,
            -(u + 1) * u * (u - 2) / 2,
            (u + 1) * u * (u - 1) / 6,
        ])  # fmt: skip
        shapes = lagrange[:, None] * _rows(rotations(orders[-1], self._phase(times))[orders - 1])
        parts = local.view(np.float32).reshape(channels * hops, -1)
        return (parts @ shapes.reshape(-1, len(times))).reshape(channels, -1)

    def _phase(self, times: Floats | Integers) -> Floats:
        return 2 * np.pi * self.frequency / self.cells.rate * times


def rotations(harmonics: int, phase: Floats, dtype: type = np.complex64) -> Complexes:
    """exp(i·k·phase) as (k from 1, times), by powers, which cost far less than sines."""
    powers: Complexes = np.empty((harmonics, len(phase)), dtype)
    # Whole turns go first, so that the quick sines of single precision are exact enough.
    angle = (phase - 2 * np.pi * np.rint(phase / (2 * np.pi))).astype(powers.real.dtype)
    powers[0].real, powers[0].imag = np.cos(angle), np.sin(angle)
    done = 1
    while done < harmonics:
        more = min(done, harmonics - done)
        np.multiply(powers[:more], powers[done - 1], out=powers[done : done + more])
        done += more
    return powers


def _rows(turns: Complexes) -> Floats:
    """Rows of cos and −sin in turn, which an amplitude's real and imaginary parts multiply."""
    return np.stack([turns.real, -turns.imag], axis=1).reshape(-1, turns.shape[1])


@lru_cache(maxsize=8)
def _projector(comb: Comb, harmonics: int, dtype: np.dtype[Any]) -> Floats:
    """Weighted least squares for a frame, as (a hop's nodes, first half's columns and second's)."""
    times = comb.cells.times(2 * comb.hop)
    place = (times + 0.5) / (2 * comb.hop)
    sinusoids = _rows(rotations(harmonics, comb._phase(times), np.complex128))
    # An offset and a slope are fitted too, so that a wandering baseline leaks into no harmonic.
    design = np.vstack([sinusoids, place**0, place - 0.5])
    weighted = design * np.sin(np.pi * place) ** 2
    rows = np.linalg.inv(weighted @ comb.cells.sums_of(design).T)[:-2] @ weighted
    return np.vstack(np.hsplit(rows, 2)).T.astype(dtype, order="C")
