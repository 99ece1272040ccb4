import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

import bayesden
from tests.material import SAMPLES, in_band, read_column, snr_db

CLEAN, RATE = soundfile.read(SAMPLES / "voice-clean.wav")
NOISY, _ = soundfile.read(SAMPLES / "voice-noisy.wav")


def denoised(samples, rate=RATE, **options):
    return bayesden.denoise(samples, rate, prior="speech", **options).signal


def part(samples, rate, low, high):
    return np.fft.irfft(np.fft.rfft(samples) * in_band(len(samples), rate, low, high), len(samples))


def level_db(samples, reference):
    return 10 * np.log10(np.sum(samples**2) / np.sum(reference**2))


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100, 48000, 192000])
def test_a_voice_is_cleaned_at_any_rate(rate):
    clean, noisy = (resample_poly(samples, rate, RATE) for samples in (CLEAN, NOISY))
    assert snr_db(clean, denoised(noisy, rate)) > snr_db(clean, noisy) + 3


def test_a_clean_voice_is_left_alone():
    result = denoised(CLEAN)
    assert snr_db(CLEAN, result) > 25
    assert abs(level_db(result, CLEAN)) < 0.3


def test_noise_that_changes_is_followed(rng):
    clean = np.tile(CLEAN, 3)
    swell = np.interp(np.arange(len(clean)) / len(clean), [0, 0.4, 0.45, 1], [0.1, 0.1, 1, 0.3])
    noisy = clean + clean.std() * swell * rng.standard_normal(len(clean))
    assert snr_db(clean, denoised(noisy)) > snr_db(clean, noisy) + 7


def test_hiss_above_8_khz_goes_and_the_voice_keeps_its_treble(rng):
    voice = np.pad(resample_poly(CLEAN, 3, 1), (48000, 0))
    # The voice's top octave, moved up, stands for its treble.
    top = part(voice, 48000, 3500, 8000)
    treble = part(top * np.cos(2 * np.pi * 6000 * np.arange(len(top)) / 48000), 48000, 9000, 24000)
    hiss = 0.3 * treble.std() * rng.standard_normal(len(voice))
    result = part(denoised(voice + treble + hiss, 48000), 48000, 9000, 24000)
    assert level_db(result[:40000], hiss[:40000]) < -25
    assert abs(level_db(result, treble)) < 1


@pytest.mark.parametrize("scale", [1e-3, 1e-25, 1e25])
def test_loudness_changes_nothing(scale):
    noisy = resample_poly(NOISY, 2, 1).astype(np.float32)
    scaled = denoised(noisy * np.float32(scale), 2 * RATE).astype(float)
    assert snr_db(denoised(noisy, 2 * RATE).astype(float), scaled / scale) > 70


def test_independent_channels_equal_their_solo_runs(rng):
    pair = np.column_stack([NOISY, 1e-3 * rng.standard_normal(len(NOISY))])
    result = denoised(pair, channels="independent")
    for together, alone in zip(result.T, pair.T, strict=True):
        np.testing.assert_allclose(together, denoised(alone), atol=1e-5 * alone.std())


def test_max_reduction_bounds_the_cut(rng):
    noise = rng.standard_normal(2 * RATE)
    assert level_db(denoised(noise), noise) < -25
    assert level_db(denoised(noise, max_reduction=10), noise) == pytest.approx(-10, abs=0.3)


@pytest.mark.parametrize("length", [1, 100, 4801])
@pytest.mark.parametrize("rate", [8000, 48000])
def test_short_input_keeps_its_length(rng, rate, length):
    result = denoised(rng.standard_normal(length), rate)
    assert result.shape == (length,)
    assert np.isfinite(result).all()


@pytest.mark.parametrize("value", [0.0, 0.25])
def test_silence_stays_as_it_is(value):
    silence = np.full((30000, 2), value)
    np.testing.assert_array_equal(denoised(silence, 48000), silence)


def test_the_command_reports_the_gains_it_applied(command):
    assert command("denoise --prior speech -o out.wav", SAMPLES / "voice-noisy.wav").status == 0
    assert snr_db(denoised(NOISY), soundfile.read("out.wav")[0]) > 50
    gains = read_column("out.wav.gains.csv", "gain")
    assert 0 < gains.min() < gains.max() <= 1


def test_real_speech_gains_in_snr(data_folder):
    gained = []
    for path in sorted((data_folder / "speech/dev/clean").iterdir())[::7]:
        clean, rate = soundfile.read(path)
        noisy, _ = soundfile.read(path.parent.with_name("noisy") / path.name)
        gained.append(snr_db(clean, denoised(noisy, rate)) - snr_db(clean, noisy))
    assert min(gained) > 0
    assert np.mean(gained) > 5
