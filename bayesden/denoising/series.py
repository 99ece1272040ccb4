"""The adaptive prior for sensor series: columns in, cut into pieces, shrunk, and put together."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from bayesden.arrays import Floats
from bayesden.denoising.task import Outcome, Shrinking, Task
from bayesden.gaussian.shrinkage import wiener_gain
from bayesden.noise.series import FEWEST_VALUES, series_noise
from bayesden.priors.series.estimate import Posterior, estimate
from bayesden.priors.series.noise import SeriesNoise
from bayesden.spectral.average import mean_energies
from bayesden.spectral.bins import bin_frequencies, fast_length, mean_square
from bayesden.spectral.gains import AppliedGains
from bayesden.spectral.gaps import bridge_gaps
from bayesden.spectral.parallel import ordered_map
from bayesden.spectral.stream import Stream

# A long column is shrunk in pieces that fade into each other. They fit the cache, and each
# chooses its own resolution. Short columns go together, up to as many samples.
_PIECE, _FADE = 1 << 16, 1 << 11
_LONGEST_REPORT = 1024
# Beyond these ratios of signal to noise amplitude, float32, and then float64, has no digits left.
_SINGLE_RANGE, _DOUBLE_RANGE = 2e4, 1e12
# No sample is taken to have less noise variance than this, relative to its piece's mean.
_QUIETEST = 1e-8


@dataclass(frozen=True)
class _Piece:
    column: int
    span: slice
    # Without their trend, and in units of `scale`: the noise's root mean square.
    samples: Floats
    level: Floats
    scale: float


def shrink_series(task: Task) -> Shrinking:
    """Each column on its own. Gaps stay NaN, and a column with no noise stays as it is."""
    samples = task.stream.whole()
    columns, count = samples.shape
    present = ~np.isnan(samples)
    length = min(fast_length(count / 4), _LONGEST_REPORT)
    frequencies = bin_frequencies(length, 1)
    deviation, correlation = _noise(task, samples)

    def shrink(batch: list[_Piece]) -> tuple[list[_Piece], Posterior]:
        levels = np.stack([piece.level for piece in batch])
        noise = SeriesNoise(levels, correlation[[piece.column for piece in batch]])
        return batch, estimate(np.stack([piece.samples for piece in batch]), noise, frequencies)

    # What no piece covers keeps its value, its gain of 1, and all its noise as error.
    change = np.zeros(samples.shape)
    error = deviation.copy()
    cut = np.zeros((columns, len(frequencies)))
    for batch, posterior in ordered_map(shrink, _batches(samples, deviation), task.threads):
        for row, piece in enumerate(batch):
            place, fade = (piece.column, piece.span), _fade(piece.span, count)
            change[place] += fade * piece.scale * posterior.change[row]
            error[place] += fade * (
                np.sqrt(posterior.variance[row], dtype=float) * piece.scale - deviation[place]
            )
            cut[piece.column] += (1 - posterior.gain[row]) * (fade @ present[place])

    counts = np.maximum(present.sum(axis=1, keepdims=True), 1)
    gain = np.clip(1 - cut / counts, 0, 1)
    noise_power = (deviation**2).sum(axis=1, where=present, keepdims=True) / counts
    noise = noise_power * SeriesNoise(noise_power, correlation).colour(length, tapered=True)
    noise = np.broadcast_to(noise, gain.shape)
    change -= change.sum(axis=1, where=present, keepdims=True) / counts
    offset = samples.sum(axis=1, where=present, keepdims=True, dtype=float) / counts
    if task.mean is not None:
        excess = np.maximum(counts * (offset - task.mean) ** 2 - noise[:, :1], 0)
        change += (wiener_gain(excess, noise[:, :1]) - 1) * (offset - task.mean)
    if task.floor:
        # A blend with the input cuts no bin below the floor, in any of the bases.
        change *= 1 - task.floor
        gain += task.floor * (1 - gain)
        error = np.hypot(np.sqrt(1 - task.floor**2) * error, task.floor * deviation)
    clean = samples + change
    yield clean.astype(samples.dtype, copy=False)

    error_power = (error**2).sum(axis=1, where=present) / counts[:, 0]
    centre = offset[:, 0] if task.mean is None else np.full(columns, task.mean)
    gains = _applied(bridge_gaps(clean), centre, length, noise, gain, error_power)
    notes = []
    if task.noise is None and count < FEWEST_VALUES:
        notes.append(f"{count} rows are too few to estimate the noise from; give --noise-var")
    error[~present] = np.nan
    return Outcome(gains, error if task.uncertainty else None, notes)


def _noise(task: Task, samples: Floats) -> tuple[Floats, Floats]:
    """The standard deviation of each sample, and each column's autocorrelation."""
    columns, count = samples.shape
    if task.noise is None:
        rows = samples.astype(float, copy=False)
        return np.stack(list(ordered_map(series_noise, rows, task.threads))), np.ones((columns, 1))
    lags = 1 if len(task.noise.frequencies) == 1 else fast_length(min(count, _PIECE))
    moments = np.fft.irfft(task.noise.at(bin_frequencies(2 * lags, task.stream.rate)))[:, :lags]
    variance = moments[:, :1]
    correlation = np.divide(moments, variance, out=np.zeros_like(moments), where=variance > 0)
    return (
        np.broadcast_to(np.sqrt(variance), samples.shape),
        np.broadcast_to(correlation, (columns, lags)),
    )


