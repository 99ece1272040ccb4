"""Runs of neighbouring bins that are treated as one."""

from itertools import groupby

import numpy as np

from bayesden.arrays import Floats, Integers


class Bands:
    """Consecutive bands of these `widths`, in bins, from bin 0."""

    def __init__(self, widths: Integers) -> None:
        self.widths = widths
        # One small matrix for each run of equal widths is far quicker than one for all bands.
        self._runs = []
        band = start = 0
        for width, run in groupby(widths.tolist()):
            count = len(list(run))
            averaging = np.eye(count, dtype=np.float32).repeat(width, axis=0) / width
            bins, bands = slice(start, start + count * width), slice(band, band + count)
            self._runs.append((bins, bands, averaging if width > 1 else None))
            band, start = bands.stop, bins.stop

    def means(self, per_bin: Floats, dtype: type = np.float32) -> Floats:
        """(..., bins) to (..., bands)."""
        means: Floats = np.empty((*per_bin.shape[:-1], len(self.widths)), dtype)
        for bins, bands, averaging in self._runs:
            if averaging is None:
                means[..., bands] = per_bin[..., bins]
            else:
                np.matmul(per_bin[..., bins], averaging, out=means[..., bands])
        return means

    def spread(self, per_band: Floats) -> Floats:
        """Each bin gets its band's value."""
        return per_band.repeat(self.widths, axis=-1)
