"""Wiener shrinkage of one excerpt, under a prior that changes from frame to frame."""

from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from bayesden.arrays import Block, Complexes, Floats, Integers
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.frames import Excerpt, Frames, unit_scale
from bayesden.estimators.task import Task
from bayesden.gaussian.shrinkage import expected_error, wiener_gain
from bayesden.noise.dips import belief_in_floor

# The reported error is a mean over every so many frames, since it is costly and varies little.
ERROR_EVERY = 8
# Noise energies are held this near the excerpt's peak, so that ratios stay within float32.
LEAST_NOISE, MOST_NOISE = 1e-24, 1e12


class FramePrior(Protocol):
    """A source of σ² and ν² for each frame and band. Several threads call it at once."""

    @property
    def frames(self) -> Frames: ...

    @property
    def context(self) -> int:
        """How many frames on each side of a frame bear on its energies."""

    @property
    def floor(self) -> float:
        """The least gain, where the user sets none."""

    @property
    def needs_noise(self) -> bool:
        """Whether its unit of energy is to be the steady noise in each bin, or may be any."""

    @property
    def widths(self) -> Integers | None:
        """How many bins each of its bands has. None, as it must be if it needs the noise, is 1."""

    def energies(self, observed: Floats) -> tuple[Floats, Floats]:
        """σ² and ν² from |x|², which is float32 (groups, frames, bins), in the same unit.

        ν² may have one frame that stands for all. Results for context frames are dropped.
        """


class SteadyNoise(NamedTuple):
    # (groups, spells, bins): the energies that hold in turn, and the frames at which they change.
    energies: Floats
    changes: list[int]

    def spells(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise([0, *self.changes, None])]

    def ratios(self, observed: Floats) -> Floats:
        ratios = np.empty_like(observed)
        for spell, energies in zip(self.spells(), self.energies.swapaxes(0, 1), strict=True):
            np.divide(observed[:, spell], energies[:, None], out=ratios[:, spell])
        return ratios

    def times(self, factor: Floats) -> "SteadyNoise":
        scaled = (self.energies * factor).clip(LEAST_NOISE, MOST_NOISE)
        return SteadyNoise(scaled.astype(np.float32), self.changes)


class Job(NamedTuple):
    excerpt: Excerpt
    noise: SteadyNoise | None


class ExcerptShrinker(NamedTuple):
    prior: FramePrior
    # What was taken off each channel.
    offset: Block
    task: Task

    def shrink(self, job: Job) -> tuple[Block, Floats]:
        """The clean stretch, and the means over its frames of σ², ν², the gain and the error."""
        excerpt, prior, task = job.excerpt, self.prior, self.task
        scale = unit_scale(excerpt.samples, task.linked)
        # Linked channels' energies are summed, which saves a pass over their mean.
        loudness = scale[:, None, None] ** 2 * (len(excerpt.samples) // len(scale))
        means = np.empty((4, len(scale), prior.frames.hop + 1))

        def apply_gains(spectra: Complexes) -> Complexes:
            observed, unit = self._in_units(_observed(spectra, task.linked), job.noise, loudness)
            signal, noise = prior.energies(observed)
            signal = signal[:, excerpt.own]
            noise = noise[:, excerpt.own] if noise.shape[1] > 1 else noise
            gain = wiener_gain(signal, noise, prior.floor if task.floor is None else task.floor)
            means[:] = self._in_bins(_means(signal, noise, gain, unit, excerpt.own, loudness))
            own = spectra[:, excerpt.own]
            # Complex, because numpy would otherwise cast it again for every channel.
            own *= self._in_bins(gain.astype(spectra.dtype))
            return own

        clean = prior.frames.filter(excerpt, apply_gains, scale)
        if self.offset.any():
            clean += self.offset
        if task.mean is None:
            self._restore_silence(excerpt, clean)
        return clean, means

    def _in_units(
        self, observed: Floats, noise: SteadyNoise | None, loudness: Floats
    ) -> tuple[Floats, SteadyNoise]:
        """The energies as the prior takes them, and their unit."""
        if noise is None:
            return observed, SteadyNoise(np.ones((1, 1, 1)), [])
        noise = noise.times(loudness)
        ratios = noise.ratios(observed)
        if not self.task.noise and (belief := belief_in_floor(ratios)).min() < 1:
            noise = noise.times(belief)
            ratios = noise.ratios(observed)
        return ratios, noise

    def _in_bins(self, by_band: Floats) -> Floats:
        widths = self.prior.widths
        return by_band if widths is None else by_band.repeat(widths, axis=-1)

    def _restore_silence(self, excerpt: Excerpt, clean: Block) -> None:
        """Digital silence would otherwise take on the offset, and the tails of its neighbours."""
        hop = self.prior.frames.hop
        centred = excerpt.samples[:, (excerpt.own.start + 1) * hop :][:, : excerpt.length]
        for channel, output, silence in zip(centred, clean, -self.offset[:, 0], strict=True):
            for start in (np.flatnonzero(channel[::hop] == silence) * hop).tolist():
                if (channel[start : start + hop] == silence).all():
                    output[start : start + hop] = 0


def _observed(spectra: Complexes, linked: bool) -> Floats:
    """|x|² in float32: of each channel, or the sum over linked ones."""
    first, *others = spectra[:, None] if linked else [spectra]
    energies = bin_energies(first)
    for channel in others:
        energies += bin_energies(channel)
    return energies.astype(np.float32, copy=False)


def _means(
    signal: Floats, noise: Floats, gain: Floats, unit: SteadyNoise, own: slice, loudness: Floats
) -> Floats:
    """Over the `own` frames, in the order of `AppliedGains` and in the stream's own units."""
    # (spells, 1, 1, frames): 1 where a frame lies in a spell. A product with it is a fast sum.
    spell_of_frame = np.searchsorted(unit.changes, np.arange(own.start, own.stop), side="right")
    within = np.eye(len(unit.changes) + 1, dtype=gain.dtype)[:, None, None, spell_of_frame]
    energies = unit.energies.swapaxes(0, 1)[:, :, None]
    signal_units = energies / loudness
    # The least noise only stands in for none.
    noise_units = signal_units * (energies > LEAST_NOISE)

    def mean(values: Floats, weights: Floats, units: Floats) -> Floats:
        sums = weights @ values if values.shape[1] > 1 else weights.sum(-1, keepdims=True) * values
        return (sums * units).sum(axis=0)[:, 0] / weights.shape[-1]

    some = np.s_[:, ::ERROR_EVERY]
    error = expected_error(gain[some], signal[some], noise[some])
    means = (
        mean(signal, within, signal_units),
        mean(noise, within, noise_units),
        np.ones(gain.shape[1], gain.dtype) @ gain / gain.shape[1],
        mean(error, within[..., ::ERROR_EVERY].copy(), noise_units),
    )
    return np.array(means)
