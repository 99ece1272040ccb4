import numpy as np
import pytest

from bayesden.priors import adaptive
from bayesden.priors.adaptive import AdaptivePrior, signal_to_noise


def slow_signal_to_noise(ratios, frame, bin):
    def mean(frames, bins, at):
        return ratios[at - frames : at + frames + 1, bin - bins : bin + bins + 1].mean()

    middle = frame // 3 * 3 + 1
    brief, wide, lasting = mean(1, 0, frame), mean(1, 13, frame), mean(13, 1, middle)
    support = wide / (wide + adaptive.WIDE_EVEN) * lasting / (lasting + adaptive.LASTING_EVEN)
    supported = brief * support / (support + adaptive.SCEPTICISM * (1 - support))
    peak = max(mean(1, 0, middle), mean(1, 1, middle))
    steady = min(peak, mean(4, 1, middle - 9), mean(4, 1, middle + 9))
    line = adaptive.LINE_SLOPE * (steady - adaptive.LINE_CONTRAST * mean(1, 13, middle))
    return max(supported, min(peak, line))


def test_it_equals_the_formula_cell_by_cell(rng):
    ratios = rng.exponential(1, (2, 42, 60))
    ratios[:, :, 25] += 20
    ratios[:, 20] += 15
    fast = signal_to_noise(ratios)
    for group in range(2):
        for frame in range(14, 27):
            slow = [slow_signal_to_noise(ratios[group], frame, k) for k in range(13, 47)]
            np.testing.assert_allclose(fast[group, frame, 13:47], slow, rtol=1e-10)


def test_nothing_beyond_its_context_matters(rng):
    ratios = rng.exponential(1, (2, 80, 50)).astype(np.float32)
    reach = AdaptivePrior.at_rate(16000).context
    part = signal_to_noise(ratios[1:, 15 : 51 + reach])
    np.testing.assert_array_equal(
        part[:, reach:-reach], signal_to_noise(ratios)[1:, 15 + reach : 51]
    )


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 2, 9), (2, 7, 19), (1, 19, 6), (3, 30, 40)])
def test_the_edges_are_treated_like_the_middle(shape):
    energies = signal_to_noise(np.full(shape, 50.0))
    np.testing.assert_allclose(energies, signal_to_noise(np.full((1, 60, 60), 50.0))[0, 30, 30])


def test_a_strong_signal_is_reported_at_its_own_energy(rng):
    observed = rng.exponential(1e4, (1, 200, 100))
    assert signal_to_noise(observed).mean() == pytest.approx(1e4, rel=0.03)
