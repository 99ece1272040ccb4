"""Every stage gives the same samples however the signal is cut, and for copies of a channel."""

from dataclasses import replace

import numpy as np
import pytest

from bayesden.dsp.bins import Spectrum
from bayesden.dsp.stages import delay_of, run
from bayesden.dsp.stream import Stream
from bayesden.estimators.filter import filter_stage
from bayesden.estimators.frames import frame_stage
from bayesden.estimators.task import Task
from bayesden.kind import sampled
from bayesden.pipeline import Denoising, Sides
from bayesden.priors.trained.prior import TrainedPrior
from bayesden.recipe import Recipe
from bayesden.repair.chain import stages
from tests.audio_material import RATE, in_blocks, syllables, with_noise
from tests.material import snr_db


def trained(**options):
    def make(stream):
        settings = {"voice_only": False, "linked": None} | options
        return frame_stage(Task(stream), TrainedPrior(stream.rate, **settings))[0]

    return make


def band(low, high):
    def make(stream):
        def gain_at(hertz):
            return 0.9 * ((low <= hertz) & (hertz <= high))[None]

        return filter_stage(stream, gain_at, [low, high], low / 4, np.zeros(1))[0]

    return make


def repair(**settings):
    return lambda stream: stages(sampled(stream, "audio"), Recipe.of(settings))[0]


STAGES = {
    "declick": repair(declick=True),
    "declip": repair(declip=True),
    "hum": repair(hum=50),
    "adaptive": trained(),
    "speech": trained(voice_only=True),
    "independent": trained(linked=False),
    "given noise": trained(noise=Spectrum.white(1e-3)),
    "live": trained(live=True),
    "wide band": band(300, 6000),
    "narrow band": band(40, 400),
}


def material(rng, seconds):
    """A voice in noise, with something for each repair to do."""
    noisy = with_noise(rng, syllables(rng, seconds), 15)
    noisy += 0.03 * np.sin(2 * np.pi * 50.1 * np.arange(noisy.shape[1]) / RATE)
    noisy[0, rng.integers(noisy.shape[1], size=int(5 * seconds))] += 0.2
    return noisy.clip(-0.27, 0.27).astype(np.float32)


def output(make, stream, seconds):
    return np.hstack([block for block, _ in run(make(stream), stream, piece_seconds=seconds)])


@pytest.mark.parametrize("name", STAGES)
def test_pieces_and_copies_of_a_channel_change_nothing(rng, name):
    seconds = 1.003 if name == "live" else 11.003
    samples = material(rng, seconds)
    whole = output(STAGES[name], Stream.of_array(samples, RATE), seconds + 1)
    assert snr_db(samples, whole) < 60
    for copies, share in ((1, rng.uniform(0.02, 0.1)), (rng.integers(2, 5), rng.uniform(0.1, 0.6))):
        stream = Stream.of_array(samples.repeat(copies, axis=0), RATE)
        for channel in output(STAGES[name], stream, share * seconds):
            np.testing.assert_array_less(np.sum((channel - whole) ** 2), 1e-7 * np.sum(whole**2))


def test_pieces_change_nothing_where_channels_part_and_join_or_hold_ultrasound(rng):
    rate = 96000
    samples = with_noise(rng, syllables(rng, 10, rate).repeat(2, axis=0), 20).astype(np.float32)
    samples[1, 4 * rate : 5 * rate] += rng.normal(0, 0.1, rate)
    stream = Stream.of_array(samples, rate)
    assert snr_db(*(output(trained(), stream, seconds) for seconds in (11, 0.9))) > 70


@pytest.mark.parametrize("name", STAGES)
def test_the_stated_delay_is_the_true_one(rng, name):
    samples, read, written, delay = material(rng, 1 if name == "live" else 20), 0, 0, 0

    def blocks():
        nonlocal read
        for block in in_blocks(samples, 16):
            read += block.shape[1]
            yield block

    stream = Stream.of_array(samples, RATE)
    stage = STAGES[name](stream)
    for block, _ in run(stage, replace(stream, blocks=blocks, replayable=False)):
        delay, written = max(delay, read - written), written + block.shape[1]
    assert delay == pytest.approx(min(delay_of(stage) * RATE, read), abs=16)


@pytest.mark.parametrize(("kind", "stated"), [("audio", True), ("series", False)])
def test_a_pipes_delay_is_stated_only_where_it_streams(rng, kind, stated):
    stream = Stream.of_array(material(rng, 6), RATE)
    denoising = Denoising(sampled(replace(stream, replayable=False), kind), Recipe(), Sides())
    list(denoising.blocks())
    assert any(note.startswith("delay") for note in denoising.outcome.notes) == stated
