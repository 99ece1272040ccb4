"""`bayesden denoise`: its options, and the choice between one signal and a batch."""

import os
import shlex
from typing import Any

import click

from bayesden.cli.console import show, warn
from bayesden.cli.options import (
    FILE,
    Option,
    SectionedCommand,
    column_options,
    examples,
    force_option,
    plot_option,
    quiet_option,
    section,
    sound_options,
    together,
)
from bayesden.errors import UsageError
from bayesden.files.formats import FORMATS, SAMPLE_FORMATS
from bayesden.recipe import CHANNEL_MODES, KINDS, PRIORS, Recipe


def _choice(name: str, choices: tuple[str, ...], help: str, metavar: str | None = None) -> Option:
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(name, type=kind, help=help, metavar=metavar)


def _file(name: str, help: str, *more_names: str) -> Option:
    return click.option(name, *more_names, type=FILE, metavar="FILE", help=help)


def _switch(name: str, help: str) -> Option:
    """It has no default here, so that a flag can be told from its absence and beat a recipe."""
    return click.option(f"--{name}/--no-{name}", default=None, help=help)


_common_options = section(
    "Common options",
    _file("-o", "The clean signal. Default: standard output.", "--output"),
    click.option(
        "--out-dir",
        type=click.Path(readable=False),
        metavar="DIR",
        help="Clean several files or folders into DIR, keeping names and subfolders.",
    ),
    _choice(
        "--prior",
        PRIORS,
        "What to keep. adaptive, the default, keeps voices, music and other wanted sound; speech "
        "keeps only voices; stationary has one gain a bin. The first two go with --band.",
    ),
    click.option(
        "--band",
        multiple=True,
        metavar="LO-HI[:ENERGY]",
        help="A band that holds signal, in Hz: 300-3.4k, or 8k- up to Nyquist. ENERGY is the "
        "energy per bin (:0.01) or its ratio to the noise (:20dB); left out, it is learned. "
        "Slow data takes periods too: 2d-30d. Repeatable.",
    ),
    click.option(
        "--max-reduction",
        metavar="DB",
        help="Cut no bin by more than this. 0 changes nothing, and inf sets no limit.",
    ),
    force_option,
    quiet_option,
)

_repair_options = section(
    "Repairs",
    click.option(
        "--hum",
        multiple=True,
        metavar="HZ",
        help="Remove a hum or whine and its harmonics: 50, 60, 400, or auto for the mains. "
        "Repeatable.",
    ),
    _switch("declick", "Mend clicks and crackle in audio."),
    _switch("declip", "Restore clipped peaks."),
    _switch("despike", "Replace outliers in a series."),
    _switch("fill-gaps", "Give empty and missing cells their most likely value."),
)

_noise_options = section(
    "If you know the noise",
    click.option(
        "--noise-region",
        multiple=True,
        metavar="START-END",
        help="Seconds of each input that hold only noise. Repeatable.",
    ),
    _file("--noise-file", "A recording of the noise alone."),
    _file("--noise-profile", "A profile saved by 'bayesden inspect --save-profile'."),
    click.option("--noise-var", metavar="V", help="White noise of this variance; audio is ±1."),
)

_prior_options = section(
    "If you know the signal",
    _file("--reference", "Energies from a clean example."),
    _file("--prior-file", "Energies from the columns frequency_hz and signal_energy."),
    click.option(
        "--signal-power", metavar="P", help="Scale the bands so that the mean square is P."
    ),
    click.option(
        "--mean",
        metavar="VALUE",
        help="The prior mean. Default: the signal's own offset, unless the bands leave out 0 Hz.",
    ),
    _switch("exact", "One circular DFT of the whole signal, in place of a stream."),
    _choice("--kind", KINDS, "Default: found from the rate and the content."),
)

_audio_options = section(
    "Audio and video",
    _switch("live", "Answer within 64 ms, for a microphone."),
    sound_options,
    _choice("--channels", CHANNEL_MODES, "Default: they share a gain where they share a sound."),
    _choice(
        "--sample-format",
        SAMPLE_FORMATS,
        f"Default: the input's. One of {', '.join(SAMPLE_FORMATS)}.",
        "NAME",
    ),
    click.option(
        "--bitrate", metavar="KBPS", help="Of a lossy output, like 192k. Default: the input's."
    ),
)

_table_options = section(
    "Tables",
    _switch("uncertainty", "Add NAME_sd columns: the posterior standard deviation."),
    column_options,
)

_output_options = section(
    "Outputs and recipes",
    _choice(
        "--format",
        FORMATS,
        "Such as wav, flac, mp3, m4a, raw or csv. Default: by extension.",
        "NAME",
    ),
    _file("--residual", "Also write what was removed."),
    plot_option,
    _file("--report", "The whole gain report, .csv or .json. Default: OUTPUT.gains.csv."),
    click.option("--no-report", is_flag=True, help="Write no gain report."),
    _file("--recipe", "Take settings from a TOML recipe. Flags beat it."),
    _file("--save-recipe", "Save every setting, with the files' hashes."),
)

