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
