"""`bayesden fit`."""

from typing import Any

import click

from bayesden.cli.console import warn
from bayesden.cli.options import (
    FILE,
    examples,
    force_option,
    json_option,
    plot_option,
    quiet_option,
    table_options,
)
from bayesden.regression.settings import BASES, DEFAULT_LEVEL, DEFAULT_METHOD, METHODS, Settings


def _numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number or a list such as 1,0.5") from None


@click.command(
    short_help="Fit the Gaussian linear model to a table.",
    epilog=examples(
        "# A calibration line, with intervals",
        "bayesden fit sample_data/calibration.csv --y reading_mv --x load_kg --x temperature_c",
        "# A parabola, its fitted values and a picture",
        "bayesden fit sample_data/calibration.csv --y reading_mv --x load_kg \\",
        "    --basis poly:2 -o fitted.csv --plot fit.png",
        "# Learn the prior's and the noise's variance",
        "bayesden fit sample_data/calibration.csv --y reading_mv --method em --json",
        "# A level in noise, weighed against what was known before",
        "bayesden fit sample_data/calibration.csv --y temperature_c --basis constant \\",
        "    --prior-mean 20 --prior-var 1",
    ),
)
@click.argument("table", type=FILE, default="-")
@click.option("--y", required=True, metavar="COLUMN", help="The response, by name or position.")
@click.option(
    "--x",
    multiple=True,
    metavar="COLUMN",
    help="A regressor; repeatable. Default: the other numeric columns; for sinusoids, or a "
    "polynomial with no other column, the row's number n, from 0.",
)
@click.option("--basis", default="linear", show_default=True, metavar="BASIS", help=f"{BASES}.")
@click.option("--no-intercept", is_flag=True, help="Fit no constant term.")
@click.option(
    "--period",
    type=float,
    metavar="T",
    help="The longest sinusoid's period, in units of --x. Default: the record's length.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default=DEFAULT_METHOD,
    show_default=True,
    help="Least squares, ridge, maximum likelihood, the posterior's mode, the posterior, or the "
    "posterior with variances learned by EM.",
)
@click.option("--lambda", "lambda_", type=float, metavar="L", help="The ridge penalty.")
@click.option(
    "--prior-mean",
    callback=_numbers,
    metavar="M[,M...]",
    help="One for all coefficients, or one each. Default: 0.",
)
@click.option(
    "--prior-var",
    callback=_numbers,
    metavar="V[,V...]",
    help="One for all coefficients, or one each. 0 fixes a coefficient; inf, the default, leaves "
    "it free.",
)
@click.option("--prior-cov", type=FILE, metavar="FILE", help="The prior's covariance matrix.")
@click.option(
    "--noise-var", type=float, metavar="V", help="Each row's noise variance. Default: estimated."
)
@click.option(
    "--noise-ar", type=float, metavar="RHO", help="AR(1) noise: neighbouring rows' correlation."
)
@click.option("--noise-cov", type=FILE, metavar="FILE", help="The noise's covariance matrix.")
@click.option(
    "-o", "--output", type=FILE, metavar="FILE", help="Write fitted values and intervals as CSV."
)
@click.option(
    "--predict", type=FILE, metavar="TABLE", help="Give the fitted values at this table's rows."
)
@click.option(
    "--level",
    type=float,
    default=DEFAULT_LEVEL,
    show_default=True,
    metavar="P",
    help="The probability that an interval covers.",
)
@json_option
@plot_option
@table_options
@force_option
@quiet_option
def fit(quiet: bool, **options: Any) -> None:
    """Fit y = H·θ + w to the columns of TABLE, or of standard input for - or none.

    Prints each coefficient with its standard deviation and credible interval. Coefficients come
    in order: the intercept, then each regressor or its rising powers. Rows with missing values
    are left out and counted.
    """
    settings = Settings(**{name: options.pop(name) for name in Settings.__dataclass_fields__})
    table_format = {name: options.pop(name) for name in ("delimiter", "decimal", "encoding")}
    options.pop("missing")
    from bayesden.jobs.fit import FitJob, run_fit

    outcome = run_fit(FitJob(settings=settings, table_format=table_format, **options))
    if outcome.report_is_data or not quiet:
        click.echo(outcome.report, nl=False, err=not outcome.report_is_data)
    warn(outcome.warnings)
