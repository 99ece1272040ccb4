"""Hum and whine: Σ_k Re(a_k·exp(i·k·φ(t))), with one drifting phase φ and slow amplitudes a_k.

Given φ this is the Gaussian linear model on a sinusoid basis. It is fitted anew for each step of
the signal, to a segment that has some context on both sides.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np

from bayesden.arrays import Block, Mask
from bayesden.dsp.stages import Piece, Reach
from bayesden.dsp.stream import joined
from bayesden.errors import BayesdenError
from bayesden.repair.hum.comb import Comb, Segment, folded
from bayesden.repair.hum.detection import MAINS, SHORTEST_SECONDS
from bayesden.repair.hum.fit import LEAST_HOPS, Hum, subtract_hum

# The context is as long as hum must last, so that hum is believed even at the very end of a step.
# For a tone with fewer frames a second than this, both grow in proportion.
_STEP_SECONDS, _LEAST_FRAME_RATE = 16.0, 8
# In less time than this a sung vowel passes for hum. A user who names the tone knows better.
_LEAST_SECONDS_UNNAMED = 1.5
# Bounds the memory of a segment: 1.5 Hz at 48 kHz.
_LONGEST_PERIOD = 1 << 15
# A tone that folds to within this share of itself of 0 Hz may drift across it.
_CLEARANCE = 0.02


# For each fundamental that a step was long enough to be searched for: its hum, if any.
Found = dict[float | None, Hum | None]


class Dehum:
    """A stage. Each of its `tones` is in Hz, or None for whichever mains is there.

    Where the whole signal's samples are `missing`, it has stand-ins, which the fit leaves out.
    """

    def __init__(
        self, rate: float, tones: Sequence[float | None], missing: Mask | None = None
    ) -> None:
        self._rate, self._missing = rate, missing
        self._combs = {tone: _combs_for(tone, rate) for tone in tones}
        frame_rates = (comb.frame_rate for combs in self._combs.values() for comb in combs)
        scale = max(1, _LEAST_FRAME_RATE / min(frame_rates, default=_LEAST_FRAME_RATE))
        self.piece_seconds, context = _STEP_SECONDS * scale, SHORTEST_SECONDS * scale
        self.grid, self._context = ceil(self.piece_seconds * self._rate), ceil(context * self._rate)
        self.reach = Reach(2 * self._context / self._rate, self._context / self._rate)

    def process(self, piece: Piece) -> tuple[Block, list[Found]]:
        steps = [self._step(piece, at) for at in range(piece.own.start, piece.own.stop, self.grid)]
        return joined([samples for samples, _ in steps]), [found for _, found in steps]

    def _step(self, piece: Piece, start: int) -> tuple[Block, Found]:
        stop = min(start + self.grid, piece.own.stop)
        # A short last step makes up for it with more of the past.
        first = max(0, min(start - self._context, stop - 2 * self._context))
        samples = piece.samples[:, first : stop + self._context]
        missing = None if self._missing is None else self._missing[:, piece.start + first :]
        found: Found = {}
        # Each tone is sought in what the ones before have left.
        for tone, combs in self._combs.items():
            if samples.shape[1] >= self._least(tone):
                samples, found[tone] = subtract_hum(Segment(samples, missing), combs)
        return samples[:, start - first : stop - first], found

    def _least(self, tone: float | None) -> float:
        """The fewest samples in which it is sought."""
        if not (combs := self._combs[tone]):
            return np.inf
        if tone is None:
            return _LEAST_SECONDS_UNNAMED * self._rate
        return LEAST_HOPS * combs[0].hop * combs[0].pooling

    def notes(self, tallies: list[list[Found]]) -> list[str]:
        steps = [found for tally in tallies for found in tally]
        return [self._note(tone, [s[tone] for s in steps if tone in s]) for tone in self._combs]

    def _note(self, tone: float | None, sought: list[Hum | None]) -> str:
        if hums := [hum for hum in sought if hum]:
            return f"hum: {Hum.overall(hums)}"
        name = f"hum at {tone:g} Hz" if tone else "hum"
        if not self._combs[tone]:
            return (
                f"hum: not sought, as {self._rate:g} Hz is too low a rate; name it, as in --hum 50"
            )
        if not sought:
            return f"{name}: not sought, as that takes {self._least(tone) / self._rate:.3g} s"
        return f"{name}: none found"


def _combs_for(tone: float | None, rate: float) -> list[Comb]:
    if tone is None:
        # What lies where the sampling would have folded it may as well be the signal.
        return [Comb.around(mains, rate) for mains in MAINS if rate > 2 * mains * (1 + _CLEARANCE)]
    if rate > _LONGEST_PERIOD * tone:
        problem = f"at a rate of {rate:g} Hz, --hum is at least {rate / _LONGEST_PERIOD:.2g} Hz"
        raise BayesdenError(f"{problem}, not {tone:g}", "cut such low sound with --band")
    if folded(tone, rate) < max(_CLEARANCE * min(tone, rate), rate / _LONGEST_PERIOD):
        raise BayesdenError(
            f"sampled at {rate:g} Hz, hum at {tone:g} Hz folds onto 0 Hz, where it is a slow drift",
            "check the sample rate, or leave out --hum",
        )
    return [Comb.around(tone, rate)]
