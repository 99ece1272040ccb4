"""Time columns, headings and --rate give the right rate and the right place for each row."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from bayesden.errors import BayesdenError
from tests.files.table.samples import CLEAN, ROWS, TIME, A, body, signals_of, slots_of, written

START = datetime(2024, 2, 28, 23, 59, 30)
DAY = 86400


def timed(times, name="time"):
    return f"{name},v\n" + "".join(f"{time},{A[at % ROWS]}\n" for at, time in enumerate(times))


def stamps(spelling, step, count=ROWS, start=START):
    return [(start + timedelta(seconds=step * at)).strftime(spelling) for at in range(count)]


@pytest.mark.parametrize(
    ("name", "first", "step", "rate"),
    [
        ("t", 0, 0.5, 2),
        ("Time (ms)", 100, 4, 250),
        ("time_us", 0, 125, 8000),
        ("Zeit [µs]", 0, 125, 8000),
        ("t/ns", -20, 2, 5e8),
        ("Time（ms）", 0, 4, 250),
        ("millis", 5000, 10, 100),
        ("elapsedMillis", 5000, 10, 100),
        ("seconds_elapsed", 0, 0.25, 4),
        ("Time in min", 0, 2, 1 / 120),
        ("day", 0, 7, 1 / (7 * DAY)),
        ("year", 1900, 1, 1 / (365.25 * DAY)),
        ("timestamp", 1_700_000_000, 0.1, 10),
        ("timestamp", 1_700_000_000_000, 20, 50),
        ("ts", 1_700_000_000_000_000, 500, 2000),
        ("time", 1_700_000_000_000_000_000, 10_000_000, 100),
        ("date", 45000, 1, 1 / DAY),
        ("timestamp", 45000, 1 / 1440, 1 / 60),
        ("time", 45000, 1, 1 / DAY),
        ("time", 45000.25, 1 / 6, 6 / DAY),
        ("time", 45000, 0.01, 100),
        ("x", 0, 0.001, 1000),
    ],
)
def test_units_of_numeric_time(name, first, step, rate):
    signals = signals_of(timed([first + step * at for at in range(ROWS)], name))
    assert signals.rate == pytest.approx(rate, rel=1e-12)
    np.testing.assert_array_equal(signals.samples, [A])


@pytest.mark.parametrize(
    ("spelling", "step"),
    [
        ("%Y-%m-%dT%H:%M:%S.%fZ", 0.004),
        ("%Y-%m-%d %H:%M:%S+05:30", 1),
        ("%Y-%m-%d %H:%M:%S UTC", 1),
        ('"%Y-%m-%d %H:%M:%S,%f"', 0.5),
        ("%Y-%m-%dt%H:%M:%Sz", 10),
        ("%Y-%jT%H:%M:%S", 10),
        ("%G-W%V-%uT%H:%M:%S", 10),
        ("%Y-%m-%dT%H:%M:%S+01:00[Europe/Paris]", 10),
        ("%Y-%m-%d %H:%M:%S America/New_York", 10),
        ("%Y-%m-%d %H:%M:%S.%f +0100 CET m=+12.000123", 0.5),
        ("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)", 10),
        ("%b %d %H:%M:%S", 3600),
        ("%m/%d  %H:%M:%S", 3600),
        ("%b-%d", DAY),
        ("%d.%m.%Y %H.%M.%S", 10),
        ("%H:%M:%S %d.%m.%Y", 10),
        ("%d.%m.%Y %H:%M Uhr", 600),
        ("%d.%m.%Y %H:%M - %d.%m.%Y 23:59", 600),
        ("'%Y-%m-%d %H:%M:%S", 10),
        ("%j.%H:%M:%S", 3600),
        ("%Y/%m/%d %H:%M", 600),
        ("%Y-%m-%d_%H-%M-%S", 2),
        ("%d.%m.%Y %H:%M:%S", 1),
        ("%d/%m/%Y %H:%M", 3600),
        ("%m/%d/%y %I:%M:%S %p", 1800),
        ("%y/%m/%d %H:%M:%S", 3600),
        ("%d-%b-%Y %H:%M:%S", 5),
        ('"%B %d, %Y"', DAY),
        ("%a %b %d %H:%M:%S %Y", 1),
        ("%Y年%m月%d日", DAY),
        ("%Y-%m-%d", 7 * DAY),
        ("%Y%m%d", DAY),
        ("%Y%m%d%H%M%S", 2),
        ("%Y%m%dT%H%M%S", 2),
        ("%H:%M:%S", 1),
        ("%H:%M:%S:%f", 0.75),
        ("%I:%M %p", 900),
        ("'[%H:%M:%S.%f]'", 0.75),
        ("%H%M%S", 5),
        ("%H%M", 600),
        ("%M:%S.%f", 0.8),
    ],
)
@pytest.mark.parametrize("order", [1, -1], ids=["rising", "falling"])
def test_dates_and_clock_times(spelling, step, order):
    signals = signals_of(timed(stamps(spelling, step)[::order], "time"))
    assert signals.rate == pytest.approx(1 / step, rel=1e-12)
    np.testing.assert_array_equal(signals.samples, [A[::order]])


@pytest.mark.parametrize(
    ("names", "spelling", "step"),
    [
        ("Date,Time", "%d.%m.%Y,%H:%M:%S", 7200),
        ("Time,Date", "%H:%M,%m/%d/%Y", 7200),
        ("date,time", "%Y-%m-%d 00:00:00,%H:%M", 7200),
        ("date,time", "%Y%m%d,%H:%M", 7200),
        ("Year,Month,Day,Hour", "%Y,%m,%d,%H", 3600),
        ("Date,Time", "%d/%m/%Y,%H.%M.%S", 7200),
        ("YEAR,DOY,Hour", "%Y,%j,%H", 3600),
        ("Date,Hour", "%Y-%m-%d,%H", 3600),
    ],
)
def test_time_in_several_columns(names, spelling, step):
    signals = signals_of(timed(stamps(spelling, step), names))
    assert (signals.rate, signals.names) == (pytest.approx(1 / step, rel=1e-12), ["v"])
    np.testing.assert_array_equal(signals.samples, [A])


def test_a_year_and_its_quarter():
    axis = signals_of(
        timed((f"{1990 + at // 4},{1 + at % 4}" for at in range(1, 9)), "year,qtr")
    ).axis
    assert axis.at(0) == datetime(1990, 4, 1, tzinfo=UTC).timestamp()


def test_the_time_of_an_event_is_not_added_to_its_date(rng):
    gusts = [f"{hour}:30" for hour in rng.integers(24, size=ROWS)]
    text = "gust at,date,v\n" + body("{n},{d},{a}", n=gusts, d=stamps("%Y-%m-%d", DAY))
    signals = signals_of(text)
    assert (signals.rate, signals.samples.shape) == (pytest.approx(1 / DAY), (1, ROWS))


def test_hours_that_alternate_within_each_date_are_no_signal():
    days = np.repeat(stamps("%Y-%m-%d", DAY, ROWS // 2), 2)
    text = body("{d},{h},{a}", d=days, h=[8.5, 20.5] * (ROWS // 2))
    assert signals_of("date,time,v\n" + text).names == ["v"]


def test_date_and_time_in_a_table_of_spaces():
    signals = signals_of(timed(stamps("%Y-%m-%d %H:%M:%S", 2), "timestamp").replace(",", " "))
    assert (signals.rate, signals.names) == (0.5, ["v"])


@pytest.mark.parametrize("spelling", ["{y}-{m:02}", "{y}{m:02}", "01/{m:02}/{y}", "{m}/1/{y}"])
def test_months_are_even_steps(spelling):
    months = [spelling.format(y=2001 + at // 12, m=1 + at % 12) for at in range(ROWS)]
    signals = signals_of(timed(months, "date"))
    assert signals.rate == pytest.approx(12 / (365.25 * DAY), rel=2e-3)
    np.testing.assert_array_equal(signals.samples, [A])


@pytest.mark.parametrize(
    ("times", "months"),
    [
        ([f"{1990 + at // 4}Q{1 + at % 4}" for at in range(ROWS)], 3),
        ([f"{datetime(1998 + at // 12, 1 + at % 12, 1):%b-%y}" for at in range(ROWS)], 1),
        ([f"{1990 + (at + 0.5) / 12:.3f}" for at in range(ROWS)], 1),
    ],
)
def test_quarters_short_years_and_decimal_years(times, months):
    signals = signals_of(timed(times, "x"))
    assert signals.rate == pytest.approx(12 / months / (365.25 * DAY), rel=2e-3)
    np.testing.assert_array_equal(signals.samples, [A])


def test_a_change_of_zone_is_no_gap():
    times = [f"2024-03-31T0{hour}:00+0{zone}:00" for hour, zone in ("01", "11", "32", "42")]
    assert signals_of(timed(times)).samples.shape == (1, 4)


def test_day_and_month_are_not_guessed():
    text = timed(stamps("%d/%m/%Y", DAY, 10, datetime(2024, 1, 1)))
    with pytest.raises(BayesdenError, match=r"row 3, .*'02/01/2024' may have the day or the month"):
        signals_of(text)
    assert signals_of(text, rate=1).samples.shape == (1, 10)


def test_the_order_that_only_continuity_settles_is_stated():
    signals = signals_of(timed(stamps("%d/%m/%Y %H:%M", 3600, start=datetime(2024, 1, 1))))
    assert signals.samples.shape == (1, ROWS)
    assert "day first" in signals.notes[1]


@pytest.mark.parametrize("rate", [3, 128, 256, 360, 450, 490, 700, 800, 1500, 12_000, 44_100])
@pytest.mark.parametrize("spelling", [".9g", ".6f", ".3f"])
def test_rounded_stamps_give_the_exact_rate_and_no_gaps(rate, spelling):
    signals = signals_of(timed(format(at / rate, spelling) for at in range(6000)))
    assert (signals.rate, signals.samples.shape) == (rate, (1, 6000))


def test_an_odd_rate_is_not_rounded_away():
    assert signals_of(timed(np.arange(500) / 99.73)).rate == 99.73


@pytest.mark.parametrize("jitter", [0, 0.05, 0.2, 0.45])
def test_missing_rows_are_gaps_among_jittered_stamps(jitter, rng):
    kept = np.r_[0:300, 340:700, 705:1000]
    signals = signals_of(timed((kept + rng.uniform(-jitter, jitter, len(kept))) / 100))
    assert signals.rate == 100
    np.testing.assert_array_equal(np.flatnonzero(~np.isnan(signals.samples[0])), kept)


@pytest.mark.parametrize("share", [0.002, 0.1, 0.5])
def test_rows_missing_at_random(share, rng):
    kept = np.flatnonzero(np.r_[True, rng.random(2000) > share])
    signals = signals_of(timed(kept / 1000))
    assert signals.rate == 1000
    np.testing.assert_array_equal(slots_of(signals), kept)


def test_single_rows_dropped_under_jitter(rng):
    kept = np.flatnonzero(np.r_[True, rng.random(3000) > 0.05])
    signals = signals_of(timed((kept + rng.uniform(-0.2, 0.2, len(kept))) / 100))
    assert signals.rate == 100
    np.testing.assert_array_equal(slots_of(signals), kept)


def test_a_late_stamp_is_no_gap():
    times = np.arange(ROWS, dtype=float)
    times[20], times[40:42] = 20.9, 42
    assert signals_of(timed(times)).samples.shape == (1, ROWS)


def test_a_clock_coarser_than_the_sampling():
    kept = np.r_[3:400, 450:996]
    signals = signals_of(timed(f"12:{at // 600:02}:{at // 10 % 60:02}" for at in kept))
    assert signals.rate == 10
    np.testing.assert_array_equal(slots_of(signals), kept - 3)


def test_the_finest_of_several_clocks_is_used_and_none_is_a_signal():
    seconds = [f"12:00:{at // 50:02}" for at in range(ROWS)]
    signals = signals_of("clock,elapsed (s),v\n" + body("{n},{t},{a}", n=seconds))
    assert (signals.rate, signals.names) == (50, ["v"])


@pytest.mark.parametrize("every", [1, 10])
def test_rows_without_their_times_keep_their_places(every):
    text = timed("" if at % every or at == 21 else time for at, time in enumerate(TIME))
    np.testing.assert_array_equal(signals_of(text).samples, [A])


def test_a_total_without_a_time_is_left_alone():
    signals = signals_of(timed(TIME) + ",1234.5\n")
    np.testing.assert_array_equal(signals.samples, [A])
    assert written(signals, signals.samples + 1).endswith(b"\n,1234.5\n")
    assert "row 62" in signals.warnings[0]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (np.r_[0:59, 1e300], "row 61, .* too large"),
        ([f"{at} past 12" for at in range(9)], "row 2, .* not a date or a time"),
        (["2023-02-27", "2023-02-28", "2023-02-29"], "row 4, .* not a possible date"),
        (["13/01/2023", "14/01/2023", "01/15/2023"], "row 4, .* no order of day and month"),
        (["2023-02-27", "2023-02-28", "soon", "2023-03-02"], "row 4, .* not a date or a time"),
    ],
)
def test_time_that_cannot_be_read_is_refused_unless_the_rate_is_given(times, message):
    with pytest.raises(BayesdenError, match=message):
        signals_of(timed(times))
    signals = signals_of(timed(times), rate=5)
    assert (signals.rate, signals.samples.shape) == (5, (1, len(times)))
    assert "evenly spaced" in signals.warnings[0]


def test_a_leap_second_is_a_second():
    clocks = [*(f"2016-12-31T23:59:{at / 2}Z" for at in range(110, 122)), "2017-01-01T00:00:00.0Z"]
    np.testing.assert_array_equal(slots_of(signals_of(timed(clocks))), np.arange(13))


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%Y-%j", "%G-W%V-%u", "%GW%V%u", "%d %b %Y", "%Y%m%d", "%s"]
)
def test_the_axis_has_the_true_dates(spelling):
    start = datetime(2020, 12, 20, tzinfo=UTC)
    days = [start + timedelta(at) for at in range(ROWS)]
    cells = [day.timestamp() if spelling == "%s" else day.strftime(spelling) for day in days]
    axis = signals_of(timed(cells, "date")).axis
    assert axis.dated
    np.testing.assert_array_equal(axis.at(np.arange(ROWS)), [day.timestamp() for day in days])


def test_given_rate_wins_and_gaps_remain():
    signals = signals_of(timed(np.r_[0:20, 25:40], "time (ms)"), rate=10)
    assert (signals.rate, signals.samples.shape) == (10, (1, 40))
    assert "1000 Hz" in signals.warnings[0]
    assert not signals_of(CLEAN, rate=50).warnings


def test_one_date_on_every_row_is_a_label():
    signals = signals_of("date,v\n" + body("2024-01-05,{a}"))
    assert (signals.rate, signals.names) == (None, ["v"])


@pytest.mark.parametrize("columns", [[], ["3"]])
@pytest.mark.parametrize("header", ["", "nr,laikas,v\n"])
def test_time_is_known_by_its_even_steps(header, columns):
    signals = signals_of(header + body("{i},{t},{a}"), columns=columns)
    assert (signals.rate, [x.at for x in signals.columns]) == (50, [2])


def test_time_column_by_choice():
    signals = signals_of("v,depth\n" + body("{a},{t}"), time_column="depth")
    assert (signals.rate, signals.names) == (50, ["v"])


def test_an_index_shows_gaps_but_gives_no_rate():
    signals = signals_of(timed(np.r_[0:20, 25:40], "sample"))
    assert (signals.rate, signals.samples.shape) == (None, (1, 40))
    assert "cycles per sample" in signals.notes[1]


@pytest.mark.parametrize(
    ("heading", "rate"),
    [
        ("# Sample rate: 2 kHz", 2000),
        ("# fs=360", 360),
        ("# gain: 3, sampling rate: 48,000 Hz", 48000),
        ("%Sample Rate = 250 Hz", 250),
        ("# Sampling Rate (Hz):= 1000.00", 1000),
        ('"Sampling Frequency (Hz)=",500', 500),
        ("Sample rate,2.5,MSa/s", 2.5e6),
        ("Sample Interval,CH1:0.0000020", 5e5),
        ("Interval=,10 ms", 100),
        ("Sampling period [us],125", 8000),
        ("Logging interval,00:00:10", 0.1),
        ("Delta_X,0.001", 1000),
        ("Start,Increment\n-1.0e-3, 5e-10", 2e9),
        ("Scan rate,50 mV/s", None),
        ("Sample time,12:30:00", None),
        ("Heart rate,72", None),
        ("Sample rate,auto", None),
    ],
)
@pytest.mark.parametrize("columns", [("n,v", "{i},{a}"), ("v", "{a}")], ids=["indexed", "alone"])
def test_rate_in_the_heading(heading, rate, columns):
    signals = signals_of(f"{heading}\n\n{columns[0]}\n" + body(columns[1]))
    assert (signals.rate, signals.names) == (rate, ["v"])


def test_heading_gives_the_unit_of_a_plain_time_column():
    assert signals_of("# rate: 250 Hz\n" + timed(4 * np.arange(ROWS))).rate == 250
