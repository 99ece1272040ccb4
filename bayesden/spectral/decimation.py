"""The low part of a signal at a lower rate, and back again.

Each way is one matrix product, which costs a third of a transform at the full rate.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesden.arrays import Floats
from bayesden.spectral import kaiser

# A smaller factor saves nothing, and with a larger one the transforms are already negligible.
_LEAST_FACTOR, _MOST_FACTOR = 3, 64
# The lower rate is at least this many times the highest frequency, which leaves the filter room.
_RATE_MARGIN = 3.0
# BLAS works on this many columns at a time.
_VECTOR = 8


@dataclass(frozen=True)
class Decimation:
    """Works on runs of `run` low-rate samples, each of which stands for `factor` others."""

    factor: int
    run: int
    # (2·run, factor·run): the filter at each of a run's places, then its overhang into the next.
    shifts: Floats

    @classmethod
    def keeping(
        cls, highest: float, attenuation: float, dtype: np.dtype[Any]
    ) -> "Decimation | None":
        """For frequencies up to `highest` cycles per sample, or None where that saves nothing."""
        factor = int(1 / max(_RATE_MARGIN * highest, 1 / _MOST_FACTOR))
        if factor < _LEAST_FACTOR:
            return None
        taps = kaiser.lobe_bins(attenuation) / (1 / factor - 2 * highest)
        run = _VECTOR * int(np.ceil(taps / factor / _VECTOR))
        span = run * factor
        right = kaiser.right_half(span // 2, attenuation) * np.sinc(
            np.arange(span // 2 + 1) / factor
        )
        kernel = np.concatenate([right[:0:-1], right])
        # Every phase gets the same sum, so that an offset, however large, leaves no image.
        for phase in range(factor):
            kernel[phase::factor] /= factor * kernel[phase::factor].sum()
        shifts = np.zeros((run, 2 * span), dtype)
        for place, row in enumerate(shifts):
            row[place * factor :][: span + 1] = kernel
        return cls(factor, run, np.vstack(np.hsplit(shifts, 2)))

    @property
    def span(self) -> int:
        return self.factor * self.run

    def down(self, samples: Floats) -> Floats:
        """From n + 1 spans to n runs. The first is centred half a span in."""
        halves = samples.reshape(-1, self.span) @ self.shifts.T
        return (halves[:-1, : self.run] + halves[1:, self.run :]).ravel()

    def up(self, samples: Floats, out: Floats) -> None:
        """From n + 1 runs to n spans, over `factor`. Both ways together lose a span at each end."""
        runs = samples.reshape(-1, self.run)
        np.matmul(np.hstack([runs[1:], runs[:-1]]), self.shifts, out=out.reshape(-1, self.span))
