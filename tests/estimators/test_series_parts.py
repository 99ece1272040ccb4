import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.optimize import minimize

from bayesden.estimators.series.bases import FrameBasis, HaarBasis, SeriesNoise
from bayesden.estimators.series.mixing import PROBE_SIZE, _risk_terms, _simplex_minimum

CORRELATION = 0.8 ** np.arange(64)
COLOURED = SeriesNoise(np.ones((1, 64)), CORRELATION[None])


@pytest.mark.parametrize("count", [3, 9, 100, 1025])
@pytest.mark.parametrize("basis", [HaarBasis, lambda *given: FrameBasis(*given, 8)])
def test_a_basis_rebuilds_what_it_does_not_shrink(rng, basis, count):
    copies = rng.standard_normal((2, 3, count))
    faint = SeriesNoise(np.full((3, count), 1e-24), np.ones((3, 1)))
    np.testing.assert_allclose(basis(copies, faint).shrink(copies).signal, copies, atol=1e-9)


@pytest.mark.parametrize("tapered", [False, True])
def test_the_noise_in_a_frame_matches_its_covariance(tapered):
    window = np.sqrt(2) * np.sin(np.pi * (np.arange(32) + 0.5) / 32) if tapered else np.ones(32)
    rows = np.fft.rfft(np.diag(window), axis=0, norm="ortho")
    dense = np.diag(rows @ toeplitz(CORRELATION[:32]) @ rows.conj().T).real
    np.testing.assert_allclose(COLOURED.colour(32, tapered)[0], dense, rtol=0.01)


@pytest.mark.parametrize("span", [1, 4, 32])
def test_the_noise_in_a_step_matches_its_covariance(span):
    step = np.repeat([1, -1], span) / np.sqrt(2 * span)
    dense = step @ toeplitz(CORRELATION[: 2 * span]) @ step
    assert COLOURED.step_energy(span)[0] == pytest.approx(dense)


def test_the_weights_are_those_of_a_general_solver(rng):
    rows = rng.standard_normal((7, 500)) + 3 * rng.standard_normal(500)
    gram, leak = rows @ rows.T, 300 * rng.standard_normal(7)
    general = minimize(
        lambda w: (w @ gram @ w + 2 * leak @ w) / 1000,
        np.full(7, 1 / 7),
        bounds=[(0, 1)] * 7,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(_simplex_minimum(gram, leak), general.x, atol=0.01)


def test_the_risk_finds_the_wiener_gain_without_the_truth(rng):
    samples = 2 * rng.standard_normal((1, 40000))
    probes = rng.choice([-1.0, 1.0], (1, 1, 40000))
    copies = np.concatenate([samples[None], samples + PROBE_SIZE * probes])
    keep_all, keep_nothing = 0 * copies, -copies
    weights = _simplex_minimum(*_risk_terms(np.stack([keep_all, keep_nothing]), probes))
    assert weights[0, 0, 0] == pytest.approx(3 / 4, abs=0.01)
