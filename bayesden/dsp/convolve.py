"""A zero-phase filter over a stream, by overlap-save.

Where the gain is constant above some low frequency, as it is above the highest band, only the
part below is transformed, at a lower rate.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bayesden.arrays import Block, Complexes, Floats
from bayesden.dsp.bins import fast_length
from bayesden.dsp.decimation import RUN, Decimation
from bayesden.dsp.design import ZeroPhaseFilter
from bayesden.dsp.ends import continuation, fitted_frames
from bayesden.dsp.stages import Piece, Reach
from bayesden.dsp.stream import Stream

# numpy's FFT is fastest when it can take a sample from each of enough rows to fill this vector.
_VECTOR_BYTES = 16
# Samples of all channels in a piece of work. Each of numpy's calls may cost a switch of threads.
_PIECE_SAMPLES = 1 << 19
# A pipe's output waits for a whole piece.
_PIECE_SECONDS = 4
# Past this length a transform is chosen for its memory, not for how little of it overlaps.
_ROOMY_LENGTH = 1 << 17
# A slow signal's transforms and pieces are not cut under this many frames for a pipe's sake.
_ALWAYS_SHORT = 1 << 14
# The change of rate errs this much less than the filter's own ripple.
_SPARE_ATTENUATION_DB = 6.0


class _Rows(NamedTuple):
    """The stretches that are transformed. `length` and `margin` count samples at the lower rate."""

    length: int
    margin: int
    # The stream's frames to one such sample, the samples in a run, and the frames lost at each end.
    factor: int
    run: int
    lost: int

    @classmethod
    def for_filter(cls, reach: int, lower: Decimation | None, rate: float) -> "_Rows":
        factor, run, lost = (lower.factor, RUN, lower.span) if lower else (1, 1, 0)
        margin = -(-reach // (factor * run)) * run
        length = 1 << max(10, (8 * margin).bit_length())
        roomy = min(_ROOMY_LENGTH, max(_PIECE_SECONDS * rate / 2, _ALWAYS_SHORT))
        if length * factor > roomy:
            length = fast_length(max(roomy / factor, 4 * margin))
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


class Convolution:
    """The stage: the filtered signal plus each channel's `offset`, aligned with it."""

    grid = 1

    @classmethod
    def over(
        cls, stream: Stream, taps: ZeroPhaseFilter, offset: Floats
    ) -> "tuple[Convolution, Stream]":
        """With transforms no longer than the stream needs, and the stream, still unread."""
        attenuation = taps.attenuation + _SPARE_ATTENUATION_DB
        lower = Decimation.keeping(taps.flat_above, attenuation, stream.dtype)
        rows = _Rows.for_filter(taps.margin, lower, stream.rate)
        head, stream = stream.peek(rows.frames)
        if head.shape[1] < rows.frames:
            rows = rows.cut_to(head.shape[1])
        return cls(stream, taps, offset, lower, rows), stream

    def __init__(
        self,
        stream: Stream,
        taps: ZeroPhaseFilter,
        offset: Floats,
        lower: Decimation | None,
        rows: _Rows,
    ) -> None:
        self._lower, self._rows = lower, rows
        self._margin = rows.margin * rows.factor + rows.lost
        self.reach = Reach(*[max(self._margin, fitted_frames(self._margin)) / stream.rate] * 2)

        frames = rows.length * rows.factor
        wanted = min(
            _PIECE_SAMPLES / stream.channels, max(_PIECE_SECONDS * stream.rate, _ALWAYS_SHORT)
        )
        count, together = int(wanted / rows.frames), _VECTOR_BYTES // stream.dtype.itemsize
        count = count - count % together or max(count, 1)
        self.piece_seconds = (count * rows.frames - rows.lost) / stream.rate

        direct = taps.flat_gain if lower else np.zeros(1)
        response = taps.response(frames)[:, : rows.length // 2 + 1] - direct[:, None]
        if lower:
            response /= lower.droop(rows.length)
        # Complex, because numpy would otherwise cast it again for every row.
        response = response.astype(np.result_type(stream.dtype, np.complex64))
        self._gains = np.broadcast_to(response, (stream.channels, response.shape[1]))
        self._direct = np.broadcast_to(direct.astype(stream.dtype), stream.channels)
        self._offset = np.broadcast_to(offset.astype(stream.dtype), stream.channels)

    def process(self, piece: Piece) -> tuple[Block, None]:
        frames, margin = piece.own.stop - piece.own.start, self._margin
        whole = frames + -(frames + self._rows.lost) % self._rows.frames
        parts = self._with_margins(piece)
        if whole > frames:
            parts.append(np.broadcast_to(parts[-1][:, -1:], (len(piece.samples), whole - frames)))
        result = np.empty((len(piece.samples), whole), piece.samples.dtype)
        # A channel at a time, since a long filter's piece is large.
        for channel, (gain, out) in enumerate(zip(self._gains, result, strict=True)):
            rows = [part[channel] for part in parts]
            samples = np.concatenate(rows) if len(rows) > 1 else np.ascontiguousarray(rows[0])
            if self._lower:
                self._lower.up(self._valid_rows(self._lower.down(samples), gain), out)
            else:
                out.reshape(-1, self._rows.step)[:] = self._valid_rows(samples, gain)
            if direct := self._direct[channel]:
                out += direct * samples[margin : margin + whole]
            if offset := self._offset[channel]:
                out += offset
        return result[:, :frames], None

    def _with_margins(self, piece: Piece) -> list[Block]:
        """The piece's own samples and a margin on each side, continued where the signal ends."""
        samples, margin = piece.samples, self._margin
        before, after = piece.own.start, samples.shape[1] - piece.own.stop
        parts = [samples[:, max(before - margin, 0) : piece.own.stop + margin]]
        if before < margin:
            parts.insert(0, continuation(samples[:, ::-1], margin)[:, ::-1][:, before:])
        if after < margin:
            parts.append(continuation(samples, margin)[:, : margin - after])
        return parts

    def _valid_rows(self, samples: Floats, gain: Complexes) -> Floats:
        """The filtered samples less a margin at each end, in rows of one step."""
        step, margin, size = self._rows.step, self._rows.margin, samples.itemsize
        shape = ((len(samples) - 2 * margin) // step, step + 2 * margin)
        rows = as_strided(samples, shape, (step * size, size), writeable=False)
        spectra = np.fft.rfft(rows, self._rows.length, norm="ortho")
        spectra *= gain
        return np.fft.irfft(spectra, norm="ortho")[:, margin : margin + step]
