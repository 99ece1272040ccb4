import numpy as np
import pytest
from pytest import approx

from bayesden.gaussian import em
from bayesden.gaussian.em import Coefficients, climb, learn_prior_variance, learn_variances
from tests.gaussian.dense import em_step


def evidence(data, prior, noise=1.0):
    total = prior * data.signal + noise * data.noise
    return -data.counts @ (np.log(total) + data.energies / total) / 2


def band(rng, variance, noise):
    counts = rng.choice([1.0, 2.0, 7.5], noise.size)
    energies = (variance + noise) * rng.chisquare(counts) / counts
    return Coefficients(energies, counts, np.ones(noise.size), noise)


def learn(data, scale=1.0):
    return learn_prior_variance(data.energies * scale, data.counts, data.noise * scale)


def regression(rng, rows=30, columns=4):
    design = rng.normal(size=(rows, columns)) * np.logspace(-1, 1, columns)
    y = design @ rng.normal(size=columns) + rng.normal(size=rows)
    left, singular, _ = np.linalg.svd(design)
    signal = np.append(singular**2, np.zeros(rows - columns))
    return design, y, Coefficients((y @ left) ** 2, np.ones(rows), signal, np.ones(rows))


@pytest.mark.parametrize("size", [1, 40, 20_000])
@pytest.mark.parametrize("noise", [0.0, 1.0])
@pytest.mark.parametrize("variance", [1e-4, 0.05, 1e6])
def test_white_noise_has_the_closed_form_in_a_few_passes(rng, size, noise, variance):
    data = band(rng, variance, np.full(size, noise))
    learned = learn(data)
    expected = max(np.average(data.energies, weights=data.counts) - noise, 0)
    assert learned.prior_variance == approx(expected, rel=1e-9)
    assert learned.converged and learned.iterations <= 6


def test_coloured_noise_reaches_the_highest_peak(rng):
    for _ in range(40):
        data = band(rng, 10 ** rng.uniform(-12, 2), np.logspace(-10, 0, rng.integers(2, 1500)))
        data.energies[-data.energies.size // 3 :] *= rng.choice([1, 1e3])  # a second peak
        learned = learn(data)
        best = max(evidence(data, value) for value in np.logspace(-14, 5, 200))
        assert evidence(data, learned.prior_variance) >= best - 1e-7
        assert learned.converged and learned.iterations <= 8


@pytest.mark.parametrize("scale", [1e-200, 1e4, 1e200])
def test_units_do_not_matter(rng, scale):
    data = band(rng, 0.01, np.append(np.logspace(-6, 0, 50), 0))
    assert learn(data, scale).prior_variance / scale == approx(learn(data).prior_variance)


def test_silence_and_unseen_bins_carry_no_weight():
    assert learn_prior_variance(np.zeros(3), np.ones(3), np.zeros(3)).prior_variance == 0
    assert learn_prior_variance(*np.zeros((3, 0))).prior_variance == 0
    learned = learn_prior_variance(np.array([0, 5.0, 99]), np.array([1, 1, 0]), np.array([0, 1, 1]))
    assert learned.prior_variance == approx(4)


def climbed(monkeypatch, data, ratio, learn_noise, steps):
    monkeypatch.setattr(em, "MAX_ITERATIONS", steps)
    return climb(*data[:3], ratio, learn_noise)


def test_the_m_step_is_the_printed_update(rng, monkeypatch):
    design, y, data = regression(rng)
    monkeypatch.setattr(em, "HALVINGS", 0)  # No Newton steps.
    expected = 30.0
    for _ in range(3):
        expected = em_step(design, y, expected, 1.0, np.ones(4, bool))[0]
    learned = climbed(monkeypatch, data, 30.0, False, 3)
    assert learned.prior_variance == approx(expected, rel=1e-10)
    assert not learned.converged


@pytest.mark.parametrize("ratio", [1e-6, 1e-2, 1e3, 1e6])
def test_the_evidence_never_falls_from_a_poor_start(rng, monkeypatch, ratio):
    _, _, data = regression(rng)
    learned = climb(*data[:3], ratio, learn_noise=True)
    assert learned.converged
    assert learned[:2] == approx(learn_variances(data, learn_noise=True)[:2], rel=1e-6)
    path = [
        evidence(data, *climbed(monkeypatch, data, ratio, True, steps)[:2])
        for steps in range(learned.iterations + 1)
    ]
    assert np.diff(path).min() > -1e-9
