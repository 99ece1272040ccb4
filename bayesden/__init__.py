"""Bayesian denoising of audio and sensor series, and the Gaussian linear model beneath it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayesden.api import denoise
    from bayesden.errors import BayesdenError
    from bayesden.gaussian.eigenbasis import shrink
    from bayesden.live import Live
    from bayesden.regression.fitting import fit

__version__ = "0.3.0"

# Imported on first use, so that the command line starts without numpy.
_PUBLIC = {
    "BayesdenError": "bayesden.errors",
    "Live": "bayesden.live",
    "denoise": "bayesden.api",
    "fit": "bayesden.regression.fitting",
    "shrink": "bayesden.gaussian.eigenbasis",
}
__all__ = ["BayesdenError", "Live", "denoise", "fit", "shrink"]


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'bayesden' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
