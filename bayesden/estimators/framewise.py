"""Wiener shrinkage of a stream, frame by frame, under a prior that changes in time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.frames import Excerpt
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.signal import look_ahead, offset_of
from bayesden.estimators.excerpt import ExcerptShrinker, FramePrior, Job, SteadyNoise
from bayesden.estimators.gains import AppliedGains
from bayesden.estimators.task import Outcome, Shrinking, Task

# Samples of all channels in one excerpt. On fewer, threads get in each other's way; more would not
# fit the cache.
FEWEST_SAMPLES, MOST_SAMPLES = 1 << 17, 1 << 19
# Within those bounds it has this many frames, about 10 s, which a pipe's output waits for.
USUAL_FRAMES = 512
# An excerpt is at least this many times its context, which is transformed twice.
CONTEXT_SHARE = 3
# Each thread holds an excerpt, which delays a pipe's output; more would only wait for the reader.
MOST_THREADS = 4
# The reader also looks for the noise floor, if it must, and then keeps only this many busy.
MOST_THREADS_WHILE_TRACKING = 2
# Excerpts in waiting keep the threads busy while the reader works, as far as memory allows.
SPARE_EXCERPTS = 2
# An offset under this share of the signal's range is chance, and not worth two passes over it.
NEGLIGIBLE_OFFSET = 2e-4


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
    shrinker = ExcerptShrinker(prior, offset, task)

    hop_samples = stream.channels * frames.hop
    samples = min(max(USUAL_FRAMES * hop_samples, FEWEST_SAMPLES), MOST_SAMPLES)
    hops = max(samples // hop_samples, CONTEXT_SHARE * prior.context, 1)
    useful = MOST_THREADS_WHILE_TRACKING if prior.needs_noise and not task.noise else MOST_THREADS
    results = ordered_map(
        shrinker.shrink,
        _jobs(replace(task, stream=stream), prior, offset, hops),
        min(task.threads, useful),
        spare=SPARE_EXCERPTS,
        piece_bytes=(hops + 2 * prior.context) * frames.hop * stream.frame_bytes,
        live=not stream.replayable,
    )

    groups = 1 if task.linked else stream.channels
    totals = np.zeros((4, groups, frames.hop + 1))
    length = 0
    for clean, means in results:
        totals += means * clean.shape[1]
        length += clean.shape[1]
        yield clean
    return Outcome(AppliedGains(frames.length, *(totals / max(length, 1))))


def _jobs(task: Task, prior: FramePrior, offset: Block, hops: int) -> Iterator[Job]:
    stream, frames = task.stream, prior.frames

    def excerpts(blocks: Iterator[Block]) -> Iterator[Excerpt]:
        centred = (block - offset for block in blocks) if offset.any() else blocks
        return frames.excerpts(centred, hops, prior.context)

    if task.noise or not prior.needs_noise:
        given = task.noise.at(frames.frequencies)[:, None] if task.noise else None
        for excerpt in excerpts(stream.blocks()):
            yield Job(excerpt, None if given is None else SteadyNoise(given, []))
        return

    from bayesden.noise.floor import FloorTracker

    tracker = FloorTracker(stream, task.linked)
    frequencies = frames.frequencies
    for excerpt in excerpts(tracker.watch()):
        start = excerpt.start
        ends, floors = zip(*tracker.between(start, start + excerpt.length), strict=True)
        changes = [excerpt.own.start + (end - start) // frames.hop + 1 for end in ends[:-1]]
        energies = np.stack([floor.at(frequencies) for floor in floors], axis=1)
        yield Job(excerpt, SteadyNoise(energies, changes))
