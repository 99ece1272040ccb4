"""A recipe and a signal to a list of stages: repairs, noise, prior, shrinkage.

Whether a signal is audio or a series decides the method here, and nowhere below.
"""

from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.bins import Spectrum, bin_frequencies, fast_length, mean_square
from bayesden.dsp.signal import HIGHEST_AUDIO_RATE, LINKED_NAME, Signal, bridged
from bayesden.dsp.stream import Buffer, Stream, drained, joined
from bayesden.errors import BayesdenError, UsageError
from bayesden.estimators.task import Outcome, Shrinking, Task
from bayesden.noise.given import Resolution
from bayesden.noise.sources import given_noise, reads_far_ahead
from bayesden.profile import Profile
from bayesden.recipe import TRAINED_PRIORS, Recipe
from bayesden.repair.chain import repaired

if TYPE_CHECKING:
    from bayesden.examination import Findings, Watch

# 64 channels at 384 kHz. Stages hold seconds of audio, and their tables grow with the rate.
MAX_SAMPLES_A_SECOND = 25_000_000
# Energies are squares, which must stay within float64.
MAX_VALUE = 1e150

# Long enough to show an offset, short enough that a pipe's output starts soon.
_AUDIO_HEAD_SECONDS, _LONGEST_AUDIO_HEAD, _SERIES_HEAD = 4, 1 << 19, 1 << 21
# Short enough to fit between words, long enough to part the harmonics of a hum.
_AUDIO_FRAME_SECONDS, _SERIES_FRAME, _SERIES_NOISE_FRAME = 0.064, 1024, 256
_LONGEST_NOISE_FRAME = 1 << 16
# Repairs set the pace, so more threads after them would only hold memory.
_THREADS_BESIDE_REPAIRS = 2


class Method(NamedTuple):
    """What a signal's kind settles."""

    # Samples at the start that show the offset, and samples in a frame for plain measurements.
    head: int
    frame: int
    # How finely the prior needs to know the noise.
    resolution: Resolution

    @classmethod
    def of(cls, signal: Signal, recipe: Recipe) -> "Method":
        rate = signal.stream.rate
        # Four bins across the narrowest band.
        needs = [4 * rate / (b.high - b.low) for b in recipe.band if b.high and b.high > b.low]

        def smooth(length: float) -> Resolution:
            finest = fast_length(min(max([length, *needs]), _LONGEST_NOISE_FRAME))
            return Resolution(finest, in_frames=False)

        if not signal.is_audio:
            return cls(_SERIES_HEAD, _SERIES_FRAME, smooth(_SERIES_NOISE_FRAME))
        head = min(max(round(_AUDIO_HEAD_SECONDS * rate), 1), _LONGEST_AUDIO_HEAD)
        resolution = smooth(_AUDIO_FRAME_SECONDS * rate)
        if recipe.learned_prior in TRAINED_PRIORS:
            from bayesden.priors.trained.prior import frames_at

            resolution = Resolution(frames_at(rate).length, in_frames=True)
        resolution = resolution._replace(skips_silence=True)
        return cls(head, fast_length(_AUDIO_FRAME_SECONDS * rate), resolution)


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
        check_size(signal)
        for option in [] if signal.is_audio else recipe.audio_options:
            raise UsageError(f"{option} is for audio, and this is a series", "leave it out")
        self.signal, self.recipe, self._sides, self._threads = signal, recipe, sides, threads
        self._method = Method.of(signal, recipe)
        self._is_trained = signal.is_audio and recipe.learned_prior in TRAINED_PRIORS
        # None leaves it to the prior, which links channels where they share their sound.
        usual = None if self._is_trained else signal.is_audio
        self._linked = recipe.channels == "linked" if recipe.channels else usual
        # The estimators fill every gap, and these are opened again.
        keeps_gaps = signal.stream.gaps and not recipe.fill_gaps
        self._gaps = np.isnan(signal.stream.whole()) if keeps_gaps else None
        self.frames = 0

    @property
    def group_names(self) -> tuple[str, ...]:
        """One for each row of the gains."""
        is_shared = self._linked is not False and len(self.outcome.gains.gain) == 1
        return (LINKED_NAME,) if is_shared else self.signal.names

    @property
    def deviation(self) -> Block | None:
        """The posterior standard deviation of each sample, if the recipe asks for it."""
        deviation = self.outcome.deviation
        if deviation is not None and self._gaps is not None:
            return np.where(self._gaps, np.nan, deviation)
        if deviation is not None or not self.recipe.uncertainty:
            return deviation
        gains = self.outcome.gains
        steady = np.sqrt(mean_square(gains.error, gains.length))[:, None]
        return np.broadcast_to(steady, (self.signal.stream.channels, self.frames))

    def blocks(self) -> Iterator[Block]:
        return (clean for _, clean in self.pairs(with_input=False))

    def pairs(self, with_input: bool = True) -> Iterator[tuple[Block, Block]]:
        """Blocks of the input, each with the same frames of the output."""
        untouched, stream = self.recipe.gain_floor == 1, self.signal.stream
        stream, again = _echoed(stream) if with_input or untouched else (stream, None)
        with closing(self._finished(stream)) as blocks:
            for clean in blocks:
                start, self.frames = self.frames, self.frames + clean.shape[1]
                if self._gaps is not None:
                    clean = np.where(self._gaps[:, start : self.frames], np.nan, clean)
                original = clean
                if again:
                    again.fill(self.frames)
                    original = joined(again.parts(start, self.frames))
                    again.drop(self.frames)
                # Gains of 1 are still rounded on the way through a transform.
                yield original, original if untouched else clean

    def _finished(self, stream: Stream) -> Generator[Block, None, None]:
        recipe, method, notes = self.recipe, self._method, []
        wanted = Recipe() if recipe.gain_floor == 1 else recipe
        if wanted.despike and self.signal.is_audio:
            notes.append("--despike: for series, so not used on this input; audio has --declick")
            wanted = replace(wanted, despike=False)
        if wanted.declick and not self.signal.is_audio:
            notes.append("--declick: for audio, so not used on this input; a series has --despike")
            wanted = replace(wanted, declick=False)
        advises = self.signal.is_audio and bool(recipe.learned_prior) and not recipe.live
        repairs = repaired(replace(self.signal, stream=stream), wanted, self._threads, advises)
        stream = repairs.stream
        if recipe.exact:
            from bayesden.estimators.filter import whole_for_exact

            stream = whole_for_exact(stream)
        signal = replace(self.signal, stream=stream)
        noise, stream = given_noise(
            signal, recipe, self._sides.noise, method.resolution, self._linked
        )
        task = Task(
            stream,
            noise,
            recipe.mean,
            recipe.gain_floor,
            self._linked is not False,
            recipe.uncertainty,
            min(self._threads, _THREADS_BESIDE_REPAIRS) if repairs.delay else self._threads,
            method.head,
        )
        outcome = yield from self._shrink(task)
        gains = outcome.gains.for_each(stream.channels) if self._linked is False else outcome.gains
        notes, delay = [*outcome.notes, *notes, *repairs.notes()], outcome.delay + repairs.delay
        # A series is held whole, so it has no delay to state.
        if outcome.delay and (recipe.live or not stream.replayable):
            notes.append(f"delay: at most {delay:.3g} s behind the input")
        self.outcome = replace(outcome, gains=gains, notes=notes, delay=delay)

    def _shrink(self, task: Task) -> Shrinking:
        # Each is imported when chosen: on a short clip, imports are most of the time.
        recipe, signal = self.recipe, self.signal
        if self._is_trained:
            from bayesden.estimators.trained import shrink_trained

            return shrink_trained(replace(task, stream=bridged(task.stream)), recipe, self._linked)
        if recipe.learned_prior == "stationary":
            from bayesden.estimators import stationary

            learn = stationary.learn_audio if signal.is_audio else stationary.learn_series
            return stationary.shrink_stationary(task, learn, recipe.exact)
        if recipe.learned_prior:
            from bayesden.estimators.series.columns import shrink_series

            return shrink_series(task)
        from bayesden.estimators.stated import shrink_stated

        curve = self._sides.prior and self._sides.prior.for_signal(signal, task.linked)
        return shrink_stated(task, recipe, curve, signal.frequency_unit, self._method.frame)


