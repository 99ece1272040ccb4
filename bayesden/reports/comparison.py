"""Scores of a signal against its clean original."""

import math
from dataclasses import asdict, astuple, dataclass
from typing import Any

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.bins import fast_length
from bayesden.dsp.moments import Moments
from bayesden.dsp.signal import offset_of
from bayesden.reports.text import strict

# A shift counts as a lag only if it lowers the squared error by this many samples' worth,
# which chance does not.
_LAG_EVIDENCE = 30.0


@dataclass(frozen=True)
class Scores:
    """In dB. They are infinite where there is no error, and NaN where there is no signal either."""

    snr_db: float
    si_sdr_db: float
    level_change_db: float

    def __str__(self) -> str:
        snr, si_sdr = _shown(self.snr_db), _shown(self.si_sdr_db)
        return f"SNR {snr}, SI-SDR {si_sdr}, level change {_shown(self.level_change_db, '+')}"


def _shown(decibels: float, sign: str = "") -> str:
    return "undefined" if math.isnan(decibels) else f"{decibels:{sign}.2f} dB"


class Scorer:
    """Sums over pairs of blocks. A table's power is taken `about_mean`: its zero is arbitrary."""

    def __init__(self, channels: int, about_mean: bool) -> None:
        self._about_mean = about_mean
        self._clean, self._other, self._error = (Moments(channels) for _ in range(3))

    def add(self, clean: Block, other: Block) -> None:
        error = other - clean
        if error.size and np.isnan(error.min()):
            missing = np.isnan(error)
            clean, other = np.where(missing, np.nan, clean), np.where(missing, np.nan, other)
        for moments, block in ((self._clean, clean), (self._other, other), (self._error, error)):
            moments.add(block)

    @property
    def has_samples(self) -> bool:
        return bool(self._error.count.any())

    def by_channel(self) -> list[Scores]:
        return [self._scores([channel]) for channel in range(len(self._error.count))]

    def overall(self) -> Scores:
        """Audio's channels are pooled. A table's differ in unit, so their dB are averaged."""
        if not self._about_mean:
            return self._scores(list(range(len(self._error.count))))
        columns = zip(*map(astuple, self.by_channel()), strict=True)
        known = (list(filter(math.isfinite, column)) or column[:1] for column in columns)
        return Scores(*(sum(values) / len(values) for values in known))

    def _scores(self, channels: list[int]) -> Scores:
        def total(values: Floats) -> float:
            return float(values[channels].sum())

        clean, other, error = (total(m.variance) for m in (self._clean, self._other, self._error))
        # SI-SDR parts the error into a change of scale along the clean signal, and the rest.
        along = (other - clean - error) / 2 / clean if clean else 0.0
        si_sdr = _ratio_db((1 + along) ** 2 * clean, max(0.0, error - along**2 * clean))
        if not self._about_mean:
            clean, other = clean + total(self._clean.mean**2), other + total(self._other.mean**2)
        error += total(self._error.mean**2)
        return Scores(_ratio_db(clean, error), si_sdr, _ratio_db(other, clean))


def _ratio_db(above: float, below: float) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(10 * (np.log10(above) - np.log10(below)))


def find_lag(clean: Block, other: Block) -> int:
    """By how many frames `other` comes later: the peak of their cross-correlation."""
    length = fast_length(clean.shape[1] + other.shape[1])
    cross = np.zeros(length // 2 + 1, complex)
    powers = np.zeros(2)
    for rows in zip(clean, other, strict=True):
        first, second = (np.nan_to_num(row - offset_of(row[None])) for row in rows)
        scale = first @ first or 1.0
        cross += np.fft.rfft(first, length).conj() * np.fft.rfft(second, length) / scale
        powers += [first @ first / scale, second @ second / scale]
    if not powers.all():
        return 0
    explained = np.fft.irfft(cross, length) ** 2 / powers.prod()
    best = int(np.argmax(explained))
    frames = min(clean.shape[1], other.shape[1])
    if (explained[best] - explained[0]) * frames <= _LAG_EVIDENCE * max(1 - explained[best], 1e-9):
        return 0
    return best if best < other.shape[1] else best - length


@dataclass(frozen=True)
class Comparison:
    """`scores` take the signals as they are; `aligned` is with the lag removed, if there is one."""

    scores: Scores
    channels: dict[str, Scores]
    lag: int
    rate: float | None
    aligned: Scores | None

    def as_json(self) -> dict[str, Any]:
        document = asdict(self.scores) | {
            "lag_samples": self.lag,
            "lag_s": self.rate and self.lag / self.rate,
            "identical": all(not each.snr_db < math.inf for each in self.channels.values()),
            "aligned": asdict(self.aligned or self.scores),
            "channels": [{"name": name, **asdict(each)} for name, each in self.channels.items()],
        }
        return strict(document)

    def lines(self) -> list[str]:
        seconds = f" ({self.lag / self.rate:.6g} s)" if self.rate and self.lag else ""
        lines = [
            f"SNR: {_shown(self.scores.snr_db)}",
            f"SI-SDR: {_shown(self.scores.si_sdr_db)}",
            f"level change: {_shown(self.scores.level_change_db, '+')}",
            f"lag: {self.lag} samples{seconds}",
        ]
        if self.aligned:
            lines.append(f"with the lag removed: {self.aligned}")
        if len(self.channels) > 1:
            lines += [f"channel {name}: {scores}" for name, scores in self.channels.items()]
        return lines
