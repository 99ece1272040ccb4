"""Clicks, clipping, and the chain of all the repairs."""

from dataclasses import replace

import numpy as np
import pytest

from bayesden import denoise
from bayesden.dsp.stream import Stream
from bayesden.kind import sampled
from bayesden.recipe import Recipe
from bayesden.repair.chain import repaired, stages
from tests.material import snr_db, tone
from tests.repair.material import clipped, hum, mended, music, through, with_clicks

RATE = 22050
ALONG = np.linspace(0, 1, 44)
SHAPES = {
    "a tick": 0.6 ** np.arange(8),
    "a ring of 2 ms": np.exp(-4 * ALONG) * np.cos(50 * ALONG),
    "a burst": np.random.default_rng(0).normal(0, 0.6, 15),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_clicks_go(rng, shape):
    clean = music(rng, RATE, 3)
    damaged = with_clicks(rng, clean, RATE, SHAPES[shape])
    result, (note,) = mended(damaged, RATE, declick=True)
    assert snr_db(clean, result) > snr_db(clean, damaged) + 12
    assert int(note.split()[1]) == pytest.approx(30, abs=4)


def drums(rng):
    age = np.arange(2 * RATE) % (RATE // 4) / RATE
    return rng.standard_normal(len(age)) * (0.2 * np.exp(-age / 0.02) + 1e-3)


UNDAMAGED = {
    "notes": lambda rng: music(rng, RATE, 2),
    "drums": drums,
    "a sawtooth": lambda rng: np.arange(RATE) * 110 / RATE % 1 - 0.5,
    "a test tone": lambda rng: tone(RATE / 18, RATE, RATE),
    "coarse bass": lambda rng: np.round(tone(40, RATE, RATE, 100) + rng.random(RATE)),
    "dither": lambda rng: np.round(rng.normal(0, 0.7, RATE)),
    "silence": lambda rng: np.zeros(RATE),
    "one sample": lambda rng: np.ones(1),
}


@pytest.mark.parametrize("kind", UNDAMAGED)
def test_undamaged_sound_stays_and_gets_no_advice(rng, kind):
    samples = UNDAMAGED[kind](rng)
    result, notes = mended(samples, RATE, declick=True, declip=True)
    np.testing.assert_array_equal(result, samples)
    assert notes == ["clipping: none found", "clicks: none found"]
    assert mended(samples, RATE)[1] == []


@pytest.mark.parametrize(("low", "high"), [(-0.15, 0.15), (-1, 0.15), (-0.12, 0.18)])
@pytest.mark.parametrize("dither", [0, 3e-5])
def test_clipped_peaks_come_back(rng, low, high, dither):
    clean = music(rng, RATE, 3)
    damaged = clean.clip(low, high) + rng.normal(0, dither, len(clean))
    result, (note,) = mended(damaged, RATE, declip=True)
    assert snr_db(clean, result) > snr_db(clean, damaged) + 8
    inside = (damaged > 0.99 * low) & (damaged < 0.99 * high)
    np.testing.assert_array_equal(result[inside], damaged[inside])
    assert (np.abs(result) >= np.abs(damaged)).all()
    count = np.count_nonzero((clean < low) | (clean > high))
    assert int(note.split()[1].replace(",", "")) == pytest.approx(count, rel=0.1)


def test_clicks_on_top_do_not_hide_the_level(rng):
    clean = music(rng, RATE, 3)
    damaged = with_clicks(rng, clipped(clean, 0.02), RATE)
    assert snr_db(clean, mended(damaged, RATE, declip=True, declick=True)[0]) > 28


def test_a_saturated_sensor_with_gaps(rng):
    clean = 500 + 30 * tone(1.3, 100, 3000) + 20 * tone(3.1, 100, 3000) + rng.normal(0, 0.1, 3000)
    damaged = np.where(rng.random(3000) < 0.01, np.nan, np.minimum(clean, 535))
    result, _ = mended(damaged, 100, declip=True)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(damaged))
    assert np.nanstd(result - clean) < np.nanstd(damaged - clean) / 3
    assert any("--despike" in note for note in denoise(damaged, 100, declick=True).notes)


def transfer(rng, rate, seconds):
    clean = music(rng, rate, seconds)
    return clipped(with_clicks(rng, clean + 0.01 * hum(len(clean), rate), rate), 0.01)


@pytest.mark.parametrize("setting", [{"declick": True}, {"declip": True}, {"hum": "auto"}])
def test_pieces_copies_and_units_change_nothing(rng, setting):
    samples = transfer(rng, 4000, 35)
    (stage,) = stages(sampled(Stream.of_array(samples[None], 4000)), Recipe.of(setting))
    whole, _ = through(stage, samples, 4000, piece_seconds=100)
    assert snr_db(samples, whole) < 40
    cut, _ = through(stage, np.tile(samples, (3, 1)), 4000, piece_seconds=0.7, threads=2)
    np.testing.assert_allclose(cut, np.tile(whole, (3, 1)), atol=2e-6)
    np.testing.assert_allclose(
        through(stage, samples * 2.0**400, 4000)[0] / 2.0**400, whole, atol=2e-6
    )


@pytest.mark.parametrize("settings", [{}, {"declick": True, "declip": True}])
def test_a_pipe_waits_no_longer_than_the_delay(rng, settings):
    blocks, read = np.split(transfer(rng, 8000, 10)[None], 1000, axis=1), []
    pipe = Stream(8000, 1, None, np.dtype(float), lambda: (read.append(b) or b for b in blocks))
    signal = sampled(replace(pipe, replayable=False), "audio")
    repairs = repaired(signal, Recipe.of(settings), 1, advises=True)
    written = 0
    for block in repairs.stream.blocks():
        assert (len(read) - 1) * 80 - written <= repairs.delay * 8000
        written += block.shape[1]
    assert (repairs.delay == 0) == (not settings)


@pytest.mark.parametrize("blocks", [1, 37])
def test_a_default_run_names_the_options(rng, blocks):
    clean = music(rng, RATE, 5)
    for samples, advice in (
        (clipped(clean, 0.02), "heavy clipping; try --declip"),
        (with_clicks(rng, clean, RATE), "many clicks; try --declick"),
    ):
        parts = np.array_split(samples[None], blocks, axis=1)
        stream = replace(Stream.of_array(samples[None], RATE), blocks=parts.__iter__)
        repairs = repaired(sampled(stream), Recipe(), 1, advises=True)
        np.testing.assert_array_equal(repairs.stream.whole()[0], samples)
        assert repairs.notes() == [f"the input has {advice}"]
