"""One regression, from a table on disk to its reports."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError, UsageError, flag, naming
from bayesden.files.formats import format_of
from bayesden.files.outputs import Outputs, check_outputs
from bayesden.files.table.plain import Column, write_columns
from bayesden.jobs.fit_columns import Columns
from bayesden.regression.fitting import fit_with
from bayesden.regression.model import error_bars
from bayesden.regression.result import Fit
from bayesden.regression.settings import Settings
from bayesden.reports.figure import check_plot
from bayesden.reports.fit import fit_json, fit_text, value_columns
from bayesden.reports.fit_plot import plot_fit

_STANDARD_OUTPUT = ("-", "/dev/stdout")


class FitOutcome(NamedTuple):
    report: str
    report_is_data: bool  # False if the fitted values have taken standard output
    warnings: list[str]


def run_fit(
    table: str,
    y: str,
    x: Sequence[str],
    settings: Settings,
    predict: str | None,
    output: str | None,
    plot: str | None,
    as_json: bool,
    force: bool,
    **reading: Any,
) -> FitOutcome:
    """The command's options. `settings` has a path for each matrix, and a column for `noise_sd`."""
    files = {name: path for name in ("prior_cov", "noise_cov") if (path := getattr(settings, name))}
    inputs = [path for path in (table, predict, *files.values()) if path is not None]
    if inputs.count("-") > 1:
        raise UsageError("standard input is named for two inputs", "give one of them as a file")
    if as_json and output in _STANDARD_OUTPUT:
        raise UsageError("--json and -o both need standard output", "give -o a file")
    if output and format_of(output) not in (None, "csv"):
        raise UsageError("fit writes plain CSV", "end the name in .csv", output)
    if plot is not None:
        check_plot(plot)
    check_outputs([path for path in (output, plot) if path is not None], inputs, force)

    source = Columns(table, **reading)
    y_at = source.table.find(y)
    name, response = source.table.names[y_at], source.readings(y_at)
    arrays: dict[str, Any] = {key: Columns(path).matrix() for key, path in files.items()}
    taken, sd_name = {y_at: "--y"}, None
    if settings.noise_sd is not None:
        at = source.table.find(str(settings.noise_sd))
        taken[at], sd_name = "--noise-sd", source.table.names[at]
        arrays["noise_sd"] = source.readings(at)
    regressors = source.choose(x, taken, settings)
    design, shown = source.design(regressors)
    with _naming(source.table.name, files):
        fit = fit_with(replace(settings, **arrays), design, response, regressors)
    warnings = source.warnings(*fit.warnings)

    values = new_rows = None
    if predict is not None:
        new_rows, values = _predict(fit, Columns(predict, **reading), sd_name, warnings)
    elif output is not None:
        values = value_columns([*shown, (name, response)], fit.predict(), response)
    # Predictions with no file of their own join the JSON, or take standard output.
    report = fit_json(fit, name, None if output else values) if as_json else fit_text(fit, name)
    if output is None and values and not as_json:
        output = "-"
    with Outputs(force) as outputs:
        if plot is not None:
            plot_fit(outputs.open(plot), plot, fit, name, response, new_rows)
        if output is not None and values:
            write_columns(outputs.open(output), values)
    return FitOutcome(report, output not in _STANDARD_OUTPUT, warnings)


def _predict(
    fit: Fit, source: Columns, sd_name: str | None, warnings: list[str]
) -> tuple[Floats, dict[str, Column]]:
    table, notes = source.table, []
    x, shown = source.design(fit.model.regressors, is_new=True)
    with naming(table.name):
        sd = source.readings(table.find(sd_name)) if sd_name in table.names else None
        prediction = fit.predict(x, noise_var=None if sd is None else error_bars(sd, len(x)) ** 2)
    if missing := int(np.isnan(prediction.mean).sum()):
        notes.append(f"no prediction in {missing:,} rows with missing or unseen values")
    if fit.noise_variance is None and np.isnan(prediction.predictive_sd).all():
        remedy = f"give it in a column {sd_name}" if sd_name else "add its variance to sd²"
        notes.append(f"the noise differs from row to row, so a new reading's is unknown; {remedy}")
    warnings += source.warnings(*notes)
    return x, value_columns(shown, prediction)


@contextmanager
def _naming(table: str, matrices: Mapping[str, str]) -> Iterator[None]:
    """Give the model's errors the name of the file at fault."""
    try:
        yield
    except BayesdenError as error:
        blamed = (path for name, path in matrices.items() if error.problem.startswith(flag(name)))
        error.file = next(blamed, "" if isinstance(error, UsageError) else table)
        raise
