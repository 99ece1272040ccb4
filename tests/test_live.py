"""`--live` and `bayesden.Live`."""

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

import bayesden
from tests.material import SAMPLES, snr_db, tone

CLEAN, RATE = soundfile.read(SAMPLES / "voice-clean.wav", 32000, dtype="float32")
NOISY, _ = soundfile.read(SAMPLES / "voice-noisy.wav", 32000, dtype="float32")


def streamed(live, samples, sizes):
    blocks = np.split(samples, np.cumsum(sizes))
    done = [live.process(block) for block in blocks]
    assert [block.shape for block in done] == [block.shape for block in blocks]
    whole = np.concatenate([*done, live.flush().reshape(-1, *samples.shape[1:])])
    assert not whole[: live.latency].any()
    return whole[live.latency :]


@pytest.mark.parametrize(
    "options",
    [{}, {"prior": "speech"}, {"band": "80-"}, {"band": "0-4k:20dB"}, {"noise_var": 2e-3}],
)
def test_blocks_of_any_size_give_the_commands_samples(rng, options):
    expected = bayesden.denoise(NOISY, RATE, live=True, **options).signal
    got = streamed(bayesden.Live(RATE, **options), NOISY, rng.integers(0, 900, 60))
    np.testing.assert_array_equal(got, expected)
    assert snr_db(CLEAN, got) > snr_db(CLEAN, NOISY) + 1


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000])
def test_the_latency_leaves_room_within_64_ms(rate):
    live = bayesden.Live(rate, 2)
    assert live.latency / rate < 0.052
    clean, noisy = (resample_poly(each[:20000], rate, RATE) for each in (CLEAN, NOISY))
    got = streamed(live, np.column_stack([noisy, -noisy]), [rate // 100] * 30)
    assert snr_db(clean, got[:, 0]) > snr_db(clean, noisy) + 2


def test_given_bands_have_their_gain_inside_and_none_outside():
    inside, outside = tone(1000, RATE, RATE), tone(5000, RATE, RATE)
    got = bayesden.denoise(inside + outside, RATE, live=True, band="300-3400:3", noise_var=1).signal
    assert snr_db(0.75 * inside[512:-512], got[512:-512]) > 50


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"exact": True}, "--exact"),
        ({"hum": 50}, "--hum"),
        ({"declick": True}, "--declick"),
        ({"prior": "stationary"}, "--prior stationary"),
        ({"noise_region": "0-0.4"}, "--noise-region"),
        ({"band": "300-3400:0.01"}, "--band"),
        ({"band": "100-120:20dB"}, "100-120"),
    ],
)
def test_what_cannot_meet_the_delay_is_refused_by_name(options, named):
    with pytest.raises(bayesden.BayesdenError, match=named):
        bayesden.Live(RATE, **options)


@pytest.mark.parametrize("block", [np.zeros((9, 2)), [0, np.nan], 0.5])
def test_a_bad_block_is_refused_and_spoils_nothing(block):
    live = bayesden.Live(RATE)
    with pytest.raises(bayesden.BayesdenError):
        live.process(block)
    assert np.isfinite(live.process(NOISY[:2000])).all()
