"""Wiener shrinkage frame by frame, under a prior that changes in time."""

from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from bayesden.arrays import Block, Complexes, Floats, Mask
from bayesden.dsp.bands import Bands
from bayesden.dsp.frames import Frames, unit_scale
from bayesden.dsp.signal import offset_of
from bayesden.dsp.stages import Piece, Reach, delay_of, run
from bayesden.dsp.stream import Stream
from bayesden.estimators.gains import AppliedGains
from bayesden.estimators.task import Outcome, Shrinking, Task
from bayesden.gaussian.shrinkage import expected_error, wiener_gain

# With the look-ahead, a pipe's output then lags by under 5 s.
PIECE_SECONDS = 3.6
# Many channels get shorter pieces, of this many samples in all, but a second at least.
MOST_SAMPLES = 1 << 21
# The reported error is a mean over every so many frames, since it is costly and varies little.
ERROR_EVERY = 4
# An offset under this share of the signal's range is chance, and not worth two passes over it.
NEGLIGIBLE_OFFSET = 2e-4
# With a larger buffer numpy copies short rows to join them.
_UFUNC_BUFFER = 512


class FramePrior(Protocol):
    """A source of σ² and ν² for each frame and band. Several threads call it at once."""

    frames: Frames
    bands: Bands
    # Pieces start every `grid` frames, and it sees `past` frames before and `future` after.
    grid: int
    past: int
    future: int
    # The least gain, where the user sets none.
    floor: float
    # False where each channel has energies of its own, whatever it holds.
    linked: bool | None
    # Whether it is to answer for one hop at a time.
    live: bool

    def energies(self, spectra: Complexes, scale: Floats, own: slice) -> tuple[Floats, Floats]:
        """σ² and ν², (groups, own frames, bands), from a signal's `spectra` times `scale`."""


@dataclass(frozen=True)
class FrameShrinkage:
    """The stage. Its tally is the sum over samples of σ², ν², the gain and the error, by band."""

    prior: FramePrior
    rate: float
    # What is taken off each channel before, and what is put back after.
    offset: Block
    restored: Block
    floor: float
    keeps_silence: bool = True
    # The bins that may hold signal, if not all.
    passband: Mask | None = None

    @property
    def reach(self) -> Reach:
        hop = self.prior.frames.hop / self.rate
        # A frame starts a hop before its centre, and a whole step keeps the context on the grid.
        return Reach((self.prior.past + self.prior.grid) * hop, self.prior.future * hop)

    @property
    def grid(self) -> int:
        return self.prior.grid * self.prior.frames.hop

    @property
    def piece_seconds(self) -> float:
        if self.prior.live:
            return self.grid / self.rate
        seconds = min(PIECE_SECONDS, max(1, MOST_SAMPLES / len(self.offset) / self.rate))
        return max(1, int(seconds * self.rate / self.grid)) * self.grid / self.rate

    def process(self, piece: Piece) -> tuple[Block, Floats]:
        start, stop = piece.own.start, piece.own.stop
        if self.prior.live and stop - start > self.grid:
            hops = (slice(at, min(at + self.grid, stop)) for at in range(start, stop, self.grid))
            blocks, tallies = zip(*(self.process(piece._replace(own=h)) for h in hops), strict=True)
            return np.hstack(blocks), reduce(np.add, tallies)
        with np.errstate():
            # Until this block ends.
            np.setbufsize(_UFUNC_BUFFER)
            spectra, scale, gain, tally = self.gains(piece)
            gain = self.prior.bands.spread(gain.astype(spectra.dtype))
            if self.passband is not None:
                gain[..., ~self.passband] = self.floor
            spectra *= gain
            clean = self.prior.frames.synthesise(spectra, scale)[:, : stop - start]
        if self.restored.any():
            clean += self.restored
        if self.keeps_silence:
            _restore_silence(piece.samples[:, piece.own], clean, self.prior.frames.hop)
        return clean, tally

    def gains(self, piece: Piece) -> tuple[Complexes, Floats, Floats, Floats]:
        """The spectra of the piece's own frames, their scale, their bands' gains, and the tally."""
        prior, hop = self.prior, self.prior.frames.hop
        first, last = piece.own.start // hop, -(-piece.own.stop // hop)
        start = max(first - prior.past, 0)
        stop = min(last + prior.future, -(-piece.samples.shape[1] // hop) + 1)
        samples = _cut(piece.samples, (start - 1) * hop, stop * hop, self.offset)
        scale = unit_scale(samples, prior.linked is not False)
        spectra, own = prior.frames.analyse(samples, scale), slice(first - start, last + 1 - start)
        signal, noise = prior.energies(spectra, scale, own)
        gain = wiener_gain(signal, noise, self.floor)

        some = np.s_[:, ::ERROR_EVERY]
        parts = signal, noise, gain, expected_error(gain[some], signal[some], noise[some])
        means = [np.ones(part.shape[1], part.dtype) @ part / part.shape[1] for part in parts]
        tally = np.multiply(means, piece.own.stop - piece.own.start, dtype=float)
        # In two steps, since the scale's square may not fit.
        tally[[0, 1, 3]] = tally[[0, 1, 3]] / scale[:, None] / scale[:, None]
        return spectra[:, own], scale, gain, tally


def frame_stage(task: Task, prior: FramePrior) -> tuple[FrameShrinkage, Stream]:
    """The stage for the task, and its stream, still unread."""
    stream = task.stream
    offset = np.full((stream.channels, 1), task.mean or 0, stream.dtype)
    if task.mean is None and not prior.live:
        head, stream = stream.peek(task.head)
        offset = offset_of(head).astype(stream.dtype)[:, None]
        offset *= np.abs(offset) > NEGLIGIBLE_OFFSET * np.ptp(head, axis=1, keepdims=True)
    floor = prior.floor if task.floor is None else task.floor
    return FrameShrinkage(prior, stream.rate, offset, offset, floor, task.mean is None), stream


def shrink_frames(stage: FrameShrinkage, stream: Stream, threads: int) -> Shrinking:
    """One pass in constant memory."""
    total, length = np.zeros((4, 1, len(stage.prior.bands.widths))), 0
    for clean, tally in run(stage, stream, 1 if stage.prior.live else threads):
        total = total + tally
        length += clean.shape[1]
        yield clean
    means = stage.prior.bands.spread(total / max(length, 1))
    gains = AppliedGains(stage.prior.frames.length, *means)
    if stage.passband is not None:
        gains = gains.within(stage.passband, stage.floor)
    return Outcome(gains, delay=delay_of(stage))


def _cut(samples: Block, start: int, stop: int, offset: Block) -> Block:
    """These samples less the offset, with zeros beyond the signal's ends."""
    inside = samples[:, max(start, 0) : stop]
    if inside.shape[1] == stop - start and not offset.any():
        return inside
    padded = np.zeros((len(samples), stop - start), samples.dtype)
    np.subtract(inside, offset, out=padded[:, max(-start, 0) :][:, : inside.shape[1]])
    return padded


def _restore_silence(noisy: Block, clean: Block, hop: int) -> None:
    """Digital silence would otherwise take on the offset, and the tails of its neighbours."""
    for channel, output in zip(noisy, clean, strict=True):
        for start in (np.flatnonzero(channel[::hop] == 0) * hop).tolist():
            if not channel[start : start + hop].any():
                output[start : start + hop] = 0