def examine(
    signal: Signal, recipe: Recipe, threads: int, watch: "Watch", thorough: bool
) -> "Findings":
    """Each channel's noise, in the bins that `denoise` would take it in, and the faults."""
    from bayesden.examination import examine_audio, examine_series

    check_size(signal)
    method = Method.of(signal, recipe)
    given, stream = given_noise(signal, recipe, None, method.resolution, linked=False)
    task = Task(stream, given, linked=False, threads=threads, head=method.head)
    if signal.is_audio:
        found = examine_audio(task, watch, thorough)
    else:
        found = examine_series(task, watch, signal.timed)
    frequencies = bin_frequencies(method.resolution.length, stream.rate)
    return found._replace(noise=Spectrum(frequencies, found.noise.at(frequencies)))


def check_finite(signal: Signal, name: str) -> None:
    """For an array, in which NaN is a gap only if it is a series."""
    samples = signal.stream.whole()
    if not np.isfinite([samples.min(), samples.max()]).all():
        unfit = ~np.isfinite(samples) if signal.is_audio else np.isinf(samples)
        for frame, channel in np.argwhere(unfit.T)[:1]:
            problem = f"frame {frame} of channel {channel + 1} is {samples[channel, frame]}"
            raise BayesdenError(problem, "give finite numbers", name)


def check_size(signal: Signal) -> None:
    stream = signal.stream
    if signal.is_audio and stream.rate > HIGHEST_AUDIO_RATE:
        problem = f"audio has at most {HIGHEST_AUDIO_RATE} Hz, not {stream.rate:g}"
        raise BayesdenError(problem, "use --kind series")
    if signal.is_audio and stream.rate * stream.channels > MAX_SAMPLES_A_SECOND:
        raise BayesdenError(
            f"{stream.channels:,} channels at {stream.rate:g} Hz are more than the "
            f"{MAX_SAMPLES_A_SECOND:,} samples a second that audio may have",
            "split the channels",
        )
    if not signal.is_audio and stream.dtype == float and stream.replayable:
        for block in stream.blocks():
            if (peak := np.fmax.reduce(np.abs(block), axis=None, initial=0)) > MAX_VALUE:
                problem = f"the value {peak:.3g} is too large to square"
                raise BayesdenError(problem, f"change the unit, to stay within {MAX_VALUE:g}")


def needs_second_pass(recipe: Recipe, stream: Stream) -> bool:
    if recipe.exact or recipe.live:
        return False
    return reads_far_ahead(recipe, stream) or recipe.measures_whole_signal


def _echoed(source: Stream) -> tuple[Stream, Buffer]:
    """The stream for the stages to read, and the input again, to be read in step with them."""
    if source.replayable:
        return source, Buffer(source.blocks())
    waiting: deque[Block] = deque()

    def recorded() -> Iterator[Block]:
        for block in source.blocks():
            waiting.append(block)
            yield block

    # The output never runs ahead of the input, so this never finds the queue empty.
    return replace(source, blocks=recorded), Buffer(drained(waiting))
