"""Outliers in a series: one or two readings that their neighbours give no sign of.

A suspect is made unknown and predicted from both sides by an autoregression. It is a spike if it
lies far from that prediction while its neighbours lie near theirs. Heartbeats, steps and peaks are
hard to predict over several readings, so they stay; and so do narrower peaks that have flanks.
"""

import numpy as np

from bayesden.arrays import Block, Floats, Mask
from bayesden.dsp.gaps import bridge_gaps
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.quantiles import quantile, robust_deviation
from bayesden.gaussian.autoregression import prediction_filter
from bayesden.noise.series.repeats import held_readings
from bayesden.repair.framing import frames_of

_FEWEST_READINGS = 8
_ORDER, _READINGS_PER_POLE = 16, 10
# Normal noise strays this many standard deviations once in 16,000 readings.
_THRESHOLD = 4.0
# The local standard deviation is that of this many readings on either side.
_REACH = 10
# A spike is this many times as far out as the readings beside it are beyond what noise explains,
# which is this many standard deviations. So many readings on either side count.
_ISOLATION, _NOISE_BESIDE, _BESIDE = 10.0, 2.0, 3
# It lies at least this share of its size from both adjacent readings.
_LEAST_JUMP = 0.25
# What lies this many times the signal's whole range from its prediction need not be isolated.
_FAR_OUT = 2.0
# The least standard deviation, over the signal's, for a column that has no noise.
_FAINTEST = 0.003
# Large spikes hide small ones, which the next round finds.
_ROUNDS = 3
# A narrow peak is measured from the median of this many readings each way. It has flanks if both
# adjacent readings reach this share of its height. Peaks within this factor of it are its like.
_PEAK_REACH, _FLANK, _LIKE = 4, 0.04, 1.4
# A long column goes in stretches, each with a model of its own.
_STRETCH = 1 << 15
# A signal is quantised if its smallest step comes this often.
_FEWEST_FLICKERS = 8


def find_spikes(samples: Block, threads: int) -> Mask:
    """For (columns, samples). Gaps are NaN, and are no spikes."""
    return np.stack(list(ordered_map(_in_column, samples, threads)))


def _in_column(column: Floats) -> Mask:
    sources = held_readings(column)
    first = sources == np.arange(len(column)) if len(sources) else True
    rows = np.flatnonzero(~np.isnan(column) & first)
    spikes = np.zeros(len(column), bool)
    if len(rows) >= _FEWEST_READINGS:
        for part in np.array_split(rows, -(-len(rows) // _STRETCH)):
            spikes[part] = _among_readings(column[part].astype(float))
    return spikes[sources] if len(sources) else spikes


def _among_readings(values: Floats) -> Mask:
    steps = np.abs(np.diff(values))
    # A running median is not misled by spikes of any size, so it names the first suspects.
    smooth = quantile(_around(values, 2), 0.5)
    least = max(_flicker(steps), _FAINTEST * smooth.std())
    usual = _THRESHOLD * np.maximum(robust_deviation(steps) / np.sqrt(2), least)
    real = _real_peaks(values, usual) | _real_peaks(-values, usual)
    suspects = (np.abs(values - smooth) > usual) & ~real
    for _ in range(_ROUNDS):
        mended = bridge_gaps(np.where(suspects, np.nan, values)[None])[0]
        errors = np.abs(_interpolation_errors(mended))
        typical = np.maximum(robust_deviation(errors), least)
        places = np.flatnonzero(suspects)
        # One other suspect close by may be a spike as well. A third makes an event.
        distances = np.where(suspects, np.abs(values - mended), errors)
        others = np.sort(_around(distances * suspects, _BESIDE)[places])[:, -3]
        beside = np.maximum(_around(errors, _BESIDE)[places].max(axis=1), others)
        local = np.maximum(robust_deviation(_around(errors, _REACH)[places]), typical)
        limit = np.maximum(_THRESHOLD * local, _ISOLATION * (beside - _NOISE_BESIDE * local))
        spikes = suspects.copy()
        # The reading at the edge of a step is as far out, but close to one of its neighbours.
        jumps = np.abs(values[places, None] - _around(mended, 1)[places][:, ::2]).min(axis=1)
        limit = limit.clip(max=np.maximum(_FAR_OUT * np.ptp(smooth), _THRESHOLD * local))
        spikes[places] = (distances[places] > limit) & (jumps > _LEAST_JUMP * distances[places])
        peaks = np.flatnonzero((errors > _THRESHOLD * typical) & ~real)
        suspects = spikes.copy()
        suspects[peaks] |= errors[peaks] == _around(errors, _BESIDE)[peaks].max(axis=1)
    return spikes


def _real_peaks(values: Floats, least: Floats) -> Mask:
    """With their flanks. An outlier may land on a wave, but then most of its like have none."""
    heights = values - quantile(_around(values, _PEAK_REACH), 0.5)
    before, _, after = _around(heights, 1).T
    tops = np.flatnonzero((heights > least) & (heights >= np.maximum(before, after)))
    tops = tops[np.argsort(heights[tops])]
    has_flanks = np.minimum(before, after)[tops] > _FLANK * heights[tops]
    low, high = np.searchsorted(heights[tops], heights[tops] * [[1 / _LIKE], [_LIKE]])
    counts = np.append(0, np.cumsum(has_flanks))
    real = np.zeros(len(values), bool)
    real[tops] = has_flanks & (2 * (counts[high] - counts[low]) > high - low)
    # A reading at an end shows only one flank.
    real[[0, -1]] = False
    return np.convolve(real, np.ones(3, bool), "same")


def _flicker(steps: Floats) -> float:
    """Half the step of a quantised signal, which may rest too often to show any other noise."""
    quantum = steps.min(where=steps > 0, initial=np.inf)
    flickers = np.count_nonzero((steps > 0) & (steps < 1.5 * quantum))
    return float(quantum) / 2 if flickers >= _FEWEST_FLICKERS else 0.0


def _interpolation_errors(values: Floats) -> Floats:
    """How far each value lies from its posterior mean given all the others."""
    centred = (values - values.mean()) / (np.ptp(values) or 1)
    poles = prediction_filter(centred, min(_ORDER, 1 + len(values) // _READINGS_PER_POLE))
    mirrored = np.pad(centred, len(poles) - 1, "reflect")
    kernel = np.convolve(poles, poles[::-1]) / (poles @ poles)
    return np.convolve(mirrored, kernel, "valid") * np.ptp(values)


def _around(values: Floats, reach: int) -> Floats:
    """(values, 2·reach + 1): each one's neighbourhood."""
    return frames_of(np.pad(values, reach, "reflect"), 2 * reach + 1, 1)
