"""What people use on sensor series today."""

import numpy as np
from scipy.signal import butter, sosfiltfilt
from skimage.restoration import denoise_wavelet

CUTOFFS = np.geomspace(0.001, 0.99, 60)


def butterworth_tuned(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """A zero-phase low-pass of order 4, with the cutoff that comes closest to `clean`."""
    padding = min(15, len(noisy) - 1)
    filtered = (sosfiltfilt(butter(4, c, output="sos"), noisy, padlen=padding) for c in CUTOFFS)
    return min(filtered, key=lambda estimate: np.sum((estimate - clean) ** 2))


def wavelet(noisy: np.ndarray) -> np.ndarray:
    """scikit-image's BayesShrink with the sym8 wavelet."""
    return denoise_wavelet(noisy, wavelet="sym8", method="BayesShrink", rescale_sigma=True)
