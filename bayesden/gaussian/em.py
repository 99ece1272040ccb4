"""Learning variances by expectation maximisation, in the model's diagonal form.

Coefficient k is Gaussian with variance `prior_variance · signal[k] + noise_variance · noise[k]`.
In a frequency band, `signal` is 1 and the noise is known. In a regression, `signal` holds the
squared singular values of the design, and 0 for the residual.

Given the ratio of the two variances, the best noise variance has a closed form. So only that
ratio is iterated.
"""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats

MAX_ITERATIONS = 200
TOLERANCE = 1e-9  # on the ratio's relative change, so that units do not matter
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


def learn_variances(data: Coefficients, learn_noise: bool) -> Learned:
    """Maximise the evidence over the prior variance and, if asked, the noise variance."""
    # Drop what was never seen, and noiseless silence, whose evidence is infinite at 0.
    keep = data.counts > 0
    noiseless = data.noise <= SILENCE * data.energies.max(initial=0)
    if not data.energies[noiseless & keep].any():
        keep &= ~noiseless
    energies, counts, signal, noise = data if keep.all() else (column[keep] for column in data)
    if not energies.any():
        return Learned(0.0, float(not learn_noise), 0, True)

    # In units in which each coefficient's noise is 1, and the largest signal too.
    unit = float(energies @ counts / counts.sum())
    noise = np.maximum(noise / (noise.max() if learn_noise else unit), SILENCE)
    energies, signal = energies / unit / noise, signal / noise
    largest = float(signal.max()) or 1.0
    columns = energies, counts, signal / largest
    learned = climb(*columns, _best_start(*columns, learn_noise), learn_noise)
    return learned._replace(
        prior_variance=learned.prior_variance * unit / largest,
        noise_variance=learned.noise_variance * unit / data.noise.max() if learn_noise else 1.0,
    )


def climb(
    energies: Floats, counts: Floats, signal: Floats, ratio: float, learn_noise: bool
) -> Learned:
    """EM from a `ratio` of prior to noise variance. No iteration lowers the evidence.

    The M-step crawls when the signal is weak, so a Newton step replaces it if it gains evidence.
    """
    weights = counts / counts.sum()
    iterations, converged = 0, not signal.any()
    while not converged and iterations < MAX_ITERATIONS:
        iterations += 1
        totals = ratio * signal + 1
        shares, excess = signal / totals, energies / totals
        if learn_noise:
            # What changes all totals alike is taken up by the noise variance.
            excess /= weights @ excess
        slope = (weights * shares) @ (excess - 1)
        curvature = (weights * shares**2) @ (2 * excess - 1)
        curvature -= learn_noise * ((weights * shares) @ excess) ** 2
        if curvature <= 0:
            curvature = weights @ shares**2  # its expectation
        newton = max(slope / curvature, -ratio)
        # The prior variance becomes the posterior mean energy of the coefficients that have it.
        m_step = ratio**2 * slope / weights[signal > 0].sum()
        contrast = np.ptp(shares) if learn_noise else shares.max()
        converged = bool(abs(newton) <= TOLERANCE * ratio or abs(newton) * contrast <= NEGLIGIBLE)
        steps = (newton / 2**halving for halving in range(HALVINGS))
        gaining = (
            step for step in steps if _gain(step * shares, excess, weights, learn_noise) >= 0
        )
        ratio += newton if converged else next(gaining, m_step)
    noise = float(weights @ (energies / (ratio * signal + 1))) if learn_noise else 1.0
    return Learned(float(ratio * noise), noise, iterations, converged)


def _gain(change: Floats, excess: Floats, weights: Floats, learn_noise: bool) -> float:
    """In evidence, for a relative `change` of the totals. As a difference, it would be lost."""
    with np.errstate(divide="ignore", invalid="ignore"):
        fall = weights @ (excess * change / (1 + change))
        return float((-np.log1p(-fall) if learn_noise else fall) - weights @ np.log1p(change))


def _best_start(energies: Floats, counts: Floats, signal: Floats, learn_noise: bool) -> float:
    """The evidence can have several peaks: search all ratios of prior to noise variance."""
    if not signal.any():
        return 0.0
    if energies.size > POOL_ABOVE:
        octave = np.frexp(np.maximum(signal, SILENCE))[1].astype(np.intp)
        sums = [np.bincount(octave - octave.min(), counts * each) for each in (1, energies, signal)]
        counts, energies, signal = np.array(sums)[:, sums[0] > 0]
        energies, signal = energies / counts, signal / counts
    energies, has_signal = np.maximum(energies, SILENCE), signal > 0
    highest = np.max(energies[has_signal] / signal[has_signal]) / (
        energies.min() if learn_noise else 1
    )
    octaves = np.arange(
        -np.log2(START_MARGIN), np.log2(highest * START_MARGIN), 1 / STARTS_PER_OCTAVE
    )
    ratios = np.append(0, 2**octaves)
    totals = np.outer(ratios, signal) + 1
    misfit = (energies / totals) @ counts
    costs = np.log(totals) @ counts + (counts.sum() * np.log(misfit) if learn_noise else misfit)
    return float(ratios[np.argmin(costs)])
