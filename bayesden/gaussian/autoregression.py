"""An autoregression with unknown samples, which continues a signal and repairs it.

The model is Σ_k a_k·x[t − k] = e[t], with white errors e of variance σ². The precision of x is
then the banded Toeplitz matrix Q = AᵀA/σ². If y = x + d, where the damage d is 0 outside a set U
and has the prior precision Λ within it, the posterior mean of d solves

    (Q_UU + Λ)·d = (Q·y)_U.

With Λ = 0 the samples in U are simply unknown (Janssen, Veldhuis and Vries, 1986).
"""

from functools import cached_property

import numpy as np

from bayesden.arrays import Complexes, Floats, Integers

# Once this share of the energy is left, more poles would only fit rounding errors.
_FULLY_PREDICTED = 1e-10
# Added to a system's diagonal, as a share of it, so that rounding cannot make it indefinite.
_LOADING = 1e-12
# A dense solve of up to so many unknowns is quicker than importing SciPy for a banded one.
_MOST_DENSE = 200


def prediction_filter(samples: Floats, order: int) -> Floats:
    """Burg's coefficients. They need no taper, which would damp the tones that they continue."""
    poles = np.zeros(order + 1)
    poles[0] = 1
    forward = backward = samples
    enough = _FULLY_PREDICTED * (samples @ samples)
    for stage in range(1, order + 1):
        forward, backward = forward[1:], backward[:-1]
        energy = forward @ forward + backward @ backward
        if energy <= enough:
            return poles[:stage]
        reflection = -2 * (forward @ backward) / energy
        poles[: stage + 1] += reflection * poles[stage::-1]
        forward, backward = forward + reflection * backward, backward + reflection * forward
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
        lags = np.fft.irfft(_energies(np.fft.rfft(frames * taper)), length)[:, : order + 1].T.copy()
        error = lags[0] * (1 + _FULLY_PREDICTED) + np.finfo(float).tiny
        filters = np.zeros_like(lags)
        filters[0] = 1
        for stage in range(1, order + 1):
            known = filters[: stage + 1]
            reflection = -np.einsum("kf,kf->f", known, lags[stage::-1]) / error
            known += reflection * known[::-1]
            error *= 1 - reflection**2
        return cls(filters.T, error / (taper @ taper), length)

    @cached_property
    def _response(self) -> Complexes:
        return np.fft.rfft(self.filters, self.length)

    def errors(self, frames: Floats) -> tuple[Floats, Floats]:
        """Of predicting each sample from those before it, and from those after it."""
        spectra = np.fft.rfft(frames)
        forward = np.fft.irfft(spectra * self._response, self.length)
        return forward, np.fft.irfft(spectra * self._response.conj(), self.length)

    def gradient(self, frames: Floats) -> Floats:
        """σ²·Q·y: a sample that is likelier lower has a positive one."""
        return np.fft.irfft(np.fft.rfft(frames) * _energies(self._response), self.length)

    def damage(
        self, gradient: Floats, rows: Integers, places: Integers, precisions: Floats | float = 0.0
    ) -> Floats:
        """The posterior mean of d, for a set U in the order of `np.nonzero`, and Λ's diagonal."""
        band = np.fft.irfft(_energies(self._response), self.length)[:, : self.order + 2].copy()
        band[:, -1] = 0
        diagonal = band[rows, 0] * (1 + _LOADING) + precisions * self.variances[rows]
        # As if the frames lay end to end, too far apart to touch.
        times = rows * (self.length + self.order) + places
        damage = gradient[rows, places]
        for group, width in _groups(times, self.order):
            later = np.append(times[group], np.full(width, times[-1] + self.length))
            apart = np.lib.stride_tricks.sliding_window_view(later, width + 1) - times[group, None]
            np.minimum(apart, self.order + 1, out=apart)
            apart += rows[group, None] * (self.order + 2)
            entries = band.take(apart)
            entries[:, 0] = diagonal[group]
            damage[group] = _solve_banded(entries, damage[group])
        return damage


def _groups(times: Integers, order: int) -> list[tuple[Integers, int]]:
    """Sets of unknowns that are independent of each other, and the bandwidth of each one's system.

    Clusters of like bandwidth go together, so that the widest does not set the cost of all.
    """
    widths = np.searchsorted(times, times + order, "right") - np.arange(1, len(times) + 1)
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf) > order)
    octaves = np.frexp(np.maximum.reduceat(widths, starts))[1]
    kinds = np.repeat(octaves, np.diff(starts, append=len(times)))
    groups = (np.flatnonzero(kinds == kind) for kind in set(octaves.tolist()))
    return [(group, widths[group].max()) for group in groups]


def _solve_banded(entries: Floats, values: Floats) -> Floats:
    """Each row of `entries` is the symmetric matrix's, from the diagonal on."""
    count, width = entries.shape
    if count > _MOST_DENSE:
        from scipy.linalg import solveh_banded

        return solveh_banded(entries.T, values, overwrite_ab=True, lower=True, check_finite=False)
    upper, rows = np.zeros((count, count + width)), np.arange(count)[:, None]
    upper[rows, rows + np.arange(width)] = entries
    return np.linalg.solve(upper[:, :count] + np.triu(upper[:, :count], 1).T, values)


def _energies(spectra: Complexes) -> Floats:
    return spectra.real**2 + spectra.imag**2
