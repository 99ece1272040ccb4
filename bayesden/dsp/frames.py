"""The short-time DFT of a stream: analysis, a callback on the spectra, and synthesis."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bayesden.arrays import Block, Complexes, Floats
from bayesden.dsp.bins import bin_frequencies, fast_length
from bayesden.dsp.stream import segments

# Below this a frame has too few bins to tell anything apart, whatever the rate.
SHORTEST_FRAME = 16
_UFUNC_BUFFER = 512
# Windowed frames are twice the size of their samples, so only this much is held at once.
_FRAMED_BYTES = 2 << 20


class Excerpt(NamedTuple):
    """A stretch of a stream that can be filtered on its own.

    `samples` runs past the stretch on both sides, with zeros beyond the stream's ends. Of its
    frames, those in `own` make up the stretch and the others are context.
    """

    samples: Block
    own: slice
    # Where the stretch lies in the stream, in samples.
    start: int
    length: int


class Frames(NamedTuple):
    """Half-overlapping frames under a sine window, the first centred on the first sample.

    The scaling is unitary: white noise of variance v has the mean energy v in every bin.
    """

    rate: float
    length: int

    @classmethod
    def lasting(cls, seconds: float, rate: float) -> "Frames":
        return cls(rate, fast_length(max(seconds * rate, SHORTEST_FRAME)))

    @property
    def hop(self) -> int:
        return self.length // 2

    @property
    def frequencies(self) -> Floats:
        return bin_frequencies(self.length, self.rate)

    def analyse(self, samples: Block, scale: Floats | float = 1.0) -> Complexes:
        """(channels, frames, bins) for whole hops of `samples`, times `scale` for each channel."""
        return frame_spectra(samples, self._windows(scale, samples.dtype))

    def synthesise(self, spectra: Complexes, scale: Floats | float = 1.0) -> Block:
        """Undoes `analyse`, from the centre of the first frame to the centre of the last."""
        hops = np.empty((len(spectra), spectra.shape[1] - 1, self.hop), spectra.real.dtype)
        for part, window in _in_parts(spectra.shape, self._windows(0.5 / scale, hops.dtype)):
            framed = np.fft.irfft(spectra[part], self.length, norm="ortho")
            framed *= window
            np.add(framed[:, :-1, self.hop :], framed[:, 1:, : self.hop], out=hops[part])
        return hops.reshape(len(hops), -1)

    def _windows(self, scale: Floats | float, dtype: np.dtype[Any]) -> Floats:
        return _unit_window(self.length, dtype) * np.asarray(scale, dtype).reshape(-1, 1, 1)

    def excerpts(self, blocks: Iterable[Block], hops: int, context: int = 0) -> Iterator[Excerpt]:
        """Stretches of `hops` hops, with up to `context` frames more on each side.

        They depend only on the samples, never on where the blocks end.
        """
        step, margin = hops * self.hop, (context + 1) * self.hop
        for index, piece in enumerate(segments(_padded(blocks, margin), step, 2 * margin)):
            start = index * step
            length = piece.shape[1] - 2 * margin
            own = -(-length // self.hop) + 1
            before = min(context, start // self.hop)
            samples = piece[:, (context - before) * self.hop :]
            if length < step:
                samples = samples[:, : (before + own + 1) * self.hop]
                missing = -samples.shape[1] % self.hop
                if missing:
                    samples = np.hstack([samples, np.zeros((len(piece), missing), piece.dtype)])
            yield Excerpt(samples, slice(before, before + own), start, length)

    def filter(
        self,
        excerpt: Excerpt,
        change: Callable[[Complexes], Complexes],
        scale: Floats | float = 1.0,
    ) -> Block:
        """The excerpt's stretch, after `change` has turned all its spectra into its own ones."""
        with np.errstate():
            # Until this block ends. With a larger buffer numpy copies short rows to join them.
            np.setbufsize(_UFUNC_BUFFER)
            spectra = change(self.analyse(excerpt.samples, scale))
            return self.synthesise(spectra, scale)[:, : excerpt.length]


def frame_spectra(samples: Block, windows: Floats) -> Complexes:
    """(channels, frames, bins) of half-overlapping frames under (channels or 1, 1, length)."""
    hop = windows.shape[2] // 2
    shape = (len(samples), samples.shape[1] // hop - 1, 2 * hop)
    across, along = samples.strides
    overlapping = as_strided(samples, shape, (across, along * hop, along), writeable=False)
    spectra = np.empty((*shape[:2], hop + 1), np.result_type(samples, np.complex64))
    for part, window in _in_parts(shape, windows):
        framed = np.multiply(overlapping[part], window, order="C")
        np.fft.rfft(framed, norm="ortho", out=spectra[part])
    return spectra


def _in_parts(shape: tuple[int, ...], windows: Floats) -> Iterator[tuple[slice, Floats]]:
    """A few channels at a time, each with its window."""
    step = max(1, _FRAMED_BYTES // max(1, shape[1] * windows[0].nbytes))
    for start in range(0, shape[0], step):
        part = slice(start, start + step)
        yield part, windows[part] if len(windows) > 1 else windows


def sine_window(length: int) -> Floats:
    return np.sin(np.pi * (np.arange(length) + 0.5) / length)


def unit_scale(samples: Block, linked: bool) -> Floats:
    """For each group of channels, a power of two that brings its peak close to 1.

    It changes no digit, and keeps squares within the range of float32 at any loudness.
    """
    peaks = np.maximum(samples.max(axis=1), -samples.min(axis=1))
    exponents = np.frexp(peaks.max(keepdims=True) if linked else peaks)[1]
    reach = np.finfo(samples.dtype).maxexp - 4
    return np.ldexp(1.0, -np.maximum(np.minimum(exponents, reach), -reach))


@cache
def _unit_window(length: int, dtype: np.dtype[Any]) -> Floats:
    return (np.sqrt(2) * sine_window(length)).astype(dtype)


def _padded(blocks: Iterable[Block], margin: int) -> Iterator[Block]:
    zeros = None
    for block in blocks:
        if zeros is None:
            zeros = np.zeros((len(block), margin), block.dtype)
            yield zeros
        yield block
    if zeros is not None:
        yield zeros
