"""A fit's picture: the data, the fitted values with their bands, and the residuals."""

from typing import BinaryIO

import numpy as np

from bayesden.arrays import Floats
from bayesden.regression.regressors import Regressor
from bayesden.regression.result import Fit, Prediction
from bayesden.reports.figure import drawing, label
from bayesden.reports.text import percent

_MOST_POINTS = 4000  # more only overlap, and swell an SVG
_LARGE_DOTS_UP_TO = 300  # points


def plot_fit(file: BinaryIO, path: str, fit: Fit, name: str, y: Floats, new: Floats | None) -> None:
    """Against the one regressor, the row's number with none, or the fitted value with several.

    The curve of a single regressor also spans the `new` rows.
    """
    model, band = fit.model, fit.predict()
    single = len(model.regressors) == 1 and not model.regressors[0].levels
    axis, x = Regressor("row"), np.arange(1.0, len(y) + 1)
    if single:
        axis, x = model.regressors[0], model.all_x[:, 0]
    elif model.regressors:
        axis, x = Regressor(f"fitted {name}"), band.mean
    known = np.flatnonzero(np.isfinite(band.mean))
    shown = known[:: len(known) // _MOST_POINTS + 1]
    shown = shown[np.argsort(x[shown])]
    along, band = x[shown], Prediction(*(part[shown] for part in band))
    residual = y[shown] - band.mean
    is_smooth = single and "identity" not in model.settings.kinds
    if is_smooth and known.size and fit.noise_variance is not None:
        span = np.append(x[known], [] if new is None else new)
        along = np.linspace(np.nanmin(span), np.nanmax(span), _MOST_POINTS)
        band = fit.predict(along)
    x, along = (each if axis.origin is None else axis.dates(each) for each in (x[shown], along))

    data = "data" if len(shown) == len(known) else f"data, {len(shown):,} of {len(known):,} rows"
    size, level = 6 if len(shown) <= _LARGE_DOTS_UP_TO else 2, percent(model.settings.level)
    with drawing(file, path, "", 3) as panel:
        top = panel(slice(2), ylabel=label(name))
        bottom = panel(2, sharex=top, xlabel=label(axis.name), ylabel="residual")
        for axes, dots, base in (top, y[shown], 0), (bottom, residual, band.mean):
            axes.plot(x, dots, ".", color="0.15", markersize=size, label=data)
            axes.plot(along, band.mean - base, color="C0", label="fitted")
            for kind, low, high, alpha in (
                ("credible", band.lower, band.upper, 0.35),
                ("predictive", band.predictive_lower, band.predictive_upper, 0.13),
            ):
                if np.isfinite(low).any():
                    shade = axes.fill_between(along, low - base, high - base, color="C0", lw=0)
                    shade.set(alpha=alpha, label=f"{level} {kind}")
        top.legend()
