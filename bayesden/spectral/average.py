"""A stream's mean energy in each bin, by Welch's method."""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Block, Floats
from bayesden.spectral.parallel import ordered_map
from bayesden.spectral.stream import Stream, segments

# Samples of all channels in a piece of work, and those of it that are transformed at once: enough
# to hide Python, few enough for the cache.
_PIECE_SAMPLES, _FRAMED_SAMPLES = 1 << 19, 1 << 18


def sine_window(length: int) -> Floats:
    return np.sin(np.pi * (np.arange(length) + 0.5) / length)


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
) -> tuple[Floats, float]:
    """(channels, bins) energies of the stream less `centre`, and how many frames they stand on.

    `length` is even. With `cover_ends` every sample weighs the same, so the mean square is kept
    exactly. Without, only frames inside the signal count, and its abrupt ends leak nothing.
    """
    hop = length // 2
    taper = window(length).astype(stream.dtype)
    offset = centre.astype(stream.dtype)[:, None]
    frames_seen = 0

    def centred() -> Iterable[Block]:
        nonlocal frames_seen
        for block in stream.blocks():
            frames_seen += block.shape[1]
            yield block - offset

    def summed(piece: Block) -> Floats:
        sums = np.zeros((stream.channels, hop + 1))
        if piece.shape[1] >= length:
            together = max(1, _FRAMED_SAMPLES // (2 * piece.shape[1]))
            overlapping = sliding_window_view(piece, length, axis=1)[:, ::hop]
            for start in range(0, len(piece), together):
                rows = slice(start, start + together)
                frames = np.multiply(overlapping[rows], taper, order="C")
                parts = np.fft.rfft(frames, norm="ortho").view(frames.dtype)
                squares = np.einsum("cij,cij->cj", parts, parts)
                np.add(squares[:, ::2], squares[:, 1::2], out=sums[rows])
        return sums

    blocks = centred()
    if cover_ends:
        silence = np.zeros((stream.channels, hop), stream.dtype)
        blocks = chain([silence], blocks, [silence, silence])
    hops = max(1, min(_PIECE_SAMPLES // stream.channels, _FRAMED_SAMPLES // 2) // hop)
    pieces = segments(blocks, hops * hop, overlap=hop)
    piece_bytes = (hops + 1) * hop * stream.frame_bytes
    total = np.zeros((stream.channels, hop + 1))
    for sums in ordered_map(summed, pieces, threads, spare=2, piece_bytes=piece_bytes):
        total += sums
    count = frames_seen / hop if cover_ends else frames_seen // hop - 1
    # The window's mean square is a half.
    return 2 * total / count, count
