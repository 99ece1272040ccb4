import numpy as np
import pytest

from bayesden import denoise
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.kind import sampled
from bayesden.recipe import Recipe
from bayesden.repair.chain import repaired
from bayesden.repair.hum import Dehum
from bayesden.repair.hum.amplitudes import smoothed, triangle
from bayesden.repair.hum.fit import Hum
from tests.material import snr_db, tone
from tests.repair.material import hum, mended, through
from tests.series_material import heartbeat

RATE = 4000


def talk(rng, seconds):
    """Syllables of a gliding voice, with pauses, over a faint hiss."""
    time = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(115 + 25 * np.sin(2.3 * time)) / RATE
    voice = sum(np.sin(k * phase) / k for k in range(1, 9)) * np.maximum(np.sin(7 * time) + 0.5, 0)
    return voice / voice.std() + 0.01 * rng.standard_normal(len(time))


def dehum(samples, rate=RATE, mains=None):
    result, tallies = through(Dehum(rate, [mains]), samples, rate)
    hums = [step[mains] for tally in tallies for step in tally if step.get(mains)]
    return result, Hum.overall(hums) if hums else None


@pytest.mark.parametrize(("mains", "swing"), [(50, 0), (50.3, 0.1), (60, 0.3)])
def test_drifting_hum_is_found_and_removed(rng, mains, swing):
    clean = talk(rng, 34)
    result, findings = dehum(clean + 0.3 * hum(len(clean), RATE, mains, swing))
    assert snr_db(clean, result) > 38
    assert findings.frequency == pytest.approx(mains, abs=0.05)
    assert findings.highest - findings.lowest == pytest.approx(2 * swing, abs=0.04)
    assert findings.orders >= set(range(1, 11))
    assert 10 * np.log10(findings.share) == pytest.approx(-10.8, abs=0.7)
    assert f"{findings.frequency:.2f} Hz" in str(findings)


def test_the_default_prior_follows_it(rng):
    clean = talk(rng, 10)
    result = denoise(clean + 0.3 * hum(len(clean), RATE), RATE, hum="auto")
    assert snr_db(clean, result.signal) > 25


@pytest.mark.parametrize("orders", [[1], [2, 4, 6], [1, 3, 5, 7], range(1, 39)])
def test_any_set_of_harmonics(rng, orders):
    clean = talk(rng, 10)
    result, findings = dehum(clean + 0.3 * hum(len(clean), RATE, swing=0.05, orders=orders))
    assert findings.orders >= set(orders)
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
    assert findings.orders == {1}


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
    result, _ = mended(samples, rate, hum=mains)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(samples))
    assert np.nanstd(result - clean) < 0.015


def test_channels_share_the_track_and_only_those_with_hum_change(rng):
    clean = np.stack([talk(rng, 8), 1e-6 * talk(rng, 8), rng.standard_normal(8 * RATE)])
    clean = np.vstack([clean, np.full((2, 8 * RATE), [[7.0], [np.nan]])])
    result, _ = mended(
        clean + hum(8 * RATE, RATE) * [[0.3], [-2e-6], [0], [0], [0]], RATE, hum="auto"
    )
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
    assert findings is None


@pytest.mark.parametrize(
    ("named", "true", "swing", "top"),
    [(16.7, 16.68, 0.03, 10), (120, 120.5, 0.3, 5), (400, 403, 1.5, 4), (1500, 1490, 6, 1)],
)
def test_any_fundamental(rng, named, true, swing, top):
    clean = talk(rng, 18)
    samples = clean + 0.3 * hum(len(clean), RATE, true, swing, range(1, top + 1))
    result, findings = dehum(samples, mains=named)
    assert snr_db(clean, result) > 38
    assert findings.frequency == pytest.approx(true, abs=swing / 4)
    assert dehum(clean, mains=named)[1] is None


def test_a_few_frames_among_gaps_make_no_hum(rng):
    for _ in range(40):
        samples = np.where(rng.random(1000) < 0.45, np.nan, rng.standard_normal(1000))
        np.testing.assert_array_equal(mended(samples, 250, hum=50)[0], samples)


def test_a_slow_cycle_takes_longer_steps(rng):
    clean = 0.05 * rng.standard_normal(6000)
    result, _ = dehum(clean + hum(6000, 1, 0.05, 0, [1, 2, 3]), 1, 0.05)
    assert np.std(result - clean) < 0.01


