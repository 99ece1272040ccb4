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
from bayesden.notation import number
from bayesden.regression.settings import BASES, DEFAULT_LEVEL, DEFAULT_METHOD, METHODS, Settings


def _numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number or a list such as 1,0.5") from None


def _correlation(_: click.Context, __: click.Parameter, text: str | None) -> float | str | None:
    return text if text in (None, "auto") else number(text, "--noise-ar")


@click.command(
    short_help="Fit the Gaussian linear model to a table.",
    epilog=examples(
        "# A calibration line, with intervals",
        "bayesden fit sample_data/calibration.csv --y reading_mv --x load_kg --x temperature_c",
        "# A parabola, its fitted values and a picture",
        "bayesden fit sample_data/calibration.csv --y reading_mv --x load_kg \\",
        "    --basis poly:2 -o fitted.csv --plot fit.png",
        "# A trend and a sinusoid together, along the time column",
        "bayesden fit sample_data/ecg-noisy.csv --y 2 --basis linear --basis fourier:1 \\",
        "    --period 20ms",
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
    help="A regressor: numbers, dates, or text as a factor. Repeatable. Default: the other "
    "numeric columns; for sinusoids, the time column, or else the row's number n, from 0.",
)
@click.option(
    "--basis",
    multiple=True,
    default=["linear"],
    metavar="BASIS",
    help=f"{BASES}. Several add up. Default: linear.",
)
@click.option("--no-intercept", is_flag=True, help="Fit no constant term.")
@click.option(
    "--period",
    multiple=True,
    metavar="T",
    help="The longest sinusoid's period: in the regressor's units, or like 24h or 365.25d. "
    "Repeatable. Default: the record's length.",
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
@click.option("--noise-sd", metavar="COLUMN", help="The column with each row's error bar.")
@click.option(
    "--noise-ar",
    callback=_correlation,
    metavar="RHO",
    help="AR(1) noise: the correlation of neighbouring rows, or auto to weigh it against white "
    "noise. Default: auto where a regressor is time and no noise is given.",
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
    in order: the intercept, then each basis' terms. Dates count in days. Rows with missing values
    are left out and counted.
    """
    settings = Settings(**{name: options.pop(name) for name in Settings.__dataclass_fields__})
    from bayesden.jobs.fit import run_fit

    outcome = run_fit(settings=settings, **options)
    if outcome.report_is_data or not quiet:
        click.echo(outcome.report, nl=False, err=not outcome.report_is_data)
    warn(outcome.warnings)
