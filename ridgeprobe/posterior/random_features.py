"""Functions drawn from a kernel's prior, by random Fourier features (Rahimi and Recht, 2007).

Once runs have explained nearly all of a prior, what is left comes from its rare high frequencies,
which plain draws would miss. So frequencies are drawn from a wider distribution, and weighted.
"""

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.posterior.kernel import Kernel
from ridgeprobe.posterior.surrogate import Paths

# With this many, a path's deviation is within about a tenth of the exact one.
FREQUENCIES = 1024
# Runs that pin down a smooth function's Taylor series to order p leave frequencies with the
# density ‖ω‖^(2p)·exp(−‖ω‖²/2). The draws cover these orders.
ORDERS = np.array([0, 2, 6, 14])
# Beyond this range of its mixing variable, a Matérn term has under 1e-10 of its variance.
MIXING_RANGE = (1e-7, 25.0)
# Waves this short are independent between any two points that are not the same run.
WHITE_FREQUENCIES, WHITE_FREQUENCY = 128, 1e5


def prior_paths(kernel: Kernel, count: int, rng: Generator) -> Paths:
    """Return ``count`` functions of warped points, whose covariance is the kernel's."""
    waves = []
    if kernel.smooth:
        frequencies, weights = _squared_exponential(kernel.relevances, rng)
        waves.append(_waves(frequencies, kernel.smooth * weights, count, rng))
    if kernel.rough:
        frequencies, weights = _matern(kernel.relevances * kernel.sharpness, rng)
        waves.append(_waves(frequencies, kernel.rough * weights, count, rng))
    deviations = np.sqrt(kernel.additive.ravel())[:, None]
    coefficients = deviations * rng.standard_normal((len(deviations), count))
    levels = rng.standard_normal(count)

    def paths(warped: Matrix) -> Matrix:
        radial = sum(each(warped) for each in waves)
        return np.asarray(radial + kernel.polynomials(warped) @ coefficients + levels)

    return paths


def white_paths(dim: int, variance: float, count: int, rng: Generator) -> Paths:
    """Return noise of this ``variance`` that is nonetheless a function of the point."""
    frequencies = WHITE_FREQUENCY * rng.standard_normal((WHITE_FREQUENCIES, dim))
    return _waves(frequencies, np.full(WHITE_FREQUENCIES, variance / WHITE_FREQUENCIES), count, rng)


def _waves(frequencies: Matrix, variances: Vector, count: int, rng: Generator) -> Paths:
    """Return Σⱼ √varianceⱼ·(aⱼ·cos ωⱼᵀx + bⱼ·sin ωⱼᵀx), for standard normal a and b."""
    cosines, sines = np.sqrt(variances)[:, None] * rng.standard_normal((2, len(variances), count))

    def paths(points: Matrix) -> Matrix:
        phases = points @ frequencies.T
        return np.asarray(np.cos(phases) @ cosines + np.sin(phases) @ sines)

    return paths


def _squared_exponential(relevances: Vector, rng: Generator) -> tuple[Matrix, Vector]:
    """Return ω = relevances·z and weights, where z is standard normal under those weights.

    z is drawn from an even mixture of normals, each widened for one of the orders.
    """
    variances = 1 + 2 * np.outer(ORDERS, relevances**2 / np.sum(relevances**2))
    widths = np.sqrt(variances)[np.arange(FREQUENCIES) % len(ORDERS)]
    scores = widths * rng.standard_normal(widths.shape)
    log_ratios = (scores**2 @ (1 - 1 / variances).T - np.log(variances).sum(axis=1)) / 2
    weights = np.exp(-special.logsumexp(log_ratios, axis=1))
    return scores * relevances, weights / weights.sum()


def _matern(relevances: Vector, rng: Generator) -> tuple[Matrix, Vector]:
    """Return ω = relevances·z / √c and weights, under which c is χ² with 3 degrees of freedom.

    c is spread evenly in its logarithm, where that density is c^(3/2)·exp(−c/2).
    """
    mixing = np.geomspace(*MIXING_RANGE, FREQUENCIES)
    scores = rng.standard_normal((FREQUENCIES, len(relevances)))
    weights = mixing**1.5 * np.exp(-mixing / 2)
    return scores * relevances / np.sqrt(mixing)[:, None], weights / weights.sum()
