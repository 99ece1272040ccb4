import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def data_folder():
    if "BAYESDEN_DATA" not in os.environ:
        pytest.skip("BAYESDEN_DATA does not name a folder of real recordings")
    return Path(os.environ["BAYESDEN_DATA"])
