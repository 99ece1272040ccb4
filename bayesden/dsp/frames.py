"""The short-time DFT: analysis and synthesis."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bayesden.arrays import Block, Complexes, Floats
from bayesden.dsp.bins import bin_energies, bin_frequencies, fast_length

# Below this a frame has too few bins to tell anything apart, whatever the rate.
SHORTEST_FRAME = 16
# Windowed frames are twice the size of their samples, so only this much is held at once.
_FRAMED_BYTES = 2 << 20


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


def frame_spectra(samples: Block, windows: Floats, hop: int | None = None) -> Complexes:
    """(channels, frames, bins) of the whole frames, under (channels or 1, 1, length).

    Unless `hop` is given they overlap by half.
    """
    length = windows.shape[2]
    hop = hop or length // 2
    shape = (len(samples), (samples.shape[1] - length) // hop + 1, length)
    across, along = samples.strides
    overlapping = as_strided(samples, shape, (across, along * hop, along), writeable=False)
    spectra = np.empty((*shape[:2], length // 2 + 1), np.result_type(samples, np.complex64))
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


def whole_blocks(rows: np.ndarray[Any, Any], length: int) -> Floats:
    """(rows, blocks, length)."""
    return rows[:, : rows.shape[1] // length * length].reshape(len(rows), -1, length)


def centred_energies(samples: Block, window: Floats) -> Floats:
    """(channels, frames, bins) of frames that lie end to end, each less its own mean."""
    length = len(window)
    frames = whole_blocks(samples, length)
    centred = (frames - frames.mean(axis=2, keepdims=True)).reshape(len(samples), -1)
    return bin_energies(frame_spectra(centred, window.astype(samples.dtype)[None, None], length))


@lru_cache(8)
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