def _batches(samples: Floats, deviation: Floats) -> Iterator[list[_Piece]]:
    """Pieces of one length and precision, so that a column's result never depends on the others."""
    columns, count = samples.shape
    pieces = max(1, -(-(count - _FADE) // (_PIECE - _FADE)))
    starts = [index * (count - _FADE) // pieces for index in range(pieces + 1)]
    for start, following in zip(starts, starts[1:], strict=False):
        span = slice(start, following + _FADE)
        made = (_piece(column, span, samples, deviation) for column in range(columns))
        while group := list(islice(made, max(1, _PIECE // 2 // (span.stop - start)))):
            for dtype in (np.float32, np.float64):
                if batch := [piece for piece in group if piece and piece.samples.dtype == dtype]:
                    yield batch


def _piece(column: int, span: slice, samples: Floats, deviation: Floats) -> _Piece | None:
    values, spread = samples[column, span].astype(float), deviation[column, span]
    times = np.flatnonzero(~np.isnan(values))
    loudest = spread.max()
    if len(times) < 3 or not loudest:
        return None
    level = (spread / loudest) ** 2
    scale = loudest * np.sqrt(level.mean())
    centred = np.arange(len(values)) - times.mean()
    values -= values[times].mean()
    values -= centred * (centred[times] @ values[times] / (centred[times] @ centred[times]))
    peak = np.abs(values[times]).max()
    if not peak or peak / _DOUBLE_RANGE > scale:
        return None
    dtype = np.float32 if peak / _SINGLE_RANGE < scale else np.float64
    level = np.maximum(level / level.mean(), _QUIETEST)
    return _Piece(column, span, (values / scale).astype(dtype), level.astype(dtype), scale)


def _fade(span: slice, count: int) -> Floats:
    fade = np.ones(span.stop - span.start)
    rise = np.sin(np.pi / 2 * (np.arange(_FADE) + 0.5) / _FADE) ** 2
    if span.start:
        fade[:_FADE] = rise
    if span.stop < count:
        fade[-_FADE:] = rise[::-1]
    return fade


def _applied(
    clean: Floats, centre: Floats, length: int, noise: Floats, gain: Floats, error_power: Floats
) -> AppliedGains:
    """The error lies where the noise passed, and the prior's energy is ŝ's plus the error's."""
    passed = gain * noise
    total = mean_square(passed, length)
    error = (
        passed * np.divide(error_power, total, out=np.ones_like(total), where=total > 0)[:, None]
    )
    energies, _ = mean_energies(Stream.of_array(clean, 1), length, centre)
    return AppliedGains(length, energies + error, noise, gain, error)
