"""ν_k² from samples that the user says hold only noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.average import mean_energies, vorbis_window
from bayesden.dsp.bins import Spectrum, bin_frequencies, fast_length
from bayesden.dsp.frames import sine_window
from bayesden.dsp.signal import offset_of, present
from bayesden.dsp.stream import Stream, segments
from bayesden.errors import BayesdenError
from bayesden.notation import Region

FEWEST_NOISE_SAMPLES = 8
# A sample is cut into at least this many frames' lengths, for a level good to about 1 dB a bin.
_FEWEST_FRAMES = 8
# A region may end this share of the signal's length too late, as a rounded duration does.
_END_SLACK = 1e-3
# Points that stand for one bin in a smoothed spectrum.
_SMOOTH_POINTS = 8
# A sample's offset is taken from this much of it.
_OFFSET_SAMPLES = 1 << 19
# So many zeros on end, in every channel, are digital silence. Dither has no such run.
_SILENT_RUN = 64


class Resolution(NamedTuple):
    """The frames that noise is measured with.

    A prior that works `in_frames` of this length needs the noise as those very frames see it.
    One gain for the whole signal needs little leakage, and a curve that a filter can follow.
    """

    length: int
    in_frames: bool
    # In a recording, digital silence is the absence of sound, and no sample of its noise.
    skips_silence: bool = False


def region_of(stream: Stream, region: Region) -> Stream:
    """The part of a replayable stream between two times."""
    start = round(region.start * stream.rate)
    stop = None if region.end is None else round(region.end * stream.rate)

    def blocks() -> Iterator[Block]:
        seen = 0
        for block in stream.blocks():
            part = block[:, max(0, start - seen) : None if stop is None else stop - seen]
            seen += block.shape[1]
            if part.size:
                yield part
            if stop is not None and seen >= stop:
                return
        if seen <= start or (stop is not None and stop > seen * (1 + _END_SLACK) + 1):
            raise BayesdenError(
                f"the noise region {region} goes past the end, at {seen / stream.rate:g}",
                "give seconds from the first sample, or leave the end open like 2-",
            )

    return replace(stream, frames=None, blocks=blocks)


def measure_noise(samples: Sequence[Stream], resolution: Resolution) -> Spectrum:
    """Each channel's mean energies over all the `samples`, which share a rate."""
    if any(sample.gaps for sample in samples):
        return _measure_with_gaps(samples, resolution)
    if resolution.skips_silence:
        samples = [_without_silence(sample) for sample in samples]
    peeked = [sample.peek(_FEWEST_FRAMES * resolution.length) for sample in samples]
    if resolution.skips_silence:
        peeked = [(head, sample) for head, sample in peeked if head.size and np.ptp(head, 1).any()]
    if not peeked:
        raise BayesdenError(
            "the noise sample is digital silence, which says nothing of the noise",
            "choose a pause in which the noise can be heard, or give none",
        )
    sizes = [head.shape[1] for head, _ in peeked]
    if min(sizes) < FEWEST_NOISE_SAMPLES:
        raise BayesdenError(
            f"the noise sample is only {min(sizes)} samples long",
            f"give at least {FEWEST_NOISE_SAMPLES}, and better a few thousand",
        )
    supported = fast_length(min(sum(sizes) / _FEWEST_FRAMES, min(sizes) / 2))
    length = min(resolution.length, max(4, supported))
    window = sine_window if resolution.in_frames else vorbis_window
    measured = []
    for _, sample in peeked:
        head, sample = sample.peek(_OFFSET_SAMPLES)
        centre = offset_of(head)
        measured.append(mean_energies(sample, length, centre, cover_ends=False, window=window))
    energies = np.average([each for each, _ in measured], 0, [frames for _, frames in measured])
    spectrum = Spectrum(bin_frequencies(length, samples[0].rate), energies)
    return spectrum if resolution.in_frames else _smoothed(spectrum)


def _without_silence(sample: Stream) -> Stream:
    def blocks() -> Iterator[Block]:
        for piece in segments(sample.blocks(), _SILENT_RUN << 10):
            starts = np.arange(0, piece.shape[1], _SILENT_RUN)
            is_heard = np.logical_or.reduceat(piece.any(axis=0), starts)
            yield piece[:, is_heard.repeat(_SILENT_RUN)[: piece.shape[1]]]

    return replace(sample, frames=None, blocks=blocks)


def _measure_with_gaps(samples: Sequence[Stream], resolution: Resolution) -> Spectrum:
    """A bridge over a gap holds no noise, so each channel's gaps are closed up instead."""
    rate = samples[0].rate
    spectra = []
    for rows in zip(*(sample.whole() for sample in samples), strict=True):
        closed = [Stream.of_array(present(row)[None], rate) for row in rows]
        spectra.append(measure_noise(closed, resolution))
    finest = max((spectrum.frequencies for spectrum in spectra), key=len)
    return Spectrum(finest, np.concatenate([spectrum.at(finest) for spectrum in spectra]))


def _smoothed(spectrum: Spectrum) -> Spectrum:
    """Without the corners that straight lines leave at each bin. The mean square stays."""
    bins = len(spectrum.frequencies) - 1
    frequencies = np.linspace(0, spectrum.frequencies[-1], bins * _SMOOTH_POINTS + 1)
    kernel: Floats = np.hanning(2 * _SMOOTH_POINTS + 1)
    mirrored = np.pad(spectrum.at(frequencies), ((0, 0), (_SMOOTH_POINTS,) * 2), mode="reflect")
    rows = [np.convolve(row, kernel / kernel.sum(), mode="valid") for row in mirrored]
    return Spectrum(frequencies, np.stack(rows))
