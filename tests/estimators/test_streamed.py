"""Fixed gains over a stream: the response, the ends, and independence from how it is cut up."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import bayesden
from bayesden.dsp.stream import Stream
from bayesden.jobs.cores import one_blas_thread
from bayesden.kind import sampled
from bayesden.pipeline import Denoising, Sides, needs_second_pass
from bayesden.recipe import Recipe
from tests.material import snr_db, tone


def response(rate, length, **settings):
    """The frequencies, the gain measured with an impulse, and the report."""
    impulse = np.zeros(length, np.float32)
    impulse[length // 2] = 1
    result = bayesden.denoise(impulse, rate, mean=0, **settings)
    gain = np.fft.rfft(np.roll(result.signal.astype(float), -(length // 2)))
    assert np.abs(gain.imag).max() < 1e-5, "the filter delays"
    return np.fft.rfftfreq(length, 1 / rate), gain.real, result.report


@pytest.mark.parametrize(
    ("rate", "length", "bands", "transition", "limit"),
    [
        (48000, 1 << 17, [(300, 3400, 9)], 75, None),
        (44100, 1 << 17, [(0, 1000, 100), (1000, 5000, 0.001), (9000, 22050, 1)], 100, None),
        (16000, 1 << 17, [(500, 1000, 4), (1040, 2000, 2)], 10, None),
        (16000, 1 << 16, [(1000, 2000, 1e4)], 100, 60),
        (48000, 1 << 21, [(10, 12, 3)], 0.5, None),
        (1, 1 << 16, [(0, 0.0125, 50)], 0.0125 / 4, None),
    ],
)
def test_gains_follow_the_formula_outside_centred_transitions(
    rate, length, bands, transition, limit
):
    frequencies, gain, _ = response(rate, length, band=bands, noise_var=1, max_reduction=limit)
    wanted = np.full_like(gain, 0 if limit is None else 10 ** (-limit / 20))
    for low, high, energy in bands:
        wanted[(frequencies >= low) & (frequencies <= high)] = energy / (energy + 1)
    edges = np.array(sorted({edge for band in bands for edge in band[:2]} - {0, rate / 2}))
    settled = np.abs(frequencies[:, None] - edges).min(axis=1) > transition / 2

    passed = settled & (wanted > 0)
    assert np.abs(20 * np.log10(gain[passed] / wanted[passed])).max() < 0.01
    assert np.abs(gain[settled & (wanted == 0)]).max(initial=0) < 10 ** (-90 / 20)
    below, above = (np.interp(edges + side * transition, frequencies, wanted) for side in (-1, 1))
    np.testing.assert_allclose(np.interp(edges, frequencies, gain), (below + above) / 2, atol=0.01)


def test_gains_follow_the_formula_over_coloured_noise(rng):
    sample = np.convolve(rng.standard_normal(16000), [1, 0.9, 0.5])
    frequencies, gain, report = response(16000, 1 << 17, band="300-6000:1", noise_file=sample)
    inside = (report.frequency_hz > 340) & (report.frequency_hz < 5960)
    applied = np.interp(report.frequency_hz[inside], frequencies, gain)
    np.testing.assert_allclose(report.gain[0, inside], applied, atol=1e-4)
    formula = 1 / (1 + report.noise_energy[0, inside])
    assert np.abs(20 * np.log10(report.gain[0, inside] / formula)).max() < 0.01


@pytest.mark.parametrize("length", [1, 2, 100, 4801])
def test_a_click_at_the_very_end_stays_there(length):
    click = np.zeros(length)
    click[-1] = 1
    clean = bayesden.denoise(click, 16000, band="0-7000:40dB").signal
    assert len(clean) == length
    assert np.argmax(clean) == length - 1
    assert clean[-1] > 0.7


def test_the_end_does_not_wrap_round_to_the_start(rng):
    signal = np.concatenate([np.zeros(8000), rng.standard_normal(8000)])
    clean = bayesden.denoise(signal, 16000, band="300-3400:20dB").signal
    assert np.abs(clean[:4000]).max() < 1e-9


@pytest.mark.parametrize("length", [200, 5000])
def test_a_ramp_keeps_its_ends(rng, length):
    ramp = np.linspace(1000, 1010, length)
    clean = bayesden.denoise(ramp + rng.normal(0, 0.1, length), 100, band="0-2").signal
    assert np.abs(clean - ramp).max() < 0.15


def test_a_tone_is_parted_from_a_louder_one_up_to_its_ends():
    wanted = tone(1000, 16000, 4000)
    clean = bayesden.denoise(wanted + tone(60, 16000, 4000, 10), 16000, band="500-2000:80dB").signal
    assert snr_db(wanted, clean) > 60


@pytest.mark.parametrize(("band", "offset"), [("0-10:1", 1e6), ("5-10:1", 0)])
@pytest.mark.parametrize("exact", [False, True])
def test_the_offset_is_kept_only_with_zero_hertz(rng, band, offset, exact):
    signal = 1e6 + rng.standard_normal(3000)
    clean = bayesden.denoise(signal, 100, band=band, noise_var=1, exact=exact).signal
    assert clean.mean() == pytest.approx(offset, abs=0.1)


def cut_up(samples, rate, size):
    def blocks():
        return (samples[:, at : at + size] for at in range(0, samples.shape[1], size))

    return Stream(rate, len(samples), None, samples.dtype, blocks)


def through_a_pipe(stream, settings, threads=1):
    """Unless the denoiser asks for a second pass, one fails."""
    recipe = Recipe.of(settings)
    if not needs_second_pass(recipe, stream):
        stream = replace(stream, blocks=[stream.blocks()].pop, replayable=False)
    return Denoising(sampled(stream), recipe, Sides(), threads).pairs()


@pytest.mark.parametrize(
    "settings",
    [
        {"band": "300-3400:0.01", "noise_var": 1e-3},
        {"band": "0-900:10dB"},
        {"prior": "stationary"},
        {"hum": 50, "noise_region": "0-1"},
        {"band": ["0-300", "900-2000"]},
        {"band": "300-3400:1", "noise_region": ["0-0.5", "20-21"]},
        {"band": "300-3400:1", "noise_region": "39-", "exact": True},
    ],
)
@one_blas_thread()  # As the command and the API do: BLAS's threads change the last bits.
def test_blocks_threads_and_pipes_change_no_bit(rng, settings):
    samples = rng.standard_normal((2, 320_000), np.float32) * np.linspace(
        0.01, 1, 320_000, dtype="f"
    )
    whole = bayesden.denoise(samples.T, 8000, jobs=1, **settings).signal.T
    for size, threads in ((997, 1), (70_001, 3)):
        pairs = list(through_a_pipe(cut_up(samples, 8000, size), settings, threads))
        assert np.array_equal(np.hstack([original for original, _ in pairs]), samples)
        assert np.array_equal(np.hstack([clean for _, clean in pairs]).astype("f"), whole)


@pytest.mark.parametrize("rate", [8000, 48000])
@pytest.mark.parametrize("band", ["300-3400", "100-200", "80-", "20-3900", "20-40"])
def test_a_pipe_under_given_bands_lags_by_five_seconds_at_most(rng, rate, band):
    block, arrived = rng.standard_normal((1, rate // 10), np.float32), []
    blocks = (arrived.append(1) or block for _ in range(120))
    stream, written = Stream(rate, 1, None, block.dtype, lambda: blocks), 0
    for _, clean in through_a_pipe(stream, {"band": f"{band}:0.01", "noise_var": 1e-3}):
        assert len(arrived) / 10 - written / rate <= 5
        written += clean.shape[1]
    assert written == 12 * rate


@pytest.mark.parametrize("settings", [{"band": "300-3400:20dB"}, {"band": "300-3400"}])
def test_memory_does_not_grow_with_length(rng, settings):
    block = rng.standard_normal((1, 1 << 16), np.float32)

    def peak(count):
        stream = Stream(16000, 1, None, block.dtype, lambda: (block + 0 for _ in range(count)))
        tracemalloc.start()
        for _ in through_a_pipe(stream, settings):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(160) < 1.2 * peak(32)


def test_gaps_stay_and_spoil_no_neighbour(rng):
    wanted = tone(1, 100, 3000) + 50
    signal = wanted + rng.normal(0, 0.1, 3000)
    signal[[0, 700, 701, 2999]] = np.nan
    signal[1500:1520] = np.nan
    result = bayesden.denoise(signal, 100, band="0-3")
    assert np.array_equal(np.isnan(result.signal), np.isnan(signal))
    assert np.nanmax(np.abs(result.signal - wanted)) < 0.2
    assert result.report.noise_variance[0] == pytest.approx(0.01, rel=0.25)
