"""Restored peaks must fit the output."""

import re

import numpy as np
import pytest
import soundfile

from bayesden.files.audio import audio_input
from tests.material import tone

RATE = 16000
DECLIP = "denoise in.wav --declip --band 0-4000:1 --noise-var 1e-9 --mean 0 --no-report"


@pytest.fixture
def loud(command, rng, monkeypatch):
    """Floats that are quiet for several blocks, then pass full scale as restored peaks do."""
    monkeypatch.setattr(audio_input, "_BLOCK_BYTES", 1 << 14)
    loudness = np.interp(np.arange(2 * RATE), [RATE, 1.2 * RATE], [0.3, 1.4])
    samples = loudness * tone(233, RATE, 2 * RATE) + rng.normal(0, 1e-3, 2 * RATE)
    soundfile.write("in.wav", samples, RATE, "FLOAT")
    return soundfile.read("in.wav")[0]


def test_integers_are_turned_down_by_one_gain_and_floats_are_not(command, loud):
    floats = command(f"{DECLIP} -o floats.wav")
    ran = command(f"{DECLIP} -o out.wav --sample-format pcm16 --residual rest.wav")
    restored, out, rest = (soundfile.read(f"{name}.wav")[0] for name in ("floats", "out", "rest"))
    peak = abs(restored).max()
    assert peak > 1.2
    assert "turned down" not in floats.err
    assert "warning" not in ran.err
    assert float(re.search(r"turned down by (\S+) dB", ran.err)[1]) == pytest.approx(
        20 * np.log10(peak), abs=0.01
    )
    assert np.allclose(out, restored / peak, atol=1e-4)
    assert np.allclose(out + rest, loud / peak, atol=1e-4)


def test_lossy_output_is_turned_down_too(command, loud):
    assert "turned down" in command(f"{DECLIP} -o out.ogg").err


def test_what_fits_keeps_its_level(command, loud):
    soundfile.write("in.wav", loud / 2, RATE)
    assert "turned down" not in command(f"{DECLIP} -o out.wav").err
    assert np.allclose(soundfile.read("out.wav")[0][500:RATE], loud[500:RATE] / 2, atol=0.005)
