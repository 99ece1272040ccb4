import numpy as np
import pytest

from bayesden import denoise
from bayesden.estimators.series.gaps import deviation_in_gaps
from tests.material import draw, snr_db, tone
from tests.series_material import KINDS, blocks, heartbeat, improvement, noisy, process


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("count", "decibels", "least"), [(400, 5, 3.5), (4000, 0, 8), (4000, 25, 4)]
)
def test_every_kind_of_series_gets_cleaner(rng, kind, count, decibels, least):
    clean = KINDS[kind](count)
    samples = noisy(rng, clean, decibels)
    assert improvement(clean, samples, denoise(samples).signal) > least


@pytest.mark.parametrize("kind", KINDS)
def test_a_clean_series_is_not_harmed(kind):
    clean = KINDS[kind](3000)
    assert np.std(denoise(clean).signal - clean) < 0.003 * clean.std()


def test_a_random_walk_has_no_noise_floor(rng):
    walk = rng.standard_normal(20000).cumsum()
    assert np.std(denoise(walk).signal - walk) < 0.1


PROCESSES = {
    "AR(1)": [1, -0.7],
    "alternating": [1, 0.7],
    "resonance": [1, -1.46, 0.81],
    "broad resonance": [1, -0.75, 0.5],
    "fast resonance": [1, 0.6, 0.94],
}


@pytest.mark.parametrize("kind", PROCESSES)
def test_a_processes_own_floor_is_kept_and_real_noise_is_not(rng, kind):
    clean = process(rng, PROCESSES[kind], 8000, 3)
    for decibels, least in [(40, -0.5), (0, 1.5)]:
        samples = noisy(rng, clean, decibels)
        assert improvement(clean, samples, denoise(samples).signal) > least


def test_a_season_does_not_make_a_processes_floor_noise(rng):
    clean = tone(1 / 12, 1, 3000, 5) + process(rng, [1, -0.9], 3000, 1)[:, 0]
    np.testing.assert_array_equal(denoise(clean).signal, clean)


@pytest.mark.parametrize(("count", "share"), [(30, 0.85), (100, 0.9), (300, 0.9)])
def test_short_random_walks_are_left_alone(rng, count, share):
    walks = rng.standard_normal((count, 60)).cumsum(axis=0)
    assert (denoise(walks).signal == walks).all(axis=0).mean() >= share


def test_narrow_peaks_do_not_hide_the_noise_between_them(rng):
    clean = heartbeat(6000, 90)
    samples = noisy(rng, clean, 5)
    assert improvement(clean, samples, denoise(samples).signal) > 3


@pytest.mark.parametrize("kind", ["sawtooth", "spikes"])
def test_clean_ramps_and_uneven_spikes_are_unchanged(rng, kind):
    spikes = (rng.random(20000) < 0.01) * rng.uniform(0.1, 2, 20000)
    clean = spikes if kind == "spikes" else 0.0437 * np.arange(20000) % 1
    np.testing.assert_allclose(denoise(clean).signal, clean, atol=1e-6)


@pytest.mark.parametrize("share", [0.5, 0.9])
@pytest.mark.parametrize("decibels", [10, 40])
def test_fast_oscillations_with_many_gaps_are_not_harmed(rng, share, decibels):
    clean = np.column_stack([tone(cycles, 1, 3000) for cycles in (0.11, 0.23, 0.37)])
    samples = np.where(rng.random(clean.shape) < share, np.nan, noisy(rng, clean, decibels))
    for columns in zip(clean.T, samples.T, denoise(samples).signal.T, strict=True):
        assert improvement(*columns) > -0.5


@pytest.mark.parametrize("count", [1000, 40000])
@pytest.mark.parametrize("decibels", [10, 40])
def test_fast_tones_with_half_their_values_missing_are_cleaned(rng, count, decibels):
    clean = tone(0.23, 1, count) + tone(0.371, 1, count, 0.5)
    samples = np.where(rng.random(count) < 0.5, np.nan, noisy(rng, clean, decibels))
    result = denoise(samples, uncertainty=True)
    assert improvement(clean, samples, result.signal) > 10
    assert covered(clean, result) > 0.85


