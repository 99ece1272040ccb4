from pathlib import Path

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
    np.testing.assert_array_equal(parted.envelope()[2], whole.envelope()[2])
    np.testing.assert_allclose(parted.spectrogram(), whole.spectrogram())
    assert whole.envelope()[2].size <= 4096
    assert whole.envelope()[2].max() == samples.max()
    assert whole.spectrum().mean() == pytest.approx(1, rel=0.01)


def test_slow_data_is_shown_in_dates_and_periods(command, rng):
    days = np.arange(1500)
    values = np.sin(days * 2 * np.pi / 365) + rng.normal(0, 0.3, 1500)
    rows = map("{},{:.3f}\n".format, np.datetime64("2001-01-01") + days.astype("m8[D]"), values)
    Path("in.csv").write_text("date,level\n" + "".join(rows))
    ran = command("denoise in.csv -o out.csv --band 30d-2y --plot out.svg")
    assert "1,500 samples over 4.11 years" in ran.err
    assert all(f">{text}<" in Path("out.svg").read_text() for text in ("Period", "30d", "2003"))
