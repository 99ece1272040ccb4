"""Options and help text that several commands share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import click

Command: TypeAlias = Callable[..., Any]
Option: TypeAlias = Callable[[Command], Command]

# Only for shell completion: the jobs check their files, and word the errors.
FILE = click.Path(readable=False, allow_dash=True)

force_option = click.option("-f", "--force", is_flag=True, help="Replace files that exist.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
plot_option = click.option(
    "--plot", type=FILE, metavar="FILE", help="Draw a PNG, SVG or PDF. Needs the extra 'plot'."
)


def together(*options: Option) -> Option:
    """Several options as one decorator, listed in the order given."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


class SectionedCommand(click.Command):
    """Lists its options under the titles that `section` gave them."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, records in help_sections(ctx).items():
            with formatter.section(title):
                formatter.write_dl(records)


def section(title: str, *options: Option) -> Option:
    """Several options under a title in the help."""

    def decorate(command: Any) -> Command:
        earlier = len(getattr(command, "__click_params__", ()))
        for added in together(*options)(command).__dict__["__click_params__"][earlier:]:
            added.section = title
        return command

    return decorate


def help_sections(context: click.Context) -> dict[str, list[tuple[str, str]]]:
    """Each title with its options' help. An option with no title goes under the first."""
    sections: dict[str, list[tuple[str, str]]] = {}
    for option in context.command.get_params(context):
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            title = getattr(option, "section", next(iter(sections), "Options"))
            sections.setdefault(title, []).append(record)
    return sections


def table_options(command: Command) -> Command:
    return together(
        click.option("--delimiter", metavar="CHAR", help="A table's separator, if ambiguous."),
        click.option(
            "--missing",
            multiple=True,
            metavar="VALUE",
            help="A code in a table that stands for no reading, such as 0 or -1. Repeatable.",
        ),
        click.option("--decimal", metavar="MARK", help="A table's decimal mark, if ambiguous."),
        click.option(
            "--encoding",
            metavar="NAME",
            help="A table's encoding, if not UTF-8, UTF-16 or Windows-1252.",
        ),
    )(command)


def column_options(command: Command) -> Command:
    """How a table becomes signals."""
    return together(
        click.option(
            "--columns",
            metavar="A,B",
            help="A table's signal columns, by name or position from 1. "
            "Default: those that are not time, an index or labels.",
        ),
        click.option("--time-column", metavar="C", help="Default: found from the table."),
        click.option(
            "--group-by",
            metavar="A,B",
            help="The labels that tell a long table's sensors apart. Default: found.",
        ),
        click.option(
            "--angle",
            multiple=True,
            metavar="COLUMN[:PERIOD]",
            help="A column that wraps round, at 360 unless PERIOD is given. Repeatable.",
        ),
        click.option(
            "--rate",
            metavar="HZ",
            help="A table's sample rate. Default: found from the table; "
            "failing that, frequencies are cycles per sample.",
        ),
        table_options,
    )(command)


def sound_options(command: Command) -> Command:
    return together(
        click.option(
            "--raw",
            metavar="FORMAT:RATE:CHANNELS",
            help="Read samples that have no header, like s16le:16000:1.",
        ),
        click.option(
            "--track", metavar="N", help="A video's audio track, from 1. Default: all of them."
        ),
    )(command)


signal_options = together(column_options, sound_options)


def examples(*lines: str) -> str:
    """An epilog of commands, and of comments that start with '#', which click will not re-wrap."""
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)
