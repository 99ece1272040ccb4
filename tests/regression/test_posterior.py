"""Each estimator against its printed formula."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.linalg import inv
from numpy.testing import assert_allclose
from pytest import approx

from bayesden import fit
from bayesden.gaussian import correlation
from tests.gaussian import dense

ROWS = 25


@pytest.fixture
def design(rng):
    return np.column_stack((np.ones(ROWS), rng.normal(3, 1, size=(ROWS, 3))))


@pytest.fixture
def y(rng, design):
    return design @ [5, 1, -2, 0.5] + rng.normal(size=ROWS)


@pytest.fixture(params=["white", "ar", "bars", "matrix"])
def noise(request, rng):
    """The keywords, and the covariance that they describe."""
    if request.param == "white":
        return {"noise_var": 0.7}, 0.7 * np.eye(ROWS)
    if request.param == "ar":
        return {"noise_var": 0.7, "noise_ar": -0.6}, 0.7 * dense.ar1(-0.6, ROWS)
    if request.param == "bars":
        sd = rng.uniform(0.2, 3, ROWS)
        return {"noise_sd": sd, "noise_ar": 0.4}, np.outer(sd, sd) * dense.ar1(0.4, ROWS)
    matrix = dense.random_covariance(rng, ROWS)
    return {"noise_cov": matrix}, matrix


def assert_posterior(result, mean, covariance):
    assert_allclose(result.mean, mean, rtol=1e-9, atol=1e-11)
    assert_allclose(result.covariance, covariance, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("form", [dense.posterior_by_conditioning, dense.posterior_by_precision])
@pytest.mark.parametrize("method", ["map", "bayes"])
def test_both_printed_forms(rng, design, y, noise, form, method):
    mean, prior = rng.normal(size=4), dense.random_covariance(rng, 4)
    result = fit(design, y, method=method, prior_mean=mean, prior_cov=prior, **noise[0])
    assert_posterior(result, *form(design, y, mean, prior, noise[1]))
    spread = design @ prior @ design.T + noise[1]
    assert result.log_evidence == approx(dense.log_density(y - design @ mean, spread))


@pytest.mark.parametrize(("columns", "rank"), [(4, 1), (4, 3), (40, 10), (40, 80)])
def test_singular_priors_collinear_columns_and_few_rows(rng, y, noise, columns, rank):
    design = rng.normal(size=(ROWS, columns))
    design[:, 1] = 2 * design[:, 2]
    mean, prior = rng.normal(size=columns), dense.random_covariance(rng, columns, rank)
    result = fit(design, y, prior_mean=mean, prior_cov=prior, **noise[0])
    assert_posterior(result, *dense.posterior_by_conditioning(design, y, mean, prior, noise[1]))
    spread = design @ prior @ design.T + noise[1]
    assert result.log_evidence == approx(dense.log_density(y - design @ mean, spread))


def test_variances_of_zero_and_infinity_fix_and_free_coefficients(design, y):
    result = fit(design, y, prior_mean=[0, 7, 1, 0], prior_var=[2, 0, 3, np.inf], noise_var=1)
    free = [0, 2, 3]
    prior = np.diag([2, 3, 1e30])
    mean, _ = dense.posterior_by_precision(
        design[:, free], y - 7 * design[:, 1], np.array([0, 1, 0]), prior, np.eye(ROWS)
    )
    assert_allclose(result.mean[free], mean)
    assert (result.mean[1], result.sd[1], result.log_evidence) == (7, 0, None)


def test_maximum_likelihood_is_the_flat_limit(design, y, noise):
    covariance = inv(design.T @ inv(noise[1]) @ design)
    expected = covariance @ design.T @ inv(noise[1]) @ y, covariance
    for settings in {"method": "ml"}, {}, {"prior_var": 1e14}, {"prior_var": 1e200}:
        assert_posterior(fit(design, y, **settings, **noise[0]), *expected)


def test_least_squares_ignores_the_noises_colour_but_its_errors_do_not(design, y, noise):
    gain = inv(design.T @ design) @ design.T
    assert_posterior(fit(design, y, method="ls", **noise[0]), gain @ y, gain @ noise[1] @ gain.T)


@pytest.mark.parametrize("no_intercept", [False, True])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 1, 0, 2]])
def test_ridge_leaves_only_an_intercept_unshrunk(design, y, noise, no_intercept, order):
    design = design[:, order]
    penalty = 2.5 * np.diag(no_intercept | (design[0] != 1))
    bread = inv(design.T @ design + penalty)
    filling = design.T @ noise[1] @ design + noise[1].diagonal().mean() * penalty
    result = fit(design, y, method="ridge", lambda_=2.5, no_intercept=no_intercept, **noise[0])
    assert_posterior(result, bread @ design.T @ y, bread @ filling @ bread)


def test_a_level_in_noise_weighs_prior_and_data(y):
    result = fit(None, y, basis="constant", prior_mean=2, prior_var=0.1, noise_var=3)
    alpha = 0.1 / (0.1 + 3 / ROWS)
    assert result.alpha == approx(alpha)
    assert_posterior(result, [(1 - alpha) * 2 + alpha * y.mean()], [[alpha * 3 / ROWS]])
    ridge = fit(None, y, basis="constant", method="ridge", lambda_=5)
    assert ridge.mean[0] == approx(ROWS / (ROWS + 5) * y.mean())


@pytest.mark.parametrize(
    ("rows", "prior_var", "alpha"),
    [(10**6, 1, 1), (0, 1, 0), (9, 1e12, 1), (9, 1e-12, 0), (9, 0, 0)],
)
def test_the_limiting_cases(rows, prior_var, alpha):
    y = np.full(rows, 7.0)
    result = fit(None, y, basis="constant", prior_mean=2, prior_var=prior_var, noise_var=1)
    assert result.alpha == approx(alpha, abs=1e-5)
    assert result.mean[0] == approx(7 if alpha else 2, abs=1e-4)
    assert result.covariance[0, 0] == approx(1 / rows if alpha else prior_var, rel=1e-5)


def test_the_corrected_gain_and_predictive_variance():
    assert fit([[1]], [1], prior_var=4, noise_var=1).mean[0] == approx(0.8)
    level = fit(None, [3], basis="constant", prior_var=1, noise_var=1)
    assert level.predict().predictive_sd[0] ** 2 == approx(1.5)


def test_the_predictive_distribution(rng, design, y):
    result = fit(design, y, prior_var=2, noise_var=0.5, level=0.9)
    new = rng.normal(size=(3, 4))
    spread = np.diag(new @ inv(0.5 * np.eye(4) + 2 * design.T @ design) @ new.T)
    prediction = result.predict(new)
    assert_allclose(prediction.mean, new @ result.mean)
    assert_allclose(prediction.predictive_sd**2, 0.5 + 0.5 * 2 * spread)
    assert_allclose(prediction.upper - prediction.mean, 1.644853627 * prediction.sd)
    assert result.predict(new[0]).mean == approx(prediction.mean[:1])


def test_an_estimated_noise_variance_maximises_the_evidence(design, y):
    result = fit(design, y, prior_var=0.5, noise_ar=0.4)
    for factor in 0.999, 1.001:
        other = fit(
            design, y, prior_var=0.5, noise_ar=0.4, noise_var=result.noise_variance * factor
        )
        assert other.log_evidence < result.log_evidence
    vague, flat = fit(design, y, prior_var=1e14), fit(design, y)
    assert_allclose(vague.interval(), flat.interval())


@pytest.mark.parametrize("method", ["ml", "ls"])
def test_gaps_and_blocks_keep_the_noises_correlation(design, y, method, monkeypatch):
    monkeypatch.setattr(correlation, "BLOCK_VALUES", 1)
    monkeypatch.setattr(correlation, "BLOCK_SHAPE", 1)
    y[[3, 4]] = design[10, 2] = np.nan
    kept = np.delete(np.arange(ROWS), [3, 4, 10])
    matrix = 2 * dense.ar1(0.8, ROWS)
    expected = fit(design[kept], y[kept], method=method, noise_cov=matrix[np.ix_(kept, kept)])
    for noise in {"noise_ar": 0.8, "noise_var": 2}, {"noise_cov": matrix}:
        result = fit(design, y, method=method, **noise)
        assert_posterior(result, expected.mean, expected.covariance)
        assert (result.rows, result.rows_left_out) == (22, 3)
        assert np.flatnonzero(np.isnan(result.predict().mean)).tolist() == [10]


@pytest.mark.parametrize("settings", [{"method": "em"}, {"method": "ls", "noise_ar": 0.5}])
def test_memory_is_linear_in_the_rows(rng, settings):
    x = rng.normal(size=(50_000, 3))
    fit(x[:9], x[:9, 0], **settings).predict()  # Imports are not counted.
    tracemalloc.start()
    fit(x, x[:, 0] + x[::-1, 1], basis="linear", **settings).predict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * x.nbytes


@pytest.mark.parametrize("columns", [1, 20, 60])
def test_many_rows_are_reduced_without_loss(rng, columns):
    design, y = rng.normal(size=(9001, columns)), rng.normal(size=9001)
    mean, misfit, *_ = np.linalg.lstsq(design, y)
    covariance = inv(design.T @ design) * misfit / (9001 - columns)
    assert_posterior(fit(design, y), mean, covariance)


def test_sinusoids_are_the_low_dft_bins(rng):
    y = rng.normal(size=31)
    spectrum = np.fft.rfft(y)[:4]
    waves = np.column_stack((spectrum.real, -spectrum.imag))[1:].ravel() * 2 / 31
    for x in None, 1.7e9 + 0.25 * np.arange(31):
        result = fit(x, y, basis="fourier:3")
        assert_allclose(result.mean, [y.mean(), *waves], atol=1e-12)
        assert_allclose(result.predict().mean, np.fft.irfft(spectrum, 31), atol=1e-12)
    x = rng.uniform(5, 9, 20)
    result = fit(x, np.sin(2 * np.pi * x / 1.5), basis="fourier:1", period=1.5)
    assert_allclose(result.mean, [0, 0, 1], atol=1e-12)


@pytest.mark.parametrize("rows", [40, 150])
def test_diagonal_priors_of_many_coefficients(rng, rows):
    y, variances = rng.normal(size=rows), rng.choice([0, 0.5, 9], 150)
    design = rng.normal(size=(rows, 150)) if rows < 150 else -np.eye(150)[rng.permutation(150)]
    result = fit(design, y, prior_var=variances, noise_var=2)
    expected = dense.posterior_by_conditioning(
        design, y, np.zeros(150), np.diag(variances), 2 * np.eye(rows)
    )
    assert_posterior(result, *expected)


@pytest.mark.parametrize(("basis", "rows"), [("fourier:200", 20), ("identity", 400)])
def test_no_factorisation_is_larger_than_the_data_need(rng, monkeypatch, basis, rows):
    sides = []

    def spy(real, matrix, **options):
        sides.append(min(matrix.shape))
        return real(matrix, **options)

    for name in "qr", "svd":
        monkeypatch.setattr(np.linalg, name, partial(spy, getattr(np.linalg, name)))
    fit(None, rng.normal(size=rows), basis=basis, prior_var=1, noise_var=1)
    assert max(sides) <= 20


def test_the_identity_basis_is_the_signal_in_noise(rng, y, noise):
    signal = dense.random_covariance(rng, ROWS, 5)
    result = fit(None, y, basis="identity", prior_cov=signal, **noise[0])
    assert_allclose(result.mean, signal @ inv(signal + noise[1]) @ y)
