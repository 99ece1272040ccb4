"""A zero-phase filter over a stream, by overlap-save.

Where the gain is constant above some low frequency, as it is above the highest band, only the
part below is transformed, at a lower rate.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bayesden.arrays import Block, Complexes, Floats
from bayesden.dsp.bins import fast_length
from bayesden.dsp.decimation import RUN, Decimation
from bayesden.dsp.design import ZeroPhaseFilter
from bayesden.dsp.ends import continued
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.stream import Stream, segment_parts

# numpy's FFT is fastest when it can take a sample from each of enough rows to fill this vector.
_VECTOR_BYTES = 16
# Samples of all channels in a piece of work. Each of numpy's calls may cost a switch of threads.
_PIECE_SAMPLES = 1 << 19
# A pipe's output waits for a whole piece.
_PIECE_SECONDS = 12
_SPARE_PIECES = 3
# Past this length a transform is chosen for its memory, not for how little of it overlaps.
_ROOMY_LENGTH = 1 << 17
# The change of rate errs this much less than the filter's own ripple.
_SPARE_ATTENUATION_DB = 6.0


def convolve(
    stream: Stream, taps: ZeroPhaseFilter, offset: Floats, threads: int = 1
) -> Iterator[Block]:
    """The filtered stream plus each channel's `offset`, aligned with it and as long.

    The pieces are cut at fixed places, so neither blocks nor threads change a bit of it.
    """
    attenuation = taps.attenuation + _SPARE_ATTENUATION_DB
    lower = Decimation.keeping(taps.flat_above, attenuation, stream.dtype)
    rows = _Rows.for_filter(taps.margin, lower)
    head, stream = stream.peek(rows.frames)
    if head.shape[1] < rows.frames:
        rows = rows.cut_to(head.shape[1])
    del head
    work = _OverlapSave(stream, taps, offset, lower, rows)
    return ordered_map(
        work.filtered,
        segment_parts(continued(stream, work.margin), work.piece_step, 2 * work.margin),
        threads,
        spare=_SPARE_PIECES,
        piece_bytes=(work.piece_step + 2 * work.margin) * stream.frame_bytes,
        live=not stream.replayable,
    )


class _Rows(NamedTuple):
    """The stretches that are transformed. `length` and `margin` count samples at the lower rate."""

    length: int
    margin: int
    # The stream's frames to one such sample, the samples in a run, and the frames lost at each end.
    factor: int
    run: int
    lost: int

    @classmethod
    def for_filter(cls, reach: int, lower: Decimation | None) -> "_Rows":
        factor, run, lost = (lower.factor, RUN, lower.span) if lower else (1, 1, 0)
        margin = -(-reach // (factor * run)) * run
        length = 1 << max(10, (8 * margin).bit_length())
        if length * factor > _ROOMY_LENGTH:
            length = fast_length(max(_ROOMY_LENGTH / factor, 4 * margin))
        return cls(length, margin, factor, run, lost)

    def cut_to(self, frames: int) -> "_Rows":
        """No longer than a whole signal of so many frames needs."""
        needed = (frames + self.lost) / self.factor + 2 * self.margin + self.run
        return self._replace(length=min(self.length, fast_length(needed)))

    @property
    def step(self) -> int:
        return (self.length - 2 * self.margin) // self.run * self.run

    @property
    def frames(self) -> int:
        """How many of the stream's frames each row gives."""
        return self.step * self.factor


class _OverlapSave:
    """`margin` and `piece_step` count the stream's frames."""

    def __init__(
        self,
        stream: Stream,
        taps: ZeroPhaseFilter,
        offset: Floats,
        lower: Decimation | None,
        rows: _Rows,
    ) -> None:
        self._lower, self._rows = lower, rows
        frames = rows.length * rows.factor
        wanted = min(_PIECE_SAMPLES / stream.channels, max(_PIECE_SECONDS * stream.rate, frames))
        together = _VECTOR_BYTES // stream.dtype.itemsize
        count = max(1, round(wanted / frames / together)) * together
        count = count if frames <= _ROOMY_LENGTH else 1
        self.margin = rows.margin * rows.factor + rows.lost
        self.piece_step = count * rows.frames - rows.lost

        direct = taps.flat_gain if lower else np.zeros(1)
        response = taps.response(frames)[:, : rows.length // 2 + 1] - direct[:, None]
        if lower:
            response /= lower.droop(rows.length)
        # Complex, because numpy would otherwise cast it again for every row.
        response = response.astype(np.result_type(stream.dtype, np.complex64))
        self._gains = np.broadcast_to(response, (stream.channels, response.shape[1]))
        self._direct = np.broadcast_to(direct.astype(stream.dtype), stream.channels)
        self._offset = np.broadcast_to(offset.astype(stream.dtype), stream.channels)

    def filtered(self, parts: list[Block]) -> Block:
        """The `parts` are joined a channel at a time, since a long filter's piece is large."""
        frames = sum(part.shape[1] for part in parts) - 2 * self.margin
        whole = frames + -(frames + self._rows.lost) % self._rows.frames
        last = parts[-1][:, -1:]
        parts = [*parts, np.broadcast_to(last, (len(last), whole - frames))]
        result = np.empty((len(last), whole), last.dtype)
        for channel, (gain, out) in enumerate(zip(self._gains, result, strict=True)):
            samples = np.concatenate([part[channel] for part in parts])
            if self._lower:
                self._lower.up(self._valid_rows(self._lower.down(samples), gain), out)
            else:
                out.reshape(-1, self._rows.step)[:] = self._valid_rows(samples, gain)
            if direct := self._direct[channel]:
                out += direct * samples[self.margin : self.margin + whole]
            if offset := self._offset[channel]:
                out += offset
        return result[:, :frames]

    def _valid_rows(self, samples: Floats, gain: Complexes) -> Floats:
        """The filtered samples less a margin at each end, in rows of one step."""
        step, margin, size = self._rows.step, self._rows.margin, samples.itemsize
        shape = ((len(samples) - 2 * margin) // step, step + 2 * margin)
        rows = as_strided(samples, shape, (step * size, size), writeable=False)
        spectra = np.fft.rfft(rows, self._rows.length, norm="ortho")
        spectra *= gain
        return np.fft.irfft(spectra, norm="ortho")[:, margin : margin + step]
