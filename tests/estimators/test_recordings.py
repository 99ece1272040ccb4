"""The trained priors on recordings as people have them."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import bayesden
from tests.audio_material import RATE, chords, with_noise
from tests.material import SAMPLES, in_band, read_column, snr_db, tone

VOICE = np.tile(soundfile.read(SAMPLES / "voice-clean.wav")[0], 2)
PRIORS = ["adaptive", "speech"]


def denoised(samples, rate=RATE, **options):
    return bayesden.denoise(samples, rate, **options).signal


def test_a_clean_channel_is_not_cut_because_its_neighbour_hisses(rng):
    pair = np.column_stack([VOICE, rng.normal(0, 5 * VOICE.std(), len(VOICE))])
    result = bayesden.denoise(pair, RATE)
    np.testing.assert_allclose(result.signal[:, 0], denoised(VOICE), atol=1e-5)
    assert result.report.channels == ("1", "2")
    assert snr_db(VOICE, denoised(pair, channels="linked")[:, 0]) < 20


def test_channels_with_one_sound_share_a_gain_at_any_balance(rng):
    pair = with_noise(rng, np.stack([VOICE, VOICE]), 10).T * [1, 0.1]
    result = bayesden.denoise(pair, RATE)
    np.testing.assert_array_equal(result.signal, denoised(pair, channels="linked"))
    assert result.report.channels == ("all",)


@pytest.mark.parametrize("dither", [0, 1])
def test_silence_at_the_start_does_not_switch_denoising_off(rng, dither):
    noisy = with_noise(rng, VOICE, 10)
    lead_in = dither * rng.integers(-1, 2, 3 * RATE) / 32768
    after = denoised(np.r_[lead_in, noisy])[3 * RATE :]
    assert snr_db(VOICE, after) > snr_db(VOICE, denoised(noisy)) - 1


def test_music_before_a_voice_is_kept_by_default_and_not_as_speech(rng):
    music, noisy = chords(rng, 5)[0], with_noise(rng, VOICE, 10)
    intro, talk = np.split(denoised(np.r_[music, noisy]), [len(music)])
    assert snr_db(music, intro) > 30
    assert snr_db(VOICE, talk) > 16
    assert denoised(music, prior="speech").std() < 0.5 * music.std()


@pytest.mark.parametrize("prior", PRIORS)
def test_a_held_vowel_with_vibrato_is_a_voice(rng, prior):
    time = np.arange(3 * RATE) / RATE
    phase = 2 * np.pi * 260 * time + 0.8 * np.sin(2 * np.pi * 5 * time)
    formants = [(700, 120), (1150, 160), (2800, 300)]
    levels = [
        sum(1 / (1 + ((260 * k - at) / width) ** 2) for at, width in formants) for k in range(20)
    ]
    song = sum(level * np.sin(k * phase) for k, level in enumerate(levels))
    song *= np.minimum(1, 8 * np.sin(np.pi * time / 1.5) ** 2)
    assert snr_db(song, denoised(with_noise(rng, song, 20), prior=prior)) > 22


@pytest.mark.parametrize("rate", [192_000, 384_000, 768_000])
def test_ultrasonic_calls_and_tones_stay_and_their_hiss_goes(rng, rate):
    time = np.arange(2 * rate) / rate
    into = time % 0.1 / 0.005
    calls = np.sin(2 * np.pi * 0.005 * (70_000 - 18_000 * into) * into) * np.sin(np.pi * into) ** 2
    clean = calls * (into < 1) + tone(82_000, rate, len(time), 0.05)
    assert snr_db(clean, denoised(with_noise(rng, clean, 15), rate, kind="audio")) > 20


@pytest.mark.parametrize("prior", PRIORS)
def test_a_noise_sample_has_its_whine_removed_and_does_no_harm(rng, prior):
    hiss = rng.normal(0, VOICE.std() / 4, len(VOICE) + RATE)
    for noise in (hiss, hiss + tone(1234, RATE, len(hiss), VOICE.std())):
        noisy = VOICE + noise[RATE:]
        blind = snr_db(VOICE, denoised(noisy, prior=prior))
        given = snr_db(VOICE, denoised(noisy, prior=prior, noise_file=noise[:RATE]))
        assert given > max(blind - 0.3, 15)


def test_a_noise_sample_of_digital_silence_is_refused_and_part_of_one_is_passed_over(rng):
    noisy = np.r_[np.zeros(RATE), rng.normal(0, 0.1, RATE), with_noise(rng, VOICE, 10)]
    with pytest.raises(bayesden.BayesdenError, match="digital silence"):
        denoised(noisy, noise_region="0-0.9")
    report = bayesden.denoise(noisy, RATE, noise_region="0-1.3").report
    assert report.noise_variance[0] == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("prior", PRIORS)
def test_bands_bound_a_learned_prior(rng, prior):
    voice = np.fft.irfft(np.fft.rfft(VOICE) * in_band(len(VOICE), RATE, 110, 3000))
    outside = 0.05 + tone(18, RATE, len(voice), 0.1) + tone(5000, RATE, len(voice), 0.1)
    result = bayesden.denoise(
        with_noise(rng, voice, 10) + outside, RATE, prior=prior, band="80-3400"
    )
    assert snr_db(voice, result.signal) > 15
    spectrum = np.abs(np.fft.rfft(result.signal * np.hanning(len(voice))))
    assert spectrum[~in_band(len(voice), RATE, 68, 3412)].max() < 1e-4 * spectrum.max()
    hertz = result.report.frequency_hz
    assert np.array_equal(result.report.gain[0] > 0, (hertz >= 80) & (hertz <= 3400))


def test_max_reduction_holds_outside_the_bands_too():
    whine = tone(5000, RATE, len(VOICE), 0.1)
    left = denoised(VOICE + whine, prior="adaptive", band="0-3400", max_reduction=20)
    assert left @ whine / (whine @ whine) == pytest.approx(0.1, rel=0.02)


@pytest.mark.parametrize("snr", [0, 10, 20])
@pytest.mark.parametrize("tilt", [0, 1])
def test_the_noise_level_is_found_at_any_rate(rng, snr, tilt):
    noisy = with_noise(rng, VOICE, snr, tilt)
    wide = 3 * np.fft.irfft(np.fft.rfft(noisy), 3 * len(noisy))
    for samples, rate in ((noisy, RATE), (wide, 3 * RATE)):
        found = bayesden.denoise(samples, rate).report.noise_variance[0]
        assert abs(10 * np.log10(found / np.var(noisy - VOICE))) < 2


def test_input_past_the_limits_is_refused():
    with pytest.raises(bayesden.BayesdenError, match="samples a second"):
        denoised(np.ones((200, 1024)), 768_000, kind="audio")
    with pytest.raises(bayesden.BayesdenError, match="too large"):
        denoised(1e300 * tone(1, 100, 500), 100)


def test_despiking_is_not_for_audio_and_says_so(rng):
    noisy = with_noise(rng, VOICE, 10)
    result = bayesden.denoise(noisy, RATE, despike=True)
    np.testing.assert_array_equal(result.signal, denoised(noisy))
    assert "--declick" in result.notes[0]


def test_a_table_that_is_called_audio_keeps_its_gaps(command, rng):
    cells = [f"{value:.5f}" for value in with_noise(rng, VOICE[:20000], 10)]
    cells[9000] = "NaN"
    Path("in.csv").write_text("\n".join(["v", *cells]))
    assert command("denoise in.csv -o out.csv --rate 16000 --kind audio").status == 0
    result = read_column("out.csv", "v")
    assert np.flatnonzero(np.isnan(result)).tolist() == [9000]
    assert snr_db(VOICE[:20000], np.nan_to_num(result)) > 13


def test_faint_sub_bass_stays_in_a_clean_take_and_goes_with_the_noise_of_another(rng):
    def sub_bass(samples):
        return np.abs(np.fft.rfft(samples)[in_band(len(samples), RATE, 3, 30)]).mean()

    rumble = np.fft.irfft(
        np.fft.rfft(rng.normal(size=len(VOICE))) * in_band(len(VOICE), RATE, 3, 30)
    )
    take = VOICE + 0.1 * VOICE.std() * rumble / rumble.std()
    assert sub_bass(denoised(take)) > 0.9 * sub_bass(take)
    assert sub_bass(denoised(with_noise(rng, take, 10))) < 0.7 * sub_bass(take)
