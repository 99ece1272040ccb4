"""Writes the man pages from the click commands: python man/generate.py"""

import inspect
from pathlib import Path

import click

from bayesden import __version__
from bayesden.cli.main import COMMANDS, bayesden
from bayesden.cli.options import help_sections

EXIT_STATUS = {
    "0": "Done.",
    "1": "Failed, also where only part of a batch did. No unfinished file is left.",
    "2": "Wrong usage.",
    "141": "The reader of standard output closed it early. Nothing is printed.",
}


def escaped(text: str) -> str:
    """For roff, in ASCII, which every man program reads alike."""
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = "".join(letter if letter.isascii() else rf"\[u{ord(letter):04X}]" for letter in text)
    return rf"\&{text}" if text.startswith(".") else text


def tagged(entries: list[tuple[str, str]]) -> list[str]:
    return [
        line for tag, text in entries for line in (".TP", rf"\fB{escaped(tag)}\fR", escaped(text))
    ]


def page(context: click.Context) -> str:
    command, name = context.command, context.command_path.replace(" ", "-")
    lines = [
        f'.TH {escaped(name.upper())} 1 "" "bayesden {__version__}" "User Commands"',
        ".SH NAME",
        escaped(f"{name} - {command.get_short_help_str(100).rstrip('.')}"),
        ".SH SYNOPSIS",
        f".B {context.command_path}",
        escaped(" ".join(command.collect_usage_pieces(context))),
        ".SH DESCRIPTION",
    ]
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        lines += [".PP", escaped(" ".join(paragraph.split()))]
    if command is bayesden:
        summaries = [(each, bayesden.get_command(context, each).short_help) for each in COMMANDS]
        lines += [".SH COMMANDS", *tagged(summaries)]
    lines.append(".SH OPTIONS")
    for title, records in help_sections(context).items():
        lines += [*([] if title == "Options" else [f".SS {title}"]), *tagged(records)]
    examples = command.epilog.partition("Examples:\n")[2]
    lines += [".SH EXAMPLES", ".nf", *(escaped(line[2:]) for line in examples.splitlines()), ".fi"]
    lines += [".SH EXIT STATUS", *tagged(list(EXIT_STATUS.items()))]
    others = [each for each in ("bayesden", *(f"bayesden-{c}" for c in COMMANDS)) if each != name]
    lines += [".SH SEE ALSO", ", ".join(rf"\fB{escaped(other)}\fR(1)" for other in others)]
    return "\n".join(lines).replace(".SH DESCRIPTION\n.PP", ".SH DESCRIPTION") + "\n"


def contexts() -> list[click.Context]:
    root = click.Context(bayesden, info_name="bayesden", **bayesden.context_settings)
    return [
        root,
        *(click.Context(bayesden.get_command(root, name), root, name) for name in COMMANDS),
    ]


def pages() -> dict[str, str]:
    return {f"{context.command_path.replace(' ', '-')}.1": page(context) for context in contexts()}


if __name__ == "__main__":
    for file, text in pages().items():
        Path(__file__).with_name(file).write_text(text)
