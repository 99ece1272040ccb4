import numpy as np
import pytest

from bayesden.noise.series import series_noise, steady_series_noise
from bayesden.noise.series.differences import divided_differences
from bayesden.noise.series.repeats import constant_stretches, held_readings
from tests.material import tone
from tests.series_material import KINDS, heartbeat, process


def sd_of(column):
    return series_noise(column[None]).deviation[0][~np.isnan(column)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sd", [0.3, 0.01])
def test_the_level_is_found_under_any_signal(rng, kind, sd):
    samples = KINDS[kind](10000) + sd * rng.standard_normal(10000)
    np.testing.assert_allclose(sd_of(samples), sd, rtol=0.12)


@pytest.mark.parametrize("count", [50, 100, 1000])
def test_short_series_give_the_level_without_bias(rng, count):
    levels = [sd_of(rng.standard_normal(count)).mean() for _ in range(60)]
    assert np.median(levels) == pytest.approx(1, abs=0.05 + 3 / count)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_gaps_do_not_move_it(rng, share):
    samples = KINDS["seasons"](20000) + 0.3 * rng.standard_normal(20000)
    samples[rng.random(20000) < share] = np.nan
    assert sd_of(samples).mean() == pytest.approx(0.3, rel=0.12)


@pytest.mark.parametrize("sd", [0.3, 0.5, 1])
def test_noise_on_a_processes_floor_is_not_doubled(rng, sd):
    """Up to twice the true variance does no harm. This process's own floor is 0.31²."""
    samples = process(rng, [1, -1.46, 0.81], 20000, 1)[:, 0] + sd * rng.standard_normal(20000)
    assert 0.5 < np.mean(sd_of(samples) ** 2) / sd**2 < 2


def test_columns_in_a_batch_get_what_each_gets_alone(rng):
    columns = np.stack([KINDS[kind](700) for kind in KINDS]) + 0.1 * rng.standard_normal((7, 700))
    columns[1, ::9], columns[2], columns[3] = np.nan, 5.0, columns[3].cumsum()
    alone = [series_noise(column[None]).deviation[0] for column in columns]
    np.testing.assert_allclose(series_noise(columns, threads=2).deviation, alone, rtol=1e-4)


def test_an_anti_aliasing_notch_is_not_the_floor(rng):
    spectrum = np.fft.rfft(rng.standard_normal(20000))
    spectrum[9200:] = 0
    assert sd_of(np.fft.irfft(spectrum)).mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("root", [0.3, 0.5, 0.7])
def test_a_sensors_own_filter_is_measured(rng, root):
    noise = 0.2 * np.sqrt(1 - root**2) * process(rng, [1, -root], 8000, 1).T
    found = series_noise(KINDS["seasons"](8000) + noise)
    assert found.deviation.mean() == pytest.approx(0.2, rel=0.1)
    np.testing.assert_allclose(found.correlation[0, :4], root ** np.arange(4), atol=0.08)


def test_the_steady_level_of_coloured_noise_is_its_white_part(rng):
    samples = KINDS["seasons"](8000) + 0.2 * process(rng, [1, -0.5], 8000, 1).T
    at_nyquist = (0.2 / 1.5) ** 2
    assert steady_series_noise(samples).energies[0, 0] == pytest.approx(at_nyquist, rel=0.25)


@pytest.mark.parametrize("power", [0.5, 1, -1])
def test_the_scale_follows_the_level(rng, power):
    clean = 11 + tone(7, 6000, 6000, 10)
    sd = 0.2 * (clean if power > 0 else 22 - clean) ** abs(power)
    errors = np.log(sd_of(clean + sd * rng.standard_normal(6000)) / sd)
    assert np.sqrt(np.mean(errors**2)) < 0.15


@pytest.mark.parametrize("kind", ["narrow peaks", "bursts"])
def test_a_signal_that_is_rough_at_its_extremes_is_no_change_of_scale(rng, kind):
    bursts = (np.arange(20000) % 2000 < 150) * process(rng, [1, -0.5, 0.3], 20000, 1)[:, 0]
    clean = bursts if kind == "bursts" else heartbeat(20000, 150)
    assert sd_of(clean + 0.01 * rng.standard_normal(20000)).max() < 0.02


def test_differences_at_any_times_cancel_a_polynomial_and_keep_noise(rng):
    times = np.cumsum(rng.integers(1, 9, 20000))
    rows = np.stack([(times / 1e4) ** 3, rng.standard_normal(20000)])
    np.testing.assert_allclose(divided_differences(rows, times, 4).std(axis=1), [0, 1], atol=0.02)


def test_only_runs_that_chance_cannot_explain_are_constant(rng):
    night = np.arange(2400) % 24 < 11
    np.testing.assert_array_equal(constant_stretches(~night * rng.normal(5, 1, 2400)), night)
    assert constant_stretches(rng.poisson(0.3, 5000).astype(float)).mean() < 0.01
    assert not constant_stretches(KINDS["blocks"](1000)).any()


@pytest.mark.parametrize("hold", [1.5, 2, 3.4, 30])
def test_held_readings_are_traced_to_their_first_row(rng, hold):
    reading = (np.arange(3000) / hold).astype(int)
    sources = held_readings(rng.standard_normal(3000)[reading])
    np.testing.assert_array_equal(sources, np.searchsorted(reading, reading))


@pytest.mark.parametrize("sd", [0.3, 1])
def test_repeats_by_chance_are_not_held_readings(rng, sd):
    assert not len(held_readings(np.round(tone(2, 3000, 3000, 3) + rng.normal(0, sd, 3000))))