@pytest.mark.parametrize("count", [300, 3000])
def test_a_band_limited_floor_goes_only_under_a_signal(rng, count):
    spectra = np.fft.rfft(rng.standard_normal((count, 10)), axis=0)
    spectra[round(0.43 * count) :] *= 0.03
    floor, wave = np.fft.irfft(spectra, axis=0), tone(0.01, 1, count, 5)[:, None]
    np.testing.assert_array_equal(denoise(floor).signal, floor)
    assert np.median(np.std(denoise(wave + floor).signal - wave, axis=0)) < 0.4


def test_with_the_noise_given_a_bridge_that_misleads_is_not_followed(rng):
    clean = 3 * process(rng, PROCESSES["broad resonance"], 3000, 4)
    samples = clean + rng.standard_normal(clean.shape)
    samples[rng.random(clean.shape) < 0.9] = np.nan
    assert improvement(clean, samples, denoise(samples, noise_var=1.0).signal) > -0.3


def test_a_wide_table_is_the_same_for_any_number_of_threads(rng):
    table = noisy(rng, np.stack([KINDS[kind](3000) for kind in KINDS] * 5, axis=1), 10)
    np.testing.assert_array_equal(denoise(table, jobs=1).signal, denoise(table, jobs=3).signal)


def test_a_walk_that_is_logged_several_times_over_is_unchanged(rng):
    held = np.repeat(rng.standard_normal(500).cumsum(), 5)
    np.testing.assert_array_equal(denoise(held).signal, held)


@pytest.mark.parametrize("sd", [0, 0.25, 1])
def test_a_quantised_trace_is_no_further_from_the_truth(rng, sd):
    clean = tone(3, 4000, 4000, 20)
    trace = np.round(clean + sd * rng.standard_normal(4000))
    assert improvement(clean, trace, denoise(trace).signal) >= (5 if sd else 2)


@pytest.mark.parametrize("rate", [1, 100, 1000])
def test_the_rate_does_not_matter(rng, rate):
    clean = tone(rate / 37, rate, 1000)
    samples = noisy(rng, clean, 5)
    assert improvement(clean, samples, denoise(samples, rate).signal) > 12


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e8), (-1e-3, 5)])
def test_nor_do_scale_and_offset(rng, scale, offset):
    samples = noisy(rng, heartbeat(2000, 250), 10)
    moved = (denoise(samples * scale + offset).signal - offset) / scale
    assert snr_db(denoise(samples).signal, moved) > (60 if scale > 0 else 30)


def test_noise_far_below_float32s_reach_is_removed(rng):
    clean = blocks(2000)
    samples = noisy(rng, clean, 160)
    assert improvement(clean, samples, denoise(samples).signal) > 8


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 12, 13, 17, 100])
@pytest.mark.parametrize("options", [{}, {"noise_var": 1.0}, {"prior": "stationary"}])
def test_any_length_with_constant_and_empty_columns(rng, count, options):
    table = rng.standard_normal((count, 4))
    table[:, 1], table[:, 2], table[1::2, 3] = 7.0, np.nan, np.nan
    result = denoise(table, **options).signal
    np.testing.assert_array_equal(np.isnan(result), np.isnan(table))
    np.testing.assert_allclose(result[:, 1], 7.0, rtol=1e-12)


def test_a_ramps_ends_and_mean_are_kept(rng):
    ramp = np.linspace(1000, 1010, 500)[:, None]
    table = ramp + 0.3 * rng.standard_normal((500, 30))
    result = denoise(table).signal
    ends = (result - ramp)[[0, -1]]
    assert np.abs(ends).max() < 0.9
    assert np.abs(ends.mean(axis=1)).max() < 0.05
    np.testing.assert_allclose(result.mean(axis=0), table.mean(axis=0), rtol=1e-12)


