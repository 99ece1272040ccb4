import hashlib

import numpy as np
import pytest

from bayesden.priors.speech import WEIGHTS_FILE, weights_hash
from bayesden.priors.speech.features import (
    BAND_OF_BIN,
    BANDS,
    BINS,
    FAR,
    FEATURES,
    NEAR,
    band_means,
    features,
    floors,
)
from bayesden.priors.speech.network import SLOPE_FEATURE, STAGES, Network
from bayesden.priors.speech.prior import SpeechPrior


def test_the_weights_are_small_plain_arrays():
    assert WEIGHTS_FILE.stat().st_size <= 2_000_000
    with np.load(WEIGHTS_FILE, allow_pickle=False) as weights:
        assert all(np.isfinite(array).all() for array in weights.values())
    assert weights_hash() == hashlib.sha256(WEIGHTS_FILE.read_bytes()).hexdigest()


@pytest.mark.parametrize("bins", [129, 257, 769])
def test_band_means_count_missing_bins_as_zero(rng, bins):
    energies = rng.random(bins)
    padded = np.pad(energies, (0, BINS))[:BINS]
    expected = [padded[band == BAND_OF_BIN].mean() for band in range(BANDS)]
    np.testing.assert_allclose(band_means(energies), expected, rtol=1e-6)


@pytest.mark.parametrize("count", [1, 6, 40])
def test_floors_equal_a_loop_over_cells(rng, count):
    cells = rng.exponential(size=(count, BANDS))
    (far,), (near,) = floors(cells[None])
    for cell in range(count):
        past, future = cells[cell::-1], cells[cell:]
        least = np.vstack([past[: FAR + 1], future[: FAR + 1]]).min(axis=0)
        higher = np.maximum(past[: NEAR + 1].min(axis=0), future[: NEAR + 1].min(axis=0))
        np.testing.assert_array_equal([far[cell], near[cell]], [least, higher])


def test_digital_silence_is_not_taken_for_the_floor(rng):
    energies = rng.uniform(0.5, 1, (1, 100, BANDS))
    unbroken = features(energies)
    energies[:, :21] = 0
    assert np.abs(features(energies) - unbroken)[:, 21:, SLOPE_FEATURE].max() < 0.3


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_features_ignore_loudness(rng, scale):
    energies = rng.exponential(size=(2, 50, BANDS))
    np.testing.assert_allclose(features(energies * scale), features(energies), atol=1e-5)


def test_a_frame_bears_on_no_result_beyond_the_radius(rng):
    with np.load(WEIGHTS_FILE) as weights:
        network = Network(weights)
    inputs = rng.standard_normal((200, FEATURES, BANDS), np.float32)
    before = network.log_ratios(inputs)
    inputs[100] += 3
    changed = np.flatnonzero((network.log_ratios(inputs) != before).any(axis=1))
    radius = sum(STAGES["early"]) + 2 * sum(STAGES["whole"]) + 1 + sum(STAGES["late"])
    assert radius - 2 <= np.abs(changed - 100).max() <= radius


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 16500, 22050, 44100, 192000])
def test_each_band_is_divided_into_signal_and_noise(rng, rate):
    prior = SpeechPrior(rate)
    observed = rng.exponential(size=(2, 21, prior.frames.hop + 1)).astype(np.float32)
    signal, noise = prior.energies(observed)
    assert signal.min() >= 0
    assert noise.min() >= 0
    assert prior.widths.sum() == observed.shape[2]
    # The last band may have a few bins more or less than its mean was taken over.
    sums = np.add.reduceat(observed, prior.widths.cumsum() - prior.widths, axis=2)
    np.testing.assert_allclose(((signal + noise) * prior.widths)[..., :-1], sums[..., :-1], 1e-5)
