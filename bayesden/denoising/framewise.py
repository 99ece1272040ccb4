"""Wiener shrinkage of a stream, frame by frame, under a prior that changes in time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesden.arrays import Block, Complexes, Floats
from bayesden.denoising.task import Outcome, Shrinking, Task
from bayesden.gaussian.shrinkage import expected_error, wiener_gain
from bayesden.noise.floor import FloorTracker
from bayesden.priors.adaptive import AdaptivePrior
from bayesden.spectral.bins import bin_energies
from bayesden.spectral.frames import Excerpt, Frames, unit_scale
from bayesden.spectral.gains import AppliedGains
from bayesden.spectral.parallel import ordered_map

# Samples of all channels in one excerpt: enough to hide Python's overhead, few enough to cache.
EXCERPT_SAMPLES = 1 << 18
# An excerpt is at least this many times its context, which is transformed twice.
CONTEXT_SHARE = 4
# And at most this many frames, so that the noise is brought up to date every few seconds.
LONGEST_EXCERPT = 256
# Each thread holds an excerpt, and beyond this number they only wait for the reader.
MOST_THREADS = 4
# The signal's own offset is its mean over this many seconds, or this many samples if fewer.
OFFSET_SECONDS = 4.0
OFFSET_SAMPLES = 1 << 20
# Noise energies are held this near the excerpt's peak, so that ratios stay within float32.
NOISE_RANGE = (1e-24, 1e12)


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

        `noise` is (groups, 1, bins) and positive. ν² has the shape of either. The unit is
        arbitrary and differs from call to call. Results for context frames are dropped.
        """


def shrink_adaptive(task: Task) -> Shrinking:
    return shrink_framewise(task, AdaptivePrior.at_rate(task.stream.rate))


def shrink_framewise(task: Task, prior: FramePrior) -> Shrinking:
    """One pass in constant memory. Block sizes and the thread count never change the result."""
    stream, frames = task.stream, prior.frames
    threads = min(task.threads, MOST_THREADS)
    if task.mean is None:
        count = min(OFFSET_SECONDS * stream.rate, OFFSET_SAMPLES / stream.channels)
        head, stream = stream.peek(max(1, int(count)))
        offset = _own_offset(head)
        del head
    else:
        offset = np.full((stream.channels, 1), task.mean, stream.dtype)
    shrinker = _Shrinker(prior, offset, prior.floor if task.floor is None else task.floor, task)

    hops = min(EXCERPT_SAMPLES // (stream.channels * frames.hop), LONGEST_EXCERPT)
    hops = max(hops, CONTEXT_SHARE * prior.context, 1)

    def excerpts_with_noise() -> Iterator[tuple[Excerpt, Floats]]:
        tracker = FloorTracker(stream.rate, stream.channels, task.linked)
        blocks = stream.blocks() if task.noise else tracker.watch(stream.blocks(), threads)
        for excerpt in frames.excerpts((block - offset for block in blocks), hops, prior.context):
            noise = task.noise or tracker.at(excerpt.start + excerpt.length // 2)
            yield excerpt, noise.at(frames.frequencies)

    groups = 1 if task.linked else stream.channels
    totals = np.zeros((4, groups, frames.hop + 1))
    length = 0
    for clean, means in ordered_map(shrinker.shrink, excerpts_with_noise(), threads):
        totals += means * clean.shape[1]
        length += clean.shape[1]
        yield clean
    return Outcome(AppliedGains(frames.length, *(totals / max(length, 1))))


def _own_offset(head: Block) -> Block:
    total = np.ascontiguousarray(head).sum(axis=1, keepdims=True, dtype=float)
    return (total / max(head.shape[1], 1)).astype(head.dtype)


@dataclass(frozen=True)
class _Shrinker:
    prior: FramePrior
    offset: Block
    floor: float
    task: Task

    def shrink(self, job: tuple[Excerpt, Floats]) -> tuple[Block, Floats]:
        """The clean stretch, and the means over its frames of σ², ν², the gain and the error."""
        excerpt, steady = job
        scale = unit_scale(excerpt.samples, self.task.linked)
        unit = scale[:, None] ** 2
        steady = np.clip(steady * unit, *NOISE_RANGE).astype(np.float32)[:, None]
        means = np.empty((4, len(scale), steady.shape[-1]))

        def apply_gains(spectra: Complexes) -> Complexes:
            observed = bin_energies(spectra).astype(np.float32, copy=False)
            if self.task.linked and len(observed) > 1:
                observed = observed.mean(axis=0, keepdims=True)
            signal, noise = self.prior.energies(observed, steady)
            signal = signal[:, excerpt.own]
            noise = np.broadcast_to(noise, observed.shape)[:, excerpt.own]
            gain = wiener_gain(signal, noise, self.floor)
            error = expected_error(gain, signal, noise)
            for mean, values in zip(means, (signal, noise, gain, error), strict=True):
                mean[:] = values.mean(axis=1)
            means[[0, 1, 3]] /= unit
            own = spectra[:, excerpt.own]
            own *= gain
            return own

        clean = self.prior.frames.filter(excerpt, apply_gains, scale)
        clean += self.offset
        return clean, means
