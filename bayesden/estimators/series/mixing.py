"""Weights for candidate estimates, from Stein's unbiased estimate of their risk.

For x = s + w, E‖ŝ − s‖² = E‖ŝ − x‖² + 2·E[wᵀŝ] + a constant. The middle term is measured: a little
more noise b, the probe, goes into a copy of the data, and bᵀ(change in ŝ) shows how much comes out.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats, Integers
from bayesden.dsp.bins import fast_length

# The probe, relative to the real noise: small enough to be linear, large enough to average over a
# threshold's corner.
PROBE_SIZE = 0.2
# The bands' centres are an octave apart, down from Nyquist.
_BANDS = 8
# Each band's weights lean on those of the whole spectrum, by this many samples' worth.
_SHARED_SAMPLES = 150
# This share of what is minimised is the candidates' own risks, in place of their mix's. It keeps
# chance from giving weight to poor ones.
_OWN_RISK = 0.2
# In units of the noise's variance. It shares the weight among candidates that are all but equal.
_RIDGE = 0.1
# When few candidates are wanted, one with less weight than this is not worth its time.
_LEAST_SHARE = 0.08


class Mix(NamedTuple):
    """Weights w have the risk wᵀGw + 2rᵀw, plus a constant, in each series and band."""

    candidates: Integers
    # (series, bands, candidates), and G with one more such axis. The weights are the best that are
    # not negative and sum to one.
    weights: Floats
    gram: Floats
    leak: Floats

    @classmethod
    def overall(cls, changes: Floats, probes: Floats) -> "Mix":
        """One band. `changes` is ŝ − x, as (candidates, copies, series, samples)."""
        return cls._best(np.arange(len(changes)), *_risk_terms(changes, probes))

    @classmethod
    def by_band(cls, spectra: Complexes, probes: Floats) -> "Mix":
        """From the `spectra_of` the changes."""
        # Real and imaginary parts side by side, so that the sums are real inner products.
        parts = spectra.view(probes.dtype), spectra_of(probes).view(probes.dtype)
        terms = []
        for band in np.sqrt(2 * _bands(spectra.shape[3])).repeat(2, axis=1):
            inside = slice(np.argmax(band > 0), len(band) - np.argmax(band[::-1] > 0))
            terms.append(_risk_terms(*(each[..., inside] * band[inside] for each in parts)))
        share, by_band = _SHARED_SAMPLES / probes.shape[2], map(np.hstack, zip(*terms, strict=True))
        gram, leak = (term + share * term.sum(axis=1, keepdims=True) for term in by_band)
        return cls._best(np.arange(len(spectra)), gram, leak)

    def few(self, most: int) -> "Mix":
        """Of only the candidates that weigh most."""
        shares = self.weights.mean(axis=(0, 1))
        kept = np.argsort(-shares)[: min(most, np.count_nonzero(shares > _LEAST_SHARE))]
        return self._best(kept, self.gram[..., kept[:, None], kept], self.leak[..., kept])

    @classmethod
    def _best(cls, candidates: Integers, gram: Floats, leak: Floats) -> "Mix":
        own = _OWN_RISK / 2 * np.linalg.diagonal(gram)
        return cls(candidates, _simplex_minimum((1 - _OWN_RISK) * gram, leak + own), gram, leak)


def _risk_terms(changes: Floats, probes: Floats) -> tuple[Floats, Floats]:
    # Candidates differ far less than they change the data, so the sums need double precision.
    own = changes[:, 0].transpose(1, 0, 2).astype(float)
    responses = np.vecdot(changes[:, 1:] - changes[:, :1], probes).mean(axis=1, dtype=float)
    return (own @ own.mT)[:, None], responses.T[:, None] / PROBE_SIZE


def spectra_of(rows: Floats) -> Complexes:
    return np.fft.rfft(rows, fast_length(rows.shape[-1]), norm="ortho")


def mix_spectra(spectra: Complexes, weights: Floats) -> Floats:
    """(copies, series, samples), from the candidates' spectra and their weights in each band."""
    by_bin = weights.astype(spectra.real.dtype).transpose(2, 0, 1) @ _bands(spectra.shape[3])
    return np.fft.irfft((spectra * by_bin[:, None]).sum(axis=0), norm="ortho")


@lru_cache(maxsize=4)
def _bands(bins: int) -> Floats:
    """(bands, bins): triangles over log frequency that sum to one."""
    octaves = np.log2(np.maximum(np.linspace(0, 1, bins), 2.0 ** (1 - _BANDS)))
    distances = np.abs(octaves + np.arange(_BANDS)[:, None])
    return np.maximum(1 - distances, 0).astype(np.float32)


def _simplex_minimum(gram: Floats, linear: Floats) -> Floats:
    """Minimises wᵀGw + 2rᵀw over Σw = 1, leaving out the most negative weight until none is."""
    used, identity = np.ones(linear.shape, bool), np.eye(linear.shape[-1])
    while True:
        system = gram * (used[..., None] & used[..., None, :]) + _RIDGE * identity
        sides = np.stack([-linear * used, used], axis=-1)
        free, along_sum = np.moveaxis(np.linalg.solve(system, sides), -1, 0)
        weights = free + along_sum * ((1 - free.sum(axis=-1)) / along_sum.sum(axis=-1))[..., None]
        if not (weights < 0).any():
            return weights
        used &= (weights >= 0) | (weights > weights.min(axis=-1, keepdims=True))
