"""The phase of the fundamental, which all harmonics and channels share, and when the hum is on."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.repair.hum.amplitudes import (
    FRAMES_PER_DEGREE,
    TINY,
    Values,
    moving_sum,
    quiet_weights,
    steady_amplitudes,
    variances,
)
from bayesden.repair.hum.comb import Comb, rotations

# Frames a second: often enough to see into the pauses of speech.
_POOLED_RATE = 25
# A line's score over a second or so counts only as far as it is beyond this.
CHANCE_SCORE = 3.0
# How fast a line turns is seen from its means over this many frames each way, that far apart.
_SLIP_REACH = 12
# The phase is a sum of this many sines a frame, under priors of these strengths, in rad².
_SINES_PER_FRAME, _PHASE_VARIANCES = 0.12, np.logspace(-4, 3, 8)
# In each round the model is taken to be off by this share of its energy. Trusting it sooner
# would fit the frames that it already fits ever better, and give up on the rest.
_DOUBTS = (3e-2, 1e-2, 1e-3, 1e-4, 1e-6)
# The rounds end sooner if the doubt is lost in the noise, and the phase moves by less than this
# share of one frame's variance.
_SETTLED = 0.01
# Log-likelihood that switching on or off costs, and the most that one frame can offer.
_SWITCH_COST, _FRAME_LIMIT = 25.0, 6.0


class Lines(NamedTuple):
    """One channel's first harmonics, as (harmonics, frames) of the `comb`."""

    comb: Comb
    values: Complexes
    usable: Mask

    def along(self, phase: Floats) -> Complexes:
        """Turned back by the phase, so that hum that follows it stands still, and then pooled."""
        return pooled(self.values * rotations(self.comb.orders, -phase), pooling(self.comb))


class Track(NamedTuple):
    # For each of the comb's frames: the fundamental's phase, less that of the comb's frequency.
    phase: Floats
    # For each pooled frame.
    on: Mask

    def offsets(self, comb: Comb) -> Floats:
        """The fundamental in each of the comb's frames, in Hz above the comb's frequency."""
        return np.gradient(self.phase) * comb.frame_rate / (2 * np.pi)


def pooling(comb: Comb) -> int:
    """So many of the comb's frames make one: a high tone needs short ones until it is still."""
    return max(1, round(comb.frame_rate / _POOLED_RATE))


