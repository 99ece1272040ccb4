import numpy as np
import pytest

from bayesden.dsp.stream import Stream
from bayesden.kind import sampled
from bayesden.reports.traces import Trace


@pytest.mark.parametrize("frames", [300_000, 700_000], ids=["overlapping", "end to end"])
def test_a_trace_does_not_depend_on_its_blocks_and_stays_small(rng, frames):
    samples = rng.standard_normal((2, frames))
    signal = sampled(Stream.of_array(samples, 8000))
    whole, parted = Trace(signal, full_scale=True), Trace(signal, full_scale=True)
    whole.add(samples)
    for block in np.array_split(samples, 333, axis=1):
        parted.add(block)
    np.testing.assert_array_equal(parted.outline()[2], whole.outline()[2])
    np.testing.assert_allclose(parted.spectrogram(), whole.spectrogram())
    assert whole.outline()[2].size <= 4096
    assert whole.outline()[2].max() == samples.max()
    assert whole.spectrum().mean() == pytest.approx(1, rel=0.01)
