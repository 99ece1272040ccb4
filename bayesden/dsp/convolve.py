"""A zero-phase filter over a stream, by overlap-save.

Where the gain is constant above some low frequency, as it is above the highest band, only the
part below is transformed, at a lower rate.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bayesden.arrays import Block, Complexes, Floats
from bayesden.dsp.bins import fast_length
from bayesden.dsp.decimation import RUN, Decimation
from bayesden.dsp.design import ZeroPhaseFilter
from bayesden.dsp.ends import continuation, fitted_frames
from bayesden.dsp.stages import Piece, Reach
from bayesden.dsp.stream import Stream, joined

# numpy's FFT is over twice as fast on as many rows at once as fill a vector of this size.
_VECTOR_BYTES = 16
# Samples of all channels in a piece of work. Each of numpy's calls may cost a switch of threads.
_PIECE_SAMPLES = 1 << 19
# A pipe's output waits for a whole piece, and for the filter's reach beyond it.
_DELAY_SECONDS = 4.9
# A slow signal's pieces are not cut under this many frames for a pipe's sake.
_ALWAYS_SHORT = 1 << 14
# Past this length a transform is chosen for its memory, not for how little of it overlaps.
_ROOMY_LENGTH = 1 << 17
# `fast_length` rounds up by no more than this factor.
_ROUNDING = 1.2
# The change of rate errs this much less than the filter's own ripple.
_SPARE_ATTENUATION_DB = 6.0


class Convolution:
    """The stage: the filtered signal plus each channel's `offset`, aligned with it.

    It transforms rows that overlap, and keeps a `step` of each. Rows are at the lower rate.
    """

    grid = 1

    def __init__(
        self, stream: Stream, taps: ZeroPhaseFilter, offset: Floats, frames: float = np.inf
    ) -> None:
        """Rows are no longer than a signal of `frames` needs."""
        attenuation = taps.attenuation + _SPARE_ATTENUATION_DB
        self._lower = lower = Decimation.keeping(taps.flat_above, attenuation, stream.dtype)
        factor, run, self._lost = (lower.factor, RUN, lower.span) if lower else (1, 1, 0)
        self._overlap = overlap = -(-taps.margin // (factor * run)) * run
        self._margin = overlap * factor + self._lost
        reach = max(self._margin, fitted_frames(self._margin))
        self.reach = Reach(reach / stream.rate, reach / stream.rate)

        together = _VECTOR_BYTES // stream.dtype.itemsize
        most = max(_DELAY_SECONDS * stream.rate - reach, _ALWAYS_SHORT)
        roomy = min((most / together / factor + 2 * overlap) / _ROUNDING, _ROOMY_LENGTH / factor)
        wanted = min(1 << max(10, (8 * overlap).bit_length()), max(roomy, 4 * overlap))
        self._length = fast_length(min(wanted, (frames + self._lost) / factor + 2 * overlap + run))
        self._step = (self._length - 2 * overlap) // run * run
        self._row_frames = self._step * factor
        rows = max(int(min(most, _PIECE_SAMPLES / stream.channels) / self._row_frames), 1)
        rows = rows - rows % together or 1 << rows.bit_length() - 1
        self.piece_seconds = (rows * self._row_frames - self._lost) / stream.rate
        # Channels are taken a few at a time to fill the vector, unless their rows are huge.
        self._group = max(1, min(together // rows, 2 * _PIECE_SAMPLES // (rows * self._row_frames)))

        direct = taps.flat_gain[:, None] if lower else np.zeros((1, 1))
        response = taps.response(self._length * factor)[:, : self._length // 2 + 1] - direct
        if lower:
            response /= lower.droop(self._length)
        # Complex, because numpy would otherwise cast it again for every row.
        gains: Complexes = response.astype(np.result_type(stream.dtype, np.complex64))
        self._gains = np.broadcast_to(gains, (stream.channels, gains.shape[1]))
        self._direct, self._offset = np.empty((2, stream.channels, 1), stream.dtype)
        self._direct[:], self._offset[:, 0] = direct, offset

    def process(self, piece: Piece) -> tuple[Block, None]:
        frames, margin = piece.own.stop - piece.own.start, self._margin
        whole = frames + -(frames + self._lost) % self._row_frames
        parts = self._with_margins(piece)
        if whole > frames:
            parts.append(np.broadcast_to(parts[-1][:, -1:], (len(piece.samples), whole - frames)))
        result = np.empty((len(piece.samples), whole), piece.samples.dtype)
        for first in range(0, len(result), self._group):
            group = slice(first, first + self._group)
            samples = np.ascontiguousarray(joined([part[group] for part in parts]))
            out, gains = result[group], self._gains[group]
            if self._lower:
                self._lower.up(self._valid_rows(self._lower.down(samples), gains), out)
            else:
                out.reshape(len(out), -1, self._step)[:] = self._valid_rows(samples, gains)
            if self._direct[group].any():
                out += self._direct[group] * samples[:, margin : margin + whole]
            if self._offset[group].any():
                out += self._offset[group]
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

    def _valid_rows(self, samples: Floats, gains: Complexes) -> Floats:
        """(channels, rows, step): the filtered samples, less an overlap at each end."""
        step, overlap, (across, along) = self._step, self._overlap, samples.strides
        shape = (len(samples), (samples.shape[1] - 2 * overlap) // step, step + 2 * overlap)
        rows = as_strided(samples, shape, (across, step * along, along), writeable=False)
        spectra = np.fft.rfft(rows.reshape(-1, shape[2]), self._length, norm="ortho")
        spectra = spectra.reshape(*shape[:2], -1)
        spectra *= gains[:, None]
        return np.fft.irfft(spectra, norm="ortho")[..., overlap : overlap + step]
