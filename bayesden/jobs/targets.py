"""The files that one job writes, and their formats."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

from bayesden.errors import UsageError
from bayesden.files.formats import format_of
from bayesden.files.outputs import is_regular_target

REPORT_SUFFIX = ".gains.csv"


class Targets(NamedTuple):
    """A format of None is the input's own."""

    output: str
    format: str | None = None
    report: str | None = None
    # The user neither named a report nor declined one.
    report_is_default: bool = False
    residual: str | None = None
    residual_format: str | None = None
    plot: str | None = None
    recipe: str | None = None

    @property
    def paths(self) -> list[str]:
        return list(self._named().values())

    def absolute(self) -> "Targets":
        moved: dict[str, Any] = {
            role: os.path.abspath(path) for role, path in self._named().items()
        }
        return self._replace(**moved)

    def _named(self) -> dict[str, str]:
        roles = ("output", "report", "residual", "plot", "recipe")
        return {role: path for role in roles if (path := getattr(self, role)) is not None}


@dataclass(frozen=True)
class Extras:
    """What the user asked for besides the signal."""

    report: str | None = None
    no_report: bool = False
    residual: str | None = None
    plot: str | None = None
    save_recipe: str | None = None

    def __post_init__(self) -> None:
        if self.report is not None and self.no_report:
            raise UsageError("--report and --no-report contradict each other", "keep one")
        if self.report is not None:
            check_csv_or_json(self.report, "a report")
        if self.plot is not None:
            from bayesden.reports.figure import check_plot

            check_plot(self.plot)

    def beside(self, source: str, output: str, format: str | None) -> Targets:
        is_default = self.report is None and not self.no_report
        default = output + REPORT_SUFFIX if is_default and is_regular_target(output) else None
        return Targets(
            output,
            format,
            default if is_default else self.report,
            is_default,
            self.residual,
            self.residual and (format_by_name(self.residual, source) or format),
            self.plot,
            self.save_recipe,
        )


def format_by_name(path: str, source: str) -> str | None:
    """The format that an output's extension asks for. It may be unknown if it is the input's."""
    extension = os.path.splitext(path)[1].lower()
    format = format_of(path)
    if (
        format
        or not is_regular_target(path)
        or extension in ("", os.path.splitext(source)[1].lower())
    ):
        return format
    raise UsageError(
        f"the extension {extension} is not a format that can be written",
        "use one like .wav, .flac or .csv, or give --format",
        path,
    )


def check_csv_or_json(path: str, what: str) -> None:
    extension = os.path.splitext(path)[1].lower()
    if extension not in ("", ".csv", ".json") and is_regular_target(path):
        raise UsageError(f"{what} is CSV or JSON, not {extension}", "use .csv or .json", path)
