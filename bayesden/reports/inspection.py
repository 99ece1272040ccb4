"""What `inspect` found, as text, JSON and a picture."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, BinaryIO

from bayesden.reports.summary import noise_level
from bayesden.reports.traces import Trace
from bayesden.spectral.bins import Spectrum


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


def draw_inspection(
    file: BinaryIO,
    path: str,
    name: str,
    trace: Trace,
    noise: Spectrum,
    bands: Sequence[StandingBand],
) -> None:
    from bayesden.reports import panels
    from bayesden.reports.figure import drawing, label

    views = len(trace.names)
    with drawing(file, path, (11, 2.8 * (views + trace.full_scale))) as figure:
        figure.suptitle(f"{label(name)}: the shaded bands stand above the noise")
        grid = figure.add_gridspec(views + trace.full_scale, 2)
        for view in range(views):
            panels.draw_outline(figure.add_subplot(grid[view, 0]), trace, view, "output")
            axes = figure.add_subplot(grid[view, 1])
            floor = noise.energies.mean(axis=0) if trace.full_scale else noise.energies[view]
            panels.draw_spectra(axes, trace, view, {"noise": (noise.frequencies, floor)})
            for band in bands:
                axes.axvspan(band.low_hz, band.high_hz, color="#2a7f4f", alpha=0.12, linewidth=0)
        if trace.full_scale:
            axes = figure.add_subplot(grid[1, :])
            figure.colorbar(panels.draw_spectrogram(axes, trace, scale=trace), ax=axes, label="dB")