@pytest.mark.parametrize("count", [100, 4801])
def test_a_click_in_the_last_sample_is_kept(rng, count):
    samples = 0.01 * rng.standard_normal(count)
    samples[-1] = 1
    assert denoise(samples).signal[-1] == pytest.approx(1, abs=0.04)


def test_a_step_stays_sharp(rng):
    step = (np.arange(2000) >= 777) * 1.0
    result = denoise(step + 0.05 * rng.standard_normal(2000)).signal
    np.testing.assert_allclose(result[770:785], step[770:785], atol=0.08)


def test_a_long_series_has_no_seams_and_keeps_a_lone_spike(rng):
    clean = tone(0.013, 1, 200_000, 5)
    clean[150_001] += 9
    samples = clean + rng.standard_normal(len(clean))
    result = denoise(samples, jobs=2).signal
    assert result[150_001] == pytest.approx(clean[150_001], abs=3)
    assert np.std((result - clean).reshape(100, -1), axis=1).max() < 0.3
    np.testing.assert_array_equal(result, denoise(samples, jobs=1).signal)


def test_a_long_series_that_changes_its_kind_changes_its_bases(rng):
    clean = np.concatenate([tone(0.2, 1, 70_000, 3), np.tile(blocks(2000), 35)])
    samples = clean + 0.5 * rng.standard_normal(len(clean))
    result = denoise(samples).signal
    for part in (slice(40_000), slice(100_000, None)):
        assert improvement(clean[part], samples[part], result[part]) > 10


def test_unrelated_columns_do_not_affect_each_other(rng):
    table = np.stack([noisy(rng, KINDS[kind](1500), 10) for kind in KINDS], axis=1)
    table *= 10.0 ** np.arange(len(KINDS))
    together = denoise(table).signal
    for column, result in zip(table.T, together.T, strict=True):
        np.testing.assert_allclose(denoise(column).signal, result, atol=1e-4 * column.std())


GAPS = {
    "one cell": lambda rng, index: index == 2000,
    "scattered": lambda rng, index: rng.random(len(index)) < 0.15,
    "half": lambda rng, index: rng.random(len(index)) < 0.5,
    "every other row": lambda rng, index: index % 2 == 1,
    "long": lambda rng, index: index % 1000 > 400,
    "both ends": lambda rng, index: (index < 300) | (index > 1500),
}


@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.parametrize("kind", ["tones", "blocks", "seasons"])
def test_gaps_stay_empty_and_spoil_nothing(rng, kind, gaps):
    clean = KINDS[kind](4000)
    missing = GAPS[gaps](rng, np.arange(4000))
    samples = np.where(missing, np.nan, noisy(rng, clean, 15))
    result = denoise(samples, uncertainty=True)
    np.testing.assert_array_equal(np.isnan(result.signal), missing)
    np.testing.assert_array_equal(np.isnan(result.deviation), missing)
    assert improvement(clean, samples, result.signal) > 6


def test_noise_that_grows_is_followed(rng):
    clean = heartbeat(20000, 360)
    samples = clean + rng.standard_normal(20000) * np.geomspace(0.005, 0.1, 20000)
    result = denoise(samples).signal
    for part in (slice(4000), slice(-4000, None)):
        assert improvement(clean[part], samples[part], result[part]) > 4


def test_given_coloured_noise_is_removed_where_it_lies(rng):
    hiss = 1 / (1.01 + np.cos(np.linspace(0, np.pi, 4001)))
    clean = heartbeat(8000, 250)
    samples = clean + 0.03 * draw(rng, hiss, 8000)
    result = denoise(samples, 250, noise_file=0.03 * draw(rng, hiss, 8000)).signal
    assert improvement(clean, samples, result) > 17


def test_a_given_noise_level_is_used(rng):
    samples = noisy(rng, blocks(1000), 10)
    assert snr_db(samples, denoise(samples, noise_var=1e-8).signal) > 60


def test_the_reduction_can_be_limited(rng):
    samples = rng.standard_normal(4000)
    assert np.std(denoise(samples, max_reduction=6).signal) == pytest.approx(0.5, abs=0.03)
    assert np.std(denoise(samples).signal) < 0.15


