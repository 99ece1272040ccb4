"""What a picture needs of a signal, gathered as it streams past, in bounded memory."""

from collections.abc import Callable

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.spectral.bins import bin_energies, fast_length
from bayesden.spectral.frames import Frames
from bayesden.spectral.gaps import bridge_gaps
from bayesden.spectral.signal import Signal

# At least half as many are kept, which is about one for each pixel.
_MOST_POINTS = 4096
_MOST_COLUMNS = 1200
_AUDIO_FRAME_SECONDS = 0.032
_SERIES_FRAME, _LONGEST_FRAME = 512, 2048
# A table's further columns would leave each too little room.
MOST_SHOWN = 4


class _Pooled:
    """Rows of values, pooled in runs of `run`, which doubles whenever there are too many."""

    def __init__(self, combine: np.ufunc, most: int) -> None:
        self._combine, self._most = combine, most
        self.run, self.count = 1, 0
        self.rows: Floats = np.empty(0)

    def add(self, rows: Floats) -> None:
        if not len(rows):
            return
        while self.count + len(rows) > self._most * self.run:
            self.run *= 2
            if self.count:
                self.rows = self._combine.reduceat(self.rows, range(0, len(self.rows), 2))
        # The first few may belong to the last run, which is not yet full.
        owed = -self.count % self.run
        starts = [0] * bool(owed) + list(range(owed, len(rows), self.run))
        pooled = self._combine.reduceat(rows, starts)
        if owed:
            self.rows[-1] = self._combine(self.rows[-1], pooled[0])
        self.rows = np.concatenate([self.rows, pooled[bool(owed) :]]) if self.count else pooled
        self.count += len(rows)

    def sizes(self) -> Floats:
        return np.minimum(self.run, self.count - self.run * np.arange(len(self.rows), dtype=float))


class Trace:
    """One signal's outline over time and its spectrogram.

    Audio's channels are shown as one view. Of a table, each of the first columns is a view.
    """

    def __init__(self, signal: Signal, full_scale: bool) -> None:
        self.signal, self.full_scale = signal, full_scale
        stream = signal.stream
        length = _AUDIO_FRAME_SECONDS * stream.rate if signal.is_audio else _SERIES_FRAME
        if not full_scale:
            length = min(length, (stream.frames or 0) / 4)
        self.frames = Frames(stream.rate, fast_length(min(max(length, 8), _LONGEST_FRAME)))
        self._lows, self._highs = _Pooled(np.fmin, _MOST_POINTS), _Pooled(np.fmax, _MOST_POINTS)
        self._energies = _Pooled(np.add, _MOST_COLUMNS)
        self._unframed: Block | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return ("",) if self.full_scale else self.signal.names[:MOST_SHOWN]

    def add(self, block: Block) -> None:
        block = block if self.full_scale else block[:MOST_SHOWN]
        self._lows.add(self._views(block, np.min).T)
        self._highs.add(self._views(block, np.max).T)

        block = bridge_gaps(block)
        samples = block if self._unframed is None else np.hstack([self._unframed, block])
        hop = self.frames.hop
        hops = samples.shape[1] // hop
        if hops >= 2:
            spectra = self.frames.analyse(samples[:, : hops * hop] - self._offset(samples))
            self._energies.add(self._views(bin_energies(spectra), np.mean).swapaxes(0, 1))
        self._unframed = samples[:, max(0, hops - 1) * hop :].copy()

    def outline(self) -> tuple[Floats, Floats, Floats]:
        """Times, and each view's least and greatest value around them. A short signal has both
        the same."""
        run = self._lows.run
        times = (np.arange(len(self._lows.rows)) * run + (run - 1) / 2) / self.signal.stream.rate
        return times, self._lows.rows.T, self._highs.rows.T

    def spectrogram(self) -> Floats:
        """(views, bins, columns) of mean energy. A signal shorter than a frame has no columns."""
        if not self._energies.count:
            return np.zeros((len(self.names), self.frames.hop + 1, 0))
        return self._energies.rows.transpose(1, 2, 0) / self._energies.sizes()

    def spectrum(self) -> Floats:
        return self.spectrogram() @ self._energies.sizes() / max(1, self._energies.count)

    @property
    def duration(self) -> float:
        return self._lows.count / self.signal.stream.rate

    def _views(self, values: Floats, over_channels: Callable[..., Floats]) -> Floats:
        return over_channels(values, axis=0, keepdims=True) if self.full_scale else values

    def _offset(self, samples: Block) -> Floats | float:
        """A table's offset can be so large that its leakage would hide the spectrum."""
        return 0.0 if self.full_scale else samples.mean(axis=1, keepdims=True)
