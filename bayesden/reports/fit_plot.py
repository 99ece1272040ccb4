"""A fit's picture: the data, the fitted values with their bands, and the residuals."""

from typing import Any, BinaryIO

import numpy as np

from bayesden.arrays import Floats
from bayesden.regression.regressors import Regressor
from bayesden.regression.result import Fit, Prediction
from bayesden.reports.figure import drawing, grid, label, legend
from bayesden.reports.text import percent

_MOST_POINTS = 4000  # more only overlap, and swell an SVG
_LARGE_DOTS_UP_TO = 300  # points


def plot_fit(
    file: BinaryIO,
    path: str,
    fit: Fit,
    response: tuple[str, Floats],
    values: Floats,
    new_rows: Floats | None = None,
) -> None:
    """Against the one regressor, the row's number with none, or the fitted value with several.

    `values` are the regressors'. The curve of a single regressor also spans `new_rows`.
    """
    y_name, y = response
    band = fit.predict()
    residual = y - band.mean
    single = len(fit.model.regressors) == 1 and not fit.model.regressors[0].levels
    axis = Regressor(f"fitted {y_name}" if fit.model.regressors else "row")
    x = band.mean if fit.model.regressors else np.arange(1.0, len(y) + 1)
    if single:
        axis, x = fit.model.regressors[0], values[:, 0]
    known = np.flatnonzero(np.isfinite(band.mean))
    shown = known[:: len(known) // _MOST_POINTS + 1]
    shown = shown[np.argsort(x[shown])]
    smooth = single and "identity" not in fit.model.settings.kinds
    if smooth and known.size and fit.noise_variance is not None:
        span = np.append(x[known], [] if new_rows is None else new_rows)
        along = np.linspace(np.nanmin(span), np.nanmax(span), _MOST_POINTS)
        band = fit.predict(along)
    else:
        along, band = x[shown], Prediction(*(part[shown] for part in band))

    x = x[shown]
    if axis.origin is not None:
        x, along = axis.dates(x), axis.dates(along)
    level = percent(fit.model.settings.level)
    data = "data" if len(shown) == len(known) else f"data, {len(shown):,} of {len(known):,} rows"
    dots: dict[str, Any] = {
        "color": "0.15",
        "markersize": 6 if len(shown) <= _LARGE_DOTS_UP_TO else 2,
    }
    with drawing(file, path) as figure:
        places = grid(figure, 2, 1, gap=0.25, height_ratios=(3, 1))
        top = figure.add_subplot(places[0])
        bottom = figure.add_subplot(places[1], sharex=top)
        top.label_outer()
        narrow = band.lower, band.upper
        wide = band.predictive_lower, band.predictive_upper
        entries: dict[str, Any] = {
            data: top.plot(x, y[shown], ".", **dots)[0],
            "fitted": top.plot(along, band.mean, color="C0")[0],
        }
        for name, (low, high), alpha in ("credible", narrow, 0.35), ("predictive", wide, 0.13):
            shade: dict[str, Any] = {"color": "C0", "alpha": alpha, "linewidth": 0}
            if np.isfinite(low).any():
                entries[f"{level} {name}"] = top.fill_between(along, low, high, **shade)
                bottom.fill_between(along, low - band.mean, high - band.mean, **shade)
        legend(top, entries)
        top.set_ylabel(label(y_name))
        bottom.axhline(0, color="C0", linewidth=1)
        bottom.plot(x, residual[shown], ".", **dots)
        bottom.set(xlabel=label(axis.name), ylabel="residual")
