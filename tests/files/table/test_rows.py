"""Rows at any times and in any order, of one sensor or many, get their true places and go back."""

import io

import numpy as np
import pytest

from bayesden.errors import UsageError
from tests.files.table.samples import signals_of, slots_of, table_of, written


def text_of(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows), ""])


def column_after(signals, values, name="v", **options):
    signals.write(file := io.BytesIO(), values, **options)
    table = table_of(file.getvalue())
    return table.numbers(table.find(name))


UNEVEN = {
    "at random": lambda rng: rng.exponential(size=2000).cumsum(),
    "at random, to the second": lambda rng: rng.exponential(12, 2000).cumsum().round(),
    "a jittered third": lambda rng: np.sort(
        rng.permutation(6000)[:2000] + rng.uniform(-0.4, 0.4, 2000)
    ),
    "a twelfth of a grid": lambda rng: np.sort(rng.permutation(24000)[:2000]) / 100,
    "a change of rate": lambda rng: np.r_[0:1000, 1000:2400:1.4],
    "a fivefold change": lambda rng: np.r_[0:100, 100:9600:5] / 10,
    "rows logged twice": lambda rng: np.sort(np.r_[0:1900, rng.permutation(1900)[:100]]),
    "one row logged twice": lambda rng: np.sort(np.r_[0:1999, 700]),
    "shuffled": lambda rng: rng.permutation(2000) / 50,
    "late rows": lambda rng: np.argsort(np.arange(2000) + 9 * (np.arange(2000) % 97 == 5)),
    "falling": lambda rng: -rng.exponential(size=2000).cumsum(),
}


@pytest.mark.parametrize("case", UNEVEN)
def test_rows_lie_at_their_true_times(case, rng):
    times = UNEVEN[case](rng)
    values = np.sin(times / np.ptp(times) * 40)
    text = text_of(time=times, v=values)
    signals = signals_of(text)
    errors = slots_of(signals) / signals.rate - (times - times.min())
    assert np.abs(errors).max() < 0.15 * np.ptp(times) / len(times)
    assert signals.samples.size < 20 * len(times)
    assert written(signals, signals.samples) == text.encode()
    np.testing.assert_allclose(column_after(signals, signals.samples + 1), values + 1, atol=0.02)


@pytest.mark.parametrize("real", [True, False])
def test_the_readings_tell_whether_jitter_is_the_samplings_or_the_stamps(real, rng):
    stamps = np.arange(500) + rng.uniform(-0.35, 0.35, 500)
    taken = stamps if real else np.arange(500)
    signals = signals_of(text_of(time=stamps, v=rng.normal(np.sin(0.6 * taken), 0.1)))
    assert np.std(slots_of(signals) / signals.rate - taken) < 0.08


def test_short_tables_at_irregular_times_seldom_pass_for_even(rng):
    tables = (text_of(time=rng.gamma(3, size=39).cumsum(), v=rng.random(39)) for _ in range(40))
    assert sum(signals_of(text).timing.grid.even for text in tables) < 10


def test_a_given_rate_spaces_irregular_rows_evenly(rng):
    signals = signals_of(text_of(time=UNEVEN["at random"](rng), v=rng.normal(size=2000)), rate=5)
    assert (signals.rate, signals.samples.shape) == (5, (1, 2000))
    assert "evenly spaced" in signals.warnings[0]


def test_rows_that_share_a_time_give_their_mean_and_add_up_again(rng):
    times, values = np.sort(np.r_[0:200, 50, 90]), rng.normal(size=202)
    signals = signals_of(text_of(time=times, v=values))
    assert signals.samples[0, 50] == pytest.approx(values[50:52].mean())
    clean = column_after(signals, signals.samples * 0.9)
    residual = column_after(signals, signals.samples * 0.1, is_residual=True)
    np.testing.assert_allclose(clean + residual, values)


def test_many_rows_in_a_place_lose_their_noise_too(rng):
    times = np.sort(np.r_[0:900, np.repeat(rng.permutation(900)[:300], 2)])
    signals = signals_of(text_of(time=times, v=rng.normal(size=len(times))))
    assert np.std(column_after(signals, np.zeros_like(signals.samples))) < 0.05


@pytest.mark.parametrize(("period", "places_a_row"), [(200, 2.3), (12, 5.8)])
def test_many_irregular_rows_get_no_finer_grid_than_they_need(period, places_a_row, rng):
    times = rng.exponential(size=21_000).cumsum()
    signals = signals_of(text_of(time=times, v=rng.normal(np.sin(2 * np.pi * times / period), 0.3)))
    assert signals.samples.size / len(times) == pytest.approx(places_a_row, rel=0.1)


