"""The arguments that name a corpus, shared so that both commands split it alike."""

from pathlib import Path

import click

# The kinds of noise that the shipped weights never heard.
HELD_OUT = ("boat", "stream", "train", "clock")


def corpus_options(command):
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    for option in (
        click.option("--hold-out", multiple=True, default=HELD_OUT, help="Part of a noise's name."),
        click.argument("noise", type=folder),
        click.argument("speech", type=folder),
    ):
        command = option(command)
    return command
