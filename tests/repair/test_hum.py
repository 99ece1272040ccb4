from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

from bayesden import denoise
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.repair.hum import remove_hum
from bayesden.repair.hum.cells import Cells
from bayesden.repair.hum.sums import moving_sum
from tests.material import snr_db, tone
from tests.series_material import heartbeat

RATE = 4000


def hum(count, rate, mains=50.0, swing=0.1, orders=range(1, 11)):
    frequency = mains + swing * np.sin(2 * np.pi * np.arange(count) / rate / 17)
    phase = 2 * np.pi * np.cumsum(frequency) / rate
    total = sum(np.cos(k * phase + k * k) / k for k in orders if k * mains < rate / 2)
    return total / total.std()


def talk(rng, seconds):
    """Syllables of a gliding voice, with pauses, over a faint hiss."""
    time = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(115 + 25 * np.sin(2.3 * time)) / RATE
    voice = sum(np.sin(k * phase) / k for k in range(1, 9)) * np.maximum(np.sin(7 * time) + 0.5, 0)
    return voice / voice.std() + 0.01 * rng.standard_normal(len(time))


def dehum(samples, rate=RATE, mains=None):
    stream, findings = remove_hum(Stream.of_array(np.atleast_2d(samples), rate), mains)
    return stream.whole().reshape(samples.shape), findings


@pytest.mark.parametrize(("mains", "swing"), [(50, 0), (50.3, 0.1), (60, 0.3)])
def test_drifting_hum_is_found_and_removed(rng, mains, swing):
    clean = talk(rng, 34)
    result, findings = dehum(clean + 0.3 * hum(len(clean), RATE, mains, swing))
    assert snr_db(clean, result) > 38
    assert findings.frequency == pytest.approx(mains, abs=0.05)
    assert findings.highest - findings.lowest == pytest.approx(2 * swing, abs=0.04)
    assert findings.harmonics >= set(range(1, 11))
    assert findings.level_db == pytest.approx(-10.8, abs=0.7)
    assert f"{findings.frequency:.2f} Hz" in findings.describe()


def test_the_default_prior_follows_it(rng):
    clean = talk(rng, 10)
    result = denoise(clean + 0.3 * hum(len(clean), RATE), RATE, hum="auto")
    assert snr_db(clean, result.signal) > 25


@pytest.mark.parametrize("orders", [[1], [2, 4, 6], [1, 3, 5, 7], range(1, 39)])
def test_any_set_of_harmonics(rng, orders):
    clean = talk(rng, 10)
    result, findings = dehum(clean + 0.3 * hum(len(clean), RATE, swing=0.05, orders=orders))
    assert findings.harmonics >= set(orders)
    assert snr_db(clean, result) > 35


@pytest.mark.parametrize(("start", "end"), [(7.3, 30), (16.5, 30), (0, 15), (9, 21)])
def test_hum_that_starts_or_stops(rng, start, end):
    clean = talk(rng, 30)
    time = np.arange(len(clean)) / RATE
    result, _ = dehum(clean + 0.3 * hum(len(clean), RATE) * ((time >= start) & (time < end)))
    assert snr_db(clean, result) > 33
    far = (time < start - 0.3) | (time > end + 0.3)
    np.testing.assert_array_equal(result[far], clean[far])


@pytest.mark.parametrize("start", [0, 2, 5, 7, 11])
def test_hum_with_nothing_else_near_it_is_followed_to_the_ends(start):
    clean = tone(777, RATE, 5 * RATE)
    result, findings = dehum(clean + hum(20 * RATE, RATE, orders=[1])[start * RATE :][: 5 * RATE])
    assert snr_db(clean, result) > 45
    assert findings.harmonics == {1}


def test_hum_that_swells(rng):
    clean = talk(rng, 19)
    swell = 1 + 0.25 * np.sin(np.arange(len(clean)) / RATE)
    assert snr_db(clean, dehum(clean + 0.3 * swell * hum(len(clean), RATE))[0]) > 33


