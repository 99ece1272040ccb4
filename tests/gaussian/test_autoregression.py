import numpy as np
import pytest
from scipy.linalg import convolution_matrix, solve_toeplitz
from scipy.signal import lfilter

from bayesden.gaussian.autoregression import Autoregression, prediction_filter

POLES = np.poly([0.95 * np.exp(0.3j), 0.95 * np.exp(-0.3j), 0.5, -0.4]).real


def process(rng, shape):
    return lfilter([2.0], POLES, rng.standard_normal(shape))


def test_both_fits_find_the_process(rng):
    samples = process(rng, 100_000)
    model = Autoregression.fit(samples[None], 4)
    np.testing.assert_allclose(model.filters[0], POLES, atol=0.02)
    np.testing.assert_allclose(prediction_filter(samples, 4), POLES, atol=0.02)
    assert model.variances[0] == pytest.approx(4, rel=0.03)


def test_the_fit_solves_the_normal_equations(rng):
    frames = process(rng, (3, 500))
    tapered = frames * np.sin(np.pi * (np.arange(500) + 0.5) / 500)
    for row, fitted in zip(tapered, Autoregression.fit(frames, 9).filters, strict=True):
        lags = np.correlate(row, row, "full")[499:509]
        np.testing.assert_allclose(fitted[1:], -solve_toeplitz(lags[:-1], lags[1:]), atol=1e-6)


def test_errors_are_those_of_the_filter_run_each_way(rng):
    frames = process(rng, (1, 300))
    model = Autoregression.fit(frames, 6)
    forward, backward = model.errors(frames)
    np.testing.assert_allclose(forward[0, 6:], np.convolve(frames[0], model.filters[0], "valid"))
    np.testing.assert_allclose(backward[0, :-6], np.correlate(frames[0], model.filters[0]))


@pytest.mark.parametrize("share", [0, 0.01, 0.2, 0.95])
@pytest.mark.parametrize("noisy", [False, True])
def test_the_damage_is_the_dense_posterior_mean(rng, share, noisy):
    order, length = 12, 400
    frames = process(rng, (4, length)) * [[1], [1e-6], [1e6], [1]]
    model = Autoregression.fit(frames, order)
    unknown = rng.random(frames.shape) < share
    unknown[:, :order] = unknown[:, -order:] = unknown[3] = False
    rows, places = np.nonzero(unknown)
    precisions = noisy * rng.random(len(rows)) / model.variances[rows]
    found = model.damage(model.gradient(frames), rows, places, precisions)
    for row, frame in enumerate(frames):
        errors = convolution_matrix(model.filters[row], length, "valid")
        precision = (errors.T @ errors / model.variances[row])[unknown[row]]
        system = precision[:, unknown[row]] + np.diag(precisions[rows == row])
        wanted = np.linalg.solve(system, precision @ frame)
        np.testing.assert_allclose(found[rows == row], wanted, atol=1e-6 * frame.std())


def test_silence_has_a_model():
    model = Autoregression.fit(np.zeros((1, 64)), 4)
    np.testing.assert_array_equal(model.filters, [[1, 0, 0, 0, 0]])
