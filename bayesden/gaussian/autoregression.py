"""An autoregression with unknown samples, which continues a signal and repairs it.

The model is Σ_k a_k·x[t − k] = e[t], with white errors e of variance σ². The precision of x is
then the banded Toeplitz matrix Q = AᵀA/σ². If y = x + d, where the damage d is 0 outside a set U
and has the prior precision Λ within it, the posterior mean of d solves

    (Q_UU + Λ)·d = (Q·y)_U.

With Λ = 0 the samples in U are simply unknown (Janssen, Veldhuis and Vries, 1986).
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Complexes, Floats, Integers

# Once this share of the energy is left, more poles would only fit rounding errors.
_FULLY_PREDICTED = 1e-10
# Added to a system's diagonal, as a share of it, so that rounding cannot make it indefinite.
_LOADING = 1e-12
# A dense solve of up to so many unknowns is quicker than importing SciPy for a banded one.
_MOST_DENSE = 200
# Bands that are narrower than this cost about the same. A batch of them stays in the cache.
_NARROW, _BATCH_ENTRIES = 40, 1 << 17


def prediction_filter(samples: Floats, order: int) -> Floats:
    """Burg's coefficients. They need no taper, which would damp the tones that they continue."""
    poles = np.zeros(order + 1)
    poles[0] = 1
    # The forward errors, then the backward ones: cutting both ends lines them up for a stage.
    errors, lattice = np.tile(samples, 2), np.eye(2)
    enough = _FULLY_PREDICTED * samples.dot(samples)
    for stage in range(1, order + 1):
        errors = errors[1:-1]
        pair, energy = errors.reshape(2, -1), errors.dot(errors)
        if energy <= enough:
            return poles[:stage]
        lattice[0, 1] = lattice[1, 0] = reflection = -2 * pair[0].dot(pair[1]) / energy
        poles[: stage + 1] += reflection * poles[stage::-1]
        errors = lattice.dot(pair).ravel()
    return poles


class Autoregression:
    """A model for each of a batch of frames of one length.

    `filters` holds a_k as (frames, order + 1). Results hold for the samples that lie at least
    `order` from both ends of their frame.
    """

    def __init__(self, filters: Floats, variances: Floats, length: int) -> None:
        self.filters, self.variances, self.length = filters, variances, length
        self.order = filters.shape[1] - 1

    @classmethod
    def fit(cls, frames: Floats, order: int) -> "Autoregression":
        """By Levinson's recursion on the autocorrelation of the tapered frames."""
        length = frames.shape[1]
        taper = np.sin(np.pi * (np.arange(length) + 0.5) / length)
        lags = _autocorrelation(frames, order + 1, taper).T.copy()
        error = lags[0] * (1 + _FULLY_PREDICTED) + np.finfo(float).tiny
        filters = np.zeros_like(lags)
        filters[0] = 1
        for stage in range(1, order + 1):
            known = filters[: stage + 1]
            reflection = -np.vecdot(known.T, lags[stage::-1].T) / error
            known += reflection * known[::-1]
            error *= 1 - reflection**2
        return cls(filters.T.copy(), error / (taper @ taper), length)

    @cached_property
    def _response(self) -> Complexes:
        return np.fft.rfft(self.filters, self.length)

    @cached_property
    def _band(self) -> Floats:
        """A row of σ²·Q from the diagonal on, and then a 0 that stands for all the rest."""
        return _autocorrelation(self.filters, self.order + 2)

    def errors(self, frames: Floats) -> list[Floats]:
        """Of predicting each sample from those before it, and from those after it."""
        return self._filtered(frames, self._response, self._response.conj())

    def gradient(self, frames: Floats) -> Floats:
        """σ²·Q·y: a sample that is likelier lower has a positive one."""
        return self._filtered(frames, self._response.real**2 + self._response.imag**2)[0]

    def _filtered(self, frames: Floats, *responses: Complexes | Floats) -> list[Floats]:
        spectra = np.fft.rfft(frames, norm="ortho")
        products = (np.multiply(spectra, each, dtype=spectra.dtype) for each in responses)
        return [np.fft.irfft(product, self.length, norm="ortho") for product in products]

    def damage(
        self, gradient: Floats, rows: Integers, places: Integers, precisions: Floats | float = 0.0
    ) -> Floats:
        """The posterior mean of d, for a set U in the order of `np.nonzero`, and Λ's diagonal."""
        band = self._band
        diagonal = band[rows, 0] * (1 + _LOADING) + precisions * self.variances[rows]
        # As if the frames lay end to end, too far apart to touch.
        times = rows * (self.length + self.order) + places
        damage = gradient[rows, places].astype(float)
        for group, width in _groups(times, self.order):
            later = np.append(times[group], np.full(width, times[-1] + self.length))
            apart = sliding_window_view(later, width + 1) - times[group, None]
            np.minimum(apart, self.order + 1, out=apart)
            apart += rows[group, None] * (self.order + 2)
            entries = band.take(apart)
            entries[:, 0] = diagonal[group]
            damage[group] = _solve_banded(entries, damage[group])
        return damage


def _autocorrelation(rows: Floats, lags: int, taper: Floats | float = 1.0) -> Floats:
    length = rows.shape[1]
    padded = np.zeros((len(rows), length + lags - 1))
    np.multiply(rows, taper, out=padded[:, :length])
    shifted = sliding_window_view(padded, length, axis=1)
    return np.vecdot(shifted, shifted[:, :1])


def _groups(times: Integers, order: int) -> Iterator[tuple[Integers, int]]:
    """Sets of unknowns that are independent of each other, and the bandwidth of each one's system.

    Clusters of like bandwidth go together, so that the widest does not set the cost of all.
    """
    widths = np.searchsorted(times, times + order, "right") - np.arange(1, len(times) + 1)
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf) > order)
    sizes = np.diff(starts, append=len(times))
    octaves = np.frexp(np.maximum.reduceat(widths, starts) // _NARROW)[1]
    for octave in set(octaves.tolist()):
        alike = octaves == octave
        batches = np.cumsum(sizes * alike) * (_NARROW << octave) // _BATCH_ENTRIES
        for batch in set(batches[alike].tolist()):
            group = np.flatnonzero(np.repeat(alike & (batches == batch), sizes))
            yield group, widths[group].max()


def _solve_banded(entries: Floats, values: Floats) -> Floats:
    """Each row of `entries` is the symmetric matrix's, from the diagonal on."""
    count, width = entries.shape
    if count > _MOST_DENSE:
        from scipy.linalg import solveh_banded

        return solveh_banded(entries.T, values, overwrite_ab=True, lower=True, check_finite=False)
    upper, rows = np.zeros((count, count + width)), np.arange(count)[:, None]
    upper[rows, rows + np.arange(width)] = entries
    return np.linalg.solve(upper[:, :count] + np.triu(upper[:, :count], 1).T, values)
