"""The phase of the fundamental, which all harmonics and channels share, and when the hum is on.

`search` finds a rough path through time and frequency, and `refine` fits the phase along it.
"""

from functools import lru_cache
from itertools import pairwise
from math import copysign
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats, Integers, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.quantiles import quantile
from bayesden.repair.framing import frames_of
from bayesden.repair.hum.amplitudes import (
    FRAMES_PER_DEGREE,
    TINY,
    quiet_weights,
    smoothed,
    steady_amplitudes,
    triangle,
    variances,
)
from bayesden.repair.hum.comb import Comb, Harmonics, phasors

# The search looks this share of the frequency each way, but no more than so many Hz, nor than this
# share of the frame rate.
_SPAN_SHARE, _MOST_SPAN, _SPAN_OF_FRAME_RATE = 0.026, 42, 0.2
# Its windows last this long at one frame a second. A tone drifts in proportion to its frequency,
# so it stays coherent for a time that falls with the root of that: 1.4 s at 50 Hz.
_WINDOW_SECONDS, _SHORTEST_WINDOW = 7.2, 16
# It tries frequencies this share of a window's bin apart, and expects the hum to move by so many
# of them from one window to the next.
_STEP_BINS, _DRIFT_STEPS = 0.072, 1.2
# A harmonic's log-likelihood ratio counts as far as it is beyond chance, and up to this coherence.
_CHANCE_SCORE, _MOST_COHERENT = 3.0, 0.97
# A segment needs this score in some window. At first the hum is taken to be on where the score is
# this share of its high values.
_LEAST_SCORE, _ON_SHARE = 2.0, 0.2
# How fast the harmonics still turn is seen from means this many frames apart.
_SLIP_REACH = 12
# The phase is a sum of this many sines a frame, under priors of these strengths, in rad².
_SINES_PER_FRAME, _PHASE_VARIANCES = 0.12, np.logspace(-4, 3, 8)
# In each round the model is taken to be off by this share of its energy. Trusting it sooner
# would fit the frames that it already fits ever better, and give up on the rest.
_DOUBTS = (3e-2, 3e-3, 1e-4, 1e-6)
# Log-likelihood that switching on or off costs, and the most that one frame can offer.
_SWITCH_COST, _FRAME_LIMIT = 25.0, 6.0


class Track(NamedTuple):
    """For each of the comb's pooled frames. The phase is less that of the comb's frequency."""

    comb: Comb
    phase: Floats
    on: Mask

    @property
    def frame_rate(self) -> float:
        return self.comb.frame_rate / self.comb.pooling

    @property
    def frequencies(self) -> Floats:
        """In Hz, while the hum is on."""
        offsets = np.gradient(self.phase)[self.on] * self.frame_rate / (2 * np.pi)
        return self.comb.frequency + offsets

    def at(self, seconds: Floats) -> tuple[Floats, Mask]:
        """The whole phase, which runs straight on past the ends, and whether the hum is on."""
        places = (seconds - 1 / self.comb.frame_rate) * self.frame_rate
        below = places.astype(int).clip(0, len(self.phase) - 2)
        phase = self.phase[below] + np.diff(self.phase)[below] * (places - below)
        on = self.on.take(np.rint(places).astype(int), mode="clip")
        return phase + 2 * np.pi * self.comb.frequency * seconds, on

    def demodulate(self, comb: Comb, values: Complexes) -> Complexes:
        """Turned back by the phase, so that hum that follows it stands still, and then pooled."""
        values = values * phasors(comb.orders, -self.at(comb.centres(values.shape[-1]))[0])
        if (reach := comb.pooling) == 1:
            return values
        padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], "reflect")
        kernel = (triangle(reach) / (reach + 1)).astype(values.dtype)
        return np.vecdot(kernel, frames_of(padded, len(kernel), reach))


def span_of(comb: Comb) -> float:
    return min(_SPAN_SHARE * comb.frequency, _MOST_SPAN, _SPAN_OF_FRAME_RATE * comb.frame_rate)


