"""What is learned when the user states only part of the model."""

import numpy as np
import pytest
import soundfile

import bayesden
from tests.material import SAMPLES, draw, in_band, snr_db, tone

RATE, LENGTH = 16000, 160_000


def band_level_db(signal, rate):
    spectrum = np.fft.rfft(signal)[in_band(len(signal), rate, 300, 3400)]
    return 10 * np.log10(np.sum(np.abs(spectrum) ** 2))


@pytest.fixture
def clean(rng):
    energies = 4 * in_band(LENGTH, RATE, 500, 1500) + 0.3 * in_band(LENGTH, RATE, 3000, 5000)
    return draw(rng, energies, LENGTH)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("noise_var", [None, 0.25])
@pytest.mark.parametrize("scale", [1, 1e-6])
def test_em_recovers_each_bands_energy(rng, clean, exact, noise_var, scale):
    noisy = scale * (clean + rng.normal(0, 0.5, LENGTH))
    given = noise_var and noise_var * scale**2
    bands = ["500-1500", "3k-5k"]
    report = bayesden.denoise(noisy, RATE, band=bands, noise_var=given, exact=exact).report
    learned = np.interp([1000, 4000], report.frequency_hz, report.signal_energy[0])
    np.testing.assert_allclose(learned / scale**2, [4, 0.3], rtol=0.07)
    assert report.noise_variance[0] / scale**2 == pytest.approx(0.25, rel=0.06)


@pytest.mark.parametrize("top", [1000, 4000, 6500])
def test_the_noise_is_found_beside_loud_signal_outside_the_bands(rng, top):
    unwanted = draw(rng, 1e3 * in_band(LENGTH, RATE, 0, top), LENGTH) + tone(7000, RATE, LENGTH, 30)
    report = bayesden.denoise(unwanted + rng.standard_normal(LENGTH), RATE, band="300-400:1").report
    assert report.noise_variance[0] == pytest.approx(1, rel=0.15)


def test_digital_silence_is_not_taken_for_the_noise_level(rng):
    noise = np.concatenate([np.zeros(LENGTH), rng.standard_normal(LENGTH)])
    report = bayesden.denoise(noise, RATE, band="300-400:1").report
    assert report.noise_variance[0] == pytest.approx(1, rel=0.1)


def test_one_band_over_white_input_cannot_be_learned(rng):
    with pytest.raises(bayesden.BayesdenError, match=r"cannot tell signal from noise.*--noise-var"):
        bayesden.denoise(rng.standard_normal(LENGTH), RATE, band="0-")


def test_one_band_over_a_voice_falls_back_on_its_pauses_and_says_so():
    result = bayesden.denoise(*soundfile.read(SAMPLES / "voice-noisy.wav"), band="0-")
    assert "--noise-var" in result.warnings[0]
    assert result.report.snr_before_db == pytest.approx(8, abs=1)


def test_a_band_with_nothing_in_it_is_named(rng, clean):
    result = bayesden.denoise(clean + rng.standard_normal(LENGTH), RATE, band=["500-1500", "6k-7k"])
    (warning,) = result.warnings
    assert "6000-7000" in warning


@pytest.mark.parametrize("settings", [{}, {"exact": True}, {"noise_region": "0-0.5"}])
@pytest.mark.parametrize("level", [0.0, 7.0])
def test_a_constant_is_unchanged(settings, level):
    result = bayesden.denoise(np.full((100, 2), level), 100, band="0-10", **settings)
    np.testing.assert_allclose(result.signal, level, atol=1e-12)


def test_channels_share_a_gain_unless_independent(rng, clean):
    noisy = np.stack([clean, 0.2 * clean], axis=1) + rng.standard_normal((LENGTH, 2))
    linked = bayesden.denoise(noisy, RATE, band="500-1500").report
    apart = bayesden.denoise(noisy, RATE, band="500-1500", channels="independent").report
    assert (linked.channels, apart.channels) == (("all",), ("1", "2"))
    assert apart.gain[0].max() > linked.gain.max() > apart.gain[1].max()


@pytest.mark.parametrize("exact", [False, True])
def test_a_clean_example_does_nearly_as_well_as_the_true_prior(rng, clean, exact):
    noisy = clean + rng.standard_normal(LENGTH)
    settings = {"noise_var": 1, "exact": exact}
    best = bayesden.denoise(noisy, RATE, band=["500-1500:4", "3k-5k:0.3"], **settings).signal
    by_example = bayesden.denoise(noisy, RATE, reference=clean[::-1], **settings).signal
    assert snr_db(clean, by_example) > snr_db(clean, best) - 0.15


def test_noise_regions_give_the_noises_colour(rng):
    energies = 1 + 30 * in_band(LENGTH, RATE, 0, 1000)
    noisy = draw(rng, energies, LENGTH)
    noisy[2 * RATE : 7 * RATE] += tone(3000, RATE, 5 * RATE, 100)
    report = bayesden.denoise(noisy, RATE, band="0-:1", noise_region=["0-2", "7-"]).report
    for low, high, energy in ((100, 900, 31), (2900, 3100, 1)):
        inside = (report.frequency_hz > low) & (report.frequency_hz < high)
        assert report.noise_energy[0, inside].mean() == pytest.approx(energy, rel=0.1)


def test_a_plain_band_keeps_the_level_of_real_speech(data_folder):
    files = sorted((data_folder / "speech/dev/clean").iterdir())
    assert files
    for file in files:
        clean, rate = soundfile.read(file, dtype="float32")
        noisy, _ = soundfile.read(data_folder / "speech/dev/noisy" / file.name, dtype="float32")
        for signal, tolerance in ((clean, 0.5), (noisy, 3)):
            kept = bayesden.denoise(signal, rate, band="300-3400").signal
            assert abs(band_level_db(kept, rate) - band_level_db(clean, rate)) < tolerance, (
                file.name
            )
