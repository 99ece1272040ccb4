"""Results go to standard output; the summary, warnings, errors and progress to standard error."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import click

_STEPS = 1000
_CLEAR_LINE = "\r\033[K"
# Names and cells are the user's text: they may not break a line or steer the terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def show(lines: Iterable[str]) -> None:
    # As bytes, so that a file name that is not UTF-8 comes out as it is.
    click.echo(os.fsencode("\n".join(line.translate(_CONTROLS) for line in lines)))


def show_json(document: object) -> None:
    import json

    click.echo(json.dumps(document, indent=2, allow_nan=False))


def tell(line: str) -> None:
    start = _CLEAR_LINE if sys.stderr.isatty() else ""
    click.echo(start + line.translate(_CONTROLS), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"bayesden: warning: {warning}")


def complain(problem: object) -> None:
    tell(f"bayesden: error: {problem}")


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[float], None] | None]:
    """On a terminal, a function that takes the share done, and draws it with the time left."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    bar = click.progressbar(length=_STEPS, file=sys.stderr, show_eta=True, width=0)
    try:
        yield lambda share: bar.update(round(share * _STEPS) - bar.pos)
    finally:
        # The bar hides the cursor.
        click.echo(f"{_CLEAR_LINE}\033[?25h", err=True, nl=False)
