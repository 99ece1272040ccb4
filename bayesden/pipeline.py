"""The denoiser as a list of stages: hum, noise, prior, shrinkage."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.bins import mean_square
from bayesden.dsp.signal import LINKED_NAME, Signal
from bayesden.dsp.stream import Stream, joined
from bayesden.errors import UsageError
from bayesden.estimators.noise_source import given_noise, reads_far_ahead
from bayesden.estimators.task import Outcome, Shrinking, Task
from bayesden.profile import Profile
from bayesden.recipe import Recipe
from bayesden.repair.chain import repaired


class Sides(NamedTuple):
    """What the recipe's side files hold."""

    prior: Profile | None = None
    noise: Profile | None = None

    @classmethod
    def of(cls, by_setting: Mapping[str, Profile]) -> "Sides":
        return cls(
            by_setting.get("prior_file") or by_setting.get("reference"),
            by_setting.get("noise_file") or by_setting.get("noise_profile"),
        )


class Denoising:
    """One signal on its way through. `outcome` is there once its blocks have been read.

    Its stream must be replayable if it `needs_second_pass`.
    """

    outcome: Outcome

    def __init__(self, signal: Signal, recipe: Recipe, sides: Sides, threads: int = 1) -> None:
        self.signal, self.recipe = signal, recipe
        self.linked = recipe.channels == "linked" if recipe.channels else signal.is_audio
        self._sides, self._threads = sides, threads
        self.frames = 0
        if recipe.prior == "speech" and not signal.is_audio:
            raise UsageError("--prior speech is for audio, and this is a series", "leave it out")

    @property
    def group_names(self) -> tuple[str, ...]:
        """One for each row of the gains."""
        is_shared = self.linked and len(self.outcome.gains.gain) == 1
        return (LINKED_NAME,) if is_shared else self.signal.names

    @property
    def deviation(self) -> Block | None:
        """The posterior standard deviation of each sample, if the recipe asks for it."""
        if not self.recipe.uncertainty or self.outcome.deviation is not None:
            return self.outcome.deviation
        gains = self.outcome.gains
        steady = np.sqrt(mean_square(gains.error, gains.length))[:, None]
        return np.broadcast_to(steady, (self.signal.stream.channels, self.frames))

    def blocks(self) -> Iterator[Block]:
        return (clean for _, clean in self.pairs(with_input=False))

    def pairs(self, with_input: bool = True) -> Iterator[tuple[Block, Block]]:
        """Blocks of the input, each with the same frames of the output."""
        untouched, stream = self.recipe.gain_floor == 1, self.signal.stream
        echo = _Echo(stream) if with_input or untouched else None
        missing = np.isnan(stream.whole()) if stream.gaps and not self.recipe.fill_gaps else None
        with closing(self._stages(echo.stream if echo else stream)) as shrinking:
            while True:
                try:
                    clean = next(shrinking)
                except StopIteration as finished:
                    self.outcome = finished.value
                    return
                if missing is not None:
                    clean = np.where(missing[:, self.frames :][:, : clean.shape[1]], np.nan, clean)
                self.frames += clean.shape[1]
                original = echo.take(clean.shape[1]) if echo else clean
                # Gains of 1 are still rounded on the way through a transform.
                yield original, original if untouched else clean

    def _stages(self, stream: Stream) -> Shrinking:
        recipe = self.recipe
        notes = []
        if recipe.despike:
            from bayesden.repair.spikes import find_spikes

            samples = stream.whole()
            spikes = find_spikes(samples, self._threads)
            stream = Stream.of_array(np.where(spikes, np.nan, samples), stream.rate)
            notes.append(f"spikes: {np.count_nonzero(spikes):,} replaced")
        wanted = Recipe() if recipe.gain_floor == 1 else recipe
        repairs = repaired(replace(self.signal, stream=stream), wanted, self._threads)
        stream = repairs.stream

        if recipe.exact:
            from bayesden.estimators.filter import whole_for_exact

            stream = whole_for_exact(stream)
        signal = replace(self.signal, stream=stream)
        noise, stream = given_noise(signal, recipe, self._sides.noise, self.linked)
        task = Task(
            stream,
            noise,
            recipe.mean,
            recipe.gain_floor,
            self.linked,
            recipe.uncertainty,
            self._threads,
        )
        outcome = yield from self._shrink(task)
        if not self.linked:
            outcome = replace(outcome, gains=outcome.gains.for_each(stream.channels))
        outcome.notes.extend([*notes, *repairs.notes()])
        return outcome

    def _shrink(self, task: Task) -> Shrinking:
        # Each is imported when chosen: on a short clip, imports are most of the time.
        match self.recipe.learned_prior:
            case None:
                from bayesden.estimators.stated import shrink_stated

                prior = self._sides.prior
                curve = prior.for_signal(self.signal, self.linked) if prior else None
                return shrink_stated(task, self.signal, self.recipe, curve)
            case "stationary":
                from bayesden.estimators.stationary import shrink_stationary

                return shrink_stationary(task, self.recipe.exact, self.signal.is_audio)
            case "speech":
                from bayesden.estimators.framewise import shrink_framewise
                from bayesden.priors.speech.prior import SpeechPrior

                return shrink_framewise(task, SpeechPrior(task.stream.rate))
            case _ if self.signal.is_audio:
                from bayesden.estimators.framewise import shrink_framewise
                from bayesden.priors.adaptive import AdaptivePrior

                return shrink_framewise(task, AdaptivePrior.at_rate(task.stream.rate))
            case _:
                from bayesden.estimators.series.columns import shrink_series

                return shrink_series(task)


def needs_second_pass(recipe: Recipe, stream: Stream) -> bool:
    if recipe.exact:
        return False
    if reads_far_ahead(recipe, stream):
        return True
    if recipe.learned_prior:
        return recipe.learned_prior == "stationary"
    from bayesden.estimators.stated import surveys_whole_signal

    return surveys_whole_signal(recipe)


class _Echo:
    """The input again, in step with the output. Whoever reads the input reads `stream`."""

    def __init__(self, source: Stream) -> None:
        self._waiting: deque[Block] = deque()
        self._again = source.blocks() if source.replayable else None

        def recorded() -> Iterator[Block]:
            for block in source.blocks():
                self._waiting.append(block)
                yield block

        self.stream = source if source.replayable else replace(source, blocks=recorded)

    def take(self, frames: int) -> Block:
        parts = []
        while frames:
            block = (
                self._waiting.popleft() if self._waiting or not self._again else next(self._again)
            )
            if block.shape[1] > frames:
                self._waiting.appendleft(block[:, frames:])
            parts.append(block[:, :frames])
            frames -= parts[-1].shape[1]
        return joined(parts)
