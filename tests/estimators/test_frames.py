"""The engine: what holds whatever the prior finds."""

import tracemalloc

import numpy as np
import pytest

from bayesden.dsp.bands import Bands
from bayesden.dsp.bins import Spectrum
from bayesden.dsp.frames import Frames
from bayesden.dsp.stream import Stream
from bayesden.estimators.frames import frame_stage, shrink_frames
from bayesden.estimators.task import Task
from bayesden.priors.trained.prior import TrainedPrior
from tests.audio_material import RATE, in_blocks, piped, syllables, with_noise


def finish(shrinking):
    blocks = []
    while True:
        try:
            blocks.append(next(shrinking))
        except StopIteration as finished:
            return np.concatenate(blocks, axis=1), finished.value.gains


def shrink_adaptive(task):
    prior = TrainedPrior(RATE, False, task.linked, task.noise)
    return shrink_frames(*frame_stage(task, prior), task.threads)


def shrink(samples, **settings):
    return finish(shrink_adaptive(Task(Stream.of_array(samples, RATE), **settings)))


@pytest.fixture
def noisy(rng):
    return with_noise(rng, syllables(rng, 5).repeat(2, axis=0), 10).astype(np.float32)


class ThriceTheNoise:
    frames, bands = Frames(RATE, 64), Bands(np.array([1, 1, 1, 10, 20]))
    grid, past, future, floor, linked, live = 2, 3, 4, 0.0, False, False

    def energies(self, spectra, scale, own):
        noise = np.ones((2, own.stop - own.start, 5)) * ([2, 4] * scale**2)[:, None, None]
        return 3 * noise, noise


@pytest.mark.parametrize("length", [1, 31, 32, 33, 64, 70_001])
@pytest.mark.parametrize(("floor", "gain"), [(None, 0.75), (0.9, 0.9), (1, 1)])
def test_any_prior_gets_the_wiener_gain_about_the_mean(rng, floor, gain, length):
    samples = rng.standard_normal((2, length))
    task = Task(Stream.of_array(samples, RATE), mean=5.0, floor=floor)
    clean, applied = finish(shrink_frames(*frame_stage(task, ThriceTheNoise()), 1))
    np.testing.assert_allclose(clean, 5 + gain * (samples - 5), atol=1e-12)
    noise = np.array([[2], [4]]).repeat(33, axis=1)
    np.testing.assert_allclose(applied.noise_energy, noise)
    np.testing.assert_allclose(applied.signal_energy, 3 * noise)
    np.testing.assert_allclose(applied.gain, gain)
    np.testing.assert_allclose(applied.error, (3 * (1 - gain) ** 2 + gain**2) * noise)


@pytest.mark.parametrize("linked", [True, False])
def test_blocks_threads_and_an_unknown_length_change_no_bit(rng, linked):
    samples = with_noise(rng, syllables(rng, 30).repeat(2, axis=0), 10).astype(np.float32) + 0.01
    expected, gains = shrink(samples, linked=linked)
    for size, threads in ((999, 1), (65_536, 2), (100_003, 5)):
        task = Task(piped(in_blocks(samples, size), 2), linked=linked, threads=threads)
        clean, applied = finish(shrink_adaptive(task))
        np.testing.assert_array_equal(clean, expected)
        np.testing.assert_array_equal(applied.gain, gains.gain)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-20, 1e-3, 1e20])
def test_loudness_does_not_change_the_gains(noisy, scale, dtype):
    expected, gains = shrink(noisy)
    clean, applied = shrink(noisy.astype(dtype) * scale)
    assert clean.dtype == dtype
    np.testing.assert_allclose(clean / scale, expected, atol=1e-5)
    np.testing.assert_allclose(applied.gain, gains.gain, atol=1e-4)
    np.testing.assert_allclose(applied.noise_energy / scale**2, gains.noise_energy, rtol=1e-3)


@pytest.mark.parametrize("variance", [1e-60, 1e60])
def test_a_given_noise_of_any_size_is_safe(noisy, variance):
    clean, _ = shrink(noisy, noise=Spectrum.white(variance), mean=0.0)
    assert np.mean(clean**2) <= np.mean(noisy**2)


def test_a_noise_given_as_zero_leaves_the_signal_alone(noisy):
    np.testing.assert_allclose(shrink(noisy, noise=Spectrum.white(0))[0], noisy, atol=1e-6)


def test_the_report_weighs_each_noise_by_its_time(rng):
    levels = np.repeat([0.01, 0.03], [40 * RATE, 80 * RATE])
    _, applied = shrink((levels * rng.standard_normal((1, len(levels)))).astype(np.float32))
    assert np.median(applied.noise_energy) == pytest.approx(np.mean(levels**2), rel=0.15)


def test_the_offset_is_kept(noisy):
    np.testing.assert_allclose(shrink(noisy + 0.25)[0] - 0.25, shrink(noisy)[0], atol=1e-4)


@pytest.mark.parametrize("value", [0, 7])
def test_a_constant_is_unchanged(value):
    samples = np.full((2, RATE), value, np.float32)
    np.testing.assert_array_equal(shrink(samples)[0], samples)


@pytest.mark.parametrize("linked", [True, False])
def test_a_dead_channel_stays_dead_and_disturbs_nothing(noisy, linked):
    clean, _ = shrink(noisy * np.float32([[1], [0]]), linked=linked)
    assert not clean[1].any()
    np.testing.assert_allclose(clean[:1], shrink(noisy[:1])[0], atol=1e-5)


def test_digital_silence_within_a_recording_stays_silent(noisy):
    noisy += 0.01
    noisy[:, 16384:32768] = 0
    assert not shrink(noisy)[0][:, 16384:32768].any()


def test_linked_channels_keep_their_balance(noisy):
    clean, gains = shrink(noisy[:1] * np.float32([[1], [-0.25]]))
    np.testing.assert_array_equal(clean[1], -0.25 * clean[0])
    assert len(gains.gain) == 1


def test_a_pipe_is_answered_early_and_in_constant_memory(noisy):
    def peak_and_delay(repeats):
        read, written, delay = 0, 0, 0

        def blocks():
            nonlocal read
            for block in [noisy] * repeats:
                for piece in in_blocks(block, RATE):
                    read += piece.shape[1]
                    yield piece.copy()

        tracemalloc.start()
        for clean in shrink_adaptive(Task(piped(blocks(), 2))):
            delay = max(delay, read - written)
            written += clean.shape[1]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak, delay / RATE

    short, _ = peak_and_delay(8)
    long, delay = peak_and_delay(60)
    assert long < 1.1 * short
    assert delay <= 6
