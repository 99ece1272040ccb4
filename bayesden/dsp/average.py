"""A stream's mean energy in each bin, by Welch's method."""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.frames import frame_spectra, sine_window
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.stream import Stream, segments

# A piece of work has at most these samples in all, and frames: enough to hide Python, few enough
# for the cache.
_PIECE_SAMPLES, _PIECE_FRAMES = 1 << 19, 1 << 17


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
    taper = window(length).astype(stream.dtype)[None, None]
    offset = centre.astype(stream.dtype)[:, None]
    frames_seen = 0

    def centred() -> Iterable[Block]:
        nonlocal frames_seen
        for block in stream.blocks():
            frames_seen += block.shape[1]
            yield block - offset

    def summed(piece: Block) -> Floats:
        parts = frame_spectra(piece, taper).view(piece.dtype)
        squares = np.einsum("cij,cij->cj", parts, parts)
        return squares[:, ::2] + squares[:, 1::2]

    blocks = centred()
    if cover_ends:
        silence = np.zeros((stream.channels, hop), stream.dtype)
        blocks = chain([silence], blocks, [silence, silence])
    hops = max(1, min(_PIECE_SAMPLES // stream.channels, _PIECE_FRAMES) // hop)
    pieces = segments(blocks, hops * hop, overlap=hop)
    piece_bytes = (hops + 1) * hop * stream.frame_bytes
    total = np.zeros((stream.channels, hop + 1))
    for sums in ordered_map(summed, pieces, threads, spare=2, piece_bytes=piece_bytes):
        total += sums
    count = frames_seen / hop if cover_ends else frames_seen // hop - 1
    # The window's mean square is a half.
    return 2 * total / count, count
