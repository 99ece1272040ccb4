"""Between samples and the complex amplitudes of a frequency's harmonics, frame by frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayesden.arrays import Block, Complexes, Floats, Mask
from bayesden.dsp.frames import sine_window, whole_blocks
from bayesden.repair.framing import frames_of

# A hop is two periods, or as long as it takes to stay under this many frames a second.
_MOST_FRAME_RATE = 800
# Once a high tone stands still, its frames are pooled to this many a second, which is often enough
# to see into the pauses of speech.
_POOLED_RATE = 25
# For speed, each block of 1/300 s is reduced to a few polynomial coefficients, which hold the low
# harmonics. A hop of either mains is a whole number of blocks, and one reduction serves both up to
# this frequency. With more coefficients than this for each sample, it saves nothing.
_BLOCKS_A_SECOND, _FEWEST_BLOCKS, _USUAL_HERTZ, _MOST_COEFFICIENTS = 300, 8, 1340, 0.6
# What a frame holds less than this share of is not fitted, such as a cosine at Nyquist.
_LEAST_EIGENVALUE = 5e-3
# A frame is used if this share of its samples is present.
_PRESENT_SHARE = 0.6


@dataclass(frozen=True)
class Segment:
    """The samples that hum is fitted to, with stand-ins where they are `missing`."""

    samples: Block
    missing: Mask | None
    # The samples' coefficients, by the shape of their reduction.
    reduced: dict[tuple[int, int], Block] = field(default_factory=dict)


class Harmonics(NamedTuple):
    comb: "Comb"
    # (channels, harmonics, frames), in single precision. The largest is about 1.
    values: Complexes
    # (channels, 1, pooled frames), and (channels, 1, 1).
    usable: Mask
    unit: Floats


@dataclass(frozen=True)
class Comb:
    """Half-overlapping Hann frames, each fitted with the harmonics of these `orders`.

    An amplitude c in harmonic k stands for Re(c·exp(2πi·k·frequency·t)), t from the frame's centre.
    That holds above Nyquist too.
    """

    rate: float
    frequency: float
    # In samples.
    hop: int
    block: int
    orders: tuple[int, ...] = (1,)

    @classmethod
    def around(cls, frequency: float, rate: float) -> "Comb":
        hop = rate * max(2 / folded(frequency, rate), 1 / _MOST_FRAME_RATE)
        block = max(1, round(rate / _BLOCKS_A_SECOND))
        if hop < _FEWEST_BLOCKS * block or cls(rate, frequency, 1, block)._shape == (1, 1):
            block = 1
        return cls(rate, frequency, round(hop / block) * block, block)

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop

    @property
    def pooling(self) -> int:
        return max(1, round(self.frame_rate / _POOLED_RATE))

    def centres(self, stop: int, start: int = 0) -> Floats:
        """Of those frames, in seconds."""
        return np.arange(start + 1, stop + 1) / self.frame_rate

    def analyse(self, segment: Segment) -> Harmonics:
        samples, shape = segment.samples, self._shape
        if shape not in segment.reduced:
            segment.reduced[shape] = _reduce(samples, shape)
        hops = whole_blocks(segment.reduced[shape], self.hop // shape[0] * shape[1])
        first, second = np.split(hops @ _least_squares(self, samples.dtype), 2, axis=2)
        parts = first[:, :-1] + second[:, 1:]
        unit = np.abs(parts).max(axis=(1, 2), keepdims=True)
        # A constant channel leaves only rounding errors, which are as steady as any hum.
        rounding = 64 * np.finfo(unit.dtype).eps * np.abs(samples[:, :1, None])
        parts /= np.where(unit > rounding, unit, np.inf)
        usable = np.ones(parts.shape[:2], bool)
        if segment.missing is not None:
            present = 1 - whole_blocks(segment.missing[:, : samples.shape[1]], self.hop).mean(2)
            usable = present[:, 1:] + present[:, :-1] >= 2 * _PRESENT_SHARE
        values = parts.astype(np.float32, copy=False).view(np.complex64).mT.copy()
        return Harmonics(self, values, usable[:, None, :: self.pooling], unit)

    def synthesise(self, values: Complexes, unit: Floats) -> Block:
        """Each hop from the four frames around it, so the values start at frame −2."""
        fours = frames_of(values, 4, 1).transpose(0, 2, 3, 1).copy().view(np.float32)
        hops = np.multiply(fours.reshape(*fours.shape[:2], -1), unit, dtype=unit.dtype)
        hops = hops @ _cubics(self)
        if (shape := self._shape) != (1, 1):
            hops = hops.reshape(-1, shape[1]) @ _polynomials(*shape, hops.dtype).T
        return hops.reshape(len(values), -1)

    @property
    def _shape(self) -> tuple[int, int]:
        """A block's samples, and the polynomials that hold the harmonics to about 75 dB."""
        highest = max(self.orders[-1] * self.frequency, _USUAL_HERTZ)
        turn = math.pi * highest * self.block / self.rate
        # A sinusoid's coefficients are Bessel's J_n(turn), which die out past this n.
        count = round(turn + 3.3 * turn ** (1 / 3) + 2)
        return (self.block, count) if count <= _MOST_COEFFICIENTS * self.block else (1, 1)

    def _sinusoids(self, hops: int) -> Floats:
        """Rows of cos and −sin in turn, over so many hops about a frame's centre."""
        times = (np.arange(hops * self.hop) + 0.5 - hops * self.hop / 2) / self.rate
        turns = phasors(self.orders, 2 * np.pi * self.frequency * times)
        return np.stack([turns.real, -turns.imag], axis=1).reshape(-1, len(times))


