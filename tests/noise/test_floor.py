import numpy as np
import pytest

from bayesden.dsp.stream import Stream
from bayesden.noise.dips import belief_in_floor
from bayesden.noise.floor import FloorTracker
from bayesden.noise.survey import survey_at
from tests.audio_material import RATE, chords, in_blocks, syllables
from tests.material import tone

PROBES = np.array([500.0, 1000, 2000, 3500])


def floor_db(samples, rate=RATE, linked=True, block=30_000):
    """The middle of each span in seconds, and its floor as (spans, groups, probes)."""
    stream = Stream(rate, len(samples), None, samples.dtype, lambda: in_blocks(samples, block))
    tracker = FloorTracker(stream, linked)
    times, floors, seen = [], [], 0
    for span in tracker.watch():
        times.append((seen + span.shape[1] / 2) / rate)
        floors.append(tracker.at(seen).at(PROBES))
        seen += span.shape[1]
    assert seen == samples.shape[1]
    return np.array(times), 10 * np.log10(np.array(floors) + 1e-30)


@pytest.mark.parametrize("thinned", [False, True])
def test_the_survey_of_gaussian_noise_is_as_its_model_says(rng, thinned):
    survey = survey_at(RATE)
    (cells,) = survey.cells([3 * rng.standard_normal((1, 60 * RATE))], True, thinned)
    assert cells.bed.mean() == pytest.approx(np.log(9), abs=0.02)
    assert (cells.bed.std(axis=0) / survey.scatter).mean() == pytest.approx(1, abs=0.1)
    assert cells.likeness.mean() == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (16000, 2), (44100, 1), (192000, 1)])
def test_white_noise_is_found_beside_a_tone(rng, rate, channels):
    samples = tone(1000, rate, 4 * rate, 0.3) + rng.normal(0, 0.01, (channels, 4 * rate))
    np.testing.assert_allclose(floor_db(samples, rate)[1], -40, atol=1.5)


def test_independent_channels_have_their_own_floors(rng):
    samples = rng.standard_normal((3, 3 * RATE)) * [[1e-15], [0], [1e15]]
    floors = floor_db(samples.astype(np.float32), linked=False)[1][0]
    np.testing.assert_allclose(floors[2], 300, atol=1.5)
    np.testing.assert_allclose(floors[0], 10 * np.log10(2e-30), atol=1)
    assert (floors[1] == -300).all()


def test_it_follows_a_slow_rise(rng):
    level = np.linspace(-55, -35, 90 * RATE)
    samples = syllables(rng, 90) + rng.standard_normal(len(level)) * 10 ** (level / 20)
    times, floors = floor_db(samples)
    np.testing.assert_allclose(np.median(floors[:, 0], axis=1), -55 + times / 4.5, atol=4)


def test_a_loud_spell_does_not_raise_the_floor_around_it(rng):
    time = np.arange(70 * RATE) / RATE
    noise = rng.standard_normal(len(time)) * np.where(abs(time - 35) < 15, 0.03, 0.001)
    times, floors = floor_db(chords(rng, 70) + noise)
    assert floors[abs(times - 35) > 16].max() < -54
    np.testing.assert_allclose(floors[abs(times - 35) < 9], -30.5, atol=3)


def test_digital_silence_does_not_hide_the_noise(rng):
    samples = syllables(rng, 6) + rng.normal(0, 0.01, 6 * RATE)
    floors = floor_db(np.pad(samples, ((0, 0), (3 * RATE, 2 * RATE))))[1]
    np.testing.assert_allclose(floors, -40, atol=2.5)


@pytest.mark.parametrize(("channels", "linked"), [(1, True), (2, True), (3, False)])
def test_spans_judged_together_get_the_same_bits_as_alone(rng, channels, linked):
    samples = syllables(rng, 70) + rng.normal(0, 0.01, (channels, 70 * RATE))
    # Digital silence leaves some windows fewer frames than others.
    samples[0, 30 * RATE : 36 * RATE] = samples[:, 50 * RATE : 51 * RATE] = 0
    alone, together = (floor_db(samples, RATE, linked, block)[1] for block in (5000, 70 * RATE))
    np.testing.assert_array_equal(together, alone)


def test_short_dips_discredit_a_floor_but_a_gap_does_not(rng):
    observed = rng.exponential(1, (3, 200, 128))
    observed[1, ::5] *= 0.05
    observed[2, 50:120] = 0
    steady, dipping, interrupted = belief_in_floor(observed)
    assert (steady == 1).all()
    assert (interrupted == 1).all()
    assert dipping.max() < 1e-3
