"""What a picture needs of a signal, gathered as it streams past, in bounded memory."""

from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.bins import bin_energies, fast_length
from bayesden.dsp.frames import Frames
from bayesden.dsp.gaps import bridge_gaps
from bayesden.dsp.signal import Signal
from bayesden.pipeline import Method
from bayesden.recipe import Recipe

if TYPE_CHECKING:
    from bayesden.files.table.samples import Axis

# At least half as many are kept, which is about one for each pixel.
_MOST_POINTS = 4096
_MOST_COLUMNS = 1200
# Once a column is the mean of this many frames, their overlap no longer shows, and is spared.
_AMPLE_FRAMES = 4
_LONGEST_FRAME = 2048
# A table's further columns would leave each too little room.
_MOST_VIEWS = 4


class _Pooled:
    """Rows of values, pooled in runs of `run`, which doubles whenever there are too many."""

    def __init__(self, combine: np.ufunc, most: int) -> None:
        self._combine, self._most = combine, most
        self.run, self.count = 1, 0
        self._parts: list[Floats] = []

    def add(self, rows: Floats) -> None:
        while self.count + len(rows) > self._most * self.run:
            self.run *= 2
            if self.count:
                self._parts = self._in_runs(self.rows(), 2)
        # The first few may belong to the last run, which is not yet full.
        if len(owed := rows[: -self.count % self.run]):
            last = self._parts[-1][-1]
            self._combine(last, self._combine.reduce(owed), out=last)
        self._parts += self._in_runs(rows[len(owed) :], self.run)
        self.count += len(rows)

    def rows(self) -> Floats:
        return np.concatenate(self._parts)

    def sizes(self) -> Floats:
        return np.minimum(self.run, self.count - np.arange(0, self.count, self.run, dtype=float))

    def _in_runs(self, rows: Floats, run: int) -> list[Floats]:
        whole, rest = np.split(rows, [len(rows) // run * run])
        runs = (whole.reshape(-1, run, *rows.shape[1:]), rest[None])
        return [self._combine.reduce(each, axis=1) for each in runs if each.size]


class Trace:
    """One signal's envelope over time and its spectrogram.

    Audio's channels are shown as one view. Of a table, each of the first columns is a view.
    """

    def __init__(self, signal: Signal, full_scale: bool, axis: "Axis | None" = None) -> None:
        self.signal, self.full_scale, self.axis = signal, full_scale, axis
        stream = signal.stream
        length = Method.of(signal, Recipe()).frame / 2
        if not full_scale:
            length = min(length, (stream.frames or 0) / 4)
        self.frames = Frames(stream.rate, fast_length(min(max(length, 8), _LONGEST_FRAME)))
        is_long = (stream.frames or 0) > _AMPLE_FRAMES * _MOST_COLUMNS * self.frames.hop
        self._step = self.frames.length if is_long else self.frames.hop
        self._lows, self._highs = _Pooled(np.fmin, _MOST_POINTS), _Pooled(np.fmax, _MOST_POINTS)
        self._energies = _Pooled(np.add, _MOST_COLUMNS)
        self._unframed: Block = np.empty(
            (stream.channels if full_scale else len(self.names), 0), stream.dtype
        )

    @property
    def names(self) -> tuple[str, ...]:
        return ("",) if self.full_scale else self.signal.names[:_MOST_VIEWS]

    def in_view(self, by_channel: Floats, view: int) -> Floats:
        return by_channel.mean(axis=0) if self.full_scale else by_channel[view]

    def add(self, block: Block) -> None:
        block = block[: len(self._unframed)]
        self._lows.add(self._views(block, np.minimum).T)
        self._highs.add(self._views(block, np.maximum).T)

        samples = np.hstack(
            [self._unframed, bridge_gaps(block) if self.signal.stream.gaps else block]
        )
        length = self.frames.length
        count = max(0, (samples.shape[1] - length) // self._step + 1)
        self._unframed = samples[:, count * self._step :].copy()
        if count:
            if not self.full_scale:
                # A table's offset can be so large that its leakage would hide the spectrum.
                samples -= samples.mean(axis=1, keepdims=True)
            if self._step == length:
                samples = samples[:, : count * length].reshape(-1, length)
            spectra = self.frames.analyse(samples).reshape(len(self._unframed), count, -1)
            self._energies.add(self._views(bin_energies(spectra), np.add).swapaxes(0, 1))

    def envelope(self) -> tuple[Floats, Floats, Floats]:
        """Frames, and each view's least and greatest value around them."""
        run = self._lows.run
        frames = np.arange(0, self._lows.count, run) + (run - 1) / 2
        return frames, self._lows.rows().T, self._highs.rows().T

    def spectrogram(self) -> Floats:
        """(views, bins, columns) of mean energy. A signal shorter than a frame has no columns."""
        if not self._energies.count:
            return np.zeros((len(self.names), self.frames.hop + 1, 0))
        channels = len(self._unframed) // len(self.names)
        return self._energies.rows().transpose(1, 2, 0) / (channels * self._energies.sizes())

    def spectrum(self) -> Floats:
        return self.spectrogram() @ self._energies.sizes() / max(1, self._energies.count)

    @property
    def duration(self) -> float:
        return self._lows.count / self.signal.stream.rate

    def _views(self, values: Floats, over_channels: np.ufunc) -> Floats:
        return reduce(over_channels, values)[None] if self.full_scale else values
