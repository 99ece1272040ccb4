"""What the bases share: ways to cut a series into coefficients that are shrunk one by one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesden.arrays import Floats
from bayesden.gaussian.shrinkage import wiener_gain


@dataclass(frozen=True)
class Shrunk:
    """An estimate for each copy, and what was done to the data's own coefficients."""

    signal: Floats
    # (series, bins): the mean gain over time, on the report's bins.
    gain: Floats
    # (series, samples) or (series, 1): the share of the noise that the gains let through.
    passed: Floats


class Basis(Protocol):
    """Made from `copies` as (copies, series, samples): the data first, then perturbed copies of it
    that go through the same steps. Nothing is transformed until it is needed.
    """

    @property
    def pilots(self) -> Sequence[Callable[[], Floats]]:
        """Estimates that learn σ_k² from the noisy coefficients."""

    def shrink(self, pilot: Floats, bins: int) -> Shrunk:
        """With σ_k² from a pilot estimate of the signal."""


class IdentityBasis:
    """Changes nothing. It wins where bridged gaps would mislead every transform."""

    pilots: tuple[Callable[[], Floats], ...] = ()

    def __init__(self, copies: Floats) -> None:
        self._copies = copies

    def shrink(self, pilot: Floats, bins: int) -> Shrunk:
        series = self._copies.shape[1]
        return Shrunk(self._copies, np.ones((series, bins)), np.ones((series, 1), pilot.dtype))


def count_significant(ratios: Floats, begins: float, does: float, by_chance: float) -> Floats:
    """In each row of energies over the noise, each counting from 0 at `begins` to 1 at `does`.

    Noise alone, clipped to that range, has the mean `by_chance`.
    """
    excess = ratios.clip(begins, does).sum(axis=1, dtype=float) - by_chance * ratios.shape[1]
    return excess / (does - begins)


def sparse_gain(energies: Floats, threshold: Floats) -> Floats:
    """0 up to the threshold, then quickly 1: a coefficient is either noise or mostly signal."""
    ratios = energies / threshold
    np.clip(ratios, 1, 1e9, out=ratios)
    ratios *= ratios
    ratios -= 1
    return wiener_gain(ratios, 1.0)


def resampled(gains: Floats, bins: int) -> Floats:
    """(series, bins) from 0 to Nyquist: between coarser gains, or the mean of finer ones."""
    places = np.linspace(0, gains.shape[1] - 1, bins)
    if gains.shape[1] <= bins:
        below = places.astype(int).clip(max=gains.shape[1] - 2)
        return gains[:, below] + np.diff(gains)[:, below] * (places - below)
    starts = np.append(0, np.ceil((places[1:] + places[:-1]) / 2).astype(int))
    return np.add.reduceat(gains, starts, axis=1) / np.diff(starts, append=gains.shape[1])
