"""The stationary prior: one pass to learn a gain for each bin, and one to apply it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.average import mean_energies
from bayesden.dsp.bins import Spectrum, bin_frequencies, fast_length
from bayesden.dsp.ends import continuation
from bayesden.dsp.signal import bridged, offset_of
from bayesden.dsp.stream import Stream
from bayesden.estimators.blind_noise import BlindNoise, audio_noise
from bayesden.estimators.filter import FixedModel, shrink_fixed
from bayesden.estimators.task import Shrinking, Task
from bayesden.priors.stationary import stationary_energies, stationary_risk

# Parts the harmonics of a voice or a bass note.
_AUDIO_FRAME_SECONDS = 0.128
# A series tries frame lengths from its own down by this factor, to this length.
_FRAME_RATIO, _SHORTEST_FRAME, _LONGEST_FRAME = 4, 16, 1 << 14
# A signal spans at least this many frame lengths.
_FEWEST_LENGTHS = 3
# The network's noise level is good to about 1 dB, as a mean of this many frames would be.
_BLIND_NOISE_FRAMES = 25


Energies = tuple[Spectrum, Spectrum]


def shrink_stationary(
    task: Task, learn: Callable[[Task, Floats, float, bool], Energies], exact: bool
) -> Shrinking:
    """`task.stream` is read twice. `learn` gives σ² and ν²."""
    head, stream = task.stream.peek(task.head)
    mean = offset_of(head) if task.mean is None else np.full(stream.channels, task.mean)
    longest = head.shape[1] / _FEWEST_LENGTHS
    del head
    task = replace(task, stream=stream)
    signal, noise = learn(task, mean, longest, exact)
    model = FixedModel(lambda at, _: signal.at(at), noise, mean, float(signal.frequencies[1]))
    return (yield from shrink_fixed(task, model, exact))


def learn_audio(task: Task, mean: Floats, longest: float, exact: bool) -> Energies:
    stream, given = task.stream, task.noise
    length = fast_length(min(_AUDIO_FRAME_SECONDS * stream.rate, longest))
    source, found = BlindNoise(stream, lambda: given) if given else audio_noise(task)
    observed, frames = mean_energies(source, length, mean, threads=task.threads)
    if task.linked:
        observed = observed.mean(axis=0, keepdims=True)
    frequencies, noise = bin_frequencies(length, stream.rate), found()
    frames = frames if given else min(frames, _BLIND_NOISE_FRAMES)
    signal = stationary_energies(observed, noise.at(frequencies), frames)
    return Spectrum(frequencies, signal), noise


def learn_series(task: Task, mean: Floats, most: float, exact: bool) -> Energies:
    """Each column at the resolution with the least estimated risk."""
    from bayesden.noise.series import steady_series_noise

    longest = fast_length(min(_LONGEST_FRAME, most))
    noise = task.noise or steady_series_noise(task.stream.whole(), task.threads)
    stream = bridged(task.stream)
    samples = stream.whole()
    count = samples.shape[1]
    # The gains must let through what their transform will see beyond the ends.
    if exact:
        extended = np.pad(samples, ((0, 0), (longest, longest)), "wrap")
    else:
        before, after = (continuation(samples[:, ::way], longest) for way in (-1, 1))
        extended = np.hstack([before[:, ::-1], samples, after])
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
