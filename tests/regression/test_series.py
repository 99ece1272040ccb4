"""Time series: dates, sums of bases, and the choice between white and AR(1) noise."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from bayesden import fit
from bayesden.gaussian import correlation
from tests.gaussian import dense

START, DAY = np.datetime64("2020-01-01"), np.timedelta64(1, "D")


def series(rng, rho, rows=60):
    """Days with gaps between them, and a trend in AR(1) noise."""
    days = np.sort(rng.choice(rows * 5 // 4, rows, replace=False))
    days -= days[0]
    noise = np.linalg.cholesky(between(rho, days)) @ rng.normal(size=rows)
    return days, 3 + 0.1 * days + noise


def between(rho, days):
    return rho ** np.abs(np.subtract.outer(days, days))


@pytest.mark.parametrize("rho", [0.0, 0.7, -0.6])
def test_the_evidence_for_correlation_is_the_dense_integral(rng, rho, monkeypatch):
    monkeypatch.setattr(correlation, "BLOCK_VALUES", 1)
    days, y = series(rng, rho)
    design, grid = np.c_[np.ones(60), days], np.linspace(-0.9975, 0.9975, 400)
    logs = np.array([dense.restricted_likelihood(design, y, between(r, days)) for r in grid])
    ratios = np.exp(logs - dense.restricted_likelihood(design, y, np.eye(60)))
    shuffled = rng.permutation(60)
    result = fit(START + DAY * days[shuffled], y[shuffled], basis="linear")
    assert result.log_bayes_factor == approx(np.log(ratios.mean()), abs=0.02)
    likely = np.tanh(np.arctanh(grid) @ ratios / ratios.sum())
    assert result.noise_ar == (approx(likely, abs=0.005) if rho else None)
    noise = result.noise_variance * between(result.noise_ar or 0, days)
    given = fit(design, y, noise_cov=noise)
    assert_allclose([result.mean, result.sd], [given.mean, given.sd])


def test_a_known_noise_and_a_prior_enter_the_evidence(rng):
    x, sd = rng.normal(size=(40, 2)), rng.uniform(0.5, 2, 40)
    y = sd * (np.linalg.cholesky(dense.ar1(0.6, 40)) @ rng.normal(size=40))
    settings = {"prior_var": 0.1, "noise_sd": sd}
    grid = np.linspace(-0.99, 0.99, 100)
    logs = np.array([fit(x, y, noise_ar=rho, **settings).log_evidence for rho in grid])
    wanted = np.log(np.mean(np.exp(logs - fit(x, y, **settings).log_evidence)))
    assert fit(x, y, noise_ar="auto", **settings).log_bayes_factor == approx(wanted, abs=0.02)


@pytest.mark.parametrize(
    ("settings", "weighed"),
    [
        ({"method": "em"}, True),
        ({"method": "map", "prior_var": 100}, True),
        ({"method": "ls", "noise_ar": "auto"}, True),
        ({"method": "ls"}, False),
        ({"noise_var": 1}, False),
        ({"noise_ar": 0}, False),
    ],
)
def test_which_fits_weigh_the_correlation(rng, settings, weighed):
    days, y = series(rng, 0.7, rows=400)
    found = fit(START + DAY * days, y, basis="linear", **settings).noise_ar
    assert found == (approx(0.7, abs=0.1) if weighed else None)
    assert fit(days, y, basis="linear").noise_ar is None
    assert fit(START + DAY * days[:9], y[:9], basis="linear", **settings).log_bayes_factor is None


def test_bases_add_up_and_predict_at_dates(rng):
    hours = np.sort(rng.choice(2000, 300, replace=False))
    days = hours / 24 - hours[0] // 24

    def design(t):
        angles = 2 * np.pi * np.outer(t, [1, 2, 1 / 7])
        waves = np.stack((np.cos(angles), np.sin(angles)), axis=2).reshape(len(t), -1)
        return np.c_[np.ones(len(t)), t, t**2, waves]

    theta = rng.normal(size=9)
    dates = START + hours.astype("timedelta64[h]")
    bases = ["linear", "poly:2", "fourier:2", "fourier:1"]
    result = fit(dates, design(days) @ theta, basis=bases, period=["24h", 7])
    assert result.names[2:4] == ["date^2", "cos1(24h)"]
    assert_allclose(result.mean, theta, atol=1e-8)
    later = result.predict(dates[:5] + np.timedelta64(100, "D"))
    assert_allclose(later.mean, design(days[:5] + 100) @ theta)


def test_missing_rows_leave_the_default_period_as_it_is():
    t = np.delete(np.arange(40.0), np.s_[5:25])
    assert_allclose(
        fit(t, np.sin(2 * np.pi * t / 40), basis="fourier:1").mean, [0, 0, 1], atol=1e-9
    )


def test_r_squared_and_the_residuals_correlation(rng):
    x, y = rng.normal(size=(2, 50)).cumsum(axis=1)
    residual = y - np.polyval(np.polyfit(x, y, 1), x)
    result = fit(x, y, basis="linear")
    assert result.r_squared == approx(np.corrcoef(x, y)[0, 1] ** 2)
    assert result.residual_correlation == approx(
        residual[1:] @ residual[:-1] / (residual @ residual)
    )


def test_records_sorted_by_their_response_are_no_series(rng):
    days = np.repeat(np.arange(30), 3)
    y = rng.normal(-0.1 * days)
    dates, y = (START + days.astype("m8[D]"))[np.argsort(y)], np.sort(y)
    found, plain = (fit(dates, y, basis="linear", method=method) for method in ("bayes", "ls"))
    assert found.noise_ar is None
    np.testing.assert_allclose(found.mean, plain.mean)


@pytest.mark.parametrize("method", ["bayes", "em"])
def test_a_coarse_time_does_not_flatten_the_trend(rng, method):
    months = np.arange(480)
    y = months / 12 + 0.03 * rng.normal(size=480).cumsum()
    found = fit(START + (months // 12).astype("m8[D]"), y, basis="linear", method=method)
    assert found.mean[1] == pytest.approx(1, abs=0.05)
    band = found.predict()
    scatter = np.std(y - band.mean)
    assert np.mean(band.predictive_upper - band.mean) == approx(2 * scatter, rel=0.3)


@pytest.mark.parametrize("block_values", [1, 1 << 17])
def test_rows_that_share_a_time_have_the_dense_correlation(rng, monkeypatch, block_values):
    monkeypatch.setattr(correlation, "BLOCK_VALUES", block_values)
    days = np.sort(rng.integers(0, 50, 120))
    groups = correlation.Groups(days.astype(float))
    means = correlation.Autoregressive(0.7, np.diff(groups.times), np.full(len(groups.sizes), 2.0))
    noise = correlation.Grouped(groups, means, 0.5)
    same = days[:, None] == days
    matrix = 4 * between(0.7, days) + 0.25 * (np.eye(120) - same / same.sum(axis=0))
    rows = rng.normal(size=(120, 3))
    whitened = correlation.gram(noise.whitened(rows.__getitem__, 3))
    assert_allclose(whitened, rows.T @ np.linalg.solve(matrix, rows))
    assert_allclose(correlation.gram([noise.coloured(rows)]), rows.T @ matrix @ rows)
    assert noise.log_determinant == approx(np.linalg.slogdet(matrix).logabsdet)


def test_replicates_in_any_order_are_worth_their_means(rng):
    days, y = series(rng, 0.7, rows=200)
    alone = fit(START + DAY * days, y, basis="linear")
    scatter = rng.normal(size=(200, 4))
    replicates = y[:, None] + scatter - scatter.mean(axis=1, keepdims=True)
    order = rng.permutation(800)
    found = fit(START + DAY * days.repeat(4)[order], replicates.ravel()[order], basis="linear")
    assert found.noise_ar == approx(alone.noise_ar, abs=0.02)
    assert_allclose([found.mean, found.sd], [alone.mean, alone.sd], rtol=0.05)


def test_wander_widens_a_trend_but_not_a_fast_term(rng):
    days = np.arange(2000)
    y = rng.normal(size=2000) + 0.5 * np.cos(3 * np.pi * days / 2000)
    found, white = (
        fit(START + DAY * days, y, basis=["linear", "fourier:1"], period="7d", noise_ar=given)
        for given in (None, 0)
    )
    assert found.noise_wander == approx(0.125, rel=1) and white.noise_wander is None
    assert found.sd[1] > 3 * white.sd[1]
    assert_allclose(found.sd[2:], white.sd[2:], rtol=0.1)


def test_a_fit_can_be_sent_to_another_process(rng):
    days, y = series(rng, 0.7)
    result = fit(START + DAY * days, y, basis=["linear", "fourier:1"])
    assert_allclose(pickle.loads(pickle.dumps(result)).predict(), result.predict())


def test_a_correlation_that_is_beyond_doubt_leaves_an_interval():
    days = np.append(np.arange(59), 10**6)
    result = fit(START + DAY * days, days**2.0, basis="poly:0", noise_var=1, noise_ar="auto")
    assert np.isfinite(result.interval()).all()