def pooled(values: Values, count: int) -> Values:
    if count == 1:
        return values
    shares = moving_sum(np.ones(values.shape[-1], np.float32), count // 2, times=2)[::count]
    return moving_sum(values, count // 2, times=2)[..., ::count] / shares


def refine(track: Track, lines: Lines) -> Track | None:
    """Fits phase, amplitudes and variances in turn. None if no harmonic stays significant."""
    orders, count = np.array(lines.comb.orders, np.float32)[:, None], pooling(lines.comb)
    (phase, on), usable = track, lines.usable[::count]
    still = lines.along(phase)
    energies = bin_energies(still)
    without = variances(energies, usable)
    weights: Floats = (usable & on) / without
    for _ in range(2):
        phase = phase + _slip(still, weights, orders, count)[: len(phase)]
        still = lines.along(phase)
    weights = quiet_weights(still, usable & on, weights, _DOUBTS[0])
    for doubt in _DOUBTS:
        amplitudes, _ = steady_amplitudes(still, weights)
        if not amplitudes.any():
            return None
        left, strengths = bin_energies(still - amplitudes), bin_energies(amplitudes)
        with_hum = variances(left, usable)
        on = _on_or_off(energies, left, np.minimum(with_hum, without), usable)
        weights = (usable & on) / (with_hum + doubt * strengths)
        leverage = orders * (2 / FRAMES_PER_DEGREE)
        pull = (weights * (still * (leverage * amplitudes.conj())).imag).sum(axis=0)
        precision = (leverage * orders * strengths).ravel() @ weights
        before, phase = phase, _smooth_phase(phase, pull, precision, count)
        is_still = np.mean(precision * (phase - before)[::count] ** 2) < _SETTLED
        if is_still and (doubt * strengths[:, 0] < with_hum.min(axis=1)).all():
            break
        still = lines.along(phase)
    return Track(phase, on) if on.any() else None


def _slip(still: Complexes, weights: Floats, orders: Floats, count: int) -> Floats:
    """The phase that is left, from how fast the lines still turn, which never wraps round."""
    frames, step = still.shape[1], _SLIP_REACH // 2
    if frames <= _SLIP_REACH:
        return np.zeros(frames * count)
    total = moving_sum(weights * still, _SLIP_REACH)[:, ::step]
    local = total * (1 / np.sqrt(moving_sum(weights, _SLIP_REACH)[:, ::step] + TINY))
    turns = local[:, 2:] * local[:, :-2].conj()
    trust = orders * np.maximum(np.abs(turns) / FRAMES_PER_DEGREE - CHANCE_SCORE, 0)
    speed = (trust * np.angle(turns)).sum(axis=0) / ((trust * orders).sum(axis=0) + 1)
    speed = np.interp(np.arange(frames * count) / count, step * np.arange(1, len(speed) + 1), speed)
    return np.cumsum(speed) / (_SLIP_REACH * count)


def _on_or_off(energies: Floats, left: Floats, variance: Floats, usable: Mask) -> Mask:
    """From the lines' energies, and what is `left` of them with the hum taken out."""
    # With heavy tails, a frame that neither state explains counts for little.
    odds = np.log((energies + variance) / (left + variance)).sum(axis=0)
    evidence = (odds * usable).clip(-_FRAME_LIMIT, _FRAME_LIMIT)
    totals = np.cumsum(evidence)
    if (np.maximum.accumulate(np.maximum(totals, 0)) - totals).max() < _SWITCH_COST:
        return np.full(len(evidence), totals[-1] > 0)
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


def _smooth_phase(phase: Floats, pull: Floats, precision: Floats, count: int) -> Floats:
    """The posterior mean for a frequency that wanders, with the likeliest amount of wandering."""
    sines, design, penalties = _phase_model(len(phase), count)
    size = len(design)
    scaled = design * np.sqrt(precision, dtype=float)
    gram, projection = scaled @ scaled.T, design @ (pooled(phase, count) * precision + pull)
    # With the projection as a last row, one factor gives both terms of each prior's evidence.
    systems = np.empty((len(penalties), size + 1, size + 1))
    systems[:, :size, :size] = gram
    systems[:, size, :size], systems[:, size, size] = projection, 1e300
    diagonal = np.arange(size)
    # The loading keeps rounding from making a system indefinite where the hum is long off.
    systems[:, diagonal, diagonal] += penalties + 1e-13 * gram.diagonal()
    factors = np.linalg.cholesky(systems)
    spread = np.log(factors[:, diagonal, diagonal] ** 2 / penalties).sum(axis=1)
    best = ((factors[:, size, :size] ** 2).sum(axis=1) - spread).argmax()
    return np.linalg.solve(systems[best, :size, :size], projection) @ sines


@lru_cache(maxsize=4)
def _phase_model(frames: int, count: int) -> tuple[Floats, Floats, Floats]:
    """The design's rows, those pooled, and for each prior the precision of their coefficients."""
    time = (np.arange(frames) + 0.5) / frames
    sines = np.arange(1, 2 + int(_SINES_PER_FRAME * frames / count))
    design = np.vstack([time**0, time, np.sin(np.pi * sines[:, None] * time)])
    # The offset and the slope are all but free.
    penalties = np.full((len(_PHASE_VARIANCES), len(design)), 1e-6)
    penalties[:, 2:] = sines**5 / (_PHASE_VARIANCES[:, None] * count**2)
    return design, pooled(design, count), penalties
