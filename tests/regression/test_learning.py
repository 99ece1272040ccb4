"""EM for both variances, through `fit`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from bayesden import BayesdenError, fit
from bayesden.gaussian import em
from tests.gaussian import dense


@pytest.fixture
def data(rng):
    x = rng.normal(2, 1, size=(30, 5))
    return x, 40 + x @ rng.normal(size=5) + rng.normal(size=30)


@pytest.mark.parametrize("basis", ["linear", "constant", None])
def test_it_ends_where_the_printed_iteration_does(data, basis):
    x, y = data
    ones = np.ones((30, 1))
    design = {"linear": np.hstack((ones, x)), "constant": ones, None: x}[basis]
    shrunk = np.arange(design.shape[1]) >= (basis == "linear")
    prior = noise = 1.0
    for _ in range(500):
        prior, noise, mean = dense.em_step(design, y, prior, noise, shrunk)
    result = fit(x, y, basis=basis, method="em")
    assert (result.prior_variance, result.noise_variance) == approx((prior, noise), rel=1e-9)
    assert_allclose(result.mean, mean, rtol=1e-9)
    assert result.converged and not result.warnings


def test_the_evidence_is_that_of_the_contrasts(data):
    x, y = data
    result = fit(x, y, basis="linear", method="em", noise_ar=0.5)
    contrasts = np.linalg.svd(np.ones((1, 30))).Vh[1:]
    spread = result.prior_variance * x @ x.T + result.noise_variance * dense.ar1(0.5, 30)
    expected = dense.log_density(contrasts @ y, contrasts @ spread @ contrasts.T)
    assert result.log_evidence == approx(expected)


@pytest.mark.parametrize("scale", [1e-100, 1e4, 1e100])
def test_the_result_scales_with_the_response(data, scale):
    x, y = data
    plain, scaled = (fit(x, y * factor, basis="linear", method="em") for factor in (1, scale))
    assert_allclose(scaled.mean / scale, plain.mean)
    assert scaled.prior_variance / scale**2 == approx(plain.prior_variance)
    assert scaled.noise_variance / scale**2 == approx(plain.noise_variance)


def test_a_given_noise_variance_is_kept(data):
    x, y = data
    result = fit(x, y, method="em", noise_var=3)
    assert result.noise_variance == 3
    assert dense.em_step(x, y, result.prior_variance, 3, np.ones(5, bool))[0] == approx(
        result.prior_variance
    )


def test_no_signal_is_reported():
    result = fit(None, [1, -1, 2, -2.1], basis="constant", method="em")
    assert (result.prior_variance, result.mean[0]) == (0, 0)
    assert "no signal" in result.warnings[0]


def test_non_convergence_is_reported(data, monkeypatch):
    monkeypatch.setattr(em, "MAX_ITERATIONS", 1)
    result = fit(*data, method="em")
    assert (result.converged, result.iterations) == (False, 1)
    assert "did not converge" in result.warnings[0]


def test_signal_and_noise_that_cannot_be_told_apart_are_refused(rng):
    with pytest.raises(BayesdenError, match=r"cannot tell signal from noise.*--noise-var"):
        fit(np.eye(8), rng.normal(size=8), method="em")


def test_an_exact_fit_with_repeated_columns_shares_the_slope(rng):
    x = rng.normal(size=12)
    result = fit(np.column_stack((x, x)), 1 + 4 * x, basis="linear", method="em")
    assert_allclose(result.mean, [1, 2, 2])
    assert result.converged


def test_it_converges_on_awkward_problems(rng):
    for _ in range(150):
        rows, columns = rng.integers(3, 25, 2)
        x = rng.normal(size=(rows, columns)) * np.logspace(-rng.choice([0, 6]), 0, columns)
        y = x @ rng.normal(size=columns) * rng.choice([0, 0.1, 1e6]) + rng.normal(size=rows)
        result = fit(x, y, basis="linear", method="em")
        # With no rows to spare, the noise may go to 0, which takes longer.
        assert result.converged and result.iterations < (30 if rows > columns + 1 else 100)
        assert np.isfinite(result.mean).all()
