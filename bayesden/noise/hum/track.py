"""The phase of the mains, which all harmonics and channels share, and when the hum is on."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.noise.hum.amplitudes import (
    FRAMES_PER_DEGREE,
    TINY,
    Values,
    moving_sum,
    quiet_weights,
    steady_amplitudes,
    variances,
)
from bayesden.noise.hum.comb import rotations
from bayesden.spectral.bins import bin_energies

# The search looks at these offsets from the nominal frequency, in Hz, through windows of about
# 1.4 s. It goes past where hum is accepted, so that a bass note is found for what it is.
_OFFSETS = np.linspace(-1.3, 1.3, 105)
_WINDOW, _WINDOW_STEP = 36, 12
# The frequency is expected to move by this many Hz from one window to the next.
_DRIFT = 0.06
# A line adds to a window's score what it has beyond this; and none is more coherent than this.
_CHANCE_SCORE, _MOST_COHERENT = 3.0, 0.97
# Under this score in its best windows, a stretch is not worth fitting.
_LEAST_SCORE = 2.0
# At first the hum is taken to be on where the score is this share of its high values.
_ON_SHARE = 0.2
# The phase is a sum of this many sines a frame, under priors of these strengths, in rad².
_SINES_PER_FRAME, _PHASE_VARIANCES = 0.12, np.logspace(-4, 3, 8)
# In each round the model is taken to be off by this share of its energy. Trusting it sooner
# would fit the frames that it already fits ever better, and give up on the rest.
_DOUBTS = (3e-2, 1e-2, 1e-3, 1e-4, 1e-6)
# Log-likelihood that switching on or off costs, and the most that one frame can offer.
_SWITCH_COST, _FRAME_LIMIT = 25.0, 6.0


@dataclass(frozen=True)
class Track:
    # For each frame: the fundamental's phase, less that of the comb's frequency.
    phase: Floats
    on: Mask

    def offsets(self, frame_rate: float) -> Floats:
        """The fundamental in each frame, in Hz above the comb's frequency."""
        return np.gradient(self.phase) * frame_rate / (2 * np.pi)


def refine(track: Track, lines: Complexes, usable: Mask) -> Track | None:
    """Fits phase, amplitudes and variances in turn. None if no harmonic stays significant."""
    weights: Floats = usable / variances(lines, usable)
    orders = np.arange(1, lines.shape[1] + 1)
    phase, on = track.phase, track.on
    for _ in range(2):
        phase = phase + _slip(lines * rotations(orders, -phase), weights * on)
    weights = quiet_weights(lines * rotations(orders, -phase), usable & on, _DOUBTS[0])
    for doubt in _DOUBTS:
        still = lines * rotations(orders, -phase)
        amplitudes, _ = steady_amplitudes(still, weights * on)
        if not amplitudes.any():
            return None
        with_hum, without = variances(still - amplitudes, usable), variances(still, usable)
        on = _on_or_off(still, amplitudes, np.minimum(with_hum, without), usable)
        weights = usable / (with_hum + doubt * bin_energies(amplitudes))
        leverage = 2 * orders[:, None] * weights * on / FRAMES_PER_DEGREE
        pull = (leverage * (still * amplitudes.conj()).imag).sum(axis=(0, 1))
        precision = (leverage * orders[:, None] * bin_energies(amplitudes)).sum(axis=(0, 1))
        phase = _smooth_phase(phase * precision + pull, precision)
    return Track(phase, on) if on.any() else None


def search(lines: Complexes, usable: Mask, frame_rate: float) -> tuple[float, Track] | None:
    """The path through time and frequency along which the harmonics are most coherent; its score.

    `lines` is (channels, harmonics from the first, frames).
    """
    weights = usable / variances(lines, usable)
    _, harmonics, frames = lines.shape
    window = min(_WINDOW, frames)

    def windows(values: Values) -> Values:
        return sliding_window_view(values, window, axis=-1)[..., ::_WINDOW_STEP, :]

    scores = np.zeros((1, 1), np.float32)
    for line, weight in zip(lines, weights, strict=True):
        most = windows(weight).sum(axis=2) * windows(weight * bin_energies(line)).sum(axis=2)
        scaled = windows(weight * line) / np.sqrt(most + TINY)[..., None]
        sums = scaled.astype(np.complex64) @ _steering(harmonics, window, frame_rate)
        fit = -np.log1p(-np.minimum(bin_energies(sums), _MOST_COHERENT))
        degrees = window / FRAMES_PER_DEGREE
        scores = scores + np.maximum(degrees * fit - _CHANCE_SCORE, 0).sum(axis=0)
    if scores.max() < _LEAST_SCORE:
        return None

    path = _best_path(
        scores * _WINDOW_STEP / _WINDOW, (_OFFSETS[:, None] - _OFFSETS) ** 2 / (2 * _DRIFT**2)
    )
    centres = np.arange(len(path)) * _WINDOW_STEP + window / 2
    offsets = np.interp(np.arange(frames), centres, _OFFSETS[path])
    along = np.interp(np.arange(frames), centres, scores[np.arange(len(path)), path])
    on = along >= _ON_SHARE * np.quantile(along, 0.9)
    return float(along.mean()), Track(2 * np.pi * np.cumsum(offsets) / frame_rate, on)


