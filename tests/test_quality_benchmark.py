import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from benchmarks.quality import main
from tests.audio_material import RATE, syllables


@pytest.fixture
def folders(tmp_path, rng):
    clean = syllables(rng, 2)[0]
    noise = rng.standard_normal(len(clean))
    noise *= np.sqrt(np.sum(clean**2) / np.sum(noise**2) / 10)
    for name, samples in (("clean", clean), ("noisy", clean + noise)):
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "a.wav", samples, RATE, "FLOAT")
    return str(tmp_path / "clean"), str(tmp_path / "noisy")


def test_it_scores_the_chosen_methods(folders):
    table = CliRunner().invoke(main, [*folders, "--only", "Input", "--only", "bayesden"]).output
    _, _, unprocessed, cleaned = (line.split(" | ") for line in table.splitlines())
    assert unprocessed[:4] == ["| Input", "10.0", "10.0", "0.0"]
    assert float(cleaned[1]) > 15


def test_a_missing_partner_is_named(folders, tmp_path):
    (tmp_path / "noisy" / "a.wav").unlink()
    result = CliRunner().invoke(main, [*folders])
    assert result.exit_code == 1
    assert "a.wav" in result.output
