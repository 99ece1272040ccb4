"""A signal's low frequencies, held in a few numbers for each short cell of samples.

Within a cell a low sinusoid is all but a polynomial, which its values at a few nodes fix. So one
matrix product turns values at the nodes into samples, and its transpose turns samples into sums
that have the same inner product with any such sinusoid. Unlike a filter it has no delay, no droop
and no overlap between cells.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bayesden.arrays import Block, Floats

# Two periods of either mains are a whole number of cells.
_CELLS_PER_SECOND = 300
# With more nodes than this for each sample, the samples themselves are cheaper.
_MOST_NODE_SHARE = 0.6


@dataclass(frozen=True)
class Cells:
    """Runs of `length` samples with `nodes` each. If those are equal, the nodes are the samples."""

    rate: float
    length: int
    nodes: int

    @classmethod
    def keeping(cls, highest: float, rate: float) -> "Cells":
        """As `reaching`, with single samples for cells where longer ones would save nothing."""
        cells = cls(rate, max(1, round(rate / _CELLS_PER_SECOND)), 1).reaching(highest)
        return cells if cells.nodes < cells.length else cls(rate, 1, 1)

    def reaching(self, highest: float) -> "Cells":
        """With enough nodes to hold sinusoids up to `highest` Hz to about 75 dB."""
        turn = math.pi * highest * self.length / self.rate
        # A sinusoid's Chebyshev coefficients are Bessel's J_n(turn), which die out past this n.
        nodes = round(turn + 3.3 * turn ** (1 / 3) + 2)
        is_cheaper = nodes <= _MOST_NODE_SHARE * self.length
        return Cells(self.rate, self.length, nodes if is_cheaper else self.length)

    def size(self, frames: int) -> int:
        """The nodes in the cells that cover so many samples."""
        return -(-frames // self.length) * self.nodes

    def times(self, frames: int) -> Floats:
        """Of those nodes, in samples."""
        return np.add.outer(np.arange(0, frames, self.length), _places(self)).ravel()

    def condense(self, samples: Block) -> Block:
        """The sums for each node of the whole cells."""
        whole = samples[:, : samples.shape[1] // self.length * self.length]
        if self.nodes == self.length:
            return whole
        sums = whole.reshape(len(whole), -1, self.length) @ _lagrange(self, samples.dtype).T
        return sums.reshape(len(whole), -1)

    def expand(self, values: Block) -> Block:
        """The samples of a low signal, from its values at the nodes."""
        if self.nodes == self.length:
            return values.copy()
        samples = values.reshape(len(values), -1, self.nodes) @ _lagrange(self, values.dtype)
        return samples.reshape(len(values), -1)

    def sums_of(self, values: Floats) -> Floats:
        """`condense(expand(values))`, without the samples between."""
        if self.nodes == self.length:
            return values
        lagrange = _lagrange(self, values.dtype)
        return (values.reshape(-1, self.nodes) @ (lagrange @ lagrange.T)).reshape(values.shape)


def _places(cells: Cells) -> Floats:
    if cells.nodes == cells.length:
        return np.arange(cells.length, dtype=float)
    angles = np.pi * (np.arange(cells.nodes) + 0.5) / cells.nodes
    return (1 - np.cos(angles)) * (cells.length - 1) / 2


@lru_cache(maxsize=8)
def _lagrange(cells: Cells, dtype: np.dtype[Any]) -> Floats:
    """(nodes, length): the polynomial that is 1 at each of Chebyshev's nodes and 0 at the rest."""

    def chebyshev(places: Floats) -> Floats:
        angles = np.arccos(1 - 2 * places / (cells.length - 1))
        return np.cos(np.outer(np.arange(cells.nodes), angles))

    everywhere = chebyshev(np.arange(cells.length, dtype=float))
    return np.linalg.solve(chebyshev(_places(cells)), everywhere).astype(dtype)