_batch_options = section(
    "Batches",
    click.option(
        "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Cores to use. Default: all."
    ),
    click.option("--skip-existing", is_flag=True, help="Leave out inputs whose output exists."),
    click.option("--dry-run", is_flag=True, help="List what would be written, and write nothing."),
    _file("--summary", "A row for each input, .csv or .json."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster (extra 'cluster')."),
)

# Inputs that an error repeats in the command that it suggests.
_MOST_SHOWN = 3
_EXTRAS = ("report", "no_report", "residual", "plot", "save_recipe")
_PLACES = ("output", "out_dir", "summary", "skip_existing", "force")


@click.command(
    cls=SectionedCommand,
    short_help="Clean one signal, or many.",
    epilog=examples(
        "# No settings: learn the signal and the noise",
        "bayesden denoise sample_data/voice-noisy.wav -o voice.wav",
        "# The telephone band, with the noise taken from the first 0.4 s",
        "bayesden denoise sample_data/voice-noisy.wav -o band.wav --band 300-3400 "
        "--noise-region 0-0.4",
        "# The textbook estimator, with given energies",
        "bayesden denoise sample_data/vibration-noisy.csv -o vibration.csv --band 20-60:2 "
        "--noise-var 0.25 --exact --mean 0",
        "# In a pipe",
        "cat sample_data/voice-noisy.wav | bayesden denoise --prior speech > speech.wav",
        "# Many files",
        "bayesden denoise sample_data/*-noisy.* --out-dir cleaned --summary summary.csv",
    ),
)
@click.argument("inputs", nargs=-1, type=FILE, metavar="[INPUT]...")
@together(_common_options, _repair_options, _noise_options, _prior_options)
@together(_audio_options, _table_options, _output_options, _batch_options)
def denoise(
    inputs: tuple[str, ...],
    recipe: str | None,
    jobs: int | None,
    scheduler: str | None,
    dry_run: bool,
    quiet: bool,
    **options: Any,
) -> int:
    """Remove noise from audio or a table, and report the gain of each frequency bin.

    Each bin is scaled by signal energy / (signal energy + noise energy). The options say where
    the two come from; with none, both are learned from the input. With no INPUT, or -, standard
    input is read.
    """
    from bayesden.jobs.cores import usable_cores
    from bayesden.jobs.plan import Request, plan
    from bayesden.jobs.targets import Extras

    extras = Extras(**{name: options.pop(name) for name in _EXTRAS})
    places = {name: options.pop(name) for name in _PLACES}
    _check_inputs(inputs, places["output"], places["out_dir"])
    if scheduler is not None and places["out_dir"] is None:
        raise UsageError("--scheduler runs batches", "give --out-dir")
    settings = _settings(recipe, options, saving=extras.save_recipe is not None)
    also_read = [*settings.side_files.values(), *([] if recipe is None else [recipe])]
    if [*(inputs or "-"), *also_read].count("-") > 1:
        raise UsageError("standard input can be read only once", "name a file for one of them")

    request = Request(inputs or ("-",), settings, extras, also_read, **places)
    planned = plan(request)
    if dry_run:
        show(
            f"{item.input} -> {item.targets.output}" + " (exists, skipped)" * item.skipped
            for item in planned.items
        )
        return 0

    from bayesden.cli.running import carry_out

    return carry_out(request, planned, jobs or usable_cores(), scheduler, quiet)


def _settings(path: str | None, flags: dict[str, Any], saving: bool) -> Recipe:
    if path is None and not saving:
        return Recipe.of(flags)

    from bayesden.files.recipes import check_saveable, read_recipe

    saved = None if path is None else read_recipe(path)
    settings = saved.recipe.overridden_by(flags) if saved else Recipe.of(flags)
    if saved:
        warn(saved.changes(settings))
    if saving:
        check_saveable(settings)
    return settings


def _check_inputs(inputs: tuple[str, ...], output: str | None, out_dir: str | None) -> None:
    if out_dir is not None:
        if output is not None:
            raise UsageError("-o and --out-dir both say where to write", "keep one")
        if not inputs or not out_dir:
            raise UsageError("--out-dir needs a name, and files or folders to clean")
    elif len(inputs) > 1 or any(map(_is_folder, (*inputs, output or ""))):
        raise _misplaced(inputs, output)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) or path.endswith(os.sep)


def _misplaced(inputs: tuple[str, ...], output: str | None) -> UsageError:
    """With the command that was most likely meant."""
    if output is None and len(inputs) == 2 and not any(map(_is_folder, inputs)):
        problem, words = "an output's name needs -o", [inputs[0], "-o", inputs[1]]
        if os.path.exists(inputs[1]):
            problem = "there are 2 inputs: give --out-dir DIR to clean both; " + problem
        return UsageError(problem, f"run: bayesden denoise {shlex.join(words)}")
    if output is None and len(inputs) == 2 and not os.path.isfile(inputs[-1]):
        inputs, output = inputs[:1], inputs[-1]
    folders = [path for path in (*inputs, output or "") if _is_folder(path)]
    problem = f"{folders[0]} is a folder" if folders else f"there are {len(inputs)} inputs"
    named = shlex.join(inputs[:_MOST_SHOWN] or ["INPUT"]) + " ..." * (len(inputs) > _MOST_SHOWN)
    folder = (
        output
        if output and (os.path.isdir(output) or not os.path.splitext(output)[1])
        else "cleaned"
    )
    return UsageError(problem, f"run: bayesden denoise {named} --out-dir {shlex.quote(folder)}")
