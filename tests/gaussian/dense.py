"""The textbook's formulas, with every inverse written out: slow oracles for the solver."""

from fractions import Fraction

import numpy as np
from numpy.linalg import inv


def posterior_by_conditioning(design, y, mean, prior, noise):
    gain = prior @ design.T @ inv(design @ prior @ design.T + noise)
    return mean + gain @ (y - design @ mean), prior - gain @ design @ prior


def posterior_by_precision(design, y, mean, prior, noise):
    covariance = inv(design.T @ inv(noise) @ design + inv(prior))
    return mean + covariance @ design.T @ inv(noise) @ (y - design @ mean), covariance


def log_density(residual, covariance):
    volume = np.linalg.slogdet(2 * np.pi * covariance).logabsdet
    return -(volume + residual @ inv(covariance) @ residual) / 2


def em_step(design, y, prior, noise, shrunk):
    """One E-step and M-step for the two variances. Only `shrunk` coefficients have the prior."""
    covariance = inv(np.diag(shrunk / prior) + design.T @ design / noise)
    mean = covariance @ design.T @ y / noise
    signal = (mean**2 + covariance.diagonal())[shrunk].sum()
    misfit = np.sum((y - design @ mean) ** 2) + np.trace(design @ covariance @ design.T)
    return signal / shrunk.sum(), misfit / len(y), mean


def ar1(rho, size):
    return rho ** np.abs(np.subtract.outer(np.arange(size), np.arange(size)))


def restricted_likelihood(design, y, correlation):
    """log p(y) up to a constant, with flat priors on the coefficients and on log σ."""
    precision = design.T @ inv(correlation) @ design
    residual = y - design @ inv(precision) @ design.T @ inv(correlation) @ y
    volume = np.linalg.slogdet(correlation).logabsdet + np.linalg.slogdet(precision).logabsdet
    spare = len(y) - design.shape[1]
    return -(volume + spare * np.log(residual @ inv(correlation) @ residual)) / 2


def random_covariance(rng, size, rank=None):
    root = rng.normal(size=(size, rank or 2 * size))
    return root @ root.T / size


exact = np.vectorize(Fraction, otypes=[object])


def exact_inverse(matrix):
    """Of a positive definite matrix of fractions."""
    size = len(matrix)
    rows = np.hstack((matrix, exact(np.eye(size))))
    for i in range(size):
        pivot = rows[i] / rows[i, i]
        rows = rows - np.outer(rows[:, i], pivot)
        rows[i] = pivot
    return rows[:, size:]
