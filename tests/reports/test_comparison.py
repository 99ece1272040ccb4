import json

import numpy as np
import pytest

from tests.material import snr_db


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_scores_do_not_depend_on_the_unit(command, rng, scale):
    clean = np.sin(np.arange(200) * np.pi / 10)
    other = clean + rng.normal(0, 0.1, 200)
    for name, values in ("a.csv", clean), ("b.csv", other):
        np.savetxt(name, scale * values, header="volts", comments="")
    found = json.loads(command("compare a.csv b.csv --json").out)
    assert found["snr_db"] == pytest.approx(snr_db(clean, other))


@pytest.mark.parametrize(("first", "shift"), [(10, 0), (0, 1000)], ids=["later", "no overlap"])
def test_tables_are_matched_by_their_times_where_those_overlap(command, rng, first, shift):
    time, clean = np.arange(200) / 10, np.sin(np.arange(200) * np.pi / 10)
    other = clean + rng.normal(0, 0.1, 200)
    for name, rows in ("a.csv", np.c_[time, clean]), ("b.csv", np.c_[time + shift, other][first:]):
        np.savetxt(name, rows, "%.9f", ",", header="time,volts", comments="")
    ran = command("compare a.csv b.csv --json")
    found = json.loads(ran.out)
    assert found["snr_db"] == pytest.approx(snr_db(clean[first:], other[first:]), abs=0.02)
    assert (found["lag_samples"], ran.err) == (0, "")
