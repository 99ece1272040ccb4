"""Monte Carlo: intervals cover as often as they claim, also with few rows."""

import numpy as np
import pytest
from scipy.signal import lfilter

from bayesden import fit
from tests.gaussian.dense import ar1

TRIALS = 500
LEVEL = 0.9


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (6, {}),
        (6, {"method": "ml", "noise_ar": 0.7}),
        (6, {"method": "ls", "noise_ar": 0.7}),
        (6, {"method": "ridge", "lambda_": 1}),
        (6, {"prior_var": 1, "noise_var": 1}),
        (8, {"prior_var": 1}),
        (30, {"method": "em"}),
    ],
)
def test_credible_and_predictive_intervals(rng, rows, settings):
    x = rng.normal(size=(rows + 1, rows // 3))
    colour = np.linalg.cholesky(ar1(settings.get("noise_ar", 0), rows))
    hits = []
    for _ in range(TRIALS):
        theta = rng.normal(size=1 + x.shape[1])
        clean = theta[0] + x @ theta[1:]
        y = clean[:-1] + colour @ rng.normal(size=rows)
        result = fit(x[:-1], y, basis="linear", level=LEVEL, **settings)
        lower, upper = result.interval()
        new = result.predict(x[-1:])
        hits.append(
            (
                lower[1] < theta[1] < upper[1],
                new.lower[0] < clean[-1] < new.upper[0],
                new.predictive_lower[0] < clean[-1] + rng.normal() < new.predictive_upper[0],
            )
        )
    # 3.5 standard errors. Normal quantiles in place of Student's would cover 80% at 6 rows.
    assert np.mean(hits, axis=0) == pytest.approx([LEVEL] * 3, abs=0.047)


@pytest.mark.parametrize("standard_errors", [0.5, 1.5, 2.5])
def test_em_covers_one_weak_slope(rng, standard_errors):
    x = np.linspace(-1, 1, 30)
    slope = standard_errors / np.sqrt(x @ x)
    fits = (
        fit(x, slope * x + rng.normal(size=30), basis="linear", method="em") for _ in range(200)
    )
    assert np.mean([each.lower[1] < slope < each.upper[1] for each in fits]) >= 0.88


@pytest.mark.parametrize("rho", [0, 0.8])
def test_a_trend_is_covered_whatever_the_noises_correlation(rng, rho):
    colour = np.linalg.cholesky(ar1(rho, 80))
    fits = (fit(None, colour @ rng.normal(size=80), basis="poly:1") for _ in range(200))
    assert 0.9 <= np.mean([each.lower[1] < 0 < each.upper[1] for each in fits]) < 0.995


@pytest.mark.parametrize("kind", ["two time scales", "drift", "replicates"])
def test_a_trend_and_new_readings_are_covered_in_slow_or_shared_noise(rng, kind):
    days = np.arange(1000) // (4 if kind == "replicates" else 1)
    dates = np.datetime64("2020-01-01") + days.astype("m8[D]")

    def noise(rho):
        return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=3000))[2000:]

    hits = []
    for _ in range(100):
        y = {
            "two time scales": noise(0.6) + 0.7 * noise(0.99),
            "drift": noise(0) + 0.1 * noise(0).cumsum(),
            "replicates": noise(0) + 2 * noise(0.8)[days],
        }[kind]
        result = fit(dates, y, basis="linear")
        band = result.predict()
        inside = (band.predictive_lower < y) & (y < band.predictive_upper)
        hits.append((result.lower[1] < 0 < result.upper[1], inside.mean()))
    trend, readings = np.mean(hits, axis=0)
    # With its trend removed, a random walk is hard to tell from noise that returns.
    assert trend >= (0.75 if kind == "drift" else 0.88)
    assert readings == pytest.approx(0.955, abs=0.015)
