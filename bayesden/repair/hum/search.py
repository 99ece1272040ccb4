"""A first track: the path through time and frequency along which harmonics are most coherent."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from bayesden.arrays import Complexes, Floats
from bayesden.dsp.quantiles import quantile
from bayesden.repair.hum.amplitudes import FRAMES_PER_DEGREE, TINY
from bayesden.repair.hum.comb import rotations
from bayesden.repair.hum.track import CHANCE_SCORE, Lines, Track

# The search looks at these offsets from the nominal frequency, in Hz, through windows of about
# 1.4 s. It goes past where hum is accepted, so that a bass note is found for what it is.
_OFFSETS = np.linspace(-1.3, 1.3, 79)
_WINDOW, _WINDOW_STEP = 36, 18
# The frequency is expected to move by this many Hz from one window to the next.
_DRIFT = 0.06
_COSTS = ((_OFFSETS[:, None] - _OFFSETS) ** 2 / (2 * _DRIFT**2)).astype(np.float32)
# No line is taken to be more coherent than this.
_MOST_COHERENT = 0.97
# Under this score in its best windows, a stretch is not worth fitting.
_LEAST_SCORE = 2.0
# At first the hum is taken to be on where the score is this share of its high values.
_ON_SHARE = 0.2


def search(lines: Lines) -> tuple[float, Track] | None:
    """The best path's mean score, and its track."""
    frames = lines.values.shape[2]
    window = min(_WINDOW, frames)
    scores = _scores(lines, window)
    if scores.max() < _LEAST_SCORE:
        return None
    path = _best_path(scores * (_WINDOW_STEP / _WINDOW))
    centres = np.arange(len(path)) * _WINDOW_STEP + window / 2
    offsets = np.interp(np.arange(frames), centres, _OFFSETS[path])
    along = np.interp(np.arange(frames), centres, scores[np.arange(len(path)), path])
    on = along >= _ON_SHARE * quantile(along, 0.9)
    return float(along.mean()), Track(2 * np.pi * np.cumsum(offsets) / lines.frame_rate, on)


def _scores(lines: Lines, window: int) -> Floats:
    """(windows, offsets): the sum over the lines of their log-likelihood ratios beyond chance."""
    _, harmonics, frames = lines.values.shape
    weights, degrees = lines.weights, window / FRAMES_PER_DEGREE
    places = np.arange(0, frames - window + 1, _WINDOW_STEP)[:, None] + np.arange(window)
    boxes = np.zeros((frames, len(places)), np.float32)
    boxes[places, np.arange(len(places))[:, None]] = 1
    most = (weights @ boxes) * (weights * lines.energies @ boxes)
    scaled = (weights * lines.values).take(places, axis=2) * (1 / np.sqrt(most + TINY))[..., None]
    by_chance = float(np.exp(-CHANCE_SCORE / degrees))
    scores = np.zeros((len(places), len(_OFFSETS)), np.float32)
    for channel in scaled:
        parts = channel.view(np.float32) @ _steering(harmonics, window, lines.frame_rate)
        np.square(parts, out=parts)
        unexplained = 1 - parts[0]
        unexplained -= parts[1]
        unexplained.clip(1 - _MOST_COHERENT, by_chance, out=unexplained)
        scores -= np.log(unexplained.prod(axis=0) / by_chance**harmonics)
    return degrees * scores


@lru_cache(maxsize=4)
def _steering(harmonics: int, window: int, frame_rate: float) -> Floats:
    """(2, harmonics, 2·window, offsets): takes a window's numbers to its sums' two parts."""
    phase = np.outer(np.arange(window), _OFFSETS).ravel() * (2 * np.pi / frame_rate)
    turns: Complexes = rotations(harmonics, phase).reshape(harmonics, window, -1)
    parts = [
        np.stack(pair, axis=2) for pair in ((turns.real, turns.imag), (-turns.imag, turns.real))
    ]
    return np.stack(parts).reshape(2, harmonics, 2 * window, -1)


def _best_path(scores: Floats) -> list[int]:
    """Viterbi, for `scores` as (times, offsets)."""
    totals = scores.copy()
    for before, now in pairwise(totals):
        now += (before[:, None] - _COSTS).max(axis=0)
    path = [int(totals[-1].argmax())]
    for total in totals[-2::-1]:
        path.append(int((total - _COSTS[path[-1]]).argmax()))
    return path[::-1]
