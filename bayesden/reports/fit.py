"""A fit as a table to read, as JSON, and as columns of fitted values."""

import math
from collections.abc import Sequence

import numpy as np
import orjson

from bayesden.arrays import Floats
from bayesden.files.table.plain import Column
from bayesden.regression.result import Fit, Prediction
from bayesden.reports.text import one_line, percent

_METHODS = {
    "ls": "Least squares",
    "ridge": "Ridge regression",
    "ml": "Maximum likelihood",
    "map": "Maximum a posteriori",
    "bayes": "Posterior",
    "em": "Posterior with variances learned by EM",
}
# An estimate shows at least so many digits, and more if its sd would otherwise be lost in them.
_DIGITS, _MOST_DIGITS, _SD_DIGITS = 6, 15, 3
# orjson writes NaN as null, and a large covariance twenty times as fast as json.
_JSON = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
_VALUE_COLUMNS = {"mean": "fitted"}
_ATTRIBUTES = """covariance noise_variance noise_ar log_bayes_factor noise_wander
    degrees_of_freedom prior_variance effective_parameters alpha log_evidence r_squared
    residual_correlation iterations converged warnings""".split()  # noqa: SIM905


def fit_text(fit: Fit, response: str) -> str:
    rows = [["", "estimate", "sd", f"{percent(fit.model.settings.level)} from", "to"]]
    for name, mean, sd, lower, upper in _coefficients(fit):
        digits = _digits(mean, sd)
        cells = [(mean, digits), (sd, _DIGITS), (lower, digits), (upper, digits)]
        rows.append([one_line(name), *(_number(*cell) for cell in cells)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    used = f"{fit.rows:,} row{'s' * (fit.rows != 1)}"
    if fit.rows_left_out:
        used += f" ({fit.rows_left_out:,} left out)"
    facts = _facts(fit)
    width = max(map(len, facts))
    title = f"{_METHODS[fit.model.settings.method]}: {one_line(response)}, {used}"
    notes = (f"{name:{width}}  {value}" for name, value in facts.items())
    return "\n".join([title, "", *table, "", *notes]) + "\n"


def fit_json(fit: Fit, response: str, predictions: dict[str, Column] | None = None) -> str:
    keys, basis = ("name", "estimate", "sd", "lower", "upper"), fit.model.settings.basis
    document = {
        "response": response,
        "method": fit.model.settings.method,
        "basis": basis if isinstance(basis, str | None) else " + ".join(basis),
        "level": fit.model.settings.level,
        "rows": fit.rows,
        "rows_left_out": fit.rows_left_out,
        "coefficients": [dict(zip(keys, row, strict=True)) for row in _coefficients(fit)],
        "units": _units(fit),
        **{name: getattr(fit, name) for name in _ATTRIBUTES},
    }
    if predictions is not None:
        rows = zip(*predictions.values(), strict=True)
        document["predictions"] = [dict(zip(predictions, row, strict=True)) for row in rows]
    return orjson.dumps(document, option=_JSON).decode()


def value_columns(
    given: Sequence[tuple[str, Column]], prediction: Prediction, observed: Floats | None = None
) -> dict[str, Column]:
    """The user's columns, then ours. Ours keep their names; one of theirs that clashes gains _."""
    ours = {_VALUE_COLUMNS.get(name, name): part for name, part in prediction._asdict().items()}
    if observed is not None:
        ours["residual"] = observed - prediction.mean
    theirs: dict[str, Column] = {}
    for name, column in given:
        while name in theirs or name in ours:
            name += "_"
        theirs[name] = column
    return theirs | ours


def _coefficients(fit: Fit) -> list[tuple[str, float, float, float, float]]:
    return list(zip(fit.names, fit.mean, fit.sd, *fit.interval(), strict=True))


def _facts(fit: Fit) -> dict[str, str]:
    facts = {f"unit of {one_line(name)}": unit for name, unit in _units(fit).items()}
    facts["noise variance"] = _noise(fit)
    if fit.noise_ar or fit.log_bayes_factor is not None:
        facts["noise correlation"] = _correlation(fit)
    if fit.noise_wander:
        facts["slow wander"] = f"sd {fit.noise_wander**0.5:.3g}, allowed for in the intervals"
    flat = fit.effective_parameters == len(fit.names) and fit.log_evidence is None
    if fit.prior_variance is not None:
        facts["prior variance"] = _number(fit.prior_variance)
    elif flat and fit.model.settings.method in ("map", "bayes"):
        facts["prior"] = "flat"
    if fit.alpha is not None:
        facts["weight of the data"] = f"α = {fit.alpha:.6g}, and 1 − α on the prior mean"
    elif not flat:
        facts["effective parameters"] = f"{fit.effective_parameters:.4g} of {len(fit.names)}"
    if fit.log_evidence is not None:
        facts["log evidence"] = f"{fit.log_evidence:.3f}"
    if fit.iterations is not None:
        facts["iterations"] = f"{fit.iterations}, {'' if fit.converged else 'not '}converged"
    facts["R²"] = _number(fit.r_squared)
    facts["residuals' lag-1 correlation"] = _number(fit.residual_correlation, _SD_DIGITS)
    return facts


def _units(fit: Fit) -> dict[str, str]:
    """Of the regressors that are dates. Others keep the table's own."""
    dated = (
        each
        for each in fit.model.regressors
        if each.origin is not None and not each.only_for_sinusoids
    )
    return {r.name: f"days since {r.dates(np.zeros(1))[0].astype('M8[D]')}" for r in dated}


def _correlation(fit: Fit) -> str:
    found = f"AR(1), {fit.noise_ar:.6g} between neighbours" if fit.noise_ar else "none"
    if fit.log_bayes_factor is None:
        return found
    other = "white noise" if fit.noise_ar else "AR(1)"
    return f"{found}; log evidence {abs(fit.log_bayes_factor):.1f} above {other}"


def _noise(fit: Fit) -> str:
    if fit.noise_variance is None:
        return "from --noise-cov" if fit.model.settings.noise_sd is None else "from --noise-sd"
    if math.isnan(fit.noise_variance):
        return "unknown"
    degrees = fit.degrees_of_freedom
    source = "given" if math.isinf(degrees) else f"estimated, {round(degrees, 1):.10g} d.f."
    return f"{_number(fit.noise_variance)} (sd {_number(fit.noise_variance**0.5)}), {source}"


def _digits(mean: float, sd: float) -> int:
    if not (sd > 0 and mean):
        return _DIGITS
    beyond = math.ceil(math.log10(abs(mean)) - math.log10(sd))
    return min(max(_DIGITS, beyond + _SD_DIGITS), _MOST_DIGITS)


def _number(value: float, digits: int = _DIGITS) -> str:
    return "-" if math.isnan(value) else f"{value + 0.0:.{digits}g}"
