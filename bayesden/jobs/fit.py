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
from bayesden.files.table.plain import Column, write_columns
from bayesden.files.table.reader import Table, read_table
from bayesden.jobs.fit_columns import Columns
from bayesden.regression.fitting import fit_with
from bayesden.regression.model import error_bars
from bayesden.regression.result import Fit
from bayesden.regression.settings import Settings
from bayesden.reports.figure import check_plot
from bayesden.reports.fit import fit_json, fit_text, value_columns
from bayesden.reports.fit_plot import plot_fit


@dataclass(frozen=True)
class FitJob:
    table: str
    y: str
    x: Sequence[str]
    settings: Settings  # with a file's path for each covariance, and a column's name for noise_sd
    predict: str | None = None
    output: str | None = None
    plot: str | None = None
    as_json: bool = False
    force: bool = False
    missing: Sequence[float] = ()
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
    source = _read(job.table, job)
    table, sd_name = source.table, job.settings.noise_sd
    y_at = table.find(job.y)
    sd_at = None if sd_name is None else table.find(str(sd_name))
    y_name, y = table.names[y_at], source.readings(y_at)
    taken = {y_at: "--y"} if sd_at is None else {y_at: "--y", sd_at: "--noise-sd"}
    regressors = source.choose(job.x, taken, job.settings)
    x, shown = source.design(regressors)
    arrays: dict[str, Any] = {name: _read_matrix(path) for name, path in job.matrices.items()}
    if sd_at is not None:
        arrays["noise_sd"] = source.readings(sd_at)
    with _naming(table.name, job.matrices):
        fit = fit_with(replace(job.settings, **arrays), x, y, regressors)

    warnings = [f"{table.name}: {warning}" for warning in source.warnings + fit.warnings]
    values = new_rows = None
    if job.predict is not None:
        sd_name = None if sd_at is None else table.names[sd_at]
        new_rows, values = _predict(fit, _read(job.predict, job), sd_name, warnings)
    elif job.output is not None:
        values = value_columns([*shown, (y_name, y)], fit.predict(), y)
    if job.as_json:
        report = fit_json(fit, y_name, values if job.output is None else None)
    else:
        report = fit_text(fit, y_name)
    with Outputs(job.force) as outputs:
        if job.plot is not None:
            plot_fit(outputs.open(job.plot), job.plot, fit, (y_name, y), x, new_rows)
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


def _read(path: str, job: FitJob) -> Columns:
    return Columns(_read_table(path, job.table_format), job.missing)


def _read_table(path: str, table_format: Mapping[str, Any]) -> Table:
    data, name = read_text_input(path, "is not a text table", "save it as CSV")
    return read_table(data, name, **table_format)


def _read_matrix(path: str) -> Floats:
    table = _read_table(path, {})
    return np.column_stack([table.numbers(index) for index in range(len(table.names))])


def _predict(
    fit: Fit, source: Columns, sd_name: str | None, warnings: list[str]
) -> tuple[Floats, dict[str, Column]]:
    table = source.table
    x, shown = source.design(fit.model.regressors, is_new=True)
    with _naming(table.name, {}):
        sd = source.readings(table.find(sd_name)) if sd_name in table.names else None
        prediction = fit.predict(x, noise_var=None if sd is None else error_bars(sd, len(x)) ** 2)
    if missing := int(np.isnan(prediction.mean).sum()):
        source.warnings.append(f"no prediction in {missing:,} rows with missing or unseen values")
    if fit.noise_variance is None and np.isnan(prediction.predictive_sd).all():
        remedy = f"give it in a column {sd_name}" if sd_name else "add its variance to sd²"
        source.warnings.append(
            f"the noise differs from row to row, so that of a new reading is unknown; {remedy}"
        )
    warnings += [f"{table.name}: {warning}" for warning in source.warnings]
    return x, value_columns(shown, prediction)


@contextmanager
def _naming(table: str, matrices: Mapping[str, str]) -> Iterator[None]:
    """Give the model's errors the name of the file at fault."""
    try:
        yield
    except BayesdenError as error:
        blamed = (path for name, path in matrices.items() if error.problem.startswith(flag(name)))
        file = next(blamed, "" if isinstance(error, UsageError) else table)
        raise type(error)(error.problem, error.remedy, file) from None
