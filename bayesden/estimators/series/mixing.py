"""Weights for candidate estimates, from Stein's unbiased estimate of their risk.

For x = s + w, E‖ŝ − s‖² = E‖ŝ − x‖² + 2·E[wᵀŝ] + a constant. The middle term is measured: a little
more noise b goes into a copy of the data, and bᵀ(change in ŝ) shows how much of it comes out.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bayesden.arrays import Complexes, Floats
from bayesden.dsp.bins import fast_length

# The added noise, relative to the real one: small enough to be linear, large enough to average
# over a threshold's corner.
PROBE_SIZE = 0.2
# The bands' centres are this many octaves apart, down from Nyquist.
_BANDS, _BAND_OCTAVES = 5, 2
# Each band's weights lean on those of the whole spectrum, by this many samples' worth.
_SHARED_SAMPLES = 100
# The solver stops at this barrier, in units of the noise variance. It leaves no weight quite 0.
_LAST_BARRIER = 0.01
_SOLVER_STEPS = 10
# When few candidates are wanted, another must lower the risk by this many noise variances.
_WORTH_ANOTHER = 20


@dataclass(frozen=True)
class Risk:
    """A mix with weights w has the risk wᵀGw + 2rᵀw, plus a constant, in each series and band."""

    # (series, bands, candidates, candidates) and (series, bands, candidates).
    gram: Floats
    leak: Floats

    @classmethod
    def overall(cls, changes: Floats, probes: Floats) -> "Risk":
        """One band. `changes` is ŝ − x, as (candidates, copies, series, samples)."""
        gram, leak = _risk_terms(changes, probes)
        return cls(gram[:, None], leak[:, None])

    @classmethod
    def by_band(cls, spectra: Complexes, probes: Floats) -> "Risk":
        """From the `spectra_of` the changes."""
        # Real and imaginary parts side by side, so that the sums are real inner products.
        parts, probe_parts = spectra.view(probes.dtype), spectra_of(probes).view(probes.dtype)
        terms = []
        for band in np.repeat(_bands(spectra.shape[3]), 2, axis=1):
            inside = np.flatnonzero(band)
            span = slice(inside[0], inside[-1] + 1) if len(inside) else slice(0)
            terms.append(_risk_terms(parts[..., span], probe_parts[..., span], 2 * band[span]))
        gram, leak = (np.stack(term, axis=1) for term in zip(*terms, strict=True))
        share = _SHARED_SAMPLES / probes.shape[2]
        return cls(*(term + share * term.sum(axis=1, keepdims=True) for term in (gram, leak)))

    def best(self) -> Floats:
        """(series, bands, candidates) weights that are not negative and sum to one."""
        return _simplex_minimum(self.gram, self.leak)

    def best_few(self, most: int) -> tuple[list[int], Floats]:
        """The candidates that together do best for one series, picked in turn, with weights."""
        chosen: list[int] = []
        least, weights = np.inf, self.leak[..., :0]
        while len(chosen) < most:
            sets = np.array([[*chosen, new] for new in range(self.leak.shape[2])])
            gram = self.gram[0][:, sets[:, :, None], sets[:, None]]
            leak = self.leak[0][:, sets]
            tried = _simplex_minimum(gram, leak)
            risks = (tried * ((gram @ tried[..., None])[..., 0] + 2 * leak)).sum(axis=(0, 2))
            new = int(risks.argmin())
            if risks[new] > least - _WORTH_ANOTHER:
                break
            chosen, least, weights = [*chosen, new], risks[new], tried[None, :, new]
        return chosen, weights


def spectra_of(rows: Floats) -> Complexes:
    return np.fft.rfft(rows, fast_length(rows.shape[-1]), norm="ortho")


def mix_spectra(spectra: Complexes, weights: Floats, count: int) -> Floats:
    """(series, samples), from (candidates, series, bins) and a `Risk.by_band`'s weights."""
    by_bin = weights_at(weights.astype(spectra.real.dtype), spectra.shape[2])
    return np.fft.irfft((spectra * by_bin).sum(axis=0), norm="ortho")[:, :count]


def weights_at(weights: Floats, bins: int) -> Floats:
    """(candidates, series, bins), from 0 to Nyquist."""
    return weights.transpose(2, 0, 1) @ _bands(bins)


@lru_cache(maxsize=4)
def _bands(bins: int) -> Floats:
    """(bands, bins): triangles over log frequency that sum to one."""
    octaves = np.log2(np.maximum(np.linspace(0, 1, bins), 2.0 ** (-_BAND_OCTAVES * (_BANDS - 1))))
    distances = np.abs(octaves / _BAND_OCTAVES + np.arange(_BANDS)[:, None])
    return np.maximum(1 - distances, 0).astype(np.float32)


def _risk_terms(
    changes: Floats, probes: Floats, emphasis: Floats | None = None
) -> tuple[Floats, Floats]:
    # Candidates differ far less than they change the data, so the sums need double precision.
    own = changes[:, 0].transpose(1, 0, 2).astype(float)
    responses = (changes[:, 1:] - changes[:, :1]).transpose(1, 2, 0, 3)
    if emphasis is not None:
        own *= np.sqrt(emphasis)
        probes = probes * emphasis
    leak = (responses @ probes[..., None])[..., 0].mean(axis=0, dtype=float) / PROBE_SIZE
    return own @ own.transpose(0, 2, 1), leak


def _simplex_minimum(gram: Floats, linear: Floats) -> Floats:
    """Minimises wᵀGw + 2rᵀw over w ≥ 0, Σw = 1, for many G and r, by an interior-point method."""
    size = linear.shape[-1]
    weights = np.full(linear.shape, 1 / size)

    def gradient() -> Floats:
        return (gram @ weights[..., None])[..., 0] + linear

    slack = gradient() - gradient().min(axis=-1, keepdims=True)
    slack += slack.mean(axis=-1, keepdims=True) + 1
    for _ in range(_SOLVER_STEPS):
        barrier = np.maximum((weights * slack).mean(axis=-1, keepdims=True) / 10, _LAST_BARRIER)
        curvature = gram + (slack / weights)[..., None] * np.eye(size)
        sides = np.stack([barrier / weights - gradient(), np.ones_like(weights)], axis=-1)
        free, along_sum = np.moveaxis(np.linalg.solve(curvature, sides), -1, 0)
        step = free - along_sum * (free.sum(axis=-1) / along_sum.sum(axis=-1))[..., None]
        slack_step = (barrier - slack * step) / weights - slack
        steepest = np.maximum(-step / weights, -slack_step / slack).max(axis=-1, keepdims=True)
        # Stop just short of the boundary.
        reach = 1 / np.maximum(steepest / 0.98, 1)
        weights += reach * step
        slack += reach * slack_step
    return weights
