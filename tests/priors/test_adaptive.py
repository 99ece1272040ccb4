import numpy as np
import pytest

from bayesden.priors import adaptive
from bayesden.priors.adaptive import AdaptivePrior

PRIOR = AdaptivePrior.at_rate(16000)


def signal_energy(observed, noise=1.0):
    return PRIOR.energies(observed, np.full_like(observed[:, :1], noise))[0]


def slow_signal_energy(ratios, frame, bin):
    def mean(frames, bins, at=frame):
        return ratios[at - frames : at + frames + 1, bin - bins : bin + bins + 1].mean()

    brief, wide, lasting = mean(1, 0), mean(1, 13), mean(13, 1)
    support = wide / (wide + adaptive.WIDE_EVEN) * lasting / (lasting + adaptive.LASTING_EVEN)
    supported = brief * support / (support + adaptive.SCEPTICISM * (1 - support))
    peak = max(brief, mean(1, 1))
    steady = min(peak, mean(4, 1, frame - 9), mean(4, 1, frame + 9))
    line = min(peak, adaptive.LINE_SLOPE * (steady - adaptive.LINE_CONTRAST * wide))
    return max(supported, line)


def test_it_equals_the_formula_cell_by_cell(rng):
    observed = rng.exponential(2, (2, 40, 60))
    observed[:, :, 25] += 40
    observed[:, 20] += 30
    fast = signal_energy(observed, noise=2)
    for group in range(2):
        for frame in range(13, 27):
            slow = [2 * slow_signal_energy(observed[group] / 2, frame, k) for k in range(13, 47)]
            np.testing.assert_allclose(fast[group, frame, 13:47], slow, rtol=1e-10)


def test_nothing_beyond_its_context_matters(rng):
    observed = rng.exponential(1, (2, 80, 50)).astype(np.float32)
    reach = PRIOR.context
    part = signal_energy(observed[1:, 30 - reach : 50 + reach])
    np.testing.assert_array_equal(part[:, reach:-reach], signal_energy(observed)[1:, 30:50])


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 2, 9), (2, 7, 19), (1, 19, 6), (3, 30, 40)])
def test_the_edges_are_treated_like_the_middle(shape):
    energies = signal_energy(np.full(shape, 50.0))
    np.testing.assert_allclose(energies, signal_energy(np.full((1, 60, 60), 50.0))[0, 30, 30])


def test_a_strong_signal_is_reported_at_its_own_energy(rng):
    observed = rng.exponential(1e4, (1, 200, 100))
    assert signal_energy(observed).mean() == pytest.approx(1e4, rel=0.03)
