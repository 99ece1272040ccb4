"""How much of a spectrum's floor is white noise, and how much is the series' own.

A walk, a resonance or a 1/f process levels off towards Nyquist with no noise at all. So the
spectrum is set against thousands of such processes, each under several amounts of white noise,
and Whittle's likelihood gives a posterior for that amount. Its low end is used: too little noise
forgoes some gain, while more than twice the true amount does harm.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.quantiles import quantile
from bayesden.noise.series.shapes import ANGLES, process_shapes

# The frames, and the share of each that is tapered at either end.
_FRAME, _TAPER = 128, 0.25
# More frames than this would not sharpen the posterior, which the tolerance below limits.
_MOST_FRAMES = 512
# Bands of the bins above 0 Hz, wider towards Nyquist. Tapering makes this many bins count as one.
_EDGES = np.array([*range(16), *range(16, 34, 2), *range(34, 65, 3)])
_BINS_PER_DEGREE = 1.2
# Events would bury a floor that shows plainly between them. A jump is one difference of this many
# deviations, and a peak three in a row; a burst has this many times its bin's median energy.
_JUMP, _PEAK, _BURST = 5, 4, 4
# A peak is faded out over about this many samples each way: a cut would leak into the floor.
_FADE = 4
# No shape fits closer than this share at the floor. In louder bands, which may hold tones as well,
# the tolerance grows with this power of their height.
_TOLERANCE, _LOUD_POWER = 0.045, 0.75
# The shares of the floor that are tried as white noise. The first has half the prior.
_SHARES = 1 / (1 + np.array([np.inf, 8, 3, 1.5, 0.7, 0.3, 0.1, 0.02, 0.003, 0.0002]))
# The prior weight of white noise alone. What spans less than this ratio counts as that, or as a
# weak signal in it.
_WHITE_PRIOR, _LEAST_RANGE = 0.5, 4
# This quantile of the posterior is read, and raised by a factor that stays short of harm.
_QUANTILE, _HEADROOM = 0.3, 1.5
# No low-order process is as jagged as a spectrum in which this share of neighbouring bands
# differ from the best fit by this many standard errors, which are never under the last figure.
_JAGGED_SHARE, _JAGGED_ERRORS, _LEAST_ERROR = 0.4, 2.5, 0.12


class _Models(NamedTuple):
    """(bands, models) spectra of the differences, in the order of `_SHARES`, and then white."""

    inverse: Floats
    log: Floats
    log_prior: Floats
    # What unit noise puts in each band; the spectra are relative to it.
    white: Floats


def white_share(steps: Floats) -> Floats:
    """From 0 to 1 for each row of differences, which are in units of its floor's deviation."""
    length = min(steps.shape[1], _FRAME)
    models = _models(length)
    energies, used = _band_energies(steps, length)
    spectrum = np.clip(energies / models.white, 1e-6, 1e9).astype(np.float32)
    degrees = used * np.diff(_EDGES) / (_FRAME * _BINS_PER_DEGREE)
    weights = 1 / (1 / degrees + (_TOLERANCE * np.maximum(spectrum, 1) ** _LOUD_POWER) ** 2)
    # Less than one cycle in the series is lost with the differences' mean.
    weights = (weights * (_EDGES[1:] * used >= _FRAME)).astype(np.float32)

    # Each model at its most likely scale.
    total = weights.sum(axis=1, keepdims=True)
    fit = (weights * spectrum / total) @ models.inverse
    np.log(fit, out=fit)
    fit *= -total
    fit -= weights @ models.log
    fit += models.log_prior
    best = fit.argmax(axis=1)
    fit -= np.take_along_axis(fit, best[:, None], axis=1)
    # Subnormal numbers are slow.
    posterior = np.exp(fit.clip(-60, 0, out=fit), out=fit)
    below = posterior[:, :-1].reshape(len(fit), len(_SHARES), -1).sum(axis=2).cumsum(axis=1)
    passed = below < _QUANTILE * (below[:, -1:] + posterior[:, -1:])
    share = np.minimum(_HEADROOM * np.append(_SHARES, 1)[passed.sum(axis=1)], 1)

    misfit = np.abs(np.diff(np.log(spectrum) - models.log.T[best]))
    errors = np.sqrt(1 / degrees[1:] + 1 / degrees[:-1] + _LEAST_ERROR**2)
    return np.where(np.mean(misfit > _JAGGED_ERRORS * errors, axis=1) > _JAGGED_SHARE, 1, share)


