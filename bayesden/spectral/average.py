"""A stream's mean energy in each bin, by Welch's method."""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Block, Floats
from bayesden.spectral.parallel import ordered_map, threads_for
from bayesden.spectral.stream import Stream, segments

# Samples that one piece of work transforms: enough to hide Python, few enough for the cache.
_PIECE_SAMPLES = 1 << 18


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
            for channel, total in zip(piece, sums, strict=True):
                frames = sliding_window_view(channel, length)[::hop] * taper
                parts = np.fft.rfft(frames, norm="ortho").view(frames.dtype)
                squares = np.einsum("ij,ij->j", parts, parts)
                np.add(squares[::2], squares[1::2], out=total)
        return sums

    blocks = centred()
    if cover_ends:
        silence = np.zeros((stream.channels, hop), stream.dtype)
        blocks = chain([silence], blocks, [silence, silence])
    pieces = segments(blocks, hop * max(1, _PIECE_SAMPLES // length), overlap=hop)
    total = np.zeros((stream.channels, hop + 1))
    for sums in ordered_map(
        summed, pieces, threads_for(length * stream.frame_bytes, threads), spare=2
    ):
        total += sums
    count = frames_seen / hop if cover_ends else frames_seen // hop - 1
    # The window's mean square is a half.
    return 2 * total / count, count