@lru_cache(maxsize=4)
def _steering(harmonics: int, window: int, frame_rate: float) -> Complexes:
    cycles = np.arange(1, harmonics + 1)[:, None, None] * np.outer(np.arange(window), _OFFSETS)
    return np.exp(-2j * np.pi * cycles / frame_rate).astype(np.complex64)


def _best_path(scores: Floats, costs: Floats) -> list[int]:
    """Viterbi, for `scores` as (times, states) and `costs` as (to, from)."""
    totals, origins = scores[0], []
    for score in scores[1:]:
        arrivals = totals - costs
        origins.append(arrivals.argmax(axis=1))
        totals = arrivals.max(axis=1) + score
    path = [int(totals.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]


def _slip(still: Complexes, weights: Floats) -> Floats:
    """The phase that is left, from how fast the lines still turn, which never wraps round."""
    reach, lag = _WINDOW // 3, _WINDOW // 6
    if still.shape[2] <= 2 * lag:
        return np.zeros(still.shape[2])
    local = moving_sum(weights * still, reach) / np.sqrt(abs(moving_sum(weights, reach)) + TINY)
    turns = local[..., 2 * lag :] * local[..., : -2 * lag].conj()
    orders = np.arange(1, still.shape[1] + 1)[:, None]
    trust = orders * np.maximum(np.abs(turns) / FRAMES_PER_DEGREE - _CHANCE_SCORE, 0)
    speed = (trust * np.angle(turns)).sum(axis=(0, 1)) / ((trust * orders).sum(axis=(0, 1)) + 1)
    return np.cumsum(np.pad(speed, lag, "edge")) / (2 * lag)


def _on_or_off(still: Complexes, amplitudes: Complexes, variance: Floats, usable: Mask) -> Mask:
    # With heavy tails, a frame that neither state explains counts for little.
    odds = np.log((bin_energies(still) + variance) / (bin_energies(still - amplitudes) + variance))
    evidence = (odds * usable).sum(axis=(0, 1)).clip(-_FRAME_LIMIT, _FRAME_LIMIT)
    if (np.minimum(evidence, 0).sum() > -_SWITCH_COST) and evidence.sum() > 0:
        return np.ones(len(evidence), bool)
    # Viterbi for two states needs only the lead of one over the other.
    leads, lead = [], 0.0
    for gained in evidence.tolist():
        lead = min(max(lead, -_SWITCH_COST), _SWITCH_COST) + gained
        leads.append(lead)
    state, states = lead > 0, []
    for lead in reversed(leads):
        state = lead > 0 if abs(lead) > _SWITCH_COST else state
        states.append(state)
    return np.array(states[::-1])


def _smooth_phase(weighted: Floats, precision: Floats) -> Floats:
    """The posterior mean for a frequency that wanders, with the likeliest amount of wandering."""
    time = (np.arange(len(precision)) + 0.5) / len(precision)
    sines = np.arange(1, 2 + int(_SINES_PER_FRAME * len(time)))
    design = np.vstack([time**0, time, np.sin(np.pi * sines[:, None] * time)])
    # The offset and the slope are all but free.
    spreads = np.ones((len(_PHASE_VARIANCES), len(design))) * 1e3
    spreads[:, 2:] = np.sqrt(_PHASE_VARIANCES[:, None] / sines**5)
    information = (design * precision) @ design.T * spreads[:, None] * spreads[..., None]
    information += np.eye(len(design))
    projections = design @ weighted * spreads
    solutions = np.linalg.solve(information, projections[..., None])[..., 0]
    evidence = (solutions * projections).sum(axis=1) - np.linalg.slogdet(information)[1]
    return (solutions * spreads)[evidence.argmax()] @ design
