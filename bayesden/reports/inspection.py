"""What `inspect` found, as text and JSON."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from bayesden.repair.faults import Fault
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
class Inspection:
    file: str
    format: str
    sample_rate: float | None
    frames: int
    channels: list[ChannelLevels]
    faults: list[Fault]
    command: str
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        hum = next((fault for fault in self.faults if fault.name == "hum"), None)
        return asdict(self) | {
            "duration_s": self.sample_rate and self.frames / self.sample_rate,
            "hum_hz": hum.tones[0] if hum else None,
            "faults": [
                {"name": fault.name, "description": fault.description, "options": fault.options}
                for fault in self.faults
            ],
        }

    def lines(self, extent: str, full_scale: bool) -> list[str]:
        lines = [f"format: {self.format}, {extent}", *self.notes]
        for channel in self.channels:
            which = f" of {channel.name}" if len(self.channels) > 1 else ""
            peak, rms = (_level(value, full_scale) for value in (channel.peak, channel.rms))
            lines.append(f"levels{which}: peak {peak}, rms {rms}, offset {channel.offset:.6g}")
            lines.append(f"noise floor{which}: {noise_level(channel.noise_variance, full_scale)}")
        return [
            self.file,
            *(f"  {line}" for line in lines),
            "",
            "Faults:" if self.faults else "Faults: none found",
            *(f"  {fault.name}: {fault.description}" for fault in self.faults),
            "",
            "To clean it:",
            f"  {self.command}",
        ]


def _level(amplitude: float, full_scale: bool) -> str:
    return (
        f"{20 * math.log10(amplitude):.1f} dBFS" if full_scale and amplitude else f"{amplitude:.6g}"
    )