def test_a_given_mean_draws_in_an_offset_that_noise_explains(rng):
    samples = rng.standard_normal(400)
    samples += 0.02 - samples.mean()
    assert denoise(samples, mean=0).signal.mean() == pytest.approx(0, abs=1e-9)
    assert denoise(samples + 5, mean=0).signal.mean() == pytest.approx(5.02, abs=0.01)


def test_the_report_shows_where_the_gain_was(rng):
    report = denoise(noisy(rng, tone(0.2, 1, 4000), 0)).report
    gain, frequencies = np.ravel(report.gain), np.ravel(report.frequency_hz)
    assert frequencies[gain[1:].argmax() + 1] == pytest.approx(0.2, abs=0.002)
    assert np.median(gain) < 0.05


def test_the_deviation_covers_the_truth(rng):
    clean = np.stack([KINDS[kind](4000) for kind in KINDS] * 2, axis=1)
    sd = clean.std(axis=0) * np.repeat([0.5, 0.15], len(KINDS))
    result = denoise(clean + sd * rng.standard_normal(clean.shape), uncertainty=True)
    assert 0.9 < np.mean(np.abs(result.signal - clean) < 1.96 * result.deviation) < 0.99
    assert (result.deviation.mean(axis=0) < 0.5 * sd).all()


def covered(clean, result):
    kept = ~np.isnan(result.signal)
    return np.mean((np.abs(result.signal - clean) < 1.96 * result.deviation)[kept])


@pytest.mark.parametrize("root", [0.3, 0.6])
@pytest.mark.parametrize("kind", ["heartbeat", "seasons", "blocks"])
def test_noise_behind_a_sensors_own_filter_goes(rng, kind, root):
    clean = KINDS[kind](6000)
    samples = clean + 0.25 * clean.std() * process(rng, [1, -root], 6000, 1)[:, 0]
    result = denoise(samples, uncertainty=True)
    assert improvement(clean, samples, result.signal) > 4
    assert covered(clean, result) > 0.85


@pytest.mark.parametrize("root", [0.4, 0.7])
def test_such_a_process_alone_stays_and_is_not_called_exact(rng, root):
    samples = process(rng, [1, -root], 3000, 40)
    result = denoise(samples, uncertainty=True)
    kept = (result.signal == samples).all(axis=0)
    assert kept.mean() >= 0.95
    assert (result.deviation[:, kept] > 0.3 * samples.std()).all()


def test_too_few_rows_may_be_all_noise(rng):
    samples = rng.normal(20, 1, 10)
    np.testing.assert_allclose(denoise(samples, uncertainty=True).deviation, samples.std(ddof=1))


def test_counts_are_cleaned_at_every_level_and_never_negative(rng):
    clean = 0.5 + 2000 * np.exp(-np.arange(3000) / 200)
    counts = rng.poisson(clean)
    result = denoise(counts).signal
    assert result.min() >= 0
    for part in (slice(500), slice(1500, None)):
        assert improvement(clean[part], counts[part], result[part]) > 9


@pytest.mark.parametrize("rows_a_day", [48, 288])
def test_zeros_at_night_stay_zero(rng, rows_a_day):
    clean = tone(1, rows_a_day, 2880, 4).clip(0).round(6)
    samples = np.where(clean > 0, (clean + rng.normal(0, 0.3, 2880)).clip(0), 0)
    result = denoise(samples).signal
    assert not result[clean == 0].any()
    assert improvement(clean, samples, result) > 5


def test_no_value_leaves_the_range(rng):
    samples = noisy(rng, 96 + 8 * blocks(3000) / 5, 15).clip(max=100)
    result = denoise(samples).signal
    assert samples.min() <= result.min() < result.max() <= 100


@pytest.mark.parametrize("hold", [2, 3.5])
def test_a_reading_that_is_logged_again_counts_once(rng, hold):
    reading = (np.arange(4000) / hold).astype(int)
    clean = KINDS["seasons"](reading[-1] + 1)
    samples = noisy(rng, clean, 10)[reading]
    assert improvement(clean[reading], samples, denoise(samples).signal) > 10


