"""Checking the arrays that users give, and taking a covariance's square root."""

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError

# As a correlation: what printing a valid matrix to six digits can do to it.
PRINTING_ERROR = 1e-5


def real_array(values: ArrayLike, what: str) -> Floats:
    """As float64, with NaN for masked values."""
    try:
        if not np.iscomplexobj(values):
            return np.asarray(np.ma.asarray(values, float, order="K").filled(np.nan))
    except (TypeError, ValueError):
        pass
    raise BayesdenError(f"{what} is not an array of real numbers", "convert it to floats")


def one_each(values: ArrayLike, size: int, what: str, each: str) -> Floats:
    """`size` numbers, from that many or from one for all."""
    numbers = real_array(values, what)
    if numbers.ndim > 1 or numbers.size not in (1, size):
        raise BayesdenError(
            f"{what} has {' × '.join(map(str, numbers.shape))} numbers, but needs {size}",
            f"give one for all, or one for each {each}",
        )
    return np.broadcast_to(numbers, size)


def checked_covariance(values: ArrayLike, size: int, what: str, each: str) -> Floats:
    """A symmetric `size` × `size` matrix. Factoring it shows whether it is also definite."""
    matrix = np.atleast_2d(real_array(values, what))
    if matrix.shape != (size, size):
        raise BayesdenError(
            f"{what} is {' × '.join(map(str, matrix.shape))}, but must be {size} × {size}",
            f"give one row and one column for each {each}",
        )
    if not np.isfinite(matrix).all():
        raise BayesdenError(f"{what} has a missing or infinite entry", "give finite numbers")
    if (matrix.diagonal() < 0).any():
        raise indefinite(what, f"the variance {matrix.diagonal().min():g} on its diagonal")
    sd = np.sqrt(matrix.diagonal())
    uneven = np.argwhere(np.abs(matrix - matrix.T) > PRINTING_ERROR * np.outer(sd, sd))
    if uneven.size:
        row, column = uneven[0]
        raise BayesdenError(
            f"{what} is not symmetric: row {row + 1}, column {column + 1} is "
            f"{matrix[row, column]:g}, but row {column + 1}, column {row + 1} is "
            f"{matrix[column, row]:g}",
            "make the two equal",
        )
    return (matrix + matrix.T) / 2


def covariance_root(matrix: Floats, what: str) -> Floats:
    """L with L·Lᵀ = `matrix`, and as many columns as its rank.

    It works on the correlations, so that no coefficient's units can hide another's variance.
    """
    sd = np.sqrt(matrix.diagonal())
    unit = np.where(sd > 0, sd, 1)
    values, vectors = np.linalg.eigh(matrix / np.outer(unit, unit))
    if values[0] < -PRINTING_ERROR or matrix[sd == 0].any():
        raise indefinite(what)
    kept = values > len(values) * np.finfo(float).eps * values[-1]
    return sd[:, None] * vectors[:, kept] * np.sqrt(values[kept])


def indefinite(what: str, evidence: str = "a negative eigenvalue") -> BayesdenError:
    return BayesdenError(
        f"{what} is not positive semidefinite: it has {evidence}",
        "check that no variance is negative and that the covariances are not too large for them",
    )