def test_rows_of_one_tick_stay_apart_however_many_it_has(rng):
    times = np.repeat(np.arange(100), rng.integers(2, 40, 100))
    slots = slots_of(signals_of(text_of(time=times, v=rng.normal(size=len(times)))))
    assert (np.diff(slots) > 0).all()


@pytest.mark.parametrize("second", [np.r_[0:100], np.r_[97:197], np.r_[98:-2:-1]])
def test_time_that_turns_back_starts_a_stretch(second, rng):
    signals = signals_of(text_of(time=np.r_[0:100, second], v=rng.normal(size=200)))
    slots = slots_of(signals)
    assert signals.rate == 1 and slots[100:].min() > slots[:100].max() + 50
    np.testing.assert_array_equal(slots[100:] - slots[100:].min(), second - second.min())


@pytest.mark.parametrize(
    "times", [np.r_[0:59, 10**12], np.r_[10**9 : 10**9 + 30, 0, 10**9 + 31 : 10**9 + 60]]
)
def test_a_huge_gap_is_shortened(times, rng):
    signals = signals_of(text_of(time=times, v=rng.normal(size=60)))
    assert signals.rate == 1 and signals.samples.size < 400
    np.testing.assert_array_equal(signals.axis.at(slots_of(signals)), times)


@pytest.mark.parametrize("name", ["wavelength_nm", "Raman shift (cm-1)", "depth", ""])
@pytest.mark.parametrize("axis", [380 + np.arange(300) ** 1.3, np.geomspace(4000, 400, 300)])
def test_an_axis_that_bends_is_no_signal_and_leaves_no_gaps(name, axis, rng):
    values = rng.normal(size=300)
    signals = signals_of(text_of(**{name: axis.round(2), "v": values}))
    assert (signals.names, signals.rate) == (["v"], None)
    np.testing.assert_array_equal(signals.samples, [values[np.argsort(axis)]])


def long_table(rng, levels, label="sensor", order="interleaved", lag=0):
    times = np.repeat(np.arange(200.0), len(levels)) + np.tile(lag * np.arange(len(levels)), 200)
    labels = np.tile(list(levels), 200)
    values = (
        np.tile(list(levels.values()), 200) + np.sin(times / 9) + rng.normal(0, 0.1, len(times))
    )
    rows = np.argsort(labels, kind="stable") if order == "blocks" else np.arange(len(times))
    return {"time": times[rows], label: labels[rows], "v": values[rows]}


@pytest.mark.parametrize("order", ["interleaved", "blocks"])
@pytest.mark.parametrize("lag", [0, 0.25])
@pytest.mark.parametrize("label", ["sensor", "wo"])
@pytest.mark.parametrize("levels", [{"a": 20, "b": 9, "c": 0}, {1: 20, 2: 9, 3: 0}])
def test_a_long_table_is_split_by_its_labels(levels, label, order, lag, rng):
    table = long_table(rng, levels, label, order, lag)
    signals = signals_of(text_of(**table))
    assert (signals.names, signals.rate) == ([f"v ({name})" for name in levels], 1)
    for row, name in zip(signals.samples, levels, strict=True):
        np.testing.assert_array_equal(row[~np.isnan(row)], table["v"][table[label] == name])
    np.testing.assert_array_equal(column_after(signals, -signals.samples), -table["v"])


@pytest.mark.parametrize("order", ["interleaved", "blocks"])
def test_a_depth_at_each_time_is_a_label(order, rng):
    table = long_table(rng, {0.5: 20, 2.5: 15, 7.5: 9}, "depth (m)", order)
    assert signals_of(text_of(**table)).names == ["v (0.5)", "v (2.5)", "v (7.5)"]


def test_a_latitude_and_a_longitude_label_the_series_together(rng):
    times, lat, lon = np.mgrid[0:100, 50:50.75:0.25, 7:8:0.25].reshape(3, -1)
    values = rng.normal(np.sin(times / 9) + 3 * lat + lon, 0.1)
    signals = signals_of(text_of(time=times, lat=lat, lon=lon, v=values))
    np.testing.assert_array_equal(signals.samples, values.reshape(100, 12).T)


