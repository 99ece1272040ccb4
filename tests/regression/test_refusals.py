"""What cannot be fitted gets its cause and a remedy; what barely can, an honest answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesden import BayesdenError, fit
from bayesden.errors import UsageError

X = np.array([0.1, 1.3, 2.2, 3.7])
Y = np.array([1.0, 2.5, 2.9, 5.0])


@pytest.mark.parametrize(
    ("x", "settings", "cause"),
    [
        (np.c_[X, X**2, X + 273.15], {}, "x1, x3 are collinear.*--prior-var"),
        (np.c_[X, X + 1.7e9], {}, "x1, x2 are collinear"),
        (np.c_[X, np.full(4, 0.1)], {}, "x2 is constant"),
        (np.c_[X, 0 * X], {"no_intercept": True}, "x2 is all zero"),
        ([1, 1, 2, 2], {"basis": "poly:2"}, "collinear"),
        ([0, 1, 2, 3], {"basis": "fourier:1", "period": 2}, "sin1 is constant"),
        (X, {"basis": "poly:4"}, r"fewer rows \(4\) than unknown coefficients \(5\).*prior"),
        (X, {"basis": "fourier:999999"}, "1,999,999 coefficients"),
        (X, {"prior_cov": np.eye(3)}, "3 × 3, but must be 2 × 2.*intercept, x"),
        (X, {"prior_cov": [[1, 0.5], [0.2, 1]]}, "not symmetric: row 1, column 2"),
        (X, {"prior_cov": [[1, 2], [2, 1]]}, "not positive semidefinite"),
        (X, {"prior_cov": [[1e20, 0], [0, -1e-20]]}, "not positive semidefinite"),
        (X, {"prior_cov": [[0, 1e-9], [1e-9, 1]]}, "not positive semidefinite"),
        (X, {"prior_cov": [[1, 0], [0, np.nan]]}, "missing or infinite"),
        (X, {"prior_var": [1, 2, 3]}, "3 numbers, but needs 2"),
        (X, {"noise_cov": np.eye(3)}, "must be 4 × 4"),
        (X, {"noise_cov": np.ones((4, 4))}, "singular"),
        (X, {"noise_cov": 2 - np.eye(4)}, "not positive semidefinite"),
        ([1, 2, np.inf, 3], {}, "x is infinite in row 3"),
        (np.c_[X, X**2].T, {}, "transpose"),
        (list("abcd"), {}, "not an array of real numbers"),
        (X * 1j, {}, "not an array of real numbers"),
        (X * 1e200, {"basis": "poly:2"}, "too large"),
        (X * 1e300, {}, "too large"),
        (X, {"noise_sd": [1, 0, 1, 1]}, "0 in row 2"),
        (X, {"basis": "fourier:1", "period": "2d"}, "unit.*unknown"),
    ],
)
def test_bad_input(x, settings, cause):
    with pytest.raises(BayesdenError, match=cause) as caught:
        fit(x, Y, **{"basis": "linear", **settings})
    assert caught.value.remedy


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "lasso"}, "unknown"),
        ({"basis": "poly:-1"}, "unknown"),
        ({"basis": "poly:31"}, "degree above"),
        ({"basis": "constant", "no_intercept": True}, "nothing to fit"),
        ({"period": 3}, "only for sinusoids"),
        ({"basis": ["identity", "linear"]}, "alone"),
        ({"basis": ["fourier:1"] * 2, "period": [1, 2, 3]}, "3 periods for 2"),
        ({"noise_sd": 1, "noise_var": 1}, "only one"),
        ({"method": "ridge"}, "--lambda"),
        ({"lambda_": 1}, "--method ridge"),
        ({"method": "ls", "prior_var": 1}, "takes no --prior-var"),
        ({"prior_mean": 1}, "flat prior"),
        ({"prior_var": 1, "prior_cov": 1}, "only one"),
        ({"noise_ar": 0.5, "noise_cov": np.eye(4)}, "only one"),
        ({"prior_var": -1}, "not a variance"),
        ({"prior_var": np.nan}, "not a variance"),
        ({"noise_var": 0}, "above 0"),
        ({"noise_ar": 1}, "between -1 and 1"),
        ({"level": 95}, "such as 0.95"),
    ],
)
def test_wrong_usage(settings, cause):
    with pytest.raises(UsageError, match=cause):
        fit(X, Y, **settings)


@pytest.mark.parametrize("settings", [{}, {"method": "ls"}, {"prior_var": 1e6}])
def test_with_no_rows_to_spare_there_are_no_intervals(settings):
    result = fit(X, Y, basis="poly:3", **settings)
    assert_allclose(result.predict().mean, Y)
    assert np.isnan([*result.sd, *result.lower, result.noise_variance]).all()
    assert "--noise-var" in result.warnings[0]


@pytest.mark.parametrize("level", [0.0, 7.0])
@pytest.mark.parametrize(
    "settings", [{}, {"method": "em"}, {"prior_var": 1}, {"method": "ridge", "lambda_": 1}]
)
def test_a_constant_response_is_fitted_exactly(level, settings):
    result = fit(X, np.full(4, level), basis="linear", **settings)
    assert_allclose(result.interval(), [[level, 0]] * 2, atol=1e-9)


def test_a_prior_that_the_data_contradict_is_pointed_out(rng):
    result = fit(None, rng.normal(1000, 1, 20), basis="constant", prior_var=1)
    assert "prior disagrees" in result.warnings[0]


def test_a_singular_prior_survives_being_printed(rng):
    root = rng.normal(size=(4, 2))
    printed = np.vectorize(lambda value: float(f"{value:g}"))(root @ root.T)
    near, true = (
        fit(X, Y, basis="poly:3", prior_cov=prior, noise_var=1)
        for prior in (printed, root @ root.T)
    )
    assert_allclose(near.mean, true.mean, atol=1e-2)


def test_a_new_readings_noise_is_not_guessed_from_uneven_rows():
    result = fit(X, Y, basis="linear", noise_cov=np.diag([1, 2, 3, 4]))
    own = result.predict()
    assert_allclose(own.predictive_sd**2 - own.sd**2, [1, 2, 3, 4])
    assert np.isnan(result.predict([9]).predictive_sd).all()
    given = result.predict([9], noise_var=5)
    assert_allclose(given.predictive_sd**2 - given.sd**2, 5)
