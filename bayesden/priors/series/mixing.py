"""Weights for rival estimates, from Stein's unbiased estimate of their risk.

For x = s + w, E‖ŝ − s‖² = E‖ŝ − x‖² + 2·E[wᵀŝ] + a constant. The middle term is measured: a little
more noise b goes into a copy of the data, and bᵀ(change in ŝ) shows how much of it comes out.
"""

import numpy as np

from bayesden.arrays import Floats
from bayesden.spectral.bins import fast_length

# The added noise, relative to the real one: small enough to be linear, large enough to average
# over a threshold's corner.
PROBE_SIZE = 0.2
# The bands' centres are this many octaves apart, down from Nyquist.
_BANDS, _BAND_OCTAVES = 5, 2
# Each band's weights lean on those of the whole spectrum, by this many samples' worth.
_SHARED_SAMPLES = 100
# The solver stops at this barrier, in units of the noise variance. It leaves no weight quite 0.
_LAST_BARRIER = 0.01
_SOLVER_STEPS = 14


def mix_weights(changes: Floats, probes: Floats) -> Floats:
    """(series, rivals) weights, for `changes` = ŝ − x as (rivals, copies, series, samples)."""
    gram, leak = _risk_terms(changes, probes)
    return _simplex_minimum(gram, leak)


def mix_by_band(changes: Floats, probes: Floats, frequencies: Floats) -> tuple[Floats, Floats]:
    """The best mix of the data's `changes`, with weights that vary smoothly over frequency.

    Also returns the weights at `frequencies`, as (series, rivals, frequencies).
    """
    count = changes.shape[3]
    length = fast_length(count)
    spectra = np.fft.rfft(changes, length, norm="ortho")
    bands = _bands(np.arange(length // 2 + 1) / length).astype(changes.dtype)
    # Real and imaginary parts side by side, so that the sums below are real inner products.
    parts = spectra.view(changes.dtype)
    probe_parts = np.fft.rfft(probes, length, norm="ortho").view(changes.dtype)
    terms = []
    for band in np.repeat(bands, 2, axis=1):
        inside = np.flatnonzero(band)
        span = slice(inside[0], inside[-1] + 1) if len(inside) else slice(0)
        terms.append(_risk_terms(parts[..., span], probe_parts[..., span], 2 * band[span]))
    gram, leak = (np.stack(term, axis=1) for term in zip(*terms, strict=True))
    gram += gram.sum(axis=1, keepdims=True) * _SHARED_SAMPLES / count
    leak += leak.sum(axis=1, keepdims=True) * _SHARED_SAMPLES / count
    weights = _simplex_minimum(gram, leak).transpose(0, 2, 1)
    mixed = (spectra[:, 0].transpose(1, 0, 2) * (weights.astype(bands.dtype) @ bands)).sum(axis=1)
    return np.fft.irfft(mixed, length, norm="ortho")[:, :count], weights @ _bands(frequencies)


def _bands(frequencies: Floats) -> Floats:
    """(bands, frequencies): triangles over log frequency that sum to one."""
    octaves = np.log2(np.maximum(2 * frequencies, 2.0 ** (-_BAND_OCTAVES * (_BANDS - 1))))
    return np.maximum(1 - np.abs(octaves / _BAND_OCTAVES + np.arange(_BANDS)[:, None]), 0)


def _risk_terms(
    changes: Floats, probes: Floats, emphasis: Floats | None = None
) -> tuple[Floats, Floats]:
    """G and r such that a mix with weights w has the risk wᵀGw + 2rᵀw, plus a constant."""
    # Rivals differ far less than they change the data, so the sums need double precision.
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
