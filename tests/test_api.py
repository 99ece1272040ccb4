import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bayesden


@pytest.mark.parametrize("shape", [(1,), (2, 3), (16000, 1), (16000, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rate", [None, 100, 16000])
def test_the_result_is_like_the_input_which_is_left_alone(rng, shape, dtype, rate):
    samples = rng.standard_normal(shape).astype(dtype)
    kept = samples.copy()
    result = bayesden.denoise(samples, rate)
    assert (result.signal.shape, result.signal.dtype) == (shape, dtype)
    assert np.isfinite(result.signal).all()
    assert np.array_equal(samples, kept)


@pytest.mark.parametrize("rate", [100, 16000, 5e8])
@pytest.mark.parametrize("prior", [None, "stationary", "band"])
def test_every_short_length_works(rng, rate, prior):
    options = {"band": (0, rate / 5)} if prior == "band" else {"prior": prior}
    for length in [*range(1, 18), *range(18, 140, 7)]:
        assert np.isfinite(
            bayesden.denoise(rng.standard_normal(length), rate, **options).signal
        ).all()


@pytest.mark.parametrize(
    ("samples", "rate", "options", "named"),
    [
        (np.zeros((2, 16000)), 16000, {}, "transposed"),
        (np.zeros(0), 16000, {}, "shape"),
        (np.zeros((4, 4, 4)), 16000, {}, "shape"),
        (np.zeros(9, complex), 16000, {}, "real"),
        ([0, np.nan], 16000, {}, "frame 1"),
        ([np.nan, np.inf], 100, {}, "frame 1"),
        (np.zeros(9), 0, {}, "rate"),
        (np.zeros(9), 100, {"bands": "1-2"}, "bands"),
        (np.zeros(9), None, {"hum": 50}, "rate"),
    ],
)
def test_wrong_arguments_are_named(samples, rate, options, named):
    with pytest.raises(bayesden.BayesdenError, match=named):
        bayesden.denoise(samples, rate, **options)


def test_the_callers_blas_threads_are_restored():
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda n: bayesden.denoise(np.ones(n), 8000), [9000, 90_000, 900]))
        assert threadpool_info() == before


WAVE = np.sin(np.arange(1000) / 30)


def error(values):
    return np.sqrt(np.nanmean((np.asarray(values, float) - WAVE) ** 2))


@pytest.mark.parametrize("rate", [None, 16000])
def test_a_masked_array_keeps_its_mask_and_what_lies_under_it(rng, rate):
    lost = np.arange(1000) % 50 == 7
    samples = np.ma.masked_equal(np.where(lost, 99, rng.normal(WAVE, 0.2)), 99)
    clean = bayesden.denoise(samples, rate).signal
    assert np.array_equal(clean.mask, lost) and (clean.data[lost] == 99).all()
    assert error(clean.filled(np.nan)) < 0.1


def test_codes_and_angles_in_an_array(rng):
    headings = np.where(np.arange(1000) % 50 == 7, -1, rng.normal(20 * WAVE, 4) % 360)
    clean = bayesden.denoise(headings, angle=1, missing=-1).signal
    assert (clean[7::50] == -1).all()
    assert error(np.where(clean < 0, np.nan, (clean + 180) % 360 - 180) / 20) < 0.1


@pytest.mark.parametrize(
    ("index", "nyquist"),
    [
        (pd.date_range("2024-03-31", periods=1000, freq="min", tz="Europe/Paris"), 1 / 120),
        (pd.period_range("2024-01-01", periods=1000, freq="D"), 0.5 / 86400),
        (pd.to_timedelta(4 * np.arange(1000), "ms"), 125),
        (np.arange(1000) / 50, 25),
        (pd.Index(2 * np.arange(1000), name="time (ms)"), 250),
        (np.arange(1000)[::-1], 0.5),
    ],
)
def test_a_series_gives_its_rate_and_comes_back_a_series(rng, index, nyquist):
    series = pd.Series(rng.normal(WAVE, 0.2), index, "float32", "level")
    result = bayesden.denoise(series, uncertainty=True)
    for out in result.signal, result.deviation:
        assert (out.name, out.dtype) == ("level", "float32") and out.index.equals(series.index)
    assert error(result.signal) < 0.1
    assert result.report.frequency_hz.max() == pytest.approx(nyquist)


def test_a_frame_is_read_as_a_table_is(rng):
    frame = pd.DataFrame(
        {
            "time": np.tile(np.arange(1000) / 10, 2),
            "sensor": pd.Categorical(np.repeat(["hall", "cellar"], 1000)),
            "v": pd.array(rng.normal(np.r_[WAVE, WAVE + 9], 0.2), "Float64"),
            "ok": True,
        }
    )
    frame.loc[5, "v"] = pd.NA
    kept = frame.copy()
    clean = bayesden.denoise(frame).signal
    pd.testing.assert_frame_equal(frame, kept)
    pd.testing.assert_frame_equal(clean.assign(v=frame.v), frame)
    assert clean.v.dtype == "Float64" and clean.v[5] is pd.NA
    assert error(clean.v[1000:] - 9) < 0.1
    indexed = frame.set_index(["sensor", "time"]).v
    assert bayesden.denoise(indexed).signal.equals(clean.set_index(["sensor", "time"]).v)


def test_an_array_needs_neither_pandas_nor_the_table_reader():
    script = "import sys, bayesden; bayesden.denoise([1, 2, 3]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "bayesden.api" in modules
    assert not {"pandas", "bayesden.files.table.reader"} & set(modules)
