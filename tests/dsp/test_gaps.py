import numpy as np
import pytest

from bayesden.dsp.gaps import bridge_gaps
from tests.material import tone


@pytest.mark.parametrize("share", [0.002, 0.2])
@pytest.mark.parametrize("count", [2000, 70000])
def test_a_fast_oscillation_runs_through_its_gaps(rng, share, count):
    whole = 100 + tone(0.3, 1, count) + tone(0.07, 1, count)
    missing = rng.random(count) < share
    bridged = bridge_gaps(np.where(missing, np.nan, whole)[None])[0]
    np.testing.assert_array_equal(bridged[~missing], whole[~missing])
    assert np.std((bridged - whole)[missing]) < 0.05


def test_a_long_gap_in_a_trend_stays_on_it(rng):
    ramp = np.linspace(0, 100, 3000)
    samples = ramp + 0.1 * rng.standard_normal(3000)
    samples[1000:2000] = np.nan
    assert np.abs(bridge_gaps(samples[None]) - ramp).max() < 0.5


def test_empty_constant_and_single_valued_channels():
    samples = np.full((3, 50), np.nan, np.float32)
    samples[1, ::3], samples[2, 20] = 7, -2
    bridged = bridge_gaps(samples)
    assert bridged.dtype == np.float32
    np.testing.assert_array_equal(bridged, np.broadcast_to([[0], [7], [-2]], (3, 50)))
    assert np.isnan(samples[0]).all()
