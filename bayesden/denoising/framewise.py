"""Wiener shrinkage of a stream, frame by frame, under a prior that changes in time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from bayesden.arrays import Block, Complexes, Floats, Integers
from bayesden.denoising.task import Outcome, Shrinking, Task
from bayesden.gaussian.shrinkage import expected_error, wiener_gain
from bayesden.noise.dips import belief_in_floor
from bayesden.noise.floor import FloorTracker
from bayesden.priors.adaptive import AdaptivePrior
from bayesden.spectral.bins import bin_energies
from bayesden.spectral.frames import Excerpt, Frames, unit_scale
from bayesden.spectral.gains import AppliedGains
from bayesden.spectral.parallel import ordered_map, threads_for
from bayesden.spectral.signal import look_ahead, offset_of

# Samples of all channels in one excerpt: enough to hide Python's overhead, few enough to cache.
EXCERPT_SAMPLES = 1 << 19
# An excerpt is at least this many times its context, which is transformed twice.
CONTEXT_SHARE = 3
# Otherwise it is at most this many frames, about 10 s, which a pipe's output waits for. Threads
# get in each other's way on shorter ones.
LONGEST_EXCERPT = 512
# Each thread holds an excerpt, which delays a pipe's output; more would only wait for the reader.
MOST_THREADS = 4
# The reader also looks for the noise floor, if it must, and then keeps only this many busy.
MOST_THREADS_WHILE_TRACKING = 2
# Excerpts in waiting keep the threads busy while the reader works, but delay a pipe's output.
SPARE_EXCERPTS, SPARE_EXCERPTS_IN_PIPE = 5, 2
# An offset under this share of the signal's range is chance, and not worth two passes over it.
NEGLIGIBLE_OFFSET = 2e-4
# The reported error is a mean over every so many frames, since it is costly and varies little.
ERROR_EVERY = 4
# Noise energies are held this near the excerpt's peak, so that ratios stay within float32.
LEAST_NOISE, MOST_NOISE = 1e-24, 1e12


class FramePrior(Protocol):
    """A source of σ² and ν² for each frame and bin. Several threads call it at once."""

    @property
    def frames(self) -> Frames: ...

    @property
    def context(self) -> int:
        """How many frames on each side of a frame bear on its energies."""

    @property
    def floor(self) -> float:
        """The least gain, where the user sets none."""

    def energies(self, observed: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """σ² and ν² from |x|², float32 (groups, frames, bins), and the steady noise.

        `noise` is positive, and like ν² may have one frame that stands for all. The unit is
        arbitrary and differs from call to call. Results for context frames are dropped.
        """


def shrink_adaptive(task: Task) -> Shrinking:
    return shrink_framewise(task, AdaptivePrior.at_rate(task.stream.rate))


def shrink_framewise(task: Task, prior: FramePrior) -> Shrinking:
    """One pass in constant memory. Block sizes and the thread count never change the result."""
    stream, frames = task.stream, prior.frames
    if task.mean is None:
        head, stream = look_ahead(stream, is_audio=True)
        offset = offset_of(head).astype(stream.dtype)[:, None]
        offset *= np.abs(offset) > NEGLIGIBLE_OFFSET * np.ptp(head, axis=1, keepdims=True)
        del head
    else:
        offset = np.full((stream.channels, 1), task.mean, stream.dtype)
    shrinker = _Shrinker(prior, offset, prior.floor if task.floor is None else task.floor, task)

    hop_samples = stream.channels * frames.hop
    hops = min(EXCERPT_SAMPLES // hop_samples, LONGEST_EXCERPT)
    hops = max(hops, CONTEXT_SHARE * prior.context, 1)
    # The allowance is in float32 samples. Overlapping frames take a third more than it expects.
    held = (hops + 2 * prior.context) * hop_samples * stream.dtype.itemsize // 3
    useful = MOST_THREADS if task.noise else MOST_THREADS_WHILE_TRACKING
    threads = threads_for(held, min(task.threads, useful))

    jobs = _jobs(replace(task, stream=stream), prior, offset, hops)
    groups = 1 if task.linked else stream.channels
    totals = np.zeros((4, groups, frames.hop + 1))
    length = 0
    live = not stream.replayable
    spare = SPARE_EXCERPTS_IN_PIPE if live else SPARE_EXCERPTS
    for clean, means in ordered_map(shrinker.shrink, jobs, threads, spare=spare, live=live):
        totals += means * clean.shape[1]
        length += clean.shape[1]
        yield clean
    return Outcome(AppliedGains(frames.length, *(totals / max(length, 1))))


class _Job(NamedTuple):
    excerpt: Excerpt
    # (groups, floors, bins): the noise floors that hold in turn, and for how many frames each.
    floors: Floats
    durations: Integers

    def in_frames(self, floors: Floats) -> Floats:
        return floors if len(self.durations) == 1 else floors.repeat(self.durations, axis=1)


def _jobs(task: Task, prior: FramePrior, offset: Block, hops: int) -> Iterator[_Job]:
    stream, frames = task.stream, prior.frames
    frequencies = frames.frequencies
    tracker = FloorTracker(stream.rate, stream.channels, task.linked)
    blocks = stream.blocks() if task.noise else tracker.watch(stream.blocks())
    centred = (block - offset for block in blocks) if offset.any() else blocks
    for excerpt in frames.excerpts(centred, hops, prior.context):
        start, stop = excerpt.start, excerpt.start + excerpt.length
        floors = [(stop, task.noise)] if task.noise else tracker.between(start, stop)
        changes = [excerpt.own.start + (end - start) // frames.hop + 1 for end, _ in floors[:-1]]
        durations = np.diff([0, *changes, excerpt.samples.shape[1] // frames.hop - 1])
        yield _Job(excerpt, np.stack([floor.at(frequencies) for _, floor in floors], 1), durations)


class _Shrinker(NamedTuple):
    prior: FramePrior
    offset: Block
    floor: float
    task: Task

    def shrink(self, job: _Job) -> tuple[Block, Floats]:
        """The clean stretch, and the means over its frames of σ², ν², the gain and the error."""
        excerpt = job.excerpt
        scale = unit_scale(excerpt.samples, self.task.linked)
        unit = scale[:, None] ** 2
        floors = np.minimum(job.floors * unit[:, None], MOST_NOISE).astype(np.float32)
        np.maximum(floors, LEAST_NOISE, out=floors)
        means = np.empty((4, len(scale), floors.shape[-1]))

        def apply_gains(spectra: Complexes) -> Complexes:
            observed = _observed(spectra, self.task.linked)
            steady = job.in_frames(floors)
            if self.task.noise is None:
                believed = floors * belief_in_floor(steady, observed)
                steady = job.in_frames(np.maximum(believed, LEAST_NOISE))
            signal, noise = self.prior.energies(observed, steady)
            signal = signal[:, excerpt.own]
            noise = noise[:, excerpt.own] if noise.shape[1] > 1 else noise
            gain = wiener_gain(signal, noise, self.floor)
            means[:] = _means(signal, noise, gain, unit)
            own = spectra[:, excerpt.own]
            own *= gain
            return own

        clean = self.prior.frames.filter(excerpt, apply_gains, scale)
        if self.offset.any():
            clean += self.offset
        if self.task.mean is None:
            self._restore_silence(excerpt, clean)
        return clean, means

    def _restore_silence(self, excerpt: Excerpt, clean: Block) -> None:
        """Digital silence would otherwise take on the offset, and the tails of its neighbours."""
        hop = self.prior.frames.hop
        centred = excerpt.samples[:, (excerpt.own.start + 1) * hop :][:, : excerpt.length]
        for channel, output, silence in zip(centred, clean, -self.offset[:, 0], strict=True):
            for start in (np.flatnonzero(channel[::hop] == silence) * hop).tolist():
                if (channel[start : start + hop] == silence).all():
                    output[start : start + hop] = 0


def _observed(spectra: Complexes, linked: bool) -> Floats:
    """|x|² in float32: of each channel, or the mean over linked ones."""
    if not linked or len(spectra) == 1:
        return bin_energies(spectra).astype(np.float32, copy=False)
    parts = spectra.view(spectra.real.dtype)
    squares = np.einsum("cfb,cfb->fb", parts, parts)[None]
    total = squares[..., ::2] + squares[..., 1::2]
    total *= 1 / len(spectra)
    return total.astype(np.float32, copy=False)


def _means(signal: Floats, noise: Floats, gain: Floats, unit: Floats) -> list[Floats]:
    """Over the frames, in the order of `AppliedGains` and in the stream's own units."""
    some = np.s_[:, ::ERROR_EVERY]
    error = expected_error(gain[some], signal[some], noise[some])
    return [
        values.sum(axis=1) / (values.shape[1] * units)
        for values, units in ((signal, unit), (noise, unit), (gain, 1), (error, unit))
    ]
