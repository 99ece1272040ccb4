"""Learning variances by expectation maximisation, in the model's diagonal form.

Coefficient k is Gaussian with variance `prior_variance · signal[k] + noise_variance · noise[k]`.
In a frequency band, `signal` is 1 and the noise is known. In a regression, `signal` holds the
squared singular values of the design, and 0 for the residual.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats

MAX_ITERATIONS = 200
TOLERANCE = 1e-9  # on the relative change of each variance, so that units do not matter
NEGLIGIBLE = 1e-13  # a relative change in the total variances that is only rounding
SILENCE = 1e-60  # stands for no noise, relative to the mean energy; its square is still finite
STARTS_PER_OCTAVE = 4  # the evidence has no peak narrow enough to hide between two of these
START_MARGIN = 1e3  # how far the starts go beyond the ratios that the data suggest
POOL_ABOVE = 64  # more coefficients than this are pooled by octave to find the start
HALVINGS = 8  # of a Newton step, before the plain M-step is taken instead


class Coefficients(NamedTuple):
    """Coefficient k was seen `counts[k]` times, with mean energy `energies[k]`."""

    energies: Floats
    counts: Floats
    signal: Floats
    noise: Floats


class Learned(NamedTuple):
    prior_variance: float
    noise_variance: float  # the factor on `noise`: 1 unless it was learned
    iterations: int
    converged: bool


def learn_prior_variance(energies: Floats, counts: Floats, noise: Floats) -> Learned:
    """The most likely variance shared by coefficients whose noise variances are known."""
    columns = np.empty((4, np.size(energies)))
    columns[0], columns[1], columns[2], columns[3] = energies, counts, 1, noise
    return learn_variances(Coefficients(*columns), learn_noise=False)


def learn_variances(
    data: Coefficients, learn_noise: bool, max_iterations: int = MAX_ITERATIONS
) -> Learned:
    """Maximise the evidence over the prior variance and, if asked, the noise variance."""
    data = _informative(data)
    if not (data.energies.any() and data.counts.any()):
        return Learned(0.0, float(not learn_noise), 0, True)
    energy_unit = float(data.energies @ data.counts / data.counts.sum())
    signal_unit = float(data.signal.max()) or 1.0
    noise_unit = float(data.noise.max()) if learn_noise else energy_unit
    data = Coefficients(
        data.energies / energy_unit,
        data.counts,
        data.signal / signal_unit,
        np.maximum(data.noise / noise_unit, SILENCE),
    )
    start = _best_start(_pool(data) if data.energies.size > POOL_ABOVE else data, learn_noise)
    learned = climb(data, start, learn_noise, max_iterations)
    return learned._replace(
        prior_variance=learned.prior_variance * energy_unit / signal_unit,
        noise_variance=learned.noise_variance * (energy_unit / noise_unit),
    )


def m_step(variances: Floats, slope: Floats, counts: Floats) -> Floats:
    """The EM update: each variance becomes the posterior mean energy of its `counts` terms.

    That energy is v + v² · slope / counts, where `slope` is twice the evidence's derivative.
    """
    return variances + variances**2 * slope / counts


def climb(
    data: Coefficients, start: Floats, learn_noise: bool, max_iterations: int = MAX_ITERATIONS
) -> Learned:
    """EM from `start` = (prior, noise) variance. No iteration lowers the evidence.

    The M-step crawls when the signal is weak, so a Newton step replaces it if it gains evidence.
    """
    free = 2 if learn_noise else 1
    parts = np.stack((data.signal, data.noise)[:free])
    terms = np.maximum((parts > 0) @ data.counts, SILENCE)
    known = 0.0 if learn_noise else start[1] * data.noise
    variances = start[:free]
    iterations, converged = 0, False
    while not converged and iterations < max_iterations:
        iterations += 1
        total = variances @ parts + known
        excess = data.energies / total
        shares = parts / total
        weighted = shares * data.counts
        slope = weighted @ (excess - 1)
        step = _newton_step(variances, slope, weighted, shares, excess)
        small = np.abs(step) <= np.maximum(
            TOLERANCE * variances, NEGLIGIBLE / np.maximum(shares.max(axis=1), SILENCE)
        )
        converged = bool(small.all())
        for move in (step,) if converged else _moves(variances, step, slope, terms):
            if _evidence_gain(move @ shares, excess, data.counts) >= 0:
                variances = variances + move
                break
    noise_variance = variances[1] if learn_noise else start[1]
    return Learned(float(variances[0]), float(noise_variance), iterations, converged)


def _moves(variances: Floats, step: Floats, slope: Floats, terms: Floats) -> Iterator[Floats]:
    for halving in range(HALVINGS):
        yield step / 2**halving
    yield m_step(variances, slope, terms) - variances


def _newton_step(
    variances: Floats, slope: Floats, weighted: Floats, shares: Floats, excess: Floats
) -> Floats:
    """Towards the evidence's peak, stopping at 0. A variance held at 0 by its slope stays."""
    curvature = (weighted * (2 * excess - 1)) @ shares.T
    if len(variances) == 1 and curvature[0, 0] > 0:
        return np.maximum(slope / curvature[0], -variances)
    step = np.zeros_like(variances)
    moving = np.flatnonzero((variances > 0) | (slope > 0))
    if moving.size:
        block = np.ix_(moving, moving)
        curvature = curvature[block]
        if curvature[0, 0] <= 0 or np.linalg.slogdet(curvature).sign <= 0:
            curvature = (weighted @ shares.T)[block]  # its expectation, which is never negative
        unit = np.sqrt(curvature.diagonal())
        balanced = curvature / np.outer(unit, unit)
        step[moving] = np.linalg.lstsq(balanced, slope[moving] / unit)[0] / unit
    if (crossing := variances + step < 0).any():
        # Shortened as a whole, the step still climbs. Clipped in one variance, it might not.
        room = np.divide(variances, -step, out=np.ones_like(step), where=crossing)
        step = np.where(room == room.min(), -variances, step * room.min())
    return step


