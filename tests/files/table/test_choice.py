"""Which columns are denoised."""

import io

import numpy as np
import pytest

from bayesden.errors import BayesdenError, UsageError
from tests.files.table.samples import CLEAN, ROWS, A, B, body, signals_of, with_line, written

COUNTS = np.rint(10 * A).astype(int)
STEPS = np.arange(ROWS)
DRIFTING = np.rint(50 + 20 * np.sin(STEPS / 5) + A).astype(int)


@pytest.mark.parametrize(
    ("name", "values", "is_signal"),
    [
        ("adc", COUNTS, True),
        ("counts", abs(COUNTS), True),
        ("Run 2", COUNTS, True),
        ("valve (V)", STEPS % 2, True),
        ("level_mV", STEPS // 30, True),
        ("setting", 0.5 + STEPS // 30, True),
        ("T", 20 + STEPS + A / 20, True),
        ("Response time (ms)", 300 + B, True),
        ("min", B, True),
        ("UV index", abs(COUNTS), True),
        ("steps per minute", abs(COUNTS), True),
        ("phase", STEPS // 15 % 3, False),
        ("bytes sent", abs(COUNTS).cumsum(), False),
        ("valve", STEPS % 2, False),
        ("valve", (STEPS % 2).astype(float), False),
        ("packet", (250 + STEPS) % 256, False),
        ("sensor_id", abs(COUNTS), False),
        ("device", 100 + STEPS // 20, False),
        ("gain", 7 + 0 * STEPS, False),
        ("site", ["north"] * ROWS, False),
        ("spare", [""] * ROWS, False),
        ("day_of_year", 100 + STEPS // 7, False),
        ("decimal year", 2020 + STEPS / 12, False),
        ("ndays", 20 + abs(COUNTS) % 11, False),
        ("degree days", abs(COUNTS), True),
        ("a_err", abs(A), False),
        ("sd (mV)", np.r_[-9.99, abs(A[1:])], False),
        ("a_err", abs(COUNTS), False),
        ("errors", abs(A), False),
        ("errors", abs(COUNTS), True),
        ("rx_errors", abs(COUNTS), True),
        ("error_rate", abs(A), True),
        ("tracking error", A, True),
        ("user", abs(COUNTS) % 3 + 100, False),
        ("http", np.array([200, 200, 404, 200, 500])[abs(COUNTS) % 5], False),
        ("sensor", np.rint(512 + A / 4), True),
        ("depth (m)", np.cumsum(abs(A)), False),
        ("depth (m)", STEPS + A, True),
        ("altitude (m)", np.cumsum(abs(A)), True),
        ("level (cm)", np.cumsum(abs(A)), True),
        ("NO", abs(COUNTS), True),
        ("No", abs(COUNTS), False),
        ("state", 400 + COUNTS, True),
        ("state", STEPS // 4 % 3, False),
        ("a uncert (%)", abs(COUNTS), False),
        ("a source (code)", STEPS // 20, False),
        ("Spd80mStd", abs(A), False),
        ("record_high_year", 1950 + COUNTS // 2, False),
        ("day", B, True),
        ("index", DRIFTING, True),
        ("pm25_std", DRIFTING, True),
        ("sigma_theta", B, True),
        ("uptime_ms", 20 * STEPS, False),
    ],
)
def test_signals_are_told_from_labels(name, values, is_signal):
    signals = signals_of(f"time,a,{name}\n" + body("{t},{a},{n}", n=values))
    assert [column.at for column in signals.columns] == [1, 2][: 1 + is_signal]


@pytest.mark.parametrize(
    ("names", "row", "signals"),
    [
        ("seq,ttl,time", "{i},64,{b}", ["time"]),
        ("timestamp,time (ms)", "{t},{b}", ["time (ms)"]),
        ("t,hr,min", "{t},{n},{n}", ["hr", "min"]),
        ("year,month,dd", "{y},{m},{n}", ["dd"]),
        ("YYYYMMDD,HH,v", "{d},{h},{a}", ["v"]),
        ("mass,v", "{w},{a}", ["mass", "v"]),
    ],
)
def test_a_name_makes_no_time_or_axis_of_a_measurement(names, row, signals):
    calendar = {"y": 1990 + STEPS // 12, "m": 1 + STEPS % 12, "d": 20240101 + STEPS // 24}
    text = body(row, n=DRIFTING, w=STEPS + A / 7, h=1 + STEPS % 24, **calendar)
    found = signals_of(f"{names}\n{text}")
    assert (found.names, found.samples.shape[1]) == (signals, ROWS)


def test_a_column_that_is_seldom_filled_is_still_a_signal():
    rows = [f"{at},{at % 7}.5,{'2.5' if at in (1234, 1500) else ''}\n" for at in range(3000)]
    assert signals_of("time,a,b\n" + "".join(rows)).names == ["a", "b"]


def test_a_constant_alone_is_the_signal():
    np.testing.assert_array_equal(signals_of("v\n" + "7.0\n" * 100).samples, np.full((1, 100), 7))


def test_columns_left_alone_are_named_with_the_reason():
    signals = signals_of("time,a,on,site\n" + body("{t},{a},{n},north", n=STEPS % 2))
    assert "left as they were: on (a 0/1 flag), site (text)" in signals.notes


def test_flags_alone_need_columns():
    text = "time,on\n" + body("{t},{n}", n=STEPS % 2)
    with pytest.raises(BayesdenError, match=r"only on \(a 0/1 flag\); name one with --columns"):
        signals_of(text)
    assert signals_of(text, columns=["on"]).names == ["on"]


def test_chosen_columns_keep_their_order_and_others_may_hold_anything():
    text = with_line("time,a,b,c\n" + body("{t},{a},{b},1.5"), 9, f"0.14,{A[7]},{B[7]},oops")
    np.testing.assert_array_equal(signals_of(text, columns=["B", "2"]).samples, [B, A])
    with pytest.raises(UsageError):
        signals_of(CLEAN, columns=["a"], time_column="a")


def test_a_fill_value_is_a_gap_unless_readings_come_near_it():
    signals = signals_of(with_line(CLEAN, 9, "0.14,-9999,20"))
    assert np.isnan(signals.samples[0, 7]) and "-9999" in signals.warnings[0]
    assert b",-9999," in written(signals, np.ones((2, ROWS)))
    assert not np.isnan(signals_of("v\n-999\n-1200\n300\n").samples).any()


@pytest.mark.parametrize(
    ("values", "code", "is_fill"),
    [
        (abs(A), 99, True),
        (B, -127, True),
        (60 * B, -200, True),
        (1000 * abs(A), -9900, True),
        (400 + COUNTS, 65535, True),
        (98 + 0 * STEPS, 99, False),
        (100 + STEPS % 2, -100, False),
        (np.maximum(50 * A, -128), -128, False),
    ],
)
def test_codes_that_recur_far_from_varied_readings_are_gaps(values, code, is_fill):
    text = "time,v (mV)\n" + body("{t},{n}", n=np.where(STEPS % 10 == 3, code, values))
    assert np.isnan(signals_of(text).samples).sum() == 6 * is_fill


@pytest.mark.parametrize(("code", "options"), [(-999.9, {}), (0.1, {"missing": 0.1})])
def test_a_code_is_known_in_single_precision(code, options):
    np.save(file := io.BytesIO(), np.float32(np.where(STEPS == 3, code, B)))
    assert np.isnan(signals_of(file.getvalue(), **options).samples[0, 3])
