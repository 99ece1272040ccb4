"""The adaptive prior for sensor series, from a task to its outcome."""

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.dsp.average import mean_energies
from bayesden.dsp.bins import bin_frequencies, fast_length, mean_square
from bayesden.dsp.gaps import bridge_gaps
from bayesden.dsp.stream import Stream
from bayesden.estimators.gains import AppliedGains
from bayesden.estimators.series.bases import SeriesNoise
from bayesden.estimators.series.components import shared_components
from bayesden.estimators.series.estimate import Posterior
from bayesden.estimators.series.gaps import deviation_in_gaps
from bayesden.estimators.series.pieces import shrink_columns
from bayesden.estimators.task import Outcome, Shrinking, Task
from bayesden.gaussian.shrinkage import wiener_gain
from bayesden.noise.series import FEWEST_VALUES, NoiseEstimate, series_noise
from bayesden.noise.series.repeats import held_readings

_LONGEST_REPORT = 1024
# Noise that was given is followed to a resolution of one over this many samples.
_MOST_LAGS = 1 << 16
# The shrinkage also removes noise whose variance is up to this many times what it was told.
_TOLERATED_EXCESS = 1.3


def shrink_series(task: Task) -> Shrinking:
    """A column with no noise stays as it is, and none leaves the range of its values."""
    given = task.stream.whole()
    samples, held = _without_held_rows(given.astype(float, copy=False))
    present = ~np.isnan(samples)
    length = min(fast_length(samples.shape[1] / 4), _LONGEST_REPORT)
    noise = _noise(task, samples)
    change, variance = _posterior(task, samples, noise)

    counts = np.maximum(present.sum(axis=1, keepdims=True), 1)

    def mean(values: Floats) -> Floats:
        return values.sum(axis=1, where=present, keepdims=True) / counts

    power = mean(noise.deviation**2)
    colour = SeriesNoise(power, noise.correlation).colour(length, tapered=True)
    energies = np.broadcast_to(power * colour, (len(samples), length // 2 + 1))
    # The mean is kept. What has no noise gives nothing towards that.
    change -= noise.deviation * (mean(change) / mean(noise.deviation).clip(np.finfo(float).tiny))
    centre = mean(samples)
    limits = np.fmin.reduce(samples, 1, keepdims=True), np.fmax.reduce(samples, 1, keepdims=True)
    if task.mean is not None:
        excess = np.maximum(counts * (centre - task.mean) ** 2 - energies[:, :1], 0)
        shift = (wiener_gain(excess, energies[:, :1]) - 1) * (centre - task.mean)
        change, limits = change + shift, (limits[0] + shift, limits[1] + shift)
        centre[:] = task.mean
    if task.floor:
        # A blend with the input cuts no bin below the floor, in any of the bases.
        change *= 1 - task.floor
        variance += task.floor**2 * (noise.deviation**2 - variance)

    removed = _energies(np.where(present, change, 0), length) * (samples.shape[1] / counts)
    clean = _with_held_rows(np.add(samples, change, out=change), held)
    known = ~np.isnan(clean)
    clean = bridge_gaps(clean)
    np.clip(clean, *limits, out=clean)
    yield clean.astype(given.dtype, copy=False)

    # Only a column with no value at all is still NaN.
    kept = np.nan_to_num(_energies(clean, length, centre))
    gains = _applied(length, kept, removed, energies, mean(variance), task.floor or 0)
    deviation = None
    if task.uncertainty:
        doubt = np.maximum(noise.upper**2 - _TOLERATED_EXCESS * noise.deviation**2, 0)
        deviation = _with_held_rows(np.sqrt(variance + doubt), held)
        for column in np.flatnonzero(~known.all(axis=1)):
            in_gaps = deviation_in_gaps(clean[column], deviation[column], known[column])
            deviation[column, ~known[column]] = in_gaps
    return Outcome(gains, deviation, [] if task.noise else _notes(noise))


def _without_held_rows(samples: Floats) -> tuple[Floats, dict[int, Integers]]:
    """With gaps where a reading is only logged again, and for such columns each row's source."""
    held = {column: rows for column, rows in enumerate(map(held_readings, samples)) if len(rows)}
    if held:
        samples = samples.copy()
    for column, sources in held.items():
        samples[column, sources != np.arange(len(sources))] = np.nan
    return samples, held


def _with_held_rows(values: Floats, held: dict[int, Integers]) -> Floats:
    for column, sources in held.items():
        values[column] = values[column, sources]
    return values


def _noise(task: Task, samples: Floats) -> NoiseEstimate:
    if task.noise is None:
        return series_noise(samples, task.threads)
    columns, count = samples.shape
    lags = 1 if len(task.noise.frequencies) == 1 else fast_length(min(count, _MOST_LAGS))
    moments = np.fft.irfft(task.noise.at(bin_frequencies(2 * lags, task.stream.rate)))[:, :lags]
    variance = moments[:, :1]
    correlation = np.divide(moments, variance, out=np.zeros_like(moments), where=variance > 0)
    deviation = np.broadcast_to(np.sqrt(variance), samples.shape)
    return NoiseEstimate(deviation, np.broadcast_to(correlation, (columns, lags)), deviation)


def _posterior(task: Task, samples: Floats, noise: NoiseEstimate) -> Posterior:
    shared = [] if task.noise else list(shared_components(samples, noise, task.threads))
    taken = {column for components in shared for column in components.columns}
    alone = [column for column in range(len(samples)) if column not in taken]
    posterior = shrink_columns(samples, noise, alone, task.threads)
    for columns, loadings, rotated, its_noise in shared:
        each = shrink_columns(rotated, its_noise, list(range(len(rotated))), task.threads)
        posterior.change[columns] = loadings @ each.change
        posterior.variance[columns] = loadings**2 @ each.variance
    return posterior


def _notes(noise: NoiseEstimate) -> list[str]:
    columns, count = noise.deviation.shape
    if count < FEWEST_VALUES:
        return [f"{count} rows are too few to estimate the noise from; give --noise-var"]
    if unchanged := np.count_nonzero(~noise.deviation.any(axis=1)):
        return [
            f"no noise shows in {unchanged} of {columns} column(s), so they are unchanged; "
            "--noise-var or --noise-region states a noise"
        ]
    return []


def _energies(rows: Floats, length: int, centre: Floats | float = 0.0) -> Floats:
    centres = np.broadcast_to(centre, (len(rows), 1))[:, 0]
    return mean_energies(Stream.of_array(rows, 1), length, centres)[0]


def _applied(
    length: int, kept: Floats, removed: Floats, noise: Floats, error_power: Floats, floor: float
) -> AppliedGains:
    """The error lies where the noise passed, and the prior's energy is ŝ's plus the error's."""
    gain = 1 - wiener_gain(np.sqrt(removed), np.sqrt(kept)).clip(max=1 - floor)
    passed = gain * noise
    total = mean_square(passed, length)[:, None]
    error = passed * np.divide(error_power, total, out=np.ones_like(total), where=total > 0)
    return AppliedGains(length, kept + error, noise, gain, error)
