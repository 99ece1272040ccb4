import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesden import BayesdenError, shrink
from tests.gaussian.dense import posterior_by_conditioning, random_covariance


@pytest.fixture
def basis(rng):
    return np.linalg.qr(rng.normal(size=(6, 6))).Q


@pytest.mark.parametrize("rank", [2, 12])
def test_white_noise_is_shrinkage_in_the_signals_eigenbasis(rng, rank):
    signal, x, mean = random_covariance(rng, 6, rank), rng.normal(size=6), rng.normal(size=6)
    expected, covariance = posterior_by_conditioning(np.eye(6), x, mean, signal, 0.3 * np.eye(6))
    result = shrink(x, signal, 0.3, mean=mean)
    assert_allclose(result.signal, expected, atol=1e-12)
    rebuilt = result.basis * result.posterior_variance @ result.basis.T
    assert_allclose(rebuilt, covariance, atol=1e-12)


def test_a_shared_basis_is_given_or_found_despite_repeated_variances(rng, basis):
    signal, noise = np.array([4, 4, 4, 1, 0, 0.0]), np.array([1, 2, 2, 2, 3, 1.0])
    matrices = [basis * variances @ basis.T for variances in (signal, noise)]
    x = rng.normal(size=(6, 2))
    expected = matrices[0] @ np.linalg.solve(sum(matrices), x)
    assert_allclose(shrink(x, *matrices).signal, expected, atol=1e-12)
    given = shrink(x, signal, noise, basis=basis)
    assert_allclose(given.signal, expected, atol=1e-12)
    assert_allclose(given.gain, signal / (signal + noise))


@pytest.mark.parametrize(
    ("signal", "noise", "basis", "cause"),
    [
        ([[2, 1], [1, 2]], [[1, 0], [0, 3]], None, "not diagonal"),
        ([[1, 2], [2, 1]], 1, None, "not positive semidefinite"),
        ([[1, 0.5], [0, 1]], 1, None, "not symmetric"),
        (np.eye(3), 1, None, "must be 2 × 2"),
        ([1, 2], 1, None, "no basis"),
        ([1, 2], 1, [[1, 1], [0, 1]], "not an orthogonal"),
        (1, -1, None, "negative"),
    ],
)
def test_bad_covariances_are_named(signal, noise, basis, cause):
    with pytest.raises(BayesdenError, match=cause):
        shrink([1, 2], signal, noise, basis=basis)
