import numpy as np
import pytest
from scipy.ndimage import median_filter

from bayesden import denoise
from bayesden.repair.spikes import find_spikes
from tests.material import snr_db
from tests.series_material import KINDS, heartbeat, noisy


def found_in(column):
    return find_spikes(column[None], 1)[0]


def peaks(count, width):
    centres = np.arange(50.0, count, 100.37)
    return np.exp(-(((np.arange(count)[:, None] - centres) / width) ** 2) / 2).sum(axis=1)


@pytest.mark.parametrize("kind", ["blocks", "heartbeat", "chirp", "tones", "seasons"])
def test_it_beats_the_best_median_filter(rng, kind):
    clean = KINDS[kind](6000)
    spikes = (rng.random(6000) < 0.01) * rng.normal(0, 8 * clean.std(), 6000)
    samples = noisy(rng, clean, 15) + spikes
    median = max(snr_db(clean, median_filter(samples, width)) for width in (1, 3, 5, 9, 21, 51))
    assert snr_db(clean, denoise(samples, despike=True).signal) > median + 4


@pytest.mark.parametrize("decibels", [20, 40, 300])
@pytest.mark.parametrize(
    "clean",
    [
        *(heartbeat(4000, rate) for rate in (100, 250)),
        *(peaks(4000, width) for width in (0.8, 2)),
        1.0 * (np.arange(4000) % 40 < 20),
    ],
)
def test_heartbeats_peaks_and_steps_stay(rng, clean, decibels):
    assert np.count_nonzero(found_in(noisy(rng, clean, decibels))) <= 2


def test_spikes_as_tall_as_narrow_peaks_go(rng):
    samples = peaks(4000, 0.8) + 0.01 * rng.standard_normal(4000)
    samples[[500, 1700, 2900]] += 1
    assert list(np.flatnonzero(found_in(samples))) == [500, 1700, 2900]


@pytest.mark.parametrize("places", [[0], [999], [500, 501], [500, 502]])
@pytest.mark.parametrize("size", [2, 1e30])
def test_spikes_at_the_ends_and_in_pairs(rng, places, size):
    samples = KINDS["seasons"](1000) + 0.05 * rng.standard_normal(1000)
    samples[places] += size
    assert list(np.flatnonzero(found_in(samples))) == places


def test_among_gaps_and_held_readings(rng):
    readings = KINDS["seasons"](1000) + 0.05 * rng.standard_normal(1000)
    readings[300] += 3
    samples = np.repeat(readings, 4)
    samples[2000:2100] = np.nan
    assert list(np.flatnonzero(found_in(samples))) == [1200, 1201, 1202, 1203]


def test_the_flicker_of_a_quantised_signal_is_no_spike(rng):
    assert not found_in(np.round(KINDS["seasons"](9000) + 0.1 * rng.standard_normal(9000))).any()


@pytest.mark.parametrize("count", [1, 7, 8, 30])
def test_short_constant_and_empty_columns_have_none(count):
    table = np.stack([np.full(count, 3.0), np.full(count, np.nan), np.arange(count)])
    assert not find_spikes(table, 2).any()
