"""Shrinkage with one gain a bin for the whole signal: exact, or streamed through a filter."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats
from bayesden.dsp.bands import Bands
from bayesden.dsp.bins import Spectrum, bin_frequencies, fast_length
from bayesden.dsp.convolve import Convolution
from bayesden.dsp.design import Gain, ZeroPhaseFilter, design_filter, design_steps
from bayesden.dsp.frames import Frames
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.signal import bridged
from bayesden.dsp.stages import delay_of, run
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError, UsageError
from bayesden.estimators.gains import AppliedGains
from bayesden.estimators.task import Outcome, Shrinking, Task
from bayesden.gaussian.shrinkage import expected_error, wiener_gain
from bayesden.priors.bands import BandPrior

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
# A band that is applied in frames needs this many bins.
_FEWEST_BINS = 2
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
    # Whether both energies are flat from edge to edge.
    is_stepped: bool = False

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

    list(ordered_map(shrink, range(len(samples)), task.threads if length > _WORTH_A_THREAD else 1))
    yield clean
    return Outcome(_applied(length, signal, noise, gain))


def filter_stage(
    stream: Stream,
    gain_at: Gain,
    edges: Sequence[float],
    transition: float,
    offset: Floats,
    is_stepped: bool = True,
) -> tuple[Convolution, ZeroPhaseFilter, Stream]:
    """The stage that applies these gains and adds `offset`, its taps, and the unread stream."""
    # Only a signal that ends within this look-ahead is short enough to shorten the filter.
    longest = min(_MOST_TAPS_PER_PERIOD * stream.rate / transition, MAX_TAPS)
    resolving = int(longest / _TAPS_PER_FRAME) + 1
    head, stream = stream.peek(resolving)
    frames = head.shape[1] if head.shape[1] < resolving else np.inf
    del head
    most_taps = int(min(max(_FEWEST_TAPS, _TAPS_PER_FRAME * frames), MAX_TAPS))
    design = design_steps if is_stepped else design_filter
    taps = design(gain_at, stream.rate, edges, transition, most_taps)
    return Convolution(stream, taps, offset, frames), taps, stream


def _shrink_streamed(task: Task, model: FixedModel) -> Shrinking:
    rate, floor = task.stream.rate, task.floor or 0

    def gain_at(frequencies: Floats) -> Floats:
        return wiener_gain(*model.energies(frequencies), floor)

    offset = (1 - gain_at(np.zeros(1))[:, 0]) * model.mean if model.mean.any() else model.mean
    stage, taps, stream = filter_stage(
        task.stream, gain_at, model.edges, model.transition, offset, model.is_stepped
    )
    yield from (clean for clean, _ in run(stage, stream, task.threads))

    length = fast_length(2 * taps.margin + 1)
    signal, noise = model.energies(bin_frequencies(length, rate))
    gain = taps.response(length).clip(floor, 1)
    outcome = Outcome(_applied(length, signal, noise, gain), delay=delay_of(stage))
    if taps.margin >= MAX_TAPS // 2 and (stream.frames or np.inf) > MAX_TAPS:
        outcome.warnings.append(
            f"the transitions are {taps.transition:.3g} Hz wide, not {model.transition:.3g}: "
            "the filter is at its longest; use --exact, or a lower sample rate"
        )
    return outcome


class _SteadyPrior:
    """The same energies in every frame."""

    grid, past, future, floor, live = 1, 0, 1, 0.0, True
    linked: bool | None = True

    def __init__(self, model: FixedModel, frames: Frames) -> None:
        self.frames, self.bands = frames, Bands(np.ones(frames.hop + 1, int))
        self.steady = model.energies(frames.frequencies)

    def energies(self, spectra: Complexes, scale: Floats, own: slice) -> tuple[Floats, Floats]:
        signal, noise = (part[:, None] * scale**2 for part in self.steady)
        return signal, noise


def shrink_live(task: Task, model: FixedModel, bands: BandPrior | None) -> Shrinking:
    """In frames, since a filter with sharp edges would have to look too far ahead."""
    from bayesden.estimators.frames import frame_stage, shrink_frames
    from bayesden.priors.trained.prior import frames_at

    prior = _SteadyPrior(model, frames_at(task.stream.rate))
    if bands:
        check_resolved(bands, prior.frames, "--live")
    outcome = yield from shrink_frames(*frame_stage(task, prior), task.threads)
    return replace(outcome, gains=_applied(prior.frames.length, *prior.steady, outcome.gains.gain))


def check_resolved(bands: BandPrior, frames: Frames, option: str) -> None:
    least = _FEWEST_BINS * frames.rate / frames.length
    for index in np.flatnonzero(bands.highs - bands.lows < least):
        problem = f"the band {bands.bands[index]} is under the {least:.0f} Hz that {option} needs"
        raise UsageError(problem, f"widen it, or drop {option}")


def _applied(length: int, signal: Floats, noise: Floats, gain: Floats) -> AppliedGains:
    if noise.min() == _NO_NOISE:
        noise = np.where(noise > _NO_NOISE, noise, 0)
    return AppliedGains(length, signal, noise, gain, expected_error(gain, signal, noise))