def folded(frequency: Any, rate: float) -> Any:
    """Where sampling puts it, between 0 and Nyquist."""
    return abs((frequency + rate / 2) % rate - rate / 2)


def phasors(orders: Sequence[int], phase: Floats) -> Complexes:
    """exp(i·k·phase) as (orders, times), by powers, which cost far less than sines."""
    powers = np.empty((orders[-1], len(phase)), np.complex64)
    # Whole turns go first, so that the quick sines of single precision are exact enough.
    angle = (phase - 2 * np.pi * np.rint(phase / (2 * np.pi))).astype(np.float32)
    powers[0].real, powers[0].imag = np.cos(angle), np.sin(angle)
    for order in range(1, len(powers)):
        np.multiply(powers[order - 1], powers[0], out=powers[order])
    return powers[np.array(orders) - 1]


def _reduce(rows: Floats, shape: tuple[int, int]) -> Floats:
    if shape == (1, 1):
        return rows
    return (whole_blocks(rows, shape[0]) @ _polynomials(*shape, rows.dtype)).reshape(len(rows), -1)


@lru_cache(maxsize=8)
def _polynomials(length: int, count: int, dtype: np.dtype[Any]) -> Floats:
    """Orthonormal columns."""
    chebyshev = np.cos(np.outer(np.arccos(np.linspace(-1, 1, length)), np.arange(count)))
    return np.linalg.qr(chebyshev)[0].astype(dtype)


@lru_cache(maxsize=16)
def _least_squares(comb: Comb, dtype: np.dtype[Any]) -> Floats:
    """Fits a frame. Its rows are for a hop, and its columns for the first half and the second."""
    slope = np.linspace(-2, 2, 2 * comb.hop)
    # An offset and a slope are fitted too, so that a wandering baseline leaks into no harmonic.
    design = np.vstack([comb._sinusoids(2), slope**0, slope])
    weighted = _reduce(design * sine_window(len(slope)) ** 2, comb._shape)
    gram = weighted @ _reduce(design, comb._shape).T
    rows = np.linalg.pinv(gram, _LEAST_EIGENVALUE, hermitian=True)[:-2] @ weighted
    return np.vstack(np.hsplit(rows, 2)).T.astype(dtype, order="C")


@lru_cache(maxsize=4)
def _cubics(comb: Comb) -> Floats:
    """A hop of the sinusoids of each of the four frames around it, under Lagrange's weights."""
    powers = np.vander((np.arange(comb.hop) + 0.5) / comb.hop, 4)
    weights = np.linalg.solve(np.vander([-1, 0, 1, 2]).T, powers.T).astype(np.float32)
    sinusoids = np.stack(np.hsplit(comb._sinusoids(4), 4)[::-1])
    return _reduce((weights[:, None] * sinusoids).reshape(-1, comb.hop), comb._shape)
