"""What `inspect` found, as text and JSON."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from bayesden.reports.summary import noise_level


@dataclass(frozen=True)
class ChannelLevels:
    """`rms` is taken about the offset."""

    name: str
    peak: float
    rms: float
    offset: float
    noise_variance: float


@dataclass(frozen=True)
class StandingBand:
    """A band that stands above the noise, and its mean signal energy over the noise's."""

    low_hz: float
    high_hz: float
    snr_db: float


@dataclass(frozen=True)
class Inspection:
    file: str
    format: str
    sample_rate: float | None
    frames: int
    channels: list[ChannelLevels]
    hum_hz: float | None
    hum: str
    bands: list[StandingBand]
    command: str
    band_command: str | None
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        duration = self.sample_rate and self.frames / self.sample_rate
        return asdict(self) | {"duration_s": duration}

    def lines(self, extent: str, full_scale: bool, unit: str) -> list[str]:
        lines = [f"format: {self.format}, {extent}", *self.notes]
        for channel in self.channels:
            which = f" of {channel.name}" if len(self.channels) > 1 else ""
            peak, rms = (_level(value, full_scale) for value in (channel.peak, channel.rms))
            lines.append(f"levels{which}: peak {peak}, rms {rms}, offset {channel.offset:.6g}")
            lines.append(f"noise floor{which}: {noise_level(channel.noise_variance, full_scale)}")
        lines.append(f"hum: {self.hum}")
        lines += [
            f"band: {band.low_hz:g}-{band.high_hz:g} {unit}, {band.snr_db:.0f} dB above the noise"
            for band in self.bands
        ] or ["band: none stands above the noise"]
        lines = [
            self.file,
            *(f"  {line}" for line in lines),
            "",
            "To clean it:",
            f"  {self.command}",
        ]
        if self.band_command:
            lines += ["Or, to keep only those bands:", f"  {self.band_command}"]
        return lines


def _level(amplitude: float, full_scale: bool) -> str:
    return (
        f"{20 * math.log10(amplitude):.1f} dBFS" if full_scale and amplitude else f"{amplitude:.6g}"
    )
