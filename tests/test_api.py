from concurrent.futures import ThreadPoolExecutor

import numpy as np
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
