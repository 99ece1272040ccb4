"""How the noise of different rows is related: R_w = σ²·C, where C's diagonal has mean 1."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError
from bayesden.gaussian.covariance import covariance_root

BLOCK_VALUES = 1 << 17  # a block of rows this large stays in the processor's cache
BLOCK_SHAPE = 8  # rows per column at least, so that merging a block costs little beside its work
# Of a row's noise variance: if the rows before it explain all but this, only rounding is left.
SINGULAR = 1e-14

Rows = Callable[[slice], Floats]


def row_blocks(count: int, width: int) -> Iterator[slice]:
    step = max(BLOCK_VALUES // width, BLOCK_SHAPE * width)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def gram(blocks: Iterable[Floats]) -> Floats:
    """AᵀA, from blocks of A's rows."""
    return np.asarray(sum(block.T @ block for block in blocks))


def steps_between(times: Floats) -> Floats:
    """From each time to the next, in whole usual steps and at least one."""
    gaps = np.abs(np.diff(times))
    return np.maximum(np.rint(gaps / np.median(gaps[gaps > 0] if gaps.any() else 1)), 1)


class White:
    """C = I. The other kinds of noise are turned into this one."""

    log_determinant = 0.0

    def __init__(self, count: int) -> None:
        self.count = count

    def whitened(self, rows: Rows, width: int) -> Iterator[Floats]:
        """Blocks whose Gram matrix is Aᵀ·C⁻¹·A. `rows` gives any rows of A, `width` wide."""
        return map(rows, row_blocks(self.count, width))

    def coloured(self, matrix: Floats) -> Floats:
        """Rows whose Gram matrix is Aᵀ·C·A."""
        return matrix


class Autoregressive(White):
    """C[i, j] = sᵢ·sⱼ·ρ^(the steps from row i to row j), for rows with the `scales` s."""

    def __init__(self, rho: float, steps: Floats, scales: Floats) -> None:
        super().__init__(len(scales))
        self._scales = scales
        self._carried = np.append(0, rho**steps)[: self.count]
        self._fresh = np.sqrt((1 - self._carried) * (1 + self._carried))
        self.log_determinant = 2 * float(np.log(self._fresh * scales).sum())

    def whitened(self, rows: Rows, width: int) -> Iterator[Floats]:
        last = np.zeros(width)
        for part in row_blocks(self.count, width):
            block = rows(part) * (1 / self._scales[part, None])
            before = np.empty_like(block)
            before[0], before[1:], last = last, block[:-1], block[-1].copy()
            before *= self._carried[part, None]
            block -= before
            block *= 1 / self._fresh[part, None]
            yield block

    def coloured(self, matrix: Floats) -> Floats:
        from scipy.linalg import solve_banded

        bands = np.stack((-self._carried, np.ones(self.count)))
        return self._fresh[:, None] * solve_banded((0, 1), bands, matrix * self._scales[:, None])


class Groups:
    """Runs of rows that share a time."""

    def __init__(self, times: Floats) -> None:
        self._edges: Integers = np.flatnonzero(np.diff(times, prepend=np.nan, append=np.nan))
        self.sizes, self.times = np.diff(self._edges), times[self._edges[:-1]]

    def split(self, rows: Rows, part: slice) -> tuple[Floats, Floats]:
        """For a `part` of the runs: each one's mean, and each row's deviation from it."""
        edges, sizes = self._edges[part.start : part.stop + 1], self.sizes[part]
        block = rows(slice(edges[0], edges[-1]))
        means = np.add.reduceat(block, edges[:-1] - edges[0]) / sizes[:, None]
        return means, block - np.repeat(means, sizes, axis=0)

    def deviations(self, rows: Rows, width: int) -> Iterator[Floats]:
        return (self.split(rows, part)[1] for part in row_blocks(len(self.sizes), width))


class Grouped(White):
    """The groups' means have the noise `between`. Rows scatter about them with the sd `within`."""

    def __init__(self, groups: Groups, between: White, within: float) -> None:
        super().__init__(int(groups.sizes.sum()))
        self._groups, self._between, self._within = groups, between, within
        scatter = 2 * (self.count - between.count) * np.log(within)
        self.log_determinant = between.log_determinant + np.log(groups.sizes).sum() + scatter

    def whitened(self, rows: Rows, width: int) -> Iterator[Floats]:
        yield from self._between.whitened(lambda part: self._groups.split(rows, part)[0], width)
        yield from (block / self._within for block in self._groups.deviations(rows, width))

    def coloured(self, matrix: Floats) -> Floats:
        means, deviations = self._groups.split(matrix.__getitem__, slice(0, self._between.count))
        sums = self._groups.sizes[:, None] * means
        return np.vstack((self._between.coloured(sums), self._within * deviations))


class Dense(White):
    """Any positive definite C."""

    def __init__(self, correlation: Floats, what: str) -> None:
        from scipy.linalg.lapack import dpotrf

        super().__init__(len(correlation))
        self._root, failed = dpotrf(correlation, lower=True)
        if failed or (self._root.diagonal() ** 2 < SINGULAR * correlation.diagonal()).any():
            covariance_root(correlation, what)  # Raises if it is worse than singular.
            raise BayesdenError(
                f"{what} is singular, not positive definite: a combination of rows has no noise",
                "add the variance of the readings' rounding to its diagonal",
            )
        self.log_determinant = 2 * float(np.log(self._root.diagonal()).sum())

    def whitened(self, rows: Rows, width: int) -> Iterator[Floats]:
        from scipy.linalg import solve_triangular

        yield solve_triangular(self._root, rows(slice(None)), lower=True, check_finite=False)

    def coloured(self, matrix: Floats) -> Floats:
        return self._root.T @ matrix
