"""Between samples and the slowly turning complex amplitudes of a frequency's harmonics."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bayesden.arrays import Block, Complexes, Floats, Integers

# A sinusoid that is off its tooth leaks up to this share of its amplitude into the next ones.
LEAKAGE = 0.01
# A harmonic this close to Nyquist, in Hz, cannot be told from its mirror image.
_NYQUIST_MARGIN = 1.5
# Bounds the design matrix at the rates of oscilloscopes, at the cost of the higher harmonics.
_MOST_ENTRIES = 1 << 20


@dataclass(frozen=True)
class Comb:
    """Half-overlapping Hann frames of about four periods, each fitted with the harmonics.

    An amplitude c in harmonic k stands for Re(c·exp(2πi·k·frequency·t)), t from the first sample.
    """

    rate: float
    frequency: float
    hop: int

    @classmethod
    def for_mains(cls, mains: float, rate: float) -> "Comb":
        return cls(rate, mains, round(2 * rate / mains))

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop

    def orders(self, most: int) -> Integers:
        """1, 2, …: the harmonics that can be fitted."""
        below_nyquist = int((self.rate / 2 - _NYQUIST_MARGIN) / self.frequency)
        return np.arange(1, 1 + min(most, below_nyquist, max(1, _MOST_ENTRIES // (2 * self.hop))))

    def analyse(self, samples: Block, most: int) -> Complexes:
        """(channels, harmonics, frames)."""
        orders = self.orders(most)
        hops = samples[:, : samples.shape[1] // self.hop * self.hop]
        hops = hops.reshape(len(samples), -1, self.hop)
        halves = hops @ _projector(self, len(orders)).astype(samples.dtype)
        parts = halves[:, :-1, : 2 * len(orders)] + halves[:, 1:, 2 * len(orders) :]
        local = parts.astype(float).view(complex).transpose(0, 2, 1)
        return local * self._turns(orders, np.arange(local.shape[2]) * self.hop).conj()

    def response(self, offsets: Floats) -> Floats:
        """What `analyse` keeps of a sinusoid that lies `offsets` Hz from its harmonic."""
        bins = 2 * offsets / self.frame_rate
        return np.sinc(bins) + (np.sinc(bins - 1) + np.sinc(bins + 1)) / 2

    def synthesise(self, amplitudes: Complexes, orders: Integers, like: Block) -> Block:
        """Interpolates by cubics. `amplitudes` has two more frames before and three after."""
        channels, _, frames = amplitudes.shape
        turns = self._turns(orders, np.arange(frames - 3) * self.hop)
        local = np.stack([amplitudes[..., at : at + frames - 3] * turns for at in range(4)], axis=1)
        parts = np.ascontiguousarray(local.transpose(0, 3, 1, 2)).view(float).astype(like.dtype)
        u = (np.arange(self.hop) + 0.5) / self.hop
        lagrange = np.stack([
            -u * (u - 1) * (u - 2) / 6,
            (u + 1) * (u - 1) * (u - 2) / 2,
            -(u + 1) * u * (u - 2) / 2,
            (u + 1) * u * (u - 1) / 6,
        ])  # fmt: skip
        shapes = lagrange[:, None] * self.sinusoids(orders, self.hop)
        hops = parts.reshape(channels, frames - 3, -1) @ shapes.reshape(-1, self.hop).astype(
            like.dtype
        )
        return hops.reshape(channels, -1)[:, : like.shape[1]]

    def _turns(self, orders: Integers, times: Integers) -> Complexes:
        return rotations(orders, 2 * np.pi * self.frequency / self.rate * times)

    def sinusoids(self, orders: Integers, length: int) -> Floats:
        """Rows of cos and −sin in turn, which an amplitude's real and imaginary parts multiply."""
        turns = self._turns(orders, np.arange(length))
        return np.stack([turns.real, -turns.imag], axis=1).reshape(-1, length)


def rotations(orders: Integers, phase: Floats) -> Complexes:
    """exp(i·k·phase) as (orders, times), by powers, which cost far less than sines."""
    powers = np.broadcast_to(np.exp(1j * phase), (orders[-1], len(phase))).cumprod(axis=0)
    return powers[orders - 1]


@lru_cache(maxsize=4)
def _projector(comb: Comb, count: int) -> Floats:
    """Weighted least squares for a frame, as (hop, first half's columns and second half's)."""
    length = 2 * comb.hop
    time = (np.arange(length) + 0.5) / length
    # An offset and a slope are fitted too, so that a wandering baseline leaks into no harmonic.
    design = np.vstack([comb.sinusoids(np.arange(1, count + 1), length), time**0, time - 0.5])
    weighted = design * np.sin(np.pi * time) ** 2
    rows = np.linalg.inv(weighted @ design.T)[:-2] @ weighted
    return np.hstack([rows[:, : comb.hop].T, rows[:, comb.hop :].T])
