import numpy as np
import pytest

from bayesden import denoise
from tests.material import draw, in_band, snr_db, tone
from tests.series_material import KINDS, improvement, noisy


def stationary(samples, rate=None, **options):
    return denoise(samples, rate, prior="stationary", **options)


@pytest.mark.parametrize("rate", [100, 16000])
@pytest.mark.parametrize("exact", [False, True])
def test_it_comes_close_to_the_true_wiener_filter(rng, rate, exact):
    energies = 20.0 * in_band(60000, 1, 0.05, 0.1)
    clean = draw(rng, energies, 60000)
    samples = clean + rng.standard_normal(60000)
    ideal = np.fft.irfft(np.fft.rfft(samples) * energies / (energies + 1))
    result = stationary(samples, rate, exact=exact, noise_var=1).signal
    assert snr_db(clean, result) > snr_db(clean, ideal) - 0.7


@pytest.mark.parametrize("rate", [100, 16000])
def test_a_tone_is_kept_with_its_own_noise_estimate(rng, rate):
    clean = tone(rate / 16.3, rate, 40000)
    samples = noisy(rng, clean, 5)
    result = stationary(samples, rate).signal
    assert improvement(clean, samples, result) > 15
    assert result @ clean / (clean @ clean) == pytest.approx(1, abs=0.02)
    assert np.std(stationary(clean, rate).signal - clean) < 0.01 * clean.std()


def test_exact_applies_the_reported_gains(rng):
    samples = noisy(rng, KINDS["tones"](1001), 5)
    result = stationary(samples, exact=True, mean=0)
    expected = np.fft.irfft(np.fft.rfft(samples) * np.ravel(result.report.gain), 1001)
    np.testing.assert_allclose(result.signal, expected, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_a_clean_series_is_not_harmed_even_at_its_ends(kind):
    clean = KINDS[kind](3000)
    assert np.abs(stationary(clean).signal - clean).max() < 0.02 * clean.std()


def test_a_ramp_with_a_gap_keeps_its_ends(rng):
    ramp = np.linspace(1000, 1010, 500)
    samples = ramp + 0.3 * rng.standard_normal(500)
    samples[100:110] = np.nan
    result = stationary(samples).signal
    np.testing.assert_array_equal(np.isnan(result), np.isnan(samples))
    assert np.nanmax(np.abs(result - ramp)) < 0.45
