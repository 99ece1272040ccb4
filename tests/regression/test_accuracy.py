"""Ill-conditioned problems, against NIST's certified values and against exact arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesden import fit
from benchmarks.strd import correct_digits, read_problem
from tests.gaussian.dense import exact, exact_inverse


@pytest.mark.parametrize("method", ["ls", "ml", "bayes"])
@pytest.mark.parametrize(
    "name", ["Norris", "Pontius", "NoInt1", "Longley", "Filip", "Wampler1", "Wampler3"]
)
def test_nist(data_folder, name, method):
    problem = read_problem(data_folder / "strd" / f"{name}.dat")
    result = fit(problem.x, problem.y, method=method, **problem.settings)
    assert correct_digits(result.mean, problem.estimates) >= (8 if "Wampler" in name else 11)
    assert not problem.sd.any() or correct_digits(result.sd, problem.sd) >= 10


@pytest.mark.parametrize("prior", ["flat", "ridge", "white", "correlated"])
@pytest.mark.parametrize(
    ("start", "span", "degree"),
    [(0, 3e6, 2), (2000, 20, 3), (1.7e9, 100, 2), (0, 1e-6, 3), (-8, 5, 7)],
)
def test_polynomials_in_years_timestamps_and_odd_units(rng, start, span, degree, prior):
    x = start + span * rng.random(12)
    y = np.sin(3 * (x - start) / span) + 0.01 * rng.normal(size=12)
    size, noise = degree + 1, 2.0**-13
    covariance = np.eye(size) + (prior == "correlated")
    settings, precision = {"prior_cov": covariance}, exact_inverse(exact(covariance))
    if prior == "flat":
        settings, precision = {}, 0
    elif prior == "ridge":
        settings, precision[0, 0] = {"method": "ridge", "lambda_": noise}, 0
    design = np.array([[value**k for k in range(size)] for value in exact(x)])
    posterior = exact_inverse(design.T @ design * 2**13 + precision)
    mean = posterior @ design.T @ exact(y) * 2**13

    result = fit(x, y, basis=f"poly:{degree}", noise_var=noise, **settings)
    assert_allclose(result.mean, mean.astype(float), rtol=1e-8)
    assert_allclose(result.sd**2, posterior.diagonal().astype(float), rtol=1e-8)
    assert_allclose(result.predict().mean, (design @ mean).astype(float), rtol=1e-8)
