"""A zero-phase filter over a stream, by overlap-save."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Block, Floats
from bayesden.spectral.bins import fast_length
from bayesden.spectral.design import ZeroPhaseFilter
from bayesden.spectral.ends import continued
from bayesden.spectral.parallel import ordered_map, threads_for
from bayesden.spectral.stream import Stream, segments

# numpy's FFT is fastest on rows that it can take this many at a time.
_ROWS = 4
# Samples of one channel in a piece of work: enough to hide Python, few enough for the cache.
_PIECE_FRAMES = 1 << 17
# Past this length a transform is chosen for its memory, not for how little of it overlaps.
_ROOMY_LENGTH = 1 << 17


def convolve(
    stream: Stream, taps: ZeroPhaseFilter, offset: Floats, threads: int = 1
) -> Iterator[Block]:
    """The filtered stream plus each channel's `offset`, aligned with it and as long.

    The pieces are cut at fixed places, so neither blocks nor threads change a bit of it.
    """
    overlap = 2 * taps.margin
    length = _transform_length(overlap)
    step = length - overlap
    rows = max(_ROWS, _PIECE_FRAMES // length) if length <= _ROOMY_LENGTH else 1
    # Complex, because numpy would otherwise cast it again for every row.
    response = taps.response(length).astype(np.result_type(stream.dtype, np.complex64))
    gains = np.broadcast_to(response, (stream.channels, length // 2 + 1))
    shift = offset.astype(stream.dtype)[:, None] if offset.any() else None

    def filtered(piece: Block) -> Block:
        frames = piece.shape[1] - overlap
        count = -(-frames // step)
        if frames % step:
            piece = np.pad(piece, ((0, 0), (0, count * step - frames)), mode="edge")
        result = np.empty((stream.channels, count, step), stream.dtype)
        for samples, gain, kept in zip(piece, gains, result, strict=True):
            spectra = np.fft.rfft(sliding_window_view(samples, length)[::step], norm="ortho")
            spectra *= gain
            kept[:] = np.fft.irfft(spectra, norm="ortho")[:, taps.margin : taps.margin + step]
        block = result.reshape(stream.channels, -1)[:, :frames]
        return block if shift is None else np.add(block, shift, out=block)

    pieces = segments(continued(stream, taps.margin), rows * step, overlap)
    return ordered_map(filtered, pieces, threads_for(rows * length * stream.channels, threads))


def _transform_length(overlap: int) -> int:
    roomy = 1 << max(10, (4 * overlap).bit_length())
    return roomy if roomy <= _ROOMY_LENGTH else max(_ROOMY_LENGTH, fast_length(1.7 * overlap))
