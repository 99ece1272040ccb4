"""Between samples and the slowly turning complex amplitudes of a frequency's harmonics."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from bayesden.arrays import Block, Complexes, Floats, Integers, Mask

# A sinusoid that is off its harmonic leaks up to this share of its amplitude into the next ones.
LEAKAGE = 0.01
# `synthesise` interpolates by cubics, and so needs this many more frames before and after.
MARGINS = (2, 3)
# A hop is two periods, or as long as it takes to stay under this many frames a second.
_MOST_FRAME_RATE = 800
# Over 1/300 s a low harmonic is all but a polynomial, so a few coefficients stand for the samples
# in every product. A hop of either mains is a whole number of these blocks.
_BLOCKS_A_SECOND, _FEWEST_BLOCKS = 300, 8
# One set of coefficients serves the usual harmonics of both mains, up to this frequency.
_USUAL_HERTZ = 1340
# With more coefficients than this for each sample, the samples themselves are cheaper.
_MOST_COEFFICIENTS = 0.6
# What a frame holds less than this share of is not fitted, such as a sine at Nyquist.
_LEAST_EIGENVALUE = 5e-3
# A frame is used if this share of its samples is present.
_PRESENT_SHARE = 0.6


@dataclass(frozen=True)
class Segment:
    """The samples that hum is fitted to, with stand-ins where they are `missing`."""

    samples: Block
    missing: Mask | None
    _projections: dict[tuple[int, int], Block] = field(default_factory=dict)

    def projected(self, shape: tuple[int, int]) -> Block:
        if shape not in self._projections:
            self._projections[shape] = _project(self.samples, shape)
        return self._projections[shape]

    def usable(self, hop: int) -> Mask:
        """(channels, frames), for half-overlapping frames."""
        channels, hops = len(self.samples), self.samples.shape[1] // hop
        if self.missing is None:
            return np.ones((channels, hops - 1), bool)
        shares = 1 - self.missing[:, : hops * hop].reshape(channels, hops, hop).mean(axis=2)
        return shares[:, 1:] + shares[:, :-1] >= 2 * _PRESENT_SHARE


def folded(frequency: Any, rate: float) -> Any:
    """Where sampling puts it, between 0 and Nyquist."""
    return abs((frequency + rate / 2) % rate - rate / 2)


@dataclass(frozen=True)
class Comb:
    """Half-overlapping Hann frames, each fitted with the harmonics of these `orders`.

    An amplitude c in harmonic k stands for Re(c·exp(2πi·k·frequency·t)), t from the first sample.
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

    def analyse(self, segment: Segment) -> tuple[Complexes, Floats]:
        """(channels, harmonics, frames) in single precision, and each channel's unit for them.

        The unit brings the largest amplitude to about 1.
        """
        values = segment.projected(self._shape)
        size, count = self.hop // self._shape[0] * self._shape[1], 2 * len(self.orders)
        hops = values[:, : values.shape[1] // size * size].reshape(len(values), -1, size)
        halves = hops @ _least_squares(self, values.dtype)
        parts = halves[:, :-1, :count] + halves[:, 1:, count:]
        unit = np.abs(parts).max(axis=(1, 2), keepdims=True)
        # A constant channel leaves only rounding errors, which are as steady as any hum.
        rounding = 64 * np.finfo(unit.dtype).eps * np.abs(segment.samples[:, :1, None])
        parts /= np.where(unit > rounding, unit, np.inf)
        local = parts.astype(np.float32, copy=False).view(np.complex64).mT
        return np.multiply(local, self._turns(-self.hop * np.arange(len(local.T))), order="C"), unit

    def response(self, offsets: Floats) -> Floats:
        """What `analyse` keeps of a sinusoid that lies `offsets` Hz from its harmonic."""
        bins = (2 * offsets / self.frame_rate).astype(np.float32)
        return np.sinc(bins) / (1 - bins**2)

    def synthesise(self, amplitudes: Complexes, hops: range) -> Block:
        """The samples of those hops, from (channels, harmonics, frames) with `MARGINS`."""
        turns = self._turns(self.hop * np.array(hops))
        local = np.empty((len(amplitudes), len(hops), 4, len(self.orders)), np.complex64)
        for at in range(4):
            local[:, :, at] = (amplitudes[..., hops.start + at : hops.stop + at] * turns).mT
        values = local.view(np.float32).reshape(-1, 8 * len(self.orders)) @ _cubics(self)
        if self._shape != (1, 1):
            values = values.reshape(-1, self._shape[1]) @ _polynomials(*self._shape, values.dtype).T
        return values.reshape(len(amplitudes), -1)

    @property
    def _shape(self) -> tuple[int, int]:
        """A block's samples, and the polynomials that hold the harmonics to about 75 dB."""
        turn = (
            math.pi * max(self.orders[-1] * self.frequency, _USUAL_HERTZ) * self.block / self.rate
        )
        # A sinusoid's coefficients are Bessel's J_n(turn), which die out past this n.
        count = round(turn + 3.3 * turn ** (1 / 3) + 2)
        return (self.block, count) if count <= _MOST_COEFFICIENTS * self.block else (1, 1)

    def _turns(self, times: Integers) -> Complexes:
        return rotations(self.orders, 2 * np.pi * self.frequency / self.rate * times)

    def _sinusoids(self, length: int) -> Floats:
        """Rows of cos and −sin in turn, which an amplitude's real and imaginary parts multiply."""
        turns = self._turns(np.arange(length))
        return np.stack([turns.real, -turns.imag], axis=1).reshape(-1, length)


def rotations(orders: tuple[int, ...], phase: Floats) -> Complexes:
    """exp(i·k·phase) as (orders, times), by powers, which cost far less than sines."""
    powers = np.empty((orders[-1], len(phase)), np.complex64)
    # Whole turns go first, so that the quick sines of single precision are exact enough.
    angle = (phase - 2 * np.pi * np.rint(phase / (2 * np.pi))).astype(np.float32)
    powers[0].real, powers[0].imag = np.cos(angle), np.sin(angle)
    for done in (1 << power for power in range((len(powers) - 1).bit_length())):
        higher = powers[done : 2 * done]
        np.multiply(powers[: len(higher)], powers[done - 1], out=higher)
    return powers if len(orders) == len(powers) else powers[np.array(orders) - 1]


def _project(rows: Floats, shape: tuple[int, int]) -> Floats:
    """The coefficients of each whole block."""
    if shape == (1, 1):
        return rows
    blocks = rows[:, : rows.shape[1] // shape[0] * shape[0]].reshape(len(rows), -1, shape[0])
    return (blocks @ _polynomials(*shape, rows.dtype)).reshape(len(rows), -1)


@lru_cache(maxsize=8)
def _polynomials(length: int, count: int, dtype: np.dtype[Any]) -> Floats:
    """Orthonormal columns."""
    chebyshev = np.cos(np.outer(np.arccos(np.linspace(-1, 1, length)), np.arange(count)))
    return np.linalg.qr(chebyshev)[0].astype(dtype)


@lru_cache(maxsize=16)
def _least_squares(comb: Comb, dtype: np.dtype[Any]) -> Floats:
    """Fits a frame. Its rows are for a hop, and its columns for the first half and the second."""
    place = (np.arange(2 * comb.hop) + 0.5) / (2 * comb.hop)
    # An offset and a slope are fitted too, so that a wandering baseline leaks into no harmonic.
    design = np.vstack([comb._sinusoids(len(place)), place**0, 4 * place - 2])
    weighted = _project(design * np.sin(np.pi * place) ** 2, comb._shape)
    gram = weighted @ _project(design, comb._shape).T
    rows = np.linalg.pinv(gram, _LEAST_EIGENVALUE, hermitian=True)[:-2] @ weighted
    return np.vstack(np.hsplit(rows, 2)).T.astype(dtype, order="C")


@lru_cache(maxsize=4)
def _cubics(comb: Comb) -> Floats:
    """A hop of each sinusoid, under the weight of each of the four frames around it."""
    powers = np.vander((np.arange(comb.hop) + 0.5) / comb.hop, 4)
    weights = np.linalg.solve(np.vander([-1, 0, 1, 2]).T, powers.T).astype(np.float32)
    return _project(
        (weights[:, None] * comb._sinusoids(comb.hop)).reshape(-1, comb.hop), comb._shape
    )