def search(harmonics: Harmonics) -> tuple[float, int, Track] | None:
    """The path along which the harmonics are most coherent: its score, best channel and track."""
    comb, values, usable, _ = harmonics
    frames, energies = values.shape[2], bin_energies(values)
    usable = usable.repeat(comb.pooling, axis=2)[..., :frames]
    weights = usable / variances(energies, usable)
    usual = max(round(_WINDOW_SECONDS * comb.frame_rate**0.5), _SHORTEST_WINDOW)
    window, (offsets, steering) = min(usual, frames), _steering(comb, usual)
    places = frames_of(np.arange(frames), window, usual // 2)
    most = weights.take(places, 2).sum(axis=3) * (weights * energies).take(places, 2).sum(axis=3)
    scaled = (weights * values).take(places, axis=2) * (1 / np.sqrt(most + TINY))[..., None]
    by_channel = [_scores(bin_energies(each @ steering[:, :window]), window) for each in scaled]
    channel = int(np.argmax([scores.max(axis=1).sum() for scores in by_channel]))
    if (scores := by_channel[channel]).max() < _LEAST_SCORE:
        return None
    # Each frame lies in two windows.
    path = _best_path(scores / 2)
    offset, score = (
        np.interp(np.arange(0, frames, comb.pooling), places.mean(axis=1), each)
        for each in (offsets[path], scores[np.arange(len(path)), path])
    )
    phase = 2 * np.pi * np.cumsum(offset) * comb.pooling / comb.frame_rate
    return score.mean(), channel, Track(comb, phase, score >= _ON_SHARE * quantile(score, 0.9))


def _scores(coherences: Floats, window: int) -> Floats:
    """(windows, offsets): the sum over the harmonics of their log-likelihood ratios."""
    degrees = window / FRAMES_PER_DEGREE
    by_chance = float(np.exp(-_CHANCE_SCORE / degrees))
    unexplained = (1 - coherences).clip(1 - _MOST_COHERENT, by_chance)
    return -degrees * np.log(unexplained.prod(axis=0) / by_chance ** len(coherences))


@lru_cache(maxsize=4)
def _steering(comb: Comb, window: int) -> tuple[Floats, Complexes]:
    """Offsets from the comb in Hz, and what turns each back, as (harmonics, window, offsets)."""
    each_way = round(span_of(comb) * window / (_STEP_BINS * comb.frame_rate))
    offsets = np.linspace(-1, 1, 2 * each_way + 1) * span_of(comb)
    phase = -2 * np.pi * np.outer(comb.centres(window), comb.frequency + offsets)
    return offsets, phasors(comb.orders, phase.ravel()).reshape(-1, *phase.shape)


def _best_path(scores: Floats) -> Integers:
    """Viterbi's, for `scores` as (windows, offsets). It overwrites them."""
    steps = np.arange(scores.shape[1], dtype=np.float32) / _DRIFT_STEPS
    costs = (steps[:, None] - steps) ** 2 / 2
    for before, now in pairwise(scores):
        now += (before[:, None] - costs).max(axis=0)
    path = [scores[-1].argmax()]
    for total in scores[-2::-1]:
        path.append((total - costs[path[-1]]).argmax())
    return np.array(path[::-1])


def refine(track: Track, values: Complexes, usable: Mask) -> Track | None:
    """Fits phase, amplitudes and variances to one channel. None if no harmonic is significant."""
    comb = track.comb
    orders = np.array(comb.orders, np.float32)[:, None]
    steady = track.demodulate(comb, values)
    energies = bin_energies(steady)
    without = variances(energies, usable)
    slip = _slip(steady, (usable & track.on) / without, orders)
    track = track._replace(phase=track.phase + slip)
    steady = track.demodulate(comb, values)
    weights = quiet_weights(steady, usable & track.on)
    for doubt in _DOUBTS:
        amplitudes, _ = steady_amplitudes(steady, weights)
        if not amplitudes.any():
            return None
        left, strengths = bin_energies(steady - amplitudes), bin_energies(amplitudes)
        with_hum = variances(left, usable)
        # With heavy tails, a frame that neither state explains counts for little.
        variance = np.minimum(with_hum, without)
        on = _is_on(np.log((energies + variance) / (left + variance)).sum(axis=0) * usable)
        weights = (usable & on) / (with_hum + doubt * strengths)
        # A step of Gauss and Newton: the slope and curvature of the log-likelihood in each frame.
        leverage = orders * (2 / FRAMES_PER_DEGREE)
        slope = (weights * (steady * (leverage * amplitudes.conj())).imag).sum(axis=0)
        precision = (leverage * orders * strengths).ravel() @ weights
        phase = _smooth_phase(track.phase * precision + slope, precision, comb.pooling)
        track = Track(comb, phase, on)
        steady = track.demodulate(comb, values)
    return track if track.on.any() else None


def _slip(values: Complexes, weights: Floats, orders: Floats) -> Floats | float:
    """The phase that is left, from how fast the harmonics still turn, which never wraps round."""
    frames, lag = values.shape[1], _SLIP_REACH
    if frames <= lag:
        return 0.0
    box = np.ones(2 * lag + 1)
    local = smoothed(weights * values, box) * (smoothed(weights, box) + TINY) ** -0.5
    turns = local[:, lag:] * local[:, :-lag].conj()
    trust = orders * np.maximum(np.abs(turns) / FRAMES_PER_DEGREE - _CHANCE_SCORE, 0)
    speed = (trust * np.angle(turns)).sum(axis=0) / ((trust * orders).sum(axis=0) + 1)
    return np.cumsum(np.pad(speed, lag // 2, "edge"), dtype=float) / lag


def _is_on(log_odds: Floats) -> Mask:
    """Viterbi's path for two states, which needs only the lead of one over the other."""
    leads, lead = [], 0.0
    for gained in log_odds.clip(-_FRAME_LIMIT, _FRAME_LIMIT).tolist():
        lead = (lead if abs(lead) < _SWITCH_COST else copysign(_SWITCH_COST, lead)) + gained
        leads.append(lead)
    # Each frame takes the state of the next one in which the lead is decisive, or of the last.
    decisive = np.append(np.flatnonzero(np.abs(leads) > _SWITCH_COST), len(leads) - 1)
    return np.array(leads)[decisive[np.searchsorted(decisive, np.arange(len(leads)))]] > 0


def _smooth_phase(weighted: Floats, precision: Floats, pooling: int) -> Floats:
    """The posterior mean for a frequency that wanders, with the likeliest amount of wandering."""
    design, penalties = _phase_model(len(precision), pooling)
    gram, projection = (design * precision) @ design.T, design @ weighted
    # With the projection as a last row, one factor gives both terms of each prior's evidence.
    size = len(design)
    systems, diagonal = np.zeros((len(penalties), size + 1, size + 1)), np.arange(size)
    systems[:, :size, :size], systems[:, size] = gram, np.append(projection, np.finfo(float).max)
    # The loading keeps rounding from making a system indefinite where the hum is long off.
    systems[:, diagonal, diagonal] += penalties + 1e-13 * gram.diagonal()
    factors = np.linalg.cholesky(systems)
    spread = np.log(factors[:, diagonal, diagonal] ** 2 / penalties).sum(axis=1)
    best = ((factors[:, size, :size] ** 2).sum(axis=1) - spread).argmax()
    return np.linalg.solve(systems[best, :size, :size], projection) @ design


@lru_cache(maxsize=4)
def _phase_model(frames: int, pooling: int) -> tuple[Floats, Floats]:
    """The design's rows, and for each prior the precision of their coefficients."""
    time, sines = (np.arange(frames) + 0.5) / frames, np.r_[1 : 2 + int(_SINES_PER_FRAME * frames)]
    design = np.vstack([time**0, time, np.sin(np.pi * np.outer(sines, time))])
    # The offset and the slope are all but free.
    penalties = np.full((len(_PHASE_VARIANCES), len(design)), 1e-6)
    penalties[:, 2:] = sines**5 / (_PHASE_VARIANCES[:, None] * pooling**2)
    return design, penalties