@pytest.mark.parametrize("rate", [128, 250, 360, 1000])
@pytest.mark.parametrize("mains", [50, 60])
def test_an_ecg_with_a_wandering_baseline_and_gaps(rng, rate, mains):
    count = 24 * rate
    clean = (
        heartbeat(count, rate) + 500 + tone(0.3, rate, count) + 0.01 * rng.standard_normal(count)
    )
    samples = clean + 0.5 * hum(count, rate, mains, 0.05)
    samples[rng.random(count) < 0.01] = np.nan
    samples[5 * rate : 7 * rate] = np.nan
    result, _ = dehum(samples, rate, mains)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(samples))
    assert np.nanstd(result - clean) < 0.015


def test_channels_share_the_track_and_only_those_with_hum_change(rng):
    clean = np.stack([talk(rng, 8), 1e-6 * talk(rng, 8), rng.standard_normal(8 * RATE)])
    clean = np.vstack([clean, np.full((2, 8 * RATE), [[7.0], [np.nan]])])
    result, _ = dehum(clean + hum(8 * RATE, RATE) * [[0.3], [-2e-6], [0], [0], [0]])
    assert min(snr_db(clean[0], result[0]), snr_db(clean[1], result[1])) > 33
    np.testing.assert_array_equal(result[2:], clean[2:])


def bass_line(notes, seconds):
    time = np.arange(seconds * RATE) / RATE
    return np.concatenate(
        [sum(np.sin(2 * np.pi * k * f * time) / k for k in (1, 2, 3)) for f in notes]
    )


def plucked(rng, hertz, seconds):
    time = np.arange(seconds * RATE) / RATE
    phases = 2 * np.pi * (hertz * time + rng.random((30, 1)))
    return (sum(np.sin(k * phases) / k for k in (1, 2, 3)) * np.exp(-time)).ravel()


WITHOUT_HUM = {
    "talk": lambda rng: talk(rng, 20),
    "noise": lambda rng: rng.standard_normal(20 * RATE),
    "silence": lambda rng: np.zeros(6 * RATE),
    "ecg": lambda rng: heartbeat(20 * RATE, RATE),
    "held bass notes": lambda rng: bass_line([49, 51.91, 58.27, 61.74, 98, 123.47], 8),
    "notes on the mains": lambda rng: bass_line([50, 75, 60, 45, 100, 80, 120], 2),
    "a plucked note on the mains": lambda rng: plucked(rng, 60, 0.5),
    "a test tone": lambda rng: tone(1000, RATE, 10 * RATE) + 0.01 * rng.standard_normal(10 * RATE),
    "a drone on 200 Hz": lambda rng: bass_line([200], 10),
}


@pytest.mark.parametrize("kind", WITHOUT_HUM)
def test_without_hum_nothing_is_touched(rng, kind):
    samples = WITHOUT_HUM[kind](rng)
    result, findings = dehum(samples)
    np.testing.assert_array_equal(result, samples)
    assert findings.describe() == "none found"


def test_blocks_and_replays_change_nothing(rng):
    samples = (talk(rng, 40) + 0.3 * hum(40 * RATE, RATE)).astype(np.float32)[None]
    whole, first = dehum(samples)
    pieces = replace(
        Stream.of_array(samples, RATE), blocks=lambda: iter(np.array_split(samples, 37, axis=1))
    )
    stream, findings = remove_hum(pieces, None)
    for _ in range(2):
        np.testing.assert_array_equal(stream.whole(), whole)
        assert findings == first


def test_it_looks_at_most_20_seconds_ahead(rng):
    read = []

    def seconds():
        for second in range(600):
            read.append(second)
            yield rng.standard_normal((1, RATE))

    pipe = Stream(RATE, 1, None, np.dtype(float), seconds, replayable=False)
    next(remove_hum(pipe, None)[0].blocks())
    assert len(read) <= 20


@pytest.mark.parametrize("count", [1, 100, 799, 800, 1000, 2000])
def test_short_clips_keep_their_length_and_get_no_worse(rng, count):
    clean = 0.05 * rng.standard_normal(count)
    samples = clean + hum(2000, RATE)[:count]
    result, findings = dehum(samples, mains=50)
    assert np.abs(result - clean).max() <= np.abs(samples - clean).max()
    assert findings.found == (count >= 800)


