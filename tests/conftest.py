import os
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from bayesden.cli.main import run
from bayesden.jobs.cores import one_blas_thread


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def data_folder():
    if "BAYESDEN_DATA" not in os.environ:
        pytest.skip("BAYESDEN_DATA does not name a folder of real recordings")
    return Path(os.environ["BAYESDEN_DATA"])


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder, within this process."""
    monkeypatch.chdir(tmp_path)

    def run_line(*arguments):
        capfd.readouterr()
        words = [word for part in arguments for word in _words(part)]
        # As the real process does at its start.
        with one_blas_thread():
            status = run(words)
        return Ran(status, *capfd.readouterr())

    return run_line


def _words(part):
    return shlex.split(part) if isinstance(part, str) else [str(part)]


class Ran(NamedTuple):
    status: int
    out: str
    err: str
