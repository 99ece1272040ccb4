import numpy as np
import pytest

from bayesden.dsp.average import mean_energies, vorbis_window
from bayesden.dsp.bins import mean_square
from bayesden.dsp.convolve import Convolution
from bayesden.dsp.design import design_filter
from bayesden.dsp.ends import continuation
from bayesden.dsp.stages import run
from bayesden.dsp.stream import Stream
from tests.material import tone


def convolve(stream, taps, offset):
    return (block for block, _ in run(Convolution(stream, taps, offset, stream.frames), stream))


@pytest.mark.parametrize("top", [0.004, 0.07, 0.105, 0.4])
@pytest.mark.parametrize("floor", [0, 0.1])
def test_equals_direct_convolution_at_any_working_rate(rng, top, floor):
    def gain_at(frequencies):
        return np.where(frequencies <= top, [[0.9], [0.5]], floor)

    taps = design_filter(gain_at, 1, [top], top / 4, 1 << 20)
    samples = rng.standard_normal((2, 150_001))
    filtered = np.hstack(list(convolve(Stream.of_array(samples, 1), taps, np.array([0, 3.0]))))
    assert filtered.shape == samples.shape
    for row, right, result, offset in zip(samples, taps.right, filtered, (0, 3), strict=True):
        direct = np.convolve(row, np.concatenate([right[:0:-1], right]), "valid") + offset
        error = np.abs(result[taps.margin : -taps.margin] - direct).max()
        assert error < (1e-12 if top > 0.2 else 1e-5)


@pytest.mark.parametrize("top", [0.004, 0.07, 0.4])
def test_a_signal_shorter_than_a_row_equals_direct_convolution(rng, top):
    taps = design_filter(lambda at: (at <= top)[None] * 0.9, 1, [top], top / 4, 1 << 20)
    kernel = np.concatenate([taps.right[0, :0:-1], taps.right[0]])
    for frames in 2 * taps.margin + rng.integers(1, 3000, 8):
        samples = rng.standard_normal((1, frames))
        filtered = np.hstack(list(convolve(Stream.of_array(samples, 1), taps, np.zeros(1))))[0]
        assert len(filtered) == frames
        direct = np.convolve(samples[0], kernel, "valid")
        np.testing.assert_allclose(filtered[taps.margin : -taps.margin], direct, atol=1e-5)


def test_tones_on_a_slope_are_continued():
    signal = tone(0.01, 1, 1100) + tone(0.13, 1, 1100, 0.5) + np.linspace(100, 103, 1100)
    future = continuation(signal[None, :1000], 1000)[0]
    np.testing.assert_allclose(future[:100], signal[1000:], atol=0.05)


@pytest.mark.parametrize("frames", [1, 63, 64, 300_001])
def test_mean_energies_keep_the_mean_square(rng, frames):
    samples = rng.standard_normal((2, frames))
    energies, _ = mean_energies(Stream.of_array(samples, 1), 128, np.zeros(2), threads=2)
    np.testing.assert_allclose(mean_square(energies, 128), np.mean(samples**2, axis=1))


@pytest.mark.parametrize(("channels", "frames"), [(1, 300_000), (7, 90_000), (300, 4000)])
def test_mean_energies_are_each_channels_own(rng, channels, frames):
    samples = rng.standard_normal((channels, frames)) * rng.uniform(1, 9, (channels, 1))
    centre = rng.standard_normal(channels)
    energies, _ = mean_energies(Stream.of_array(samples, 1), 128, centre, cover_ends=False)
    framed = np.stack([samples[:, at : at + 128] for at in range(0, frames - 127, 64)], axis=1)
    spectra = np.fft.rfft((framed - centre[:, None, None]) * vorbis_window(128), norm="ortho")
    np.testing.assert_allclose(energies, 2 * np.mean(np.abs(spectra) ** 2, axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_a_sample_of_frames_misses_no_brief_sound(seed):
    rng = np.random.default_rng(seed)
    samples, centre = rng.standard_normal((2, 1 << 20), np.float32) + 500, np.full(2, 500)
    at = rng.integers(1 << 19, (1 << 20) - 100)
    samples[0, at : at + 100] += tone(0.1, 1, 100, 300)
    stream = Stream.of_array(samples, 1)
    whole, sampled = (mean_energies(stream, 512, centre, stride=each)[0] for each in (1, 8))
    assert not np.array_equal(sampled, whole)
    for bins in (slice(45, 58), slice(150, 250)):
        np.testing.assert_allclose(sampled[:, bins].sum(1), whole[:, bins].sum(1), rtol=0.03)
