"""The adaptive prior for sensor series: the noise, the columns' pieces put together, the report."""

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.average import mean_energies
from bayesden.dsp.bins import bin_frequencies, fast_length, mean_square
from bayesden.dsp.gaps import bridge_gaps
from bayesden.dsp.stream import Stream
from bayesden.estimators.gains import AppliedGains
from bayesden.estimators.series.noise import SeriesNoise
from bayesden.estimators.series.pieces import fade, shrink_pieces
from bayesden.estimators.task import Outcome, Shrinking, Task
from bayesden.gaussian.shrinkage import wiener_gain
from bayesden.noise.series import FEWEST_VALUES, series_noise

_LONGEST_REPORT = 1024
# Coloured noise is followed to a resolution of one over this many samples.
_MOST_LAGS = 1 << 16


def shrink_series(task: Task) -> Shrinking:
    """Each column on its own. Gaps stay NaN, and a column with no noise stays as it is."""
    samples = task.stream.whole()
    columns, count = samples.shape
    present = ~np.isnan(samples)
    length = min(fast_length(count / 4), _LONGEST_REPORT)
    bins = length // 2 + 1
    deviation, correlation = _noise(task, samples)

    # What no piece covers keeps its value, its gain of 1, and all its noise as error.
    change = np.zeros(samples.shape)
    error = deviation.copy()
    cut = np.zeros((columns, bins))
    for batch, posterior in shrink_pieces(samples, deviation, correlation, bins, task.threads):
        for row, piece in enumerate(batch):
            place, weight = (piece.column, piece.span), fade(piece.span, count)
            change[place] += weight * piece.scale * posterior.change[row]
            error[place] += weight * (
                np.sqrt(posterior.variance[row], dtype=float) * piece.scale - deviation[place]
            )
            cut[piece.column] += (1 - posterior.gain[row]) * (weight @ present[place])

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
    elif task.noise is None and (unchanged := np.count_nonzero(~deviation.any(axis=1))):
        notes.append(
            f"no white noise shows in {unchanged} of {columns} column(s), so they are unchanged; "
            "--noise-var or --noise-region states a noise"
        )
    error[~present] = np.nan
    return Outcome(gains, error if task.uncertainty else None, notes)


def _noise(task: Task, samples: Floats) -> tuple[Floats, Floats]:
    """The standard deviation of each sample, and each column's autocorrelation."""
    columns, count = samples.shape
    if task.noise is None:
        return series_noise(samples, task.threads), np.ones((columns, 1))
    lags = 1 if len(task.noise.frequencies) == 1 else fast_length(min(count, _MOST_LAGS))
    moments = np.fft.irfft(task.noise.at(bin_frequencies(2 * lags, task.stream.rate)))[:, :lags]
    variance = moments[:, :1]
    correlation = np.divide(moments, variance, out=np.zeros_like(moments), where=variance > 0)
    return (
        np.broadcast_to(np.sqrt(variance), samples.shape),
        np.broadcast_to(correlation, (columns, lags)),
    )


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
