"""The phase of the mains, which all harmonics and channels share, and when the hum is on."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.repair.hum.amplitudes import (
    FRAMES_PER_DEGREE,
    TINY,
    precisions,
    quiet_weights,
    steady_amplitudes,
    variances,
)
from bayesden.repair.hum.comb import rotations
from bayesden.repair.hum.sums import moving_sum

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
    """A comb's first harmonics, as (channels, harmonics, frames)."""

    values: Complexes
    usable: Mask
    frame_rate: float
    # These hold along any track: |values|², and each frame's precision if there is no hum.
    energies: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Complexes, usable: Mask, frame_rate: float) -> "Lines":
        energies = bin_energies(values)
        return cls(values, usable, frame_rate, energies, precisions(energies, usable))

    def along(self, phase: Floats) -> Complexes:
        """Turned back by the phase, so that hum that follows it stands still."""
        return self.values * rotations(self.values.shape[1], -phase)


class Track(NamedTuple):
    # For each frame: the fundamental's phase, less that of the comb's frequency.
    phase: Floats
    on: Mask

    def offsets(self, frame_rate: float) -> Floats:
        """The fundamental in each frame, in Hz above the comb's frequency."""
        return np.gradient(self.phase) * frame_rate / (2 * np.pi)


def refine(track: Track, lines: Lines) -> Track | None:
    """Fits phase, amplitudes and variances in turn. None if no harmonic stays significant."""
    orders = np.arange(1, lines.values.shape[1] + 1, dtype=np.float32)[:, None]
    (phase, on), usable = track, lines.usable
    weights = lines.weights * on
    for _ in range(2):
        phase = phase + _slip(lines.along(phase), weights)
    still = lines.along(phase)
    weights = quiet_weights(still, usable & on, weights, _DOUBTS[0])
    without = variances(lines.energies, usable)
    for doubt in _DOUBTS:
        amplitudes, _ = steady_amplitudes(still, weights)
        if not amplitudes.any():
            return None
        left, strengths = bin_energies(still - amplitudes), bin_energies(amplitudes)
        with_hum = variances(left, usable)
        on = _on_or_off(lines.energies, left, np.minimum(with_hum, without), usable)
        weights = (usable & on).astype(np.float32) / (with_hum + doubt * strengths)
        leverage = orders * (2 / FRAMES_PER_DEGREE)
        pull = (weights * (still * (leverage * amplitudes.conj())).imag).sum(axis=(0, 1))
        precision = (leverage * orders * strengths).ravel() @ weights.reshape(-1, len(phase))
        before, phase = phase, _smooth_phase(phase * precision + pull, precision)
        is_still = np.mean(precision * (phase - before) ** 2) < _SETTLED
        if is_still and (doubt * strengths[..., 0] < with_hum.min(axis=2)).all():
            break
        still = lines.along(phase)
    return Track(phase, on) if on.any() else None


def _slip(still: Complexes, weights: Floats) -> Floats:
    """The phase that is left, from how fast the lines still turn, which never wraps round."""
    frames, step = still.shape[2], _SLIP_REACH // 2
    if frames <= _SLIP_REACH:
        return np.zeros(frames)
    total = moving_sum(weights * still, _SLIP_REACH)[..., ::step]
    precision = moving_sum(weights, _SLIP_REACH)[..., ::step]
    local = total * (1 / np.sqrt(precision + TINY))
    turns = local[..., 2:] * local[..., :-2].conj()
    orders = np.arange(1, still.shape[1] + 1, dtype=np.float32)[:, None]
    trust = orders * np.maximum(np.abs(turns) / FRAMES_PER_DEGREE - CHANCE_SCORE, 0)
    angles = np.arctan2(turns.imag, turns.real, out=np.zeros_like(trust), where=trust > 0)
    speed = (trust * angles).sum(axis=(0, 1)) / ((trust * orders).sum(axis=(0, 1)) + 1)
    speed = np.interp(np.arange(frames), step * np.arange(1, len(speed) + 1), speed)
    return np.cumsum(speed) / _SLIP_REACH


def _on_or_off(energies: Floats, left: Floats, variance: Floats, usable: Mask) -> Mask:
    """From the lines' energies, and what is `left` of them with the hum taken out."""
    # With heavy tails, a frame that neither state explains counts for little.
    odds = np.log((energies + variance) / (left + variance)).sum(axis=1)
    evidence = (odds * usable[:, 0]).sum(axis=0).clip(-_FRAME_LIMIT, _FRAME_LIMIT)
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


def _smooth_phase(weighted: Floats, precision: Floats) -> Floats:
    """The posterior mean for a frequency that wanders, with the likeliest amount of wandering."""
    design, penalties = _phase_model(len(precision))
    size = len(design)
    scaled = design * np.sqrt(precision, dtype=float)
    gram, projection = scaled @ scaled.T, design @ weighted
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
    return np.linalg.solve(systems[best, :size, :size], projection) @ design


@lru_cache(maxsize=4)
def _phase_model(frames: int) -> tuple[Floats, Floats]:
    """The design's rows, and for each prior the precision of their coefficients."""
    time = (np.arange(frames) + 0.5) / frames
    sines = np.arange(1, 2 + int(_SINES_PER_FRAME * frames))
    design = np.vstack([time**0, time, np.sin(np.pi * sines[:, None] * time)])
    # The offset and the slope are all but free.
    penalties = np.full((len(_PHASE_VARIANCES), len(design)), 1e-6)
    penalties[:, 2:] = sines**5 / _PHASE_VARIANCES[:, None]
    return design, penalties