def test_a_coarse_reading_under_a_coarse_clock_is_no_label(rng):
    rows = np.arange(900)
    text = text_of(time=rows // 3, u=rng.integers(4, size=900) / 2, v=rng.normal(size=900))
    assert signals_of(text).names == ["u", "v"]


def test_two_labels_and_a_sensor_without_one_of_the_columns(rng):
    table = long_table(rng, {"n t": 20, "n h": 60, "s t": 20, "s h": 60})
    site, what = zip(*map(str.split, table.pop("sensor")), strict=True)
    extra = [x if name == "n" else "" for x, name in zip(table["v"], site, strict=True)]
    signals = signals_of(text_of(**table, site=site, what=what, w=extra), fill_gaps=True)
    assert signals.samples.shape == (6, 200)
    assert np.isnan(column_after(signals, signals.samples + 1, "w")[2::4]).all()


def test_labels_that_mark_no_series_are_not_split_by(rng):
    values = np.sin(np.arange(900) / 50) + rng.normal(size=900)
    labels = {
        "channel": rng.integers(1, 5, 900),
        "alarm": np.where(values > 0, "high", "low"),
        "activity": np.repeat(["walk", "run", "walk"], 300),
    }
    text = text_of(time=np.arange(900), v=values, **labels)
    assert signals_of(text).names == ["v"]
    assert signals_of(text, group_by="activity").names == ["v (walk)", "v (run)"]
    with pytest.raises(UsageError, match="--group-by"):
        signals_of(text, group_by="v", columns="v")


@pytest.mark.parametrize("name", ["Period", "month"])
def test_the_months_of_a_year_are_one_series(name, rng):
    years, months = np.divmod(np.arange(240), 12)
    labels = {"year": 1990 + years, name: [f"M{1 + month:02}" for month in months]}
    signals = signals_of(text_of(**labels, v=rng.normal(10 * np.sin(months / 2))))
    assert signals.samples.shape == (1, 240)


def test_a_remark_under_a_coarse_clock_marks_no_series(rng):
    rows, remarks = np.arange(900), rng.choice(["sun", "rain", "fog"], 900)
    text = text_of(time=rows // 10, sky=remarks, v=rng.normal(np.sin(rows / 50), 0.1))
    assert signals_of(text).samples.shape == (1, 900)


def test_a_label_is_the_same_however_it_was_typed(rng):
    table = long_table(rng, {"Büro  2": 20, "hall": 9})
    table["sensor"] = ["büro 2.", '" HALL"', *table["sensor"][2:]]
    assert signals_of(text_of(**table)).samples.shape == (2, 200)


def test_a_plotter_with_one_label_on_each_line(rng):
    lines = (f">temp:{20 + x}\n>hum:{60 + x}\n" for x in rng.normal(size=50))
    assert signals_of("".join(lines)).samples.shape == (2, 50)


def test_one_long_series_among_many_short_ones_takes_little_room(rng):
    labels = np.repeat(np.arange(100), [5000] + [10] * 99)
    signals = signals_of(text_of(k=labels, v=rng.normal(size=len(labels))), group_by="k")
    assert signals.samples.size < 2 * len(labels)


@pytest.mark.parametrize(
    ("name", "period", "low", "options"),
    [
        ("heading_deg", 360, 0, {}),
        ("yaw", 360, -180, {}),
        ("phase (rad)", 2 * np.pi, -np.pi, {}),
        ("v", 360, 0, {}),
        ("encoder", 4096, 0, {"angle": "encoder:4096"}),
    ],
)
def test_angles_are_unwrapped_and_wrapped_again(name, period, low, options, rng):
    course = low + period * (np.sin(np.arange(2000) / 90) + rng.normal(0, 0.01, 2000))
    signals = signals_of(text_of(**{name: (course - low) % period + low}), **options)
    np.testing.assert_allclose(np.diff(signals.samples[0]), np.diff(course), atol=1e-9)
    turned = column_after(signals, signals.samples + period / 3, name)
    np.testing.assert_allclose(
        turned, (course + period / 3 - low) % period + low, atol=period / 200
    )


@pytest.mark.parametrize("name", ["v", "phase_a", "bearing"])
@pytest.mark.parametrize("wave", [lambda x: 2.5 * np.sign(x), lambda x: 3 * x**3 / 1.2 + 3.1])
def test_other_jumps_are_no_turns(name, wave, rng):
    values = wave(np.sin(np.arange(2000) / 9)) + rng.normal(0, 0.05, 2000)
    np.testing.assert_array_equal(signals_of(text_of(**{name: values})).samples, [values])


@pytest.mark.parametrize("size", [3, 170])
@pytest.mark.parametrize("cycles_a_row", [0.25, 0.3, 0.45])
def test_a_fast_wave_is_no_angle_but_a_fast_phase_is(size, cycles_a_row, rng):
    turns = cycles_a_row * 1.003 * np.arange(2000) + rng.normal(0, 0.003, 2000)
    wave, phase = size * np.sin(2 * np.pi * turns), 360 * (turns / 2 % 1)
    signals = signals_of(text_of(time=np.arange(2000), phase_a=wave, phase=phase))
    assert [bool(column.angle) for column in signals.columns] == [False, True]


@pytest.mark.parametrize("angle", ["v:0", "v:turn", "v:1"])
def test_a_wrong_period_is_named(angle):
    with pytest.raises(UsageError, match="--angle"):
        signals_of(text_of(v=[0.5, 3.5, 2]), angle=angle)
