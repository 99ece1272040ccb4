"""A fit's picture: the data, the fitted values with their bands, and the residuals."""

from typing import BinaryIO

import numpy as np

from bayesden.arrays import Floats
from bayesden.regression.result import Fit, Prediction
from bayesden.reports.figure import drawing, label, legend

CURVE_POINTS = 400
POINTS_PER_COEFFICIENT = 10  # so that the fastest sinusoid still looks smooth
MOST_POINTS = 4000  # more only overlap, and swell an SVG
LARGE_DOTS_UP_TO = 300  # points


def plot_fit(
    file: BinaryIO,
    path: str,
    fit: Fit,
    response: tuple[str, Floats],
    regressors: list[tuple[str, Floats]],
    new_rows: Floats | None = None,
) -> None:
    """Against the one regressor, the row's number with none, or the fitted value with several.

    The curve of a single regressor also spans `new_rows`.
    """
    y_name, y = response
    band = fit.predict()
    residual = y - band.mean
    if len(regressors) > 1:
        x_name, x = f"fitted {y_name}", band.mean
    else:
        x_name, x = regressors[0] if regressors else ("row", np.arange(1.0, len(y) + 1))
    known = np.flatnonzero(np.isfinite(band.mean))
    shown = known[:: len(known) // MOST_POINTS + 1]
    shown = shown[np.argsort(x[shown])]
    smooth = len(regressors) == 1 and fit.settings.kind != "identity"
    if smooth and known.size and fit.noise_variance is not None:
        span = np.append(x[known], [] if new_rows is None else new_rows)
        count = max(CURVE_POINTS, POINTS_PER_COEFFICIENT * len(fit.names))
        along = np.linspace(np.nanmin(span), np.nanmax(span), count)
        band = fit.predict(along)
    else:
        along, band = x[shown], Prediction(*(part[shown] for part in band))

    level = f"{fit.settings.level * 100:.10g}%"
    data = "data" if len(shown) == len(known) else f"data, {len(shown):,} of {len(known):,} rows"
    dots = {"color": "0.15", "markersize": 6 if len(shown) <= LARGE_DOTS_UP_TO else 2}
    with drawing(file, path) as figure:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        wide = band.predictive_lower, band.predictive_upper
        entries = {
            data: top.plot(x[shown], y[shown], ".", **dots)[0],
            "fitted": top.plot(along, band.mean, color="C0")[0],
        }
        for name, edges, alpha in ("credible", band[2:4], 0.35), ("predictive", wide, 0.13):
            shade = {"color": "C0", "alpha": alpha, "linewidth": 0}
            if np.isfinite(edges[0]).any():
                entries[f"{level} {name}"] = top.fill_between(along, *edges, **shade)
                bottom.fill_between(along, *(edge - band.mean for edge in edges), **shade)
        legend(top, entries)
        top.set_ylabel(label(y_name))
        bottom.axhline(0, color="C0", linewidth=1)
        bottom.plot(x[shown], residual[shown], ".", **dots)
        bottom.set(xlabel=label(x_name), ylabel="residual")
