"""One regression, from a table on disk to its reports."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError, UsageError, flag
from bayesden.files.inputs import read_text_input
from bayesden.files.outputs import Outputs, check_outputs
from bayesden.files.table.plain import write_columns
from bayesden.files.table.reader import Table, read_table
from bayesden.regression.fitting import fit_with
from bayesden.regression.model import ROW_NUMBER
from bayesden.regression.result import Fit
from bayesden.regression.settings import Settings
from bayesden.reports.figure import check_plot
from bayesden.reports.fit import fit_json, fit_text, value_columns
from bayesden.reports.fit_plot import plot_fit

Column = tuple[str, Floats]


@dataclass(frozen=True)
class FitJob:
    table: str
    y: str
    x: Sequence[str]
    settings: Settings  # with a file's path for each covariance
    predict: str | None = None
    output: str | None = None
    plot: str | None = None
    as_json: bool = False
    force: bool = False
    table_format: Mapping[str, Any] = field(default_factory=dict)

    @property
    def matrices(self) -> dict[str, str]:
        paths = {name: getattr(self.settings, name) for name in ("prior_cov", "noise_cov")}
        return {name: path for name, path in paths.items() if path is not None}

    @property
    def values_path(self) -> str | None:
        """Predictions with no file of their own join the JSON, or take standard output."""
        homeless = self.output is None and self.predict is not None and not self.as_json
        return "-" if homeless else self.output


class FitOutcome(NamedTuple):
    report: str
    report_is_data: bool  # False if the fitted values have taken standard output
    warnings: list[str]


def run_fit(job: FitJob) -> FitOutcome:
    _check_paths(job)
    table = _read(job.table, job.table_format)
    response_index = table.find(job.y)
    response = table.names[response_index], table.numbers(response_index)
    indices = _regressor_indices(table, response_index, job)
    regressors = [(table.names[index], table.numbers(index)) for index in indices]
    if not regressors and job.settings.kind != "constant":
        regressors = [(ROW_NUMBER, np.arange(float(table.row_count)))]
    matrices: dict[str, Any] = {name: _read_matrix(path) for name, path in job.matrices.items()}
    names = [name for name, _ in regressors]
    with _naming(table.name, job.matrices):
        design = _design(regressors, table.row_count) if indices else None
        fit = fit_with(replace(job.settings, **matrices), design, response[1], names)

    warnings = [f"{table.name}: {warning}" for warning in fit.warnings]
    values = new_rows = None
    if job.predict is not None:
        new_rows, values = _predict(fit, _read(job.predict, job.table_format), names, warnings)
    elif job.output is not None:
        values = value_columns([*regressors, response], fit.predict(), response[1])
    if job.as_json:
        report = fit_json(fit, response[0], values if job.output is None else None)
    else:
        report = fit_text(fit, response[0])
    with Outputs(job.force) as outputs:
        if job.plot is not None:
            plot_fit(outputs.open(job.plot), job.plot, fit, response, regressors, new_rows)
        if job.values_path is not None and values is not None:
            write_columns(outputs.open(job.values_path), values)
    return FitOutcome(report, job.values_path not in ("-", "/dev/stdout"), warnings)


def _check_paths(job: FitJob) -> None:
    inputs = [path for path in (job.table, job.predict, *job.matrices.values()) if path is not None]
    if inputs.count("-") > 1:
        raise UsageError("standard input is named for two inputs", "give one of them as a file")
    if job.as_json and job.output in ("-", "/dev/stdout"):
        raise UsageError("--json and -o both need standard output", "give -o a file")
    if job.plot is not None:
        check_plot(job.plot)
    check_outputs([path for path in (job.output, job.plot) if path is not None], inputs, job.force)


def _read(path: str, table_format: Mapping[str, Any]) -> Table:
    data, name = read_text_input(path, "is not a text table", "save it as CSV")
    return read_table(data, name, **table_format)


def _read_matrix(path: str) -> Floats:
    table = _read(path, {})
    return np.column_stack([table.numbers(index) for index in range(len(table.names))])


def _regressor_indices(table: Table, response: int, job: FitJob) -> list[int]:
    """None stands for the row's number, or for no regressor at all in the constant basis."""
    kind = job.settings.kind
    if job.x and kind in ("constant", "identity"):
        raise UsageError(f"--basis {kind} takes no --x", "leave out one of the two")
    indices = [table.find(column) for column in job.x]
    if response in indices:
        problem = f"the column {table.names[response]} is both --y and --x"
        raise UsageError(problem, "leave it out of --x", table.name)
    if indices or kind not in ("linear", "poly"):
        return indices
    others = [index for index in table.numeric_columns() if index != response]
    if kind == "linear" and not others:
        remedy = "use --basis constant for a level, or poly:1 for a trend over the rows"
        raise BayesdenError("has no other numeric column to fit against", remedy, table.name)
    if kind == "poly" and len(others) > 1:
        listed = ", ".join(table.names[index] for index in others)
        problem = f"the polynomial could be in any of {listed}"
        raise UsageError(problem, "choose with --x", table.name)
    return others


def _design(columns: list[Column], rows: int) -> Floats:
    return np.column_stack([values for _, values in columns]) if columns else np.empty((rows, 0))


def _predict(
    fit: Fit, table: Table, names: list[str], warnings: list[str]
) -> tuple[Floats, dict[str, Floats]]:
    """A table with no header has no names to match, so its one column serves one regressor."""
    bare = len(names) == len(table.names) == 1 and not table.header.labels[0]
    columns = [(name, table.numbers(0 if bare else table.find(name))) for name in names]
    x = _design(columns, table.row_count)
    with _naming(table.name, {}):
        prediction = fit.predict(x)
    if missing := int(np.isnan(x).any(axis=1).sum()):
        warnings.append(f"{table.name}: no prediction in {missing:,} rows with missing values")
    if fit.noise_variance is None and np.isnan(prediction.predictive_sd).all():
        warnings.append(
            "the noise variance in --noise-cov differs from row to row, so that of a new reading "
            "is unknown; add it to sd² for the predictive variance"
        )
    return x, value_columns(columns, prediction)


@contextmanager
def _naming(table: str, matrices: Mapping[str, str]) -> Iterator[None]:
    """Give the model's errors the name of the file at fault."""
    try:
        yield
    except BayesdenError as error:
        blamed = (path for name, path in matrices.items() if error.problem.startswith(flag(name)))
        file = next(blamed, "" if isinstance(error, UsageError) else table)
        raise type(error)(error.problem, error.remedy, file) from None
