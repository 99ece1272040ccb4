"""Shrinkage under a prior that the user states: bands, a table of energies or a clean example."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.average import mean_energies
from bayesden.dsp.bins import Spectrum, bin_energies, fast_length
from bayesden.dsp.excerpts import Excerpts
from bayesden.dsp.signal import bridged, offset_of
from bayesden.dsp.stream import Stream, exhaust
from bayesden.errors import BayesdenError
from bayesden.estimators.filter import FixedModel, shrink_fixed, shrink_live
from bayesden.estimators.task import Shrinking, Task
from bayesden.noise.quiet import quiet_end, spaced_frames
from bayesden.priors.bands import BandPrior, transition_for
from bayesden.priors.curve import CurvePrior
from bayesden.recipe import Recipe

# Bins across a transition when band energies are measured: little then leaks over an edge.
_BINS_PER_TRANSITION = 8
_LONGEST_FRAME = 1 << 19
# A band's energy is a mean over bins too, so one frame in this many fixes it to a few percent.
_STRIDE = 8
# However short a streamed signal is, a band wider than this share of the rate makes sense.
_ALWAYS_WIDE = 1 / 64
# With a smaller share of the bins outside the bands, none can be trusted to hold only noise.
_FEWEST_BINS_OUTSIDE = 0.02
# A quiet end within 2 dB of the mean energy is no quiet end.
_FLAT_RATIO = 1.6
# A learned band whose energy is under this share of the noise is as good as silenced.
_EMPTY_BAND = 0.1
_SETTLE = "give --noise-var, --noise-region or --noise-file"


def shrink_stated(
    task: Task, recipe: Recipe, curve: Spectrum | None, unit: str, frame: int
) -> Shrinking:
    """`curve` is σ² where it comes from a file; otherwise the recipe has bands.

    `unit` names the frequencies, and the noise is looked for in frames of `frame` samples.
    """
    rate = task.stream.rate
    prior: BandPrior | CurvePrior
    if curve is None:
        prior = BandPrior.of(recipe.band, rate, unit)
        transition = transition_for(rate, recipe.band)
    else:
        prior = CurvePrior(curve, rate, is_measured=recipe.reference is not None)
        transition = prior.transition

    if recipe.live:
        mean = np.full(task.stream.channels, task.mean or 0)
        bands = _fitted_to_length(prior, None, recipe) if isinstance(prior, BandPrior) else None
        model = FixedModel((bands or prior).signal, task.noise or Spectrum.white(0), mean, 0)
        return (yield from shrink_live(task, model, bands))
    stream = task.stream
    head, stream = (stream.whole(), stream) if recipe.exact else stream.peek(task.head)
    if isinstance(prior, BandPrior):
        prior = _fitted_to_length(prior, stream.frames, recipe)

    keeps_offset = prior.holds_zero or recipe.reference is not None
    offset = offset_of(head)
    mean = offset * keeps_offset if task.mean is None else np.full_like(offset, task.mean)
    measured = _Measurement(task, stream, spaced_frames(frame, stream.channels))
    if task.noise is None and not recipe.learns_bands:
        exhaust(measured.sampled.watch(stream.blocks() if recipe.measures_whole_signal else [head]))
    del head
    if isinstance(prior, BandPrior) and recipe.learns_bands:
        centre = mean if keeps_offset else offset
        prior = measured.learn(prior, centre, None if recipe.exact else transition)

    noise = measured.noise
    is_stepped = isinstance(prior, BandPrior) and len(noise.frequencies) == 1
    model = FixedModel(prior.signal, noise, mean, transition, prior.edges, is_stepped)
    outcome = yield from shrink_fixed(replace(task, stream=stream), model, recipe.exact)
    if isinstance(prior, BandPrior):
        for index, band in enumerate(prior.bands):
            how = ", learned" if band.is_learned and recipe.learns_bands else ""
            outcome.notes.append(f"band: {prior.describe(index)}{how}")
    outcome.warnings.extend(measured.warnings)
    return replace(outcome, edges=prior.edges)


def _fitted_to_length(prior: BandPrior, frames: int | None, recipe: Recipe) -> BandPrior:
    if not recipe.exact:
        prior.check_widths()
    if frames:
        prior.check_bins(frames, np.inf if recipe.exact else _ALWAYS_WIDE * prior.rate)
    if recipe.signal_power is None:
        return prior
    return prior.with_power(recipe.signal_power, frames if recipe.exact else None)


@dataclass
class _Measurement:
    """The pass over the signal that finds what the user left out."""

    task: Task
    stream: Stream
    sampled: Excerpts
    warnings: list[str] = field(default_factory=list)

    @property
    def noise(self) -> Spectrum:
        return self.task.noise or Spectrum.white(self._quiet_end[0])

    def learn(self, prior: BandPrior, centre: Floats, transition: float | None) -> BandPrior:
        """By EM on the whole signal's DFT or, given a `transition`, on frames that resolve it."""
        stream = self.stream
        if self.task.noise is None and stream.gaps:
            exhaust(self.sampled.watch(stream.blocks()))
        elif self.task.noise is None:
            stream = replace(stream, blocks=lambda: self.sampled.watch(self.stream.blocks()))
        stream = bridged(stream)
        if transition is None:
            samples = stream.whole()
            length = samples.shape[1]
            observed = bin_energies(np.fft.rfft(samples - centre[:, None], norm="ortho"))
        else:
            wanted = min(_BINS_PER_TRANSITION * stream.rate / transition, _LONGEST_FRAME)
            head, stream = stream.peek(fast_length(wanted))
            length = fast_length(min(wanted, 2 * head.shape[1]))
            del head
            observed, _ = mean_energies(
                stream, length, centre, threads=self.task.threads, stride=_STRIDE
            )
        if self.task.linked:
            observed = observed.mean(axis=0, keepdims=True)
        if self.task.noise is None and prior.shares().sum() > 1 - _FEWEST_BINS_OUTSIDE:
            self._check_told_apart()
        prior = prior.learned_from(observed, length, self.noise)
        self._warn_of_empty_bands(prior)
        return prior

    @cached_property
    def _quiet_end(self) -> tuple[Floats, Floats]:
        return quiet_end(self.sampled, self.task.linked)

    def _check_told_apart(self) -> None:
        variance, mean_energy = self._quiet_end
        problem = "the bands cover every bin, so EM cannot tell signal from noise"
        if (mean_energy < _FLAT_RATIO * variance).any():
            raise BayesdenError(f"{problem}, and the input has no quiet end either", _SETTLE)
        if variance.any():
            self.warnings.append(f"{problem}: the input's quiet end stands in; {_SETTLE}")

    def _warn_of_empty_bands(self, prior: BandPrior) -> None:
        levels = self.noise.at((prior.lows + prior.highs) / 2)
        empty = np.max(prior.energies - _EMPTY_BAND * levels, axis=0) < 0
        remedy = "give its energy" if self.task.noise else f"{_SETTLE}, or the band's energy"
        self.warnings.extend(
            f"in the band {band} no signal can be told from the noise, so little is kept; {remedy}"
            for band, is_empty in zip(prior.bands, empty, strict=True)
            if is_empty and band.is_learned
        )
