from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter, resample_poly

from bayesden import denoise
from bayesden.dsp.stream import Stream
from bayesden.kind import sampled
from tests.material import SAMPLES, tone
from tests.series_material import heartbeat, improvement, noisy


def is_audio(samples, rate):
    return sampled(Stream.of_array(samples[None], rate)).is_audio


@pytest.mark.parametrize("rate", [3999, 4000, 7999, 8000, 48000])
@pytest.mark.parametrize("sped_up", [False, True])
def test_no_rate_costs_an_ecg_its_gain(rng, rate, sped_up):
    clean = heartbeat(21000, 360) if sped_up else heartbeat(3 * rate, rate)
    clean += tone(1, 4000, len(clean), 0.05)
    samples = noisy(rng, clean, 10)
    assert improvement(clean, samples, denoise(samples, rate).signal) > 7


@pytest.mark.parametrize("decibels", [0, 20, 200])
def test_a_slow_signal_is_a_sensors_unless_the_kind_is_given(rng, decibels):
    stream = Stream.of_array(noisy(rng, tone(3, 20000, 50000), decibels)[None], 20000)
    assert not sampled(stream).is_audio
    assert sampled(stream, "audio").is_audio


@pytest.mark.parametrize("rate", [8000, 44100])
def test_sound_is_never_taken_for_a_sensor(rng, rate):
    hiss = rng.standard_normal(3 * rate)
    sounds = [hiss, hiss + 100, hiss.cumsum(), lfilter([1], [1, -0.99], hiss), 0 * hiss, hiss[:50]]
    sounds += [tone(hertz, rate, 3 * rate) + size * hiss for hertz in (30, 1000) for size in (0, 1)]
    assert all(is_audio(sound, rate) for sound in sounds)


@pytest.mark.parametrize("name", ["voice-noisy", "voice-clean", "melody-noisy", "melody-clean"])
def test_nor_are_the_samples(name):
    samples, rate = soundfile.read(SAMPLES / f"{name}.wav", always_2d=True)
    assert is_audio(samples[:, 0], rate)


def test_a_pipe_is_read_for_two_seconds_and_loses_nothing(rng):
    samples = noisy(rng, tone(3, 8000, 80000), 10)[None]
    blocks = iter(np.split(samples, 80, axis=1))
    pipe = replace(Stream.of_array(samples, 8000), blocks=lambda: blocks, replayable=False)
    signal = sampled(pipe)
    assert not signal.is_audio
    assert blocks.__length_hint__() == 64
    np.testing.assert_array_equal(signal.stream.whole(), samples)


@pytest.mark.parametrize("rate", [12000, 25600])
def test_at_an_instruments_rate_vibration_is_kept_and_speech_is_still_sound(rng, rate):
    resonance = lfilter([1], [1, -1.6, 0.97], rng.standard_normal(2 * rate))
    samples = noisy(rng, resonance, 5)
    assert improvement(resonance, samples, denoise(samples, rate).signal) > 3
    voice, spoken_at = soundfile.read(SAMPLES / "voice-noisy.wav")
    assert is_audio(resample_poly(voice, rate, spoken_at), rate)
