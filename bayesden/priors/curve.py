"""σ_k² as a curve through given points: from a table, or measured on a clean example."""

from dataclasses import dataclass

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.bins import Spectrum
from bayesden.errors import BayesdenError
from bayesden.priors.bands import TRANSITION_SHARE, WIDEST_TRANSITION_HZ

# A long signal's report has points far closer than any curve needs, and each halving of the
# transition doubles the filter. As a share of the rate, this is 0.7 Hz at 48 kHz.
_FINEST_TRANSITION = 2.0**-16
# The ends of the curve are inclusive, though k·rate/N and the table's text are both rounded.
_ON_END = 1e-9


@dataclass(frozen=True)
class CurvePrior:
    """Linear between the points of `curve`, and 0 outside them."""

    curve: Spectrum
    rate: float
    # A measured curve is already blurred over its points' spacing; a written one is meant as it is.
    is_measured: bool

    def __post_init__(self) -> None:
        lowest = self.curve.frequencies[0]
        if lowest > self.rate / 2:
            raise BayesdenError(
                f"the prior starts at {lowest:g} Hz, above the Nyquist frequency {self.rate / 2:g}",
                "give a prior for this rate",
            )

    @property
    def edges(self) -> list[float]:
        return [end for end in self.curve.frequencies[[0, -1]].tolist() if 0 < end < self.rate / 2]

    @property
    def holds_zero(self) -> bool:
        return bool(self.curve.frequencies[0] == 0 and self.curve.energies[:, :2].any())

    @property
    def transition(self) -> float:
        points = self.curve.frequencies
        changes = np.diff(self.curve.energies, axis=1).any(axis=0)
        spans = [*np.diff(points)[changes], *self.edges, points[-1] - points[0]]
        share = 1 if self.is_measured else TRANSITION_SHARE
        wanted = min(WIDEST_TRANSITION_HZ, share * min(*spans, self.rate / 2))
        return max(wanted, _FINEST_TRANSITION * self.rate)

    def signal(self, frequencies: Floats, noise: Floats) -> Floats:
        lowest, highest = self.curve.frequencies[[0, -1]] * [1 - _ON_END, 1 + _ON_END]
        return self.curve.at(frequencies) * ((lowest <= frequencies) & (frequencies <= highest))
