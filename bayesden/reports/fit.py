"""A fit as a table to read, as JSON, and as columns of fitted values."""

import json
import math
from collections.abc import Sequence

from bayesden.arrays import Floats
from bayesden.regression.result import Fit, Prediction
from bayesden.reports.text import one_line, percent, strict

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
_VALUE_COLUMNS = {"mean": "fitted"}


def fit_text(fit: Fit, response: str) -> str:
    rows = [["", "estimate", "sd", f"{percent(fit.settings.level)} from", "to"]]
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
    title = f"{_METHODS[fit.settings.method]}: {one_line(response)}, {used}"
    notes = (f"{name:{width}}  {value}" for name, value in facts.items())
    return "\n".join([title, "", *table, "", *notes]) + "\n"


def fit_json(fit: Fit, response: str, predictions: dict[str, Floats] | None = None) -> str:
    keys = "name", "estimate", "sd", "lower", "upper"
    document = {
        "response": response,
        "method": fit.settings.method,
        "basis": fit.settings.basis,
        "level": fit.settings.level,
        "rows": fit.rows,
        "rows_left_out": fit.rows_left_out,
        "coefficients": [dict(zip(keys, row, strict=True)) for row in _coefficients(fit)],
        "covariance": fit.covariance,
        "noise_variance": fit.noise_variance,
        "degrees_of_freedom": fit.degrees_of_freedom,
        "prior_variance": fit.prior_variance,
        "effective_parameters": fit.effective_parameters,
        "alpha": fit.alpha,
        "log_evidence": fit.log_evidence,
        "iterations": fit.iterations,
        "converged": fit.converged,
        "warnings": fit.warnings,
    }
    if predictions is not None:
        rows = zip(*predictions.values(), strict=True)
        document["predictions"] = [dict(zip(predictions, row, strict=True)) for row in rows]
    return json.dumps(strict(document), indent=2) + "\n"


def value_columns(
    given: Sequence[tuple[str, Floats]], prediction: Prediction, observed: Floats | None = None
) -> dict[str, Floats]:
    """The user's columns, then ours. Ours keep their names; one of theirs that clashes gains _."""
    ours = {_VALUE_COLUMNS.get(name, name): part for name, part in prediction._asdict().items()}
    if observed is not None:
        ours["residual"] = observed - prediction.mean
    theirs: dict[str, Floats] = {}
    for name, column in given:
        while name in theirs or name in ours:
            name += "_"
        theirs[name] = column
    return theirs | ours


def _coefficients(fit: Fit) -> list[tuple[str, float, float, float, float]]:
    return list(zip(fit.names, fit.mean, fit.sd, *fit.interval(), strict=True))


def _facts(fit: Fit) -> dict[str, str]:
    facts = {"noise variance": _noise(fit)}
    if fit.settings.noise_ar:
        facts["noise correlation"] = f"AR(1), {fit.settings.noise_ar:g} between neighbouring rows"
    flat = fit.effective_parameters == len(fit.names) and fit.log_evidence is None
    if fit.prior_variance is not None:
        facts["prior variance"] = _number(fit.prior_variance)
    elif flat and fit.settings.method in ("map", "bayes"):
        facts["prior"] = "flat"
    if fit.alpha is not None:
        facts["weight of the data"] = f"α = {fit.alpha:.6g}, and 1 − α on the prior mean"
    elif not flat:
        facts["effective parameters"] = f"{fit.effective_parameters:.4g} of {len(fit.names)}"
    if fit.log_evidence is not None:
        facts["log evidence"] = f"{fit.log_evidence:.3f}"
    if fit.iterations is not None:
        facts["iterations"] = f"{fit.iterations}, {'' if fit.converged else 'not '}converged"
    return facts


def _noise(fit: Fit) -> str:
    if fit.noise_variance is None:
        return "from --noise-cov"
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