def test_columns_that_share_a_signal_help_each_other(rng):
    beat = heartbeat(6000, 250)
    clean = np.stack([beat, np.roll(beat, 4)], axis=1) @ rng.standard_normal((2, 8))
    samples = noisy(rng, clean, 5)
    together = denoise(samples, uncertainty=True)
    apart = np.stack([denoise(column).signal for column in samples.T], axis=1)
    assert improvement(clean, apart, together.signal) > 2.5
    assert covered(clean, together) > 0.88


def test_a_column_in_two_units_is_no_second_opinion(rng):
    celsius = noisy(rng, heartbeat(4000, 250), 10)
    both = denoise(np.stack([celsius, 1.8 * celsius + 32], axis=1)).signal
    np.testing.assert_allclose(both[:, 0], denoise(celsius).signal, atol=1e-4)


@pytest.mark.parametrize("share", [0.3, 0.67, 0.95])
def test_sparse_grids_are_cleaned_with_an_honest_deviation(rng, share):
    count = round(3000 / (1 - share))
    clean = heartbeat(count, count / 8)
    samples = np.where(rng.random(count) < share, np.nan, noisy(rng, clean, 5))
    result = denoise(samples, uncertainty=True)
    assert improvement(clean, samples, result.signal) > 8
    assert 0.88 < covered(clean, result) < 0.995


@pytest.mark.parametrize("kind", ["tones", "seasons", "heartbeat"])
@pytest.mark.parametrize("run", [1, 6])
def test_filled_gaps_beat_a_line_and_have_a_wider_deviation(rng, kind, run):
    clean, lost = KINDS[kind](6000), np.repeat(rng.random(6000 // run) < 0.1, run)
    samples = np.where(lost, np.nan, noisy(rng, clean, 20))
    result = denoise(samples, fill_gaps=True, uncertainty=True)
    line = np.interp(np.flatnonzero(lost), np.flatnonzero(~lost), samples[~lost])
    assert improvement(clean[lost], line, result.signal[lost]) > 2
    beside = np.interp(np.flatnonzero(lost), np.flatnonzero(~lost), result.deviation[~lost])
    assert (result.deviation[lost] > beside).all()
    assert np.mean((np.abs(result.signal - clean) < 1.96 * result.deviation)[lost]) > 0.88


def test_the_deviation_in_a_gap_of_a_walk_is_a_brownian_bridges(rng):
    present = np.ones(50000, bool)
    present[1001:1032] = False
    found = deviation_in_gaps(rng.standard_normal(50000).cumsum(), 0.0 * present, present)
    place = np.arange(1, 32)
    np.testing.assert_allclose(found**2, place * (32 - place) / 32, rtol=0.1)


@pytest.mark.parametrize("scale", [1e149, 1e-300])
def test_extreme_values_raise_no_warning(rng, scale):
    samples = noisy(rng, np.stack([heartbeat(3000, 250)] * 2, axis=1), 10)
    samples[::50] = np.nan
    options = {"despike": True, "fill_gaps": True, "uncertainty": True}
    usual = denoise(samples, **options).signal
    assert snr_db(usual, denoise(samples * scale, **options).signal / scale) > 20


def test_real_series_meet_their_targets(data_folder):
    snrs, covered = [], []
    for path in (data_folder / "series/noisy").glob("*.csv"):
        samples, clean = (
            np.loadtxt(path.parents[1] / kind / path.name, delimiter=",", skiprows=1, usecols=1)
            for kind in ("noisy", "clean")
        )
        result = denoise(samples, uncertainty=True)
        snrs.append(snr_db(clean - clean.mean(), result.signal - clean.mean()))
        covered.append(np.mean(np.abs(result.signal - clean) < 1.96 * result.deviation))
    assert np.mean(snrs) > 20.6
    assert min(covered) > 0.9
    assert max(covered) < 0.99