def test_tones_that_share_a_harmonic_lose_it_once(rng):
    clean = talk(rng, 18)
    both = hum(len(clean), RATE, swing=0) + hum(len(clean), RATE, 730, 1, [1, 2])
    result, notes = mended(clean + 0.3 * both, RATE, hum=[50, 730, 400])
    assert snr_db(clean, result) > 36
    assert [note[:8] for note in notes] == ["hum: 50.", "hum: 729", "hum at 4"]


@pytest.mark.parametrize(
    ("rate", "mains", "orders"),
    [
        (100, 59.98, [1]),
        (100, 60.02, [1, 2, 3]),
        (80, 50, [1, 2, 3]),
        (250, 60, [1, 3, 4, 5]),
        (30, 50, [1]),
        (100, 50.05, [1]),
    ],
)
def test_harmonics_that_the_sampling_has_folded(rng, rate, mains, orders):
    clean = tone(1.2, rate, 40 * rate) + 0.02 * rng.standard_normal(40 * rate)
    samples = clean + 0.3 * hum(len(clean), rate, mains, 0.02, orders, folded=True)
    assert snr_db(clean, dehum(samples, rate, round(mains))[0]) > 26
    np.testing.assert_array_equal(dehum(clean, rate, round(mains))[0], clean)


def test_a_pipe_waits_for_the_stated_delay(rng):
    read = []

    def seconds():
        for second in range(600):
            read.append(second)
            yield rng.standard_normal((1, RATE))

    pipe = Stream(RATE, 1, None, np.dtype(float), seconds, replayable=False)
    repairs = repaired(sampled(pipe), Recipe.of({"hum": "auto"}), 1)
    next(repairs.stream.blocks())
    assert len(read) == repairs.delay == 19


@pytest.mark.parametrize("count", [1, 100, 799, 800, 2000])
def test_short_clips_keep_their_length_and_get_no_worse(rng, count):
    clean = 0.05 * rng.standard_normal(count)
    samples = clean + hum(2000, RATE)[:count]
    result, findings = dehum(samples, mains=50)
    assert np.abs(result - clean).max() <= np.abs(samples - clean).max()
    assert bool(findings) == (count >= 800)


def test_what_cannot_be_sought_is_named(rng):
    samples = rng.standard_normal(1000)
    with pytest.raises(BayesdenError, match=r"25 Hz.*50 Hz folds onto 0 Hz"):
        dehum(samples, 25, 50)
    with pytest.raises(BayesdenError, match=r"at least 1\.5 Hz, not 1"):
        dehum(samples, 48000, 1)
    for rate, why in ((100, "too low a rate"), (RATE, "takes 1.5 s")):
        result, (note,) = mended(samples, rate, hum="auto")
        np.testing.assert_array_equal(result, samples)
        assert why in note


@pytest.mark.parametrize(("rate", "top"), [(16000, 10), (44100, 30), (48000, 90), (1_000_000, 3)])
def test_high_rates_and_many_harmonics(rng, rate, top):
    count = 3 * rate
    clean = tone(7030, rate, count) + 1e-4 * rng.standard_normal(count)
    samples = clean + hum(count, rate, swing=0.01, orders=range(1, top + 1))
    result, findings = dehum(samples.astype(np.float32), rate)
    assert result.dtype == np.float32
    assert findings.orders >= set(range(1, top + 1))
    assert snr_db(clean, result) > 50


@pytest.mark.parametrize("reach", [1, 6, 60])
def test_smoothing_keeps_quiet_frames_beside_loud_ones(rng, reach):
    values, kernel = (10.0 ** rng.uniform(-9, 9, (2, 3, 50))).astype(np.float32), triangle(reach)
    wanted = np.apply_along_axis(np.convolve, 2, values, kernel)[..., reach:][..., :50]
    np.testing.assert_allclose(smoothed(values, kernel), wanted, rtol=1e-5)


def test_a_moment_of_digital_silence_does_not_hide_the_hum(rng):
    clean, heard = talk(rng, 12), np.arange(12 * RATE) > RATE // 2
    assert snr_db(clean * heard, dehum((clean + 0.3 * hum(len(clean), RATE)) * heard)[0]) > 35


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


@pytest.mark.parametrize("frames", [16 * RATE - 1, 16 * RATE + 1, 19 * RATE + 1, 33 * RATE])
def test_lengths_near_a_step(rng, frames):
    clean = 0.01 * rng.standard_normal(frames)
    assert np.abs(dehum(clean + hum(frames, RATE, swing=0.02))[0] - clean).max() < 0.02
