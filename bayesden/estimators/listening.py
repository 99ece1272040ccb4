"""The noise that the default prior would find, for a caller who wants no clean signal."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.bins import Spectrum, bin_energies
from bayesden.dsp.frames import Frames, unit_scale
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.signal import Signal, look_ahead, offset_of
from bayesden.dsp.stream import Stream
from bayesden.estimators.excerpt import SteadyNoise
from bayesden.estimators.noise_source import given_noise, noise_resolution
from bayesden.noise.dips import FEWEST_FRAMES, belief_in_floor
from bayesden.recipe import Recipe


class Listening:
    """Each channel's `noise`, as a mean over time, is there once `stream` has been read through.

    It is given in the bins of `frames`.
    """

    def __init__(self, signal: Signal, recipe: Recipe, threads: int) -> None:
        self.frames = Frames(signal.stream.rate, noise_resolution(recipe, signal).length)
        given, stream = given_noise(signal, recipe, None, linked=False)
        head, stream = look_ahead(stream, signal.is_audio)
        self.offset = offset_of(head)
        self.stream = stream if signal.is_audio else Stream.of_array(stream.whole(), stream.rate)
        if given is None and signal.is_audio:
            self.stream = replace(stream, blocks=lambda: self._tracked(stream, threads))
            return
        if given is None:
            from bayesden.noise.series import steady_series_noise

            given = steady_series_noise(self.stream.whole(), threads)
        self.noise = Spectrum(self.frames.frequencies, given.at(self.frames.frequencies))

    def _tracked(self, stream: Stream, threads: int) -> Iterator[Block]:
        from bayesden.noise.floor import FloorTracker

        tracker = FloorTracker(stream, linked=False)
        frequencies = self.frames.frequencies

        def with_floors() -> Iterator[tuple[Block, Floats]]:
            position = 0
            for span in tracker.watch():
                yield span, tracker.at(position).at(frequencies)
                position += span.shape[1]

        total, length = np.zeros((stream.channels, len(frequencies))), 0
        spans = ordered_map(self._believed, with_floors(), threads, piece_bytes=tracker.batch_bytes)
        for span, floor in spans:
            # A last span that is too short to check its floor would outweigh all that doubt it.
            if self._is_checked(span) or not length:
                total += floor * span.shape[1]
                length += span.shape[1]
            yield span
        self.noise = Spectrum(frequencies, total / max(length, 1))

    def _is_checked(self, span: Block) -> bool:
        return span.shape[1] // self.frames.hop > FEWEST_FRAMES

    def _believed(self, job: tuple[Block, Floats]) -> tuple[Block, Floats]:
        span, floor = job
        if not self._is_checked(span):
            return job
        believed = floor.copy()
        for samples, offset, energies in zip(span, self.offset, believed, strict=True):
            if energies.any():
                centred = samples[None] - offset.astype(span.dtype)
                scale = unit_scale(centred, linked=False)
                observed = bin_energies(self.frames.analyse(centred, scale))
                noise = SteadyNoise(energies[None, None], []).times(scale**2)
                energies *= belief_in_floor(noise.ratios(observed))[0, 0]
        return span, believed
