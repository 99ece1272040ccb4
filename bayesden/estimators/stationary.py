"""The stationary prior: one pass to learn a gain for each bin, and one to apply it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.average import mean_energies
from bayesden.dsp.bins import Spectrum, bin_frequencies, fast_length
from bayesden.dsp.ends import continued
from bayesden.dsp.signal import bridged, look_ahead, offset_of
from bayesden.dsp.stream import Stream
from bayesden.estimators.filter import FixedModel, shrink_fixed
from bayesden.estimators.task import Shrinking, Task
from bayesden.priors.stationary import stationary_energies, stationary_risk

# Parts the harmonics of a voice or a bass note.
_AUDIO_FRAME_SECONDS = 0.128
# A series tries frame lengths from its own down by this factor, to this length.
_FRAME_RATIO, _SHORTEST_FRAME, _LONGEST_FRAME = 4, 16, 1 << 14
# A signal spans at least this many frame lengths.
_FEWEST_LENGTHS = 3


def shrink_stationary(task: Task, exact: bool, audio: bool) -> Shrinking:
    """`task.stream` is read twice."""
    head, stream = look_ahead(task.stream, audio)
    mean = offset_of(head) if task.mean is None else np.full(stream.channels, task.mean)
    longest = _AUDIO_FRAME_SECONDS * stream.rate if audio else _LONGEST_FRAME
    length = fast_length(min(longest, head.shape[1] / _FEWEST_LENGTHS))
    del head
    task = replace(task, stream=stream)
    signal, noise = _audio(task, mean, length) if audio else _series(task, mean, length, exact)
    model = FixedModel(lambda at, _: signal.at(at), noise, mean, float(signal.frequencies[1]))
    return (yield from shrink_fixed(task, model, exact))


def _audio(task: Task, mean: Floats, length: int) -> tuple[Spectrum, Spectrum]:
    from bayesden.noise.floor import FloorTracker

    stream = task.stream
    frequencies = bin_frequencies(length, stream.rate)
    floors = np.zeros((1 if task.linked else stream.channels, len(frequencies)))
    seen = 0

    def watched() -> Iterator[Block]:
        nonlocal floors, seen
        tracker = FloorTracker(stream, task.linked)
        for block in tracker.watch(task.threads):
            floors += tracker.at(seen).at(frequencies) * block.shape[1]
            seen += block.shape[1]
            yield block

    source = stream if task.noise else replace(stream, blocks=watched)
    observed, frames = mean_energies(source, length, mean, threads=task.threads)
    if task.linked:
        observed = observed.mean(axis=0, keepdims=True)
    noise = task.noise or Spectrum(frequencies, floors / seen)
    return Spectrum(
        frequencies, stationary_energies(observed, noise.at(frequencies), frames)
    ), noise


def _series(task: Task, mean: Floats, longest: int, exact: bool) -> tuple[Spectrum, Spectrum]:
    """Each column at the resolution with the least estimated risk."""
    noise = task.noise
    if noise is None:
        from bayesden.noise.series import steady_series_noise

        noise = steady_series_noise(task.stream.whole(), task.threads)
    stream = bridged(task.stream)
    samples = stream.whole()
    count = samples.shape[1]
    # The gains must let through what their transform will see beyond the ends.
    if exact:
        extended = np.pad(samples, ((0, 0), (longest, longest)), "wrap")
    else:
        extended = np.hstack(list(continued(stream, longest)))
    finest = bin_frequencies(longest, stream.rate)
    energies = np.zeros((stream.channels, len(finest)))
    least = np.full(stream.channels, np.inf)
    length = longest
    while True:
        # Every sample lies in two frames, and none lies wholly beyond the signal.
        hop = length // 2
        framed = Stream.of_array(
            extended[:, longest - hop : longest + count + hop + -count % hop], stream.rate
        )
        observed, frames = mean_energies(
            framed, length, mean, cover_ends=False, threads=task.threads
        )
        if not exact:
            # A continuation holds no noise, and would dilute the signal's.
            observed *= frames * hop / count
        frames = count / hop
        frequencies = bin_frequencies(length, stream.rate)
        in_bins = noise.at(frequencies)
        risk = stationary_risk(observed, in_bins, frames)
        signal = Spectrum(frequencies, stationary_energies(observed, in_bins, frames))
        energies[risk < least] = signal.at(finest)[risk < least]
        least = np.minimum(risk, least)
        length = fast_length(length / _FRAME_RATIO)
        if length < _SHORTEST_FRAME:
            return Spectrum(finest, energies), noise