def _evidence_gain(change: Floats, excess: Floats, counts: Floats) -> float:
    """For a relative `change` of the total variances. Taken as a difference, it would be lost."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(counts @ (excess * change / (1 + change) - np.log1p(change))) / 2


def _informative(data: Coefficients) -> Coefficients:
    """Drop what was never seen, and noiseless silence, whose evidence is infinite at 0."""
    keep = data.counts > 0
    noiseless = data.noise <= SILENCE * data.energies.max(initial=0)
    if not data.energies[noiseless & keep].any():
        keep &= ~noiseless
    return data if keep.all() else Coefficients(*(column[keep] for column in data))


def _pool(data: Coefficients) -> Coefficients:
    """Merge the coefficients whose ratio of signal to noise lies in the same octave."""
    ratios = data.signal / data.noise
    octave = np.frexp(np.maximum(ratios, SILENCE))[1]
    octave = (octave - octave.min()).astype(np.intp)
    counts = np.bincount(octave, data.counts).astype(float)
    used = counts > 0
    energies, signal = (
        np.bincount(octave, data.counts * values)[used] / counts[used]
        for values in (data.energies / data.noise, ratios)
    )
    return Coefficients(energies, counts[used], signal, np.ones_like(signal))


def _best_start(data: Coefficients, learn_noise: bool) -> Floats:
    """The evidence can have several peaks: search all ratios of prior to noise variance."""
    energies = np.maximum(data.energies / data.noise, SILENCE)
    signal = data.signal / data.noise
    ratios = np.zeros(1)
    if signal.any():
        least_noise = energies.min() if learn_noise else 1.0
        has_signal = signal > 0
        lowest = np.log2(1 / signal.max() / START_MARGIN)
        highest = np.log2(
            np.max(energies[has_signal] / signal[has_signal]) / least_noise * START_MARGIN
        )
        ratios = np.append(ratios, 2 ** np.arange(lowest, highest, 1 / STARTS_PER_OCTAVE))
    totals = np.outer(ratios, signal) + 1
    misfit = (energies / totals) @ data.counts
    seen = data.counts.sum()
    noise = misfit / seen if learn_noise else np.ones_like(misfit)
    best = np.argmin(np.log(totals) @ data.counts + seen * np.log(noise) + misfit / noise)
    return np.array([ratios[best] * noise[best], noise[best]])
