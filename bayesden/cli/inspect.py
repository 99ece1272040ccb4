"""`bayesden inspect`."""

from typing import Any

import click

from bayesden.cli.console import show, show_json, tell, warn
from bayesden.cli.options import (
    FILE,
    examples,
    force_option,
    json_option,
    plot_option,
    quiet_option,
    signal_options,
)
from bayesden.recipe import Recipe


@click.command(
    short_help="Show a signal's levels, noise and faults.",
    epilog=examples(
        "bayesden inspect sample_data/ecg-noisy.csv",
        "bayesden inspect sample_data/voice-noisy.wav --json --plot voice.png",
        "# Keep the noise of the first 0.4 s, for other recordings",
        "bayesden inspect sample_data/voice-noisy.wav --noise-region 0-0.4 \\",
        "    --save-profile room.json",
    ),
)
@click.argument("source", type=FILE, default="-", metavar="[INPUT]")
@click.option(
    "--noise-region",
    multiple=True,
    metavar="START-END",
    help="Seconds that hold only noise; 0- if all do. Repeatable. Default: estimate the noise.",
)
@click.option(
    "--save-profile", type=FILE, metavar="FILE", help="Save the noise, for --noise-profile."
)
@json_option
@plot_option
@signal_options
@force_option
@quiet_option
def inspect(
    source: str,
    save_profile: str | None,
    as_json: bool,
    plot: str | None,
    force: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Describe audio or a table, and suggest a command that cleans it.

    Prints the format, the levels, the noise floor, and any clicks, clipping, rumble, hum, whine,
    spikes or gaps. With no INPUT, or -, standard input is read.
    """
    from bayesden.jobs.inspect import inspect_file

    found = inspect_file(source, Recipe.of(options), plot, save_profile, force)
    if save_profile != "-":
        if as_json:
            show_json(found.inspection.as_json())
        else:
            show(found.lines)
    if save_profile and not options["noise_region"] and not quiet:
        tell("the profile is the estimated floor; if the input is all noise, add --noise-region 0-")
    warn(found.warnings)
