"""A stream's mean energy in each bin, by Welch's method."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain

import numpy as np

from bayesden.arrays import Block, Floats, Integers
from bayesden.dsp.frames import frame_spectra, sine_window, whole_blocks
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.stream import Stream, segments

# A piece of work has at most these samples in all, and frames: enough to hide Python, few enough
# for the cache.
_PIECE_SAMPLES, _PIECE_FRAMES = 1 << 19, 1 << 18
# A sample takes the first so many frames whole, and thins out from there.
_FRAMES_IN_FULL = 256
# Steps of this size never repeat, so that a sample does not fall in with a rhythm.
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@lru_cache(4)
def vorbis_window(length: int) -> Floats:
    """Its square sums to one at half overlap, as the sine's does, but it leaks less far."""
    return np.sin(np.pi / 2 * sine_window(length) ** 2)


def mean_energies(
    stream: Stream,
    length: int,
    centre: Floats,
    *,
    cover_ends: bool = True,
    window: Callable[[int], Floats] = vorbis_window,
    threads: int = 1,
    stride: int = 1,
) -> tuple[Floats, float]:
    """(channels, bins) energies of the stream less `centre`, and how many frames they stand on.

    `length` is even. With `cover_ends` every sample weighs the same, so the mean square is kept
    exactly. Without, only frames inside the signal count, and its abrupt ends leak nothing.
    Of a long signal, a sample of about one frame in `stride` stands for the rest.
    """
    hop = length // 2
    hops = max(1, min(_PIECE_SAMPLES // stream.channels, _PIECE_FRAMES) // hop)
    taper = window(length).astype(stream.dtype)[None, None]
    offset = centre.astype(stream.dtype)[:, None]
    frames_seen = 0

    def counted() -> Iterable[Block]:
        nonlocal frames_seen
        for block in stream.blocks():
            frames_seen += block.shape[1]
            yield block

    def summed(numbered: tuple[int, Block]) -> Floats:
        number, piece = numbered[0], numbered[1] - offset
        if (thinning := min(stride, number * hops / _FRAMES_IN_FULL)) > 1:
            halves = whole_blocks(piece, hop)
            chosen, chances = _sample(halves, thinning, number * _GOLDEN_RATIO % 1)
            frames = halves[:, chosen[:, None] + np.arange(2)].reshape(
                len(piece), len(chosen), length
            )
            frames /= np.sqrt(chances[:, None])
            spectra = frame_spectra(frames.reshape(len(piece), -1), taper, length)
        else:
            spectra = frame_spectra(piece, taper)
        parts = spectra.view(piece.dtype)
        squares = np.einsum("cij,cij->cj", parts, parts)
        return squares[:, ::2] + squares[:, 1::2]

    silence = [offset.repeat(hop, axis=1)] * cover_ends
    pieces = segments(chain(silence, counted(), silence, silence), hops * hop, overlap=hop)
    piece_bytes = (hops + 1) * hop * stream.frame_bytes
    total = np.zeros((stream.channels, hop + 1))
    for sums in ordered_map(summed, enumerate(pieces), threads, piece_bytes=piece_bytes):
        total += sums
    count = frames_seen / hop if cover_ends else frames_seen // hop - 1
    # The window's mean square is a half.
    return 2 * total / count, count


def _sample(halves: Floats, stride: float, phase: float) -> tuple[Integers, Floats]:
    """A systematic sample of the frames that span two of `halves`, with the chance that each had.

    Half of the chances are shared out by energy, so that a brief, loud sound is not missed.
    """
    energies = np.vecdot(halves, halves).sum(axis=0)
    energies = energies[:-1] + energies[1:] + np.finfo(halves.dtype).tiny
    chances = np.minimum((1 + energies / energies.sum() * len(energies)) / (2 * stride), 1)
    chosen = np.flatnonzero(np.diff(np.floor(phase + chances.cumsum(dtype=float)), prepend=0))
    return chosen, chances[chosen]
