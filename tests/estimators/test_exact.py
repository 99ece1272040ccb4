"""`--exact` against the estimator built from dense matrices."""

import numpy as np
import pytest

import bayesden
from tests.material import draw, in_band

RATE = 1000


def circulant(energies, length):
    """U·diag(σ²)·Uᴴ, from the energies of the `rfft` bins."""
    index = np.arange(length)
    basis = np.exp(2j * np.pi * np.outer(index, index) / length) / np.sqrt(length)
    return (basis * energies[np.minimum(index, length - index)] @ basis.conj().T).real


def two_bands(length):
    return 3.0 * in_band(length, RATE, 0, 120) + 0.2 * in_band(length, RATE, 250, 500)


@pytest.mark.parametrize("length", [64, 75, 97, 128])
@pytest.mark.parametrize("coloured", [False, True])
def test_equals_the_dense_estimator(rng, length, coloured):
    x = rng.standard_normal(length) + 2
    sample = np.convolve(rng.standard_normal(4000), [1, 0.8, 0.3])
    noise = {"noise_file": sample} if coloured else {"noise_var": 0.5}
    result = bayesden.denoise(x, RATE, band=["0-120:3", "250-:0.2"], exact=True, mean=0, **noise)

    noise_energies = result.report.noise_energy[0] if coloured else np.full(length // 2 + 1, 0.5)
    assert (np.ptp(noise_energies) > 1) == coloured
    signal, noise = circulant(two_bands(length), length), circulant(noise_energies, length)
    np.testing.assert_allclose(
        result.signal, signal @ np.linalg.solve(signal + noise, x), atol=1e-10
    )
    posterior = signal - signal @ np.linalg.solve(signal + noise, signal)
    reported = circulant(result.report.posterior_variance[0], length)
    np.testing.assert_allclose(reported, posterior, atol=1e-10)


def test_a_given_mean_is_the_priors_mean(rng):
    x = rng.standard_normal(60) + 5
    result = bayesden.denoise(
        x, RATE, band=["0-120:3", "250-:0.2"], noise_var=2, exact=True, mean=4
    )
    signal = circulant(two_bands(60), 60)
    expected = 4 + signal @ np.linalg.solve(signal + 2 * np.eye(60), x - 4)
    np.testing.assert_allclose(result.signal, expected, atol=1e-10)


@pytest.mark.parametrize("max_reduction", [None, 6])
def test_posterior_variance_is_the_real_error_in_each_bin(rng, max_reduction):
    length, trials = 32, 6000
    clean = np.stack([draw(rng, two_bands(length), length) for _ in range(trials)], axis=1)
    noisy = clean + rng.normal(0, 0.5**0.5, clean.shape)
    settings = {"band": ["0-120:3", "250-:0.2"], "noise_var": 0.5, "max_reduction": max_reduction}
    results = [
        bayesden.denoise(part, RATE, exact=True, mean=0, **settings)
        for part in np.split(noisy, trials // 200, axis=1)
    ]
    errors = np.hstack([result.signal for result in results]) - clean
    measured = (np.abs(np.fft.rfft(errors, axis=0, norm="ortho")) ** 2).mean(axis=1)
    np.testing.assert_allclose(measured, results[0].report.posterior_variance[0], 0.07, 1e-20)


@pytest.mark.parametrize("exact", [True, False])
def test_uncertainty_is_the_real_error_of_a_sample(rng, exact):
    length = 200_000
    clean = draw(rng, two_bands(length), length)
    result = bayesden.denoise(
        clean + rng.normal(0, 0.5**0.5, length),
        RATE,
        band=["0-120:3", "250-:0.2"],
        noise_var=0.5,
        exact=exact,
        uncertainty=True,
    )
    # A stream's transitions lose a little of the band that the bins' errors count in full.
    assert np.std(result.signal - clean) == pytest.approx(result.deviation[0], rel=0.01)


def test_edges_are_inclusive_and_the_upper_band_owns_a_shared_one(rng):
    bands = ["100-200:1", "200-300:5"]
    report = bayesden.denoise(
        rng.standard_normal(30), 3000, band=bands, noise_var=1, exact=True
    ).report
    assert report.signal_energy[0, :5].tolist() == [0, 1, 5, 5, 0]


@pytest.mark.parametrize("length", [100, 101])
@pytest.mark.parametrize("bands", [["0-100", "400-"], ["0-100:4", "400-:1"]])
def test_signal_power_is_the_priors_mean_square(rng, length, bands):
    x = rng.standard_normal(length)
    report = bayesden.denoise(x, RATE, band=bands, signal_power=2.5, noise_var=1, exact=True).report
    energies = report.signal_energy[0]
    assert np.trace(circulant(energies, length)) / length == pytest.approx(2.5)
    assert energies[0] / energies[-1] == pytest.approx(4 if ":" in bands[0] else 1)


def test_a_band_in_decibels_has_a_flat_gain_over_coloured_noise(rng):
    sample = np.convolve(rng.standard_normal(4000), [1, 0.9])
    x = rng.standard_normal(500)
    report = bayesden.denoise(x, RATE, band="0-:10dB", noise_file=sample, exact=True).report
    np.testing.assert_allclose(report.gain, 10 / 11)
