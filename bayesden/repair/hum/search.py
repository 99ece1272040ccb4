"""A first track: the path through time and frequency along which harmonics are most coherent."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.quantiles import quantile
from bayesden.repair.hum.amplitudes import FRAMES_PER_DEGREE, TINY, precisions
from bayesden.repair.hum.comb import Comb, rotations
from bayesden.repair.hum.track import CHANCE_SCORE, Lines, Track, pooling

# The search looks this share of the frequency each way, but no more than so many Hz, nor than this
# share of the frame rate.
_SPAN_SHARE, _MOST_SPAN, _SPAN_OF_FRAME_RATE = 0.026, 42, 0.2
# Its windows last this long at one frame a second. A tone drifts in proportion to its frequency,
# so it stays coherent for a time that falls with the root of that: 1.4 s at 50 Hz.
_WINDOW_SECONDS, _SHORTEST_WINDOW = 7.2, 16
# Offsets are this share of a window's bin apart. The track is expected to move by so many of them
# from one window to the next.
_STEP_BINS, _DRIFT_STEPS = 0.048, 1.8
# No line is taken to be more coherent than this.
_MOST_COHERENT = 0.97
# Under this score in its best windows, a segment is not worth fitting.
_LEAST_SCORE = 2.0
# At first the hum is taken to be on where the score is this share of its high values.
_ON_SHARE = 0.2


def span_of(comb: Comb) -> float:
    return min(_SPAN_SHARE * comb.frequency, _MOST_SPAN, _SPAN_OF_FRAME_RATE * comb.frame_rate)


def search(comb: Comb, values: Complexes, usable: Mask) -> tuple[float, int, Lines, Track] | None:
    """The best path's mean score, in the channel that shows it best; that channel; its track."""
    frames = values.shape[2]
    usual = max(round(_WINDOW_SECONDS * comb.frame_rate**0.5), _SHORTEST_WINDOW)
    window, step = min(usual, frames), usual // 2
    offsets, steering = _steering(comb, usual)
    places = np.arange(0, frames - window + 1, step)[:, None] + np.arange(window)
    energies = bin_energies(values)
    weights = precisions(energies, usable[:, None])
    most = weights.take(places, 2).sum(axis=3) * (weights * energies).take(places, 2).sum(axis=3)
    scaled = (weights * values).take(places, axis=2) * (1 / np.sqrt(most + TINY))[..., None]
    by_channel = [_scores(bin_energies(each @ steering[:, :window]), window) for each in scaled]
    channel = int(np.argmax([scores.max(axis=1).sum() for scores in by_channel]))
    scores = by_channel[channel]
    if scores.max() < _LEAST_SCORE:
        return None
    # Each frame lies in two windows.
    path = _best_path(scores / 2)
    times, centres = np.arange(frames), places.mean(axis=1)
    phase = 2 * np.pi * np.cumsum(np.interp(times, centres, offsets[path])) / comb.frame_rate
    along = np.interp(times[:: pooling(comb)], centres, scores[np.arange(len(path)), path])
    track = Track(phase, along >= _ON_SHARE * quantile(along, 0.9))
    return float(along.mean()), channel, Lines(comb, values[channel], usable[channel]), track


def _scores(coherences: Floats, window: int) -> Floats:
    """(windows, offsets): the sum over the lines of their log-likelihood ratios beyond chance."""
    degrees = window / FRAMES_PER_DEGREE
    by_chance = float(np.exp(-CHANCE_SCORE / degrees))
    unexplained = (1 - coherences).clip(1 - _MOST_COHERENT, by_chance)
    return -degrees * np.log(unexplained.prod(axis=0) / by_chance ** len(coherences))


@lru_cache(maxsize=4)
def _steering(comb: Comb, window: int) -> tuple[Floats, Complexes]:
    """The offsets in Hz, and what turns each back, as (harmonics, window, offsets)."""
    each_way = round(span_of(comb) * window / (_STEP_BINS * comb.frame_rate))
    offsets = np.linspace(-1, 1, 2 * each_way + 1) * span_of(comb)
    phase = np.outer(np.arange(window), offsets).ravel() * (-2 * np.pi / comb.frame_rate)
    return offsets, rotations(comb.orders, phase).reshape(-1, window, len(offsets))


def _best_path(scores: Floats) -> list[int]:
    """Viterbi, for `scores` as (times, offsets). It overwrites them."""
    steps = np.arange(scores.shape[1], dtype=np.float32)
    costs = (steps[:, None] - steps) ** 2 / (2 * _DRIFT_STEPS**2)
    for before, now in pairwise(scores):
        now += (before[:, None] - costs).max(axis=0)
    path = [int(scores[-1].argmax())]
    for total in scores[-2::-1]:
        path.append(int((total - costs[path[-1]]).argmax()))
    return path[::-1]
