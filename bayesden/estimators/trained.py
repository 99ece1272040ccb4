"""Audio under a trained prior: in every bin, or inside given bands and 0 outside."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.stages import delay_of, run
from bayesden.dsp.stream import Stream
from bayesden.estimators.frames import frame_stage, shrink_frames
from bayesden.estimators.task import Shrinking, Task
from bayesden.priors.trained.prior import TrainedPrior
from bayesden.recipe import Recipe


def shrink_trained(task: Task, recipe: Recipe, linked: bool | None) -> Shrinking:
    prior = TrainedPrior(
        task.stream.rate, recipe.prior == "speech", linked, task.noise, recipe.live
    )
    if recipe.band:
        outcome = yield from _within_bands(task, prior, recipe)
    else:
        outcome = yield from shrink_frames(*frame_stage(task, prior), task.threads)
    if task.noise is None:
        return outcome
    # The report and the summary show the noise that was given.
    given = task.noise.at(prior.frames.frequencies)
    given = given if len(outcome.gains.gain) > 1 else given.mean(axis=0)
    noise = np.broadcast_to(given, outcome.gains.gain.shape)
    return replace(outcome, gains=outcome.gains._replace(noise_energy=noise))


def _within_bands(task: Task, prior: TrainedPrior, recipe: Recipe) -> Shrinking:
    from bayesden.estimators.filter import check_resolved, filter_stage
    from bayesden.priors.bands import BandPrior, transition_for

    rate = task.stream.rate
    bands = BandPrior.of(recipe.band, rate, "Hz").with_power(1, None)
    bands.check_widths()

    def is_inside(frequencies: Floats) -> Floats:
        return np.sign(bands.signal(frequencies, np.ones((1, 1))))

    passband = is_inside(prior.frames.frequencies)[0] > 0
    transition = transition_for(rate, recipe.band)
    stage, stream = frame_stage(task, prior)
    kept = stage.offset[:, 0] * (bands.holds_zero or task.mean is not None)
    if recipe.live or task.floor:
        # A filter after the frames would be late, or would add its cut to theirs.
        check_resolved(bands, prior.frames, "--live" if recipe.live else "--max-reduction")
        stage = replace(stage, passband=passband, restored=kept[:, None], keeps_silence=False)
        outcome = yield from shrink_frames(stage, stream, task.threads)
    else:
        # The network hears all the sound, as it was trained to. A frame's bins leak into each
        # other, so it takes a filter to leave nothing outside the bands.
        outcomes = []

        def shrunk() -> Iterator[Block]:
            outcomes.append((yield from shrink_frames(stage, stream, task.threads)))

        middle: Stream = replace(stream, blocks=shrunk, replayable=False)
        offset = kept * (not bands.holds_zero)
        band_pass, _, middle = filter_stage(middle, is_inside, bands.edges, transition, offset)
        yield from (clean for clean, _ in run(band_pass, middle))
        gains, delay = outcomes[0].gains.within(passband, 0), outcomes[0].delay
        outcome = replace(outcomes[0], gains=gains, delay=delay + delay_of(band_pass))
    notes = [f"band: {bands.span(index)}, learned" for index in range(len(bands.bands))]
    return replace(outcome, notes=notes, edges=bands.edges)
