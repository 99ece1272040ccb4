"""The few lines that tell what was done to a signal."""

import math

from bayesden.dsp.signal import Signal
from bayesden.notation import SLOW_HERTZ, spoken_duration
from bayesden.recipe import Recipe
from bayesden.reports.gains import GainReport

# Channels beyond this number are left to the report.
_MOST_LISTED = 12


def describe_signal(signal: Signal, frames: int) -> str:
    rate = signal.stream.rate
    if not signal.timed:
        return f"{frames:,} samples"
    if rate < SLOW_HERTZ:
        return f"{frames:,} samples over {spoken_duration(frames / rate)}"
    return f"{frames / rate:.6g} s at {rate:.7g} Hz"


def describe_prior(recipe: Recipe) -> str:
    files = recipe.side_files
    source = recipe.learned_prior or (
        f"from {files[recipe.prior_source]}" if recipe.prior_source in files else "bands"
    )
    limit = recipe.max_reduction
    return (
        f"prior: {source}"
        + (", exact" if recipe.exact else "")
        + ("" if limit is None or math.isinf(limit) else f", at most {limit:g} dB off")
    )


def describe_levels(report: GainReport, recipe: Recipe, full_scale: bool) -> list[str]:
    """Audio has a `full_scale` to give the noise against; a table has only its own units."""
    lines = []
    levels = zip(report.channels, report.noise_variance, report.snr_db.tolist(), strict=True)
    for name, variance, (before, after) in list(levels)[:_MOST_LISTED]:
        which = f" in {name}" if len(report.channels) > 1 else ""
        lines.append(f"noise{which}: {noise_level(variance, full_scale)}, {_source(recipe)}")
        lines.append(f"estimated SNR{which}: {snr_change(before, after)}")
    if len(report.channels) > _MOST_LISTED:
        lines.append(f"and {len(report.channels) - _MOST_LISTED} more channels, in the report")
    return lines


def noise_level(variance: float, full_scale: bool) -> str:
    if not variance:
        return "none"
    level = f"{10 * math.log10(variance):.1f} dBFS" if full_scale else f"sd {variance**0.5:.4g}"
    return f"{level} (variance {variance:.4g})"


def snr_change(before: float | None, after: float | None) -> str:
    if before is None or after is None or math.isnan(before + after):
        return "undefined, with no signal or no noise"
    return f"{before:.1f} dB before, {after:.1f} dB after"


def _source(recipe: Recipe) -> str:
    if recipe.noise_var is not None:
        return "as given"
    if recipe.noise_region:
        return f"from seconds {', '.join(map(str, recipe.noise_region))}"
    if file := recipe.noise_file or recipe.noise_profile:
        return f"from {file}"
    return "estimated from the input" + ("" if recipe.learned_prior else ", as white noise")
