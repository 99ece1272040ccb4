import numpy as np
import pytest

from bayesden.noise.series import series_noise
from tests.series_material import KINDS, process


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sd", [0.3, 0.01])
def test_the_level_is_found_under_any_signal(rng, kind, sd):
    samples = KINDS[kind](10000) + sd * rng.standard_normal(10000)
    np.testing.assert_allclose(series_noise(samples), sd, rtol=0.12)


@pytest.mark.parametrize("count", [20, 100, 1000])
def test_short_series_give_the_level_without_bias(rng, count):
    levels = [series_noise(rng.standard_normal(count)).mean() for _ in range(60)]
    assert np.median(levels) == pytest.approx(1, abs=0.05 + 3 / count)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_gaps_do_not_move_it(rng, share):
    samples = KINDS["seasons"](20000) + 0.3 * rng.standard_normal(20000)
    samples[rng.random(20000) < share] = np.nan
    assert series_noise(samples).mean() == pytest.approx(0.3, rel=0.12)


@pytest.mark.parametrize("sd", [0.3, 0.5, 1])
def test_noise_on_a_processes_floor_is_not_doubled(rng, sd):
    """Up to twice the true variance does no harm. This process's own floor is 0.31²."""
    samples = process(rng, [1, -1.46, 0.81], 20000, 1)[:, 0] + sd * rng.standard_normal(20000)
    assert 0.5 < np.mean(series_noise(samples) ** 2) / sd**2 < 2


def test_columns_in_a_batch_get_what_each_gets_alone(rng):
    columns = np.stack([KINDS[kind](700) for kind in KINDS]) + 0.1 * rng.standard_normal((7, 700))
    columns[1, ::9], columns[2], columns[3] = np.nan, 5.0, columns[3].cumsum()
    alone = [series_noise(column) for column in columns]
    np.testing.assert_allclose(series_noise(columns, threads=2), alone, rtol=1e-4)


def test_an_anti_aliasing_notch_is_not_the_floor(rng):
    spectrum = np.fft.rfft(rng.standard_normal(20000))
    spectrum[9200:] = 0
    assert series_noise(np.fft.irfft(spectrum)).mean() == pytest.approx(1, abs=0.15)
