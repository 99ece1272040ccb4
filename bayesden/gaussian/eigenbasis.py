"""A signal in noise, x = s + w, where one orthogonal basis makes both covariances diagonal."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError
from bayesden.gaussian.covariance import (
    PRINTING_ERROR,
    checked_covariance,
    indefinite,
    one_each,
    real_array,
)
from bayesden.gaussian.shrinkage import expected_error, wiener_gain

# The eigenvectors of R_ss + c·R_ww serve both, unless c makes two sums equal. This c is no ratio
# of the round numbers that people choose.
BLEND = np.euler_gamma


class Shrunk(NamedTuple):
    signal: Floats  # the posterior mean ŝ, shaped like the samples
    basis: Floats  # U, a vector in each column
    gain: Floats  # for each vector
    posterior_variance: Floats  # of each vector's coefficient


def shrink(
    samples: ArrayLike,
    signal: ArrayLike,
    noise: ArrayLike,
    *,
    basis: ArrayLike | None = None,
    mean: ArrayLike = 0.0,
) -> Shrunk:
    """ŝ = μ + U·diag(λˢ / (λˢ + λʷ))·Uᵀ(x − μ), for x of shape (frames,) or (frames, channels).

    `signal` and `noise` are R_ss and R_ww: each a matrix, or one variance if it is white. U is
    then their shared eigenbasis. With `basis` as U, each may also be its variances λ in that basis.
    """
    x = real_array(samples, "samples")
    if x.ndim not in (1, 2) or not x.size or not np.isfinite(x).all():
        problem = f"samples of shape {x.shape} are empty, not finite or not one or two axes"
        raise BayesdenError(problem, "give finite (frames,) or (frames, channels)")
    size = len(x)
    given = {"signal": real_array(signal, "signal"), "noise": real_array(noise, "noise")}
    for what, values in given.items():
        if values.ndim > 1:
            given[what] = checked_covariance(values, size, what, "frame")
        elif basis is None and values.size > 1:
            raise BayesdenError(f"{what} lists variances but no basis", "add basis=, or a matrix")
    vectors = _shared_basis(size, *given.values()) if basis is None else _orthogonal(basis, size)
    variances = [_variances(values, vectors, what) for what, values in given.items()]
    gain = wiener_gain(variances[0], variances[1])
    offset = one_each(mean, size, "mean", "frame")
    estimate = ((x.T - offset) @ vectors * gain) @ vectors.T + offset
    return Shrunk(estimate.T, vectors, gain, expected_error(gain, *variances))


def _shared_basis(size: int, signal: Floats, noise: Floats) -> Floats:
    blend = np.zeros((size, size))
    for matrix, weight in (signal, 1), (noise, BLEND):
        if matrix.ndim == 2 and matrix.any():
            blend += weight * matrix / np.abs(matrix).max()
    return np.linalg.eigh(blend).eigenvectors[:, ::-1]


def _orthogonal(basis: ArrayLike, size: int) -> Floats:
    vectors = real_array(basis, "basis")
    square = vectors.shape == (size, size)
    if not (square and np.allclose(vectors.T @ vectors, np.eye(size), atol=PRINTING_ERROR)):
        raise BayesdenError(
            f"basis, of shape {vectors.shape}, is not an orthogonal {size} × {size} matrix",
            "give one unit vector a column, each at right angles to the others",
        )
    return vectors


def _variances(values: Floats, vectors: Floats, what: str) -> Floats:
    if values.ndim < 2:
        if not (np.isfinite(values) & (values >= 0)).all():
            raise BayesdenError(f"{what} has a negative or non-finite variance", "give 0 or more")
        return one_each(values, len(vectors), what, "basis vector")
    turned = vectors.T @ values @ vectors
    variances = turned.diagonal()
    largest = np.abs(turned).max()
    if np.abs(turned - np.diag(variances)).max() > PRINTING_ERROR * largest:
        raise BayesdenError(
            f"the {what} covariance is not diagonal in a basis that it shares with the other",
            "use fit(None, samples, basis='identity', prior_cov=..., noise_cov=...)",
        )
    if variances.min() < -PRINTING_ERROR * largest:
        raise indefinite(what)
    # Where both covariances are singular, rounding error must not set the gain.
    return np.where(variances > len(values) * np.finfo(float).eps * largest, variances, 0)