def test_a_rate_too_low_for_the_mains(rng):
    samples = rng.standard_normal(1000)
    with pytest.raises(BayesdenError, match=r"60 Hz.*100 Hz.*Nyquist"):
        dehum(samples, 100, 60)
    result, findings = dehum(samples, 100)
    np.testing.assert_array_equal(result, samples)
    assert "too low" in findings.describe()


@pytest.mark.parametrize(("rate", "top"), [(16000, 10), (44100, 30), (48000, 90), (1_000_000, 3)])
def test_high_rates_go_through_cells(rng, rate, top):
    count = 3 * rate
    clean = tone(7030, rate, count) + 1e-4 * rng.standard_normal(count)
    samples = clean + hum(count, rate, swing=0.01, orders=range(1, top + 1))
    result, findings = dehum(samples.astype(np.float32), rate)
    assert result.dtype == np.float32
    assert findings.harmonics >= set(range(1, top + 1))
    assert snr_db(clean, result) > 50


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 192000])
@pytest.mark.parametrize("highest", [50, 600, 1320, 5000])
def test_cells_hold_low_sinusoids_and_their_inner_products(rng, rate, highest):
    cells = Cells.keeping(highest, rate)
    frames = 20 * cells.length
    at_nodes, whole = (
        np.cos(2 * np.pi * highest / rate * times + 1)[None]
        for times in (cells.times(frames), np.arange(frames))
    )
    np.testing.assert_allclose(cells.expand(at_nodes), whole, atol=5e-4)
    samples = rng.standard_normal((1, frames))
    wanted = pytest.approx(samples[0] @ whole[0], abs=5e-4 * frames**0.5)
    assert cells.condense(samples)[0] @ at_nodes[0] == wanted


@pytest.mark.parametrize(("reach", "times"), [(1, 2), (2, 1), (6, 1), (12, 1), (30, 2)])
def test_moving_sums_keep_quiet_frames_beside_loud_ones(rng, reach, times):
    values = (10.0 ** rng.uniform(-9, 9, (2, 3, 50))).astype(np.float32)
    kernel = reduce(np.convolve, [np.ones(2 * reach + 1)] * times)
    wanted = np.apply_along_axis(np.convolve, 2, values, kernel)[..., reach * times :][..., :50]
    np.testing.assert_allclose(moving_sum(values, reach, times), wanted, rtol=1e-5)


def test_a_backlog_on_disk_changes_nothing(rng, monkeypatch):
    samples = 0.01 * rng.standard_normal(36 * 16000 + 77)
    samples += hum(len(samples), 16000, swing=0.02, orders=range(1, 40))
    in_memory, _ = dehum(samples, 16000)
    monkeypatch.setattr("bayesden.repair.hum.backlog._MOST_BYTES", 400_000)
    np.testing.assert_array_equal(dehum(samples, 16000)[0], in_memory)
    monkeypatch.setattr("tempfile.tempdir", "no such folder")
    with pytest.raises(BayesdenError, match="TMPDIR"):
        dehum(samples, 16000)


def test_a_change_of_mains_is_followed(rng):
    clean = talk(rng, 60)
    both = np.concatenate([hum(31 * RATE, RATE, 50), hum(29 * RATE, RATE, 60)])
    result, _ = dehum(clean + 0.3 * both)
    for part in (np.s_[: 28 * RATE], np.s_[42 * RATE :]):
        assert snr_db(clean[part], result[part]) > 35


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_unit_does_not_matter(rng, scale):
    samples = talk(rng, 6) + 0.3 * hum(6 * RATE, RATE)
    np.testing.assert_allclose(dehum(samples * scale)[0] / scale, dehum(samples)[0], atol=1e-4)


@pytest.mark.parametrize("frames", [14 * RATE, 19 * RATE - 1, 19 * RATE, 19 * RATE + 1, 33 * RATE])
def test_lengths_near_a_stretch(rng, frames):
    clean = 0.01 * rng.standard_normal(frames)
    assert np.abs(dehum(clean + hum(frames, RATE, swing=0.02))[0] - clean).max() < 0.02
