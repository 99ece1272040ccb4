"""Shrinkage with one gain a bin for the whole signal: exact, or streamed through a filter."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.bins import Spectrum, bin_frequencies, fast_length
from bayesden.dsp.convolve import convolve
from bayesden.dsp.design import design_filter
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.signal import bridged
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.estimators.gains import AppliedGains
from bayesden.estimators.task import Outcome, Shrinking, Task
from bayesden.gaussian.shrinkage import expected_error, wiener_gain

# About 10 GB of working memory, and 46 minutes of 48 kHz stereo.
MAX_EXACT_SAMPLES = 1 << 28
# Gives transitions of 0.09 Hz at 48 kHz.
MAX_TAPS = 1 << 22
# A filter this many times longer than the signal resolves all that the signal holds.
_TAPS_PER_FRAME = 4
_FEWEST_TAPS = 1 << 14
# No filter needs more taps than this for each 1/transition seconds.
_MOST_TAPS_PER_PERIOD = 12
# A shorter transform is over before a thread has started.
_WORTH_A_THREAD = 1 << 15
# Stands in for no noise at all, so that energies given as a ratio to it keep their gain.
_NO_NOISE = 1e-270


class FixedModel(NamedTuple):
    """A stationary signal in stationary noise."""

    # σ² as (groups, n), from n ascending frequencies in Hz and ν² there.
    signal: Callable[[Floats, Floats], Floats]
    noise: Spectrum
    # μ for each channel.
    mean: Floats
    # A stream's gain may take this many Hz to follow a step, such as those at `edges`.
    transition: float
    edges: Sequence[float] = ()

    def energies(self, frequencies: Floats) -> tuple[Floats, Floats]:
        noise = np.maximum(self.noise.at(frequencies), _NO_NOISE)
        signal, noise = np.broadcast_arrays(self.signal(frequencies, noise), noise)
        return signal, noise


def whole_for_exact(stream: Stream) -> Stream:
    """The stream in memory as float64, unless it is too long for one transform."""
    most = MAX_EXACT_SAMPLES // stream.channels
    if (stream.frames or 0) <= most:
        samples, _ = stream.peek(most + 1)
        if samples.shape[1] <= most:
            return Stream.of_array(samples.astype(float, copy=False), stream.rate)
    raise BayesdenError(
        f"--exact takes at most {most:,} frames of {stream.channels} channel(s)",
        "leave it out to stream the signal",
    )


def shrink_fixed(task: Task, model: FixedModel, exact: bool) -> Shrinking:
    """ŝ = μ + U·diag(g)·Uᴴ(x − μ). If `exact`, the stream is `whole_for_exact`."""
    shrink = _shrink_exact if exact else _shrink_streamed
    return shrink(replace(task, stream=bridged(task.stream)), model)


def _shrink_exact(task: Task, model: FixedModel) -> Shrinking:
    samples = task.stream.whole()
    length = samples.shape[1]
    signal, noise = model.energies(bin_frequencies(length, task.stream.rate))
    gain = wiener_gain(signal, noise, task.floor or 0)
    gains = np.broadcast_to(gain, (len(samples), gain.shape[1]))
    clean = np.empty(samples.shape)

    def shrink(channel: int) -> None:
        row, mean = clean[channel], model.mean[channel]
        spectrum = np.fft.rfft(np.subtract(samples[channel], mean, out=row, dtype=float))
        spectrum *= gains[channel]
        np.fft.irfft(spectrum, length, out=row)
        row += mean

    for _ in ordered_map(
        shrink, range(len(samples)), task.threads if length > _WORTH_A_THREAD else 1
    ):
        pass
    yield clean
    return Outcome(_applied(length, signal, noise, gain))


def _shrink_streamed(task: Task, model: FixedModel) -> Shrinking:
    def gain_at(frequencies: Floats) -> Floats:
        return wiener_gain(*model.energies(frequencies), task.floor or 0)

    # Only a signal that ends within this look-ahead is short enough to shorten the filter.
    rate = task.stream.rate
    longest = min(_MOST_TAPS_PER_PERIOD * rate / model.transition, MAX_TAPS)
    resolving = int(longest / _TAPS_PER_FRAME) + 1
    head, stream = task.stream.peek(resolving)
    is_short = head.shape[1] < resolving
    most_taps = max(_FEWEST_TAPS, _TAPS_PER_FRAME * head.shape[1]) if is_short else MAX_TAPS
    del head

    taps = design_filter(gain_at, rate, model.edges, model.transition, most_taps)
    offset = (1 - gain_at(np.zeros(1))[:, 0]) * model.mean
    yield from convolve(stream, taps, offset, task.threads)

    length = fast_length(2 * taps.margin + 1)
    signal, noise = model.energies(bin_frequencies(length, rate))
    gain = taps.response(length).clip(task.floor or 0, 1)
    outcome = Outcome(_applied(length, signal, noise, gain))
    if taps.margin >= MAX_TAPS // 2 and (stream.frames or np.inf) > MAX_TAPS:
        outcome.warnings.append(
            f"the transitions are {taps.transition:.3g} Hz wide, not {model.transition:.3g}: "
            "the filter is at its longest; use --exact, or a lower sample rate"
        )
    return outcome


def _applied(length: int, signal: Floats, noise: Floats, gain: Floats) -> AppliedGains:
    if noise.min() == _NO_NOISE:
        noise = np.where(noise > _NO_NOISE, noise, 0)
    return AppliedGains(length, signal, noise, gain, expected_error(gain, signal, noise))
