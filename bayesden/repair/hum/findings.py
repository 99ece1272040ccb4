"""What is told of the hum that was removed."""

from dataclasses import dataclass, field

import numpy as np

from bayesden.dsp.quantiles import quantile
from bayesden.repair.hum.fit import Hum


@dataclass
class HumFindings:
    """What has been removed. It is complete once the stream has been read through."""

    # Why hum could not be looked for.
    obstacle: str = ""
    lowest: float = np.inf
    highest: float = -np.inf
    harmonics: set[int] = field(default_factory=set)
    _frequency_sum: float = 0.0
    _frames: int = 0
    _share_sum: float = 0.0

    @property
    def found(self) -> bool:
        return self._frames > 0

    @property
    def frequency(self) -> float:
        return self._frequency_sum / self._frames if self.found else np.nan

    @property
    def level_db(self) -> float:
        """The hum's power relative to the input's, in the channel where that is highest."""
        return 10 * np.log10(self._share_sum / self._frames) if self.found else -np.inf

    def describe(self) -> str:
        if not self.found:
            return f"not sought, as {self.obstacle}" if self.obstacle else "none found"
        count = len(self.harmonics)
        return (
            f"{self.frequency:.2f} Hz (from {self.lowest:.2f} to {self.highest:.2f}), "
            f"{count} harmonic{'s' * (count != 1)}, {self.level_db:.1f} dB relative to the input"
        )

    def add(self, hum: Hum) -> None:
        # The very ends of a track are extrapolated.
        low, high = (float(quantile(hum.frequencies, share)) for share in (0.02, 0.98))
        self.lowest, self.highest = min(self.lowest, low), max(self.highest, high)
        self.harmonics.update(hum.orders.tolist())
        self._frequency_sum += float(hum.frequencies.sum())
        self._frames += len(hum.frequencies)
        self._share_sum += hum.share * len(hum.frequencies)
