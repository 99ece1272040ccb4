"""The `bayesden` command: finds the subcommand, and turns every failure into one line."""

from collections.abc import Sequence
from importlib import import_module

import click

from bayesden import __version__
from bayesden.cli.console import complain
from bayesden.cli.options import examples
from bayesden.errors import BayesdenError, UsageError

# Each is defined in the module of its name.
COMMANDS = ("denoise", "inspect", "compare", "fit")

FAILED, WRONG_USAGE = 1, 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"bayesden.cli.{cmd_name}"), cmd_name)


@click.group(
    "bayesden",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples(
        "# Clean a recording or a sensor table, with no settings",
        "bayesden denoise sample_data/voice-noisy.wav -o voice.wav",
        "bayesden denoise sample_data/ecg-noisy.csv -o ecg.csv --hum auto",
        "# See what a file holds, and what that did",
        "bayesden inspect sample_data/voice-noisy.wav",
        "bayesden compare sample_data/voice-clean.wav voice.wav",
    ),
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def bayesden() -> None:
    """Remove noise from audio and sensor tables by Bayesian (Wiener) shrinkage.

    Only data goes to standard output. Summaries, warnings and errors go to standard error.
    """


def run(arguments: Sequence[str]) -> int:
    """Runs a command line and returns its exit status. Interrupts and closed pipes pass through."""
    try:
        with bayesden.make_context("bayesden", list(arguments)) as context:
            return bayesden.invoke(context) or 0
    except click.exceptions.Exit as finished:
        return finished.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return WRONG_USAGE
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "bayesden"
        complain(f"{' '.join(error.format_message().split())} See '{command} --help'.")
        return WRONG_USAGE
    except BayesdenError as error:
        complain(error)
        return WRONG_USAGE if isinstance(error, UsageError) else FAILED
    except MemoryError:
        complain("out of memory; split the input, or leave out --exact")
        return FAILED
    except BrokenPipeError:
        raise
    except OSError as error:
        complain(f"{error.filename or 'standard output'}: {error.strerror}")
        return FAILED
