"""The low part of a signal at a lower rate, and back again.

Each way is one matrix product, which costs a third of a transform at the full rate.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp import kaiser

# A smaller factor saves nothing, and with a larger one the transforms are already negligible.
_LEAST_FACTOR, _MOST_FACTOR = 3, 64
# The lower rate is at least this many times the highest frequency, which leaves the filter room.
_RATE_MARGIN = 3.0
# Low-rate samples that the filter spans. Longer ones cost more, and shorter ones droop too much.
RUN = 16
# Only frequencies that are not kept droop further.
_DEEPEST_DROOP = 0.4


class Decimation(NamedTuple):
    """Works on runs of low-rate samples, each of which stands for `factor` others.

    Its filter shuts out whatever would fold onto the frequencies that are kept, but droops a
    little over them. `droop` is there to make up for that.
    """

    factor: int
    # (2·RUN, span): the filter at each of a run's places, then its overhang into the next span.
    shifts: Floats

    @classmethod
    @lru_cache(4)
    def keeping(
        cls, highest: float, attenuation: float, dtype: np.dtype[Any]
    ) -> "Decimation | None":
        """For frequencies up to `highest` cycles per sample, or None where that saves nothing."""
        factor = int(1 / max(_RATE_MARGIN * highest, 1 / _MOST_FACTOR))
        if factor < _LEAST_FACTOR:
            return None
        span = RUN * factor
        cutoff = 1 / factor - highest - kaiser.lobe_bins(attenuation) / span / 2
        sinc = np.sinc(2 * cutoff * np.arange(span // 2 + 1))
        right = kaiser.right_half(span // 2, attenuation) * sinc
        kernel = np.concatenate([right[:0:-1], right])
        # Every phase gets the same sum, so that an offset, however large, leaves no image.
        phases = np.arange(span + 1) % factor
        kernel /= factor * np.bincount(phases, kernel)[phases]
        shifts = np.zeros((RUN, 2 * span), dtype)
        for place, row in enumerate(shifts):
            row[place * factor :][: span + 1] = kernel
        return cls(factor, np.vstack(np.hsplit(shifts, 2)))

    @property
    def span(self) -> int:
        return self.factor * RUN

    def droop(self, length: int) -> Floats:
        """The gain of going down and up again, in the bins of a low-rate transform of `length`."""
        kernel = np.append(self.shifts[0], self.shifts[RUN, 0])
        gain = np.abs(np.fft.rfft(kernel, length * self.factor)[: length // 2 + 1])
        return np.maximum(gain, _DEEPEST_DROOP) ** 2 / self.factor

    def down(self, samples: Floats) -> Floats:
        """Each channel from n + 1 spans to n runs. The first is centred half a span in."""
        halves = samples.reshape(len(samples), -1, self.span) @ self.shifts.T
        return (halves[:, :-1, :RUN] + halves[:, 1:, RUN:]).reshape(len(samples), -1)

    def up(self, samples: Floats, out: Floats) -> None:
        """From n + 1 runs to n spans. Both ways together lose a span at each end."""
        runs = samples.reshape(len(out), -1, RUN)
        pairs = np.concatenate([runs[:, 1:], runs[:, :-1]], axis=2)
        np.matmul(pairs, self.shifts, out=out.reshape(len(out), -1, self.span))
