"""The default on audio: it cleans what is noisy and leaves the rest alone."""

import numpy as np
import pytest
import soundfile

import bayesden
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.frames import Frames
from tests.audio_material import RATE, chords, syllables, with_noise
from tests.material import snr_db, tone


def denoise(samples, rate=RATE, **options):
    return bayesden.denoise(samples.T, rate, **options).signal.T


def level_db(clean, other):
    return 10 * np.log10(np.mean(other**2) / np.mean(clean**2))


@pytest.mark.parametrize("tilt", [0, 0.5])
@pytest.mark.parametrize("make", [syllables, chords])
@pytest.mark.parametrize("snr", [0, 10, 30])
def test_one_setting_serves_every_noise_level(rng, make, snr, tilt):
    clean = make(rng, 6)
    assert snr_db(clean, denoise(with_noise(rng, clean, snr, tilt))) > snr + (0.2 if tilt else 3)


def test_speech_does_not_get_quieter(rng):
    clean = syllables(rng, 5)
    assert abs(level_db(clean, denoise(with_noise(rng, clean, 20)))) < 0.1


def held_note(_rng, seconds):
    return sum(tone(110 * k, RATE, seconds * RATE, 0.2 / k) for k in range(1, 60))[None]


@pytest.mark.parametrize("seconds", [3, 20])
@pytest.mark.parametrize("make", [syllables, chords, held_note])
def test_clean_input_is_all_but_unchanged(rng, make, seconds):
    clean = make(rng, seconds)
    assert snr_db(clean, denoise(clean)) > 35


@pytest.mark.parametrize("rate", [8000, 44100, 192000])
@pytest.mark.parametrize("snr", [0, 15])
def test_a_steady_tone_is_kept_and_its_noise_removed(rng, rate, snr):
    clean = tone(997, rate, 3 * rate, 0.3)[None]
    output = denoise(with_noise(rng, clean, snr), rate)
    assert abs(level_db(clean, output)) < (0.1 if snr else 0.5)
    assert snr_db(clean, output) > snr + 10


def test_an_empty_top_octave_does_not_hide_the_noise(rng):
    clean = syllables(rng, 5)
    wide = [
        3 * np.fft.irfft(np.fft.rfft(x), 15 * RATE) for x in (clean, with_noise(rng, clean, 10))
    ]
    assert snr_db(wide[0], denoise(wide[1], 3 * RATE)) > 16


@pytest.mark.parametrize("tilt", [0, 0.5, 1])
def test_the_pauses_do_not_warble(rng, tilt):
    clean = np.pad(syllables(rng, 3), ((0, 0), (5 * RATE, 0)))
    noisy = with_noise(rng, clean, 10, tilt)
    before, after = (each[:, : 4 * RATE] for each in (noisy, denoise(noisy)))
    noise, left = (bin_energies(Frames(RATE, 512).analyse(each))[0] for each in (before, after))
    # Warbling is cells that stand out of the quiet. All but a few are 20 dB under the old noise.
    assert level_db(before, after) < -20
    audible = np.s_[:, 2:]
    assert np.quantile((left / noise.mean(axis=0))[audible], 0.998) < 0.01


def test_max_reduction_limits_the_cut(rng):
    noise = rng.normal(0, 0.1, (1, 3 * RATE))
    assert level_db(noise, denoise(noise, max_reduction=6)) == pytest.approx(-6, abs=0.1)


def test_the_report_estimates_the_snr(rng):
    noisy = with_noise(rng, syllables(rng, 6), 15)
    assert bayesden.denoise(noisy.T, RATE).report.snr_before_db == pytest.approx(15, abs=1.5)


def recordings(folder):
    for path in sorted(folder.glob("*.flac")):
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        yield samples.T, rate


def test_real_music(rng, data_folder):
    cleaned = []
    for clean, rate in recordings(data_folder / "music"):
        assert snr_db(clean, denoise(clean, rate)) >= 40
        cleaned.append(snr_db(clean, denoise(with_noise(rng, clean, 20), rate)))
    assert np.mean(cleaned) >= 27.8
    assert min(cleaned) >= 24.1


def test_real_speech(data_folder):
    folders = (recordings(data_folder / "speech/dev" / kind) for kind in ("clean", "noisy"))
    changes = []
    for (clean, rate), (noisy, _) in zip(*folders, strict=True):
        assert snr_db(clean, denoise(clean, rate)) >= 30
        changes.append(snr_db(clean, denoise(noisy, rate)) - snr_db(clean, noisy))
    assert np.mean(changes) >= 5.8
    assert min(changes) >= 2
