"""`bayesden compare`."""

from typing import Any

import click

from bayesden.cli.console import show, show_json, warn
from bayesden.cli.options import FILE, examples, json_option, signal_options
from bayesden.recipe import Recipe


@click.command(
    short_help="Score a signal against its clean original.",
    epilog=examples(
        "bayesden compare sample_data/voice-clean.wav sample_data/voice-noisy.wav",
        "# Score a result without saving it",
        "bayesden denoise sample_data/ecg-noisy.csv --hum 50 -q \\",
        "    | bayesden compare sample_data/ecg-clean.csv - --json",
    ),
)
@click.argument("clean", type=FILE)
@click.argument("other", type=FILE)
@json_option
@signal_options
def compare(clean: str, other: str, as_json: bool, **options: Any) -> None:
    """Print the SNR, SI-SDR, level change and lag of OTHER against CLEAN.

    Both are audio or tables, and one may be - for standard input. A positive lag means that
    OTHER comes later; the scores are then also given with it removed. A table's power is taken
    about its mean.
    """
    from bayesden.jobs.compare import compare_files

    comparison, warnings = compare_files(clean, other, Recipe.of(options))
    if as_json:
        show_json(comparison.as_json())
    else:
        show(comparison.lines())
    warn(warnings)
