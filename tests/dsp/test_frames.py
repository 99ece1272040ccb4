import numpy as np

from bayesden.dsp.bins import bin_energies
from bayesden.dsp.frames import Frames, unit_scale

FRAMES = Frames(1000, 16)


def test_analysis_is_the_windowed_unitary_dft(rng):
    samples = rng.standard_normal((2, 40))
    index = np.arange(16)
    window = np.sqrt(2) * np.sin(np.pi * (index + 0.5) / 16)
    dft = np.exp(-2j * np.pi * np.outer(index, np.arange(9)) / 16) / 4
    dense = np.stack([samples[:, at : at + 16] * window @ dft for at in (0, 8, 16, 24)], axis=1)
    np.testing.assert_allclose(FRAMES.analyse(samples), dense, atol=1e-12)


def test_white_noise_has_its_variance_in_every_bin(rng):
    energies = bin_energies(FRAMES.analyse(3 * rng.standard_normal((1, 160_000))))
    np.testing.assert_allclose(energies.mean(axis=1), 9, rtol=0.05)


def test_unit_scale_is_a_power_of_two_for_each_group():
    samples = np.array([[3e20, -1.0], [0, -3e-20], [0, 0]], np.float32)
    scales = unit_scale(samples, linked=False)
    assert (np.frexp(scales)[0] == 0.5).all()
    peaks = np.abs(samples).max(axis=1) * scales
    assert ((peaks[:2] >= 0.5) & (peaks[:2] < 1)).all()
    assert unit_scale(samples, linked=True).tolist() == [scales[0]]


def test_long_channels_are_transformed_in_parts_with_their_own_scales(rng):
    samples, scale = rng.standard_normal((5, 100_000)), 2.0 ** np.arange(5)
    spectra = FRAMES.analyse(samples, scale)
    alone = [FRAMES.analyse(row[None] * its) for row, its in zip(samples, scale, strict=True)]
    np.testing.assert_array_equal(spectra, np.concatenate(alone))
    np.testing.assert_allclose(FRAMES.synthesise(spectra, scale), samples[:, 8:-8], atol=1e-12)
