"""How the noise of different rows is related: R_w = σ²·C, where C's diagonal has mean 1."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesden.arrays import Floats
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
        """L⁻¹·A, where C = L·Lᵀ, in blocks. `rows` gives any rows of A, which is `width` wide."""
        return map(rows, row_blocks(self.count, width))

    def coloured(self, matrix: Floats) -> Floats:
        """Lᵀ·A, whose Gram matrix is Aᵀ·C·A."""
        return matrix


class Autoregressive(White):
    """C[i, j] = sᵢ·sⱼ·ρ^(the steps from row i to row j), for rows with the `scales` s."""

    def __init__(self, rho: float, steps: Floats, scales: Floats) -> None:
        super().__init__(len(scales))
        self._scales = scales[:, None]
        self._carried = np.zeros(self.count)
        self._carried[1:] = rho**steps
        self._fresh = np.sqrt((1 - self._carried) * (1 + self._carried))
        self.log_determinant = 2 * float(np.log(self._fresh * scales).sum())

    def whitened(self, rows: Rows, width: int) -> Iterator[Floats]:
        last = np.zeros(width)
        for part in row_blocks(self.count, width):
            block = rows(part) / self._scales[part]
            before = np.empty_like(block)
            before[0], before[1:], last = last, block[:-1], block[-1]
            yield (block - self._carried[part, None] * before) / self._fresh[part, None]

    def coloured(self, matrix: Floats) -> Floats:
        from scipy.linalg import solve_banded

        bands, scaled = np.stack((-self._carried, np.ones(self.count))), matrix * self._scales
        return self._fresh[:, None] * solve_banded((0, 1), bands, scaled, check_finite=False)


class Dense(White):
    """Any positive definite C."""

    def __init__(self, correlation: Floats, what: str) -> None:
        super().__init__(len(correlation))
        try:
            self._root = np.linalg.cholesky(correlation)
        except np.linalg.LinAlgError:
            covariance_root(correlation, what)  # Raises if it is worse than singular.
            raise _singular(what) from None
        if (self._root.diagonal() ** 2 < SINGULAR * correlation.diagonal()).any():
            raise _singular(what)
        self.log_determinant = 2 * float(np.log(self._root.diagonal()).sum())

    def whitened(self, rows: Rows, width: int) -> Iterator[Floats]:
        from scipy.linalg import solve_triangular

        yield solve_triangular(self._root, rows(slice(None)), lower=True, check_finite=False)

    def coloured(self, matrix: Floats) -> Floats:
        return self._root.T @ matrix


def _singular(what: str) -> BayesdenError:
    return BayesdenError(
        f"{what} is singular, not positive definite: it leaves a combination of rows without noise",
        "add the variance of the readings' rounding to its diagonal",
    )