def _band_energies(steps: Floats, length: int) -> tuple[Floats, int]:
    """(rows, bands) without events, and how many samples they stand on."""
    spare = steps.shape[1] - length
    count = min(int(np.ceil(spare / (length * (1 - _TAPER)))) + 1, _MOST_FRAMES)
    starts = np.linspace(0, spare, count).astype(int)
    frames = steps[:, starts[:, None] + np.arange(length)]
    frames = _without_events(frames)
    frames *= _window(length).astype(frames.dtype)
    energies = bin_energies(np.fft.rfft(frames, _FRAME, norm="ortho")[..., 1:]).transpose(0, 2, 1)
    typical = quantile(energies, 0.5)[..., None]
    used = min(steps.shape[1], count * length)
    return _pooled(np.minimum(energies, _BURST * typical).mean(axis=2)), used


def _without_events(frames: Floats) -> Floats:
    """(rows, frames, samples) of differences, with jumps cut out and brief peaks faded out."""

    def outlying(values: Floats, deviations: float) -> Mask:
        sizes = np.abs(values)
        # The median size of a normal value is 0.6745 deviations, and unit noise differs by √2.
        spread = np.maximum(quantile(sizes.reshape(len(sizes), -1), 0.5) / 0.6745, 2**0.5)
        return sizes > deviations * spread[:, None, None]

    frames = frames * ~outlying(frames, _JUMP)
    frames -= frames.mean(axis=(1, 2), keepdims=True)
    rises = frames[..., 1:] + frames[..., :-1]
    rises = rises[..., 1:] + rises[..., :-1]
    places = np.arange(frames.shape[2], dtype=frames.dtype)
    fades = 2 * np.exp(-np.minimum(((places[1:-1, None] - places) / _FADE) ** 2, 20))
    return frames * np.exp(-np.minimum(outlying(rises, _PEAK).astype(frames.dtype) @ fades, 20))


def _window(length: int) -> Floats:
    """Scaled so that unit noise has the energy 1 in each bin of `_FRAME`."""
    rise = np.sin(np.pi / 2 * np.minimum((np.arange(length) + 0.5) / (_TAPER * length), 1)) ** 2
    window = rise * rise[::-1]
    return window * np.sqrt(_FRAME / (window @ window))


def _pooled(energies: Floats) -> Floats:
    return np.add.reduceat(energies, _EDGES[:-1], axis=-1) / np.diff(_EDGES)


@lru_cache(maxsize=4)
def _models(length: int) -> _Models:
    """As frames of `length` see them, leakage included."""
    window = _window(length)
    lags = np.arange(1 - length, length)[:, None]
    bins = np.arange(1, _FRAME // 2 + 1) * 2 * np.pi / _FRAME
    overlap = np.correlate(window, window, "full") / (_FRAME * len(ANGLES))
    leakage = (np.cos(lags * ANGLES).T * overlap) @ _pooled(np.cos(lags * bins))
    leakage *= 2 - 2 * np.cos(ANGLES)[:, None]
    white = leakage.sum(axis=0)
    shapes, prior = process_shapes()
    seen = (shapes @ (leakage / white)).astype(np.float32)
    shares = _SHARES[:, None, None].astype(np.float32)
    spectra = seen * (1 - shares) + shares
    priors = prior * np.where(_SHARES, 1 / (len(_SHARES) - 1), 1)[:, None]
    flat = 1 + (seen.max(axis=1) - 1) * (1 - _SHARES[:, None]) < _LEAST_RANGE
    log_prior = np.where(flat & (_SHARES[:, None] < 1 / 3), -np.inf, np.log(priors))
    spectra = np.vstack([spectra.reshape(-1, len(white)), np.ones(len(white), np.float32)]).T
    log_prior = np.append(log_prior, np.log(_WHITE_PRIOR)).astype(np.float32)
    return _Models(1 / spectra, np.log(spectra), log_prior, white)
