"""What people use on sensor series today. Those that take `clean` are tuned on the truth."""

import warnings

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import solveh_banded
from scipy.ndimage import median_filter
from scipy.signal import butter, savgol_filter, sosfiltfilt
from skimage.restoration import denoise_wavelet
from statsmodels.tsa.statespace.structural import UnobservedComponents

CUTOFFS = np.geomspace(0.001, 0.99, 60)
WINDOWS = np.unique(np.geomspace(1, 200, 24).astype(int)) * 2 + 1
PENALTIES = np.geomspace(1e-2, 1e9, 34)


def closest(estimates, clean: np.ndarray) -> np.ndarray:
    return min(estimates, key=lambda estimate: np.sum((estimate - clean) ** 2))


def butterworth_tuned(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """A zero-phase low-pass of order 4, with the best cutoff."""
    return closest((sosfiltfilt(butter(4, c, output="sos"), noisy) for c in CUTOFFS), clean)


def savitzky_golay_tuned(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """With the best window, and degree 2 or 4."""
    settings = [(width, degree) for width in WINDOWS for degree in (2, 4) if degree < width]
    return closest((savgol_filter(noisy, *setting) for setting in settings), clean)


def median_tuned(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    return closest((median_filter(noisy, width) for width in (1, *WINDOWS)), clean)


def wavelet(noisy: np.ndarray) -> np.ndarray:
    """scikit-image's BayesShrink with the sym8 wavelet."""
    return denoise_wavelet(noisy, wavelet="sym8", method="BayesShrink", rescale_sigma=True)


def whittaker(noisy: np.ndarray) -> np.ndarray:
    """A penalty on second differences, chosen by generalised cross-validation."""
    count = len(noisy)
    band = [np.convolve(np.ones(count - 2), row) for row in ([1, 4, 1], [-2, -2, 0], [1, 0, 0])]
    # The penalty's eigenvalues, but for its ends.
    eigenvalues = (2 - 2 * np.cos(np.pi * np.arange(count) / count)) ** 2

    def smoothed(penalty: float) -> np.ndarray:
        return solveh_banded(penalty * np.array(band) + np.eye(3, 1), noisy, lower=True)

    def score(penalty: float) -> float:
        leverage = np.mean(1 / (1 + penalty * eigenvalues))
        return np.mean((noisy - smoothed(penalty)) ** 2) / (1 - leverage) ** 2

    return smoothed(min(PENALTIES, key=score))


def kalman(noisy: np.ndarray) -> np.ndarray:
    """statsmodels' smoother for a local linear trend, with variances of maximum likelihood."""
    with warnings.catch_warnings(action="ignore"):
        fit = UnobservedComponents(noisy / noisy.std(), "local linear trend").fit(disp=False)
    return fit.smoothed_state[0] * noisy.std()


def linear_fill(gappy: np.ndarray) -> np.ndarray:
    times = np.flatnonzero(~np.isnan(gappy))
    return np.interp(np.arange(len(gappy)), times, gappy[times])


def spline_fill(gappy: np.ndarray) -> np.ndarray:
    times = np.flatnonzero(~np.isnan(gappy))
    return CubicSpline(times, gappy[times])(np.arange(len(gappy)).clip(times[0], times[-1]))
