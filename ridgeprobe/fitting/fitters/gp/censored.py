"""Fit a Gaussian process to runs of which some show only that it lies above or below a bound.

Expectation propagation (Minka, 2001) turns each such run into a normal *site*: a value with a known
noise, which the usual likelihood then takes as it would a run.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from ridgeprobe.base.arrays import Mask, Matrix, Vector
from ridgeprobe.fitting.config import GPConfig
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood, inverse
from ridgeprobe.fitting.fitters.gp.prior import Prior
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior.gaussian_process import JITTER, GaussianProcess
from ridgeprobe.posterior.warps import warp_inputs

# Sites and hyperparameters are updated in turn so many times, with so many sweeps over the sites.
TURNS, SWEEPS = 3, 4
# Each update of a site goes this share of the way.
DAMPING = 0.8
# A bound that is met by this many deviations says nothing, nor does a site this imprecise.
SLACK, LEAST_PRECISION = 4.5, 1e-3


@dataclass(frozen=True)
class Censored:
    """Where ``sides`` is 0, f has the run's value. Where it is ±1, f lies above or below that.

    A run that is above may also be so by chance, with the probability ``stray``, wherever it lies.
    """

    points: Matrix
    values: Vector
    sides: Vector
    stray: float = 0.0

    @property
    def exact(self) -> Mask:
        return np.asarray(self.sides == 0)


@dataclass(frozen=True)
class CensoredFit:
    """``means`` and ``stds`` are of f at each run, given all the others."""

    gp: GaussianProcess
    means: Vector
    stds: Vector


def fit_censored(runs: Censored, config: GPConfig) -> CensoredFit:
    prior = Prior(config, runs.points.shape[1])
    raw, sites = prior.start(), np.zeros((2, int(np.sum(~runs.exact))))
    for turn in range(TURNS + 1):
        kernel, (nugget, _) = prior.unpack(raw)
        warped = warp_inputs(runs.points, kernel.input_warps)[0]
        covariance = kernel.between(warped, warped)
        covariance += (nugget + 100 * JITTER * covariance.diagonal().max()) * np.eye(len(warped))
        sites = _propagated(runs, covariance, sites)
        readings, used = _as_runs(runs, sites)
        likelihood = MarginalLikelihood(readings, config)
        if turn < TURNS:
            raw = likelihood.minimised(raw, config.evaluations)
    gp, factor, weights = likelihood.solve(raw)
    means, variances = gp.latent_moments(runs.points)
    precisions = inverse(factor).diagonal()
    means[used] = readings.y - weights / precisions
    variances[used] = np.maximum(1 / precisions - readings.noise[:, 0], gp.nugget)
    return CensoredFit(gp, means, np.sqrt(variances))


def _as_runs(runs: Censored, sites: Matrix) -> tuple[Observations, Mask]:
    """Return the exact runs and the sites that say anything, and mark which runs those are."""
    values = runs.values.copy()
    precisions = np.full(len(runs.values), np.inf)
    precisions[~runs.exact] = sites[0]
    values[~runs.exact] = sites[1] / np.maximum(sites[0], 1e-300)
    used = precisions >= min(LEAST_PRECISION, precisions.max())
    noise = 1 / np.maximum(precisions[used, None], LEAST_PRECISION)
    return replace(Observations.of(runs.points[used], values[used]), noise=noise), used


def _propagated(runs: Censored, covariance: Matrix, sites: Matrix) -> Matrix:
    """Update the ``sites``: the precision of each, and below it the precision times its value."""
    exact, bounded = runs.exact, ~runs.exact
    mean = np.zeros(bounded.sum())
    prior = covariance[np.ix_(bounded, bounded)]
    if exact.any():
        factor = linalg.cholesky(covariance[np.ix_(exact, exact)], lower=True)
        whitened = linalg.solve_triangular(factor, covariance[np.ix_(exact, bounded)], lower=True)
        mean = whitened.T @ linalg.solve_triangular(factor, runs.values[exact], lower=True)
        prior = prior - whitened.T @ whitened
    (precisions, shifts) = sites.copy()
    bounds = runs.values[bounded]
    sides = runs.sides[bounded]
    roots = np.sqrt(precisions)
    gain = np.linalg.solve(
        np.eye(len(mean)) + roots[:, None] * prior * roots, roots[:, None] * prior
    )
    posterior = prior - (prior * roots) @ gain
    mean = mean + posterior @ (shifts - precisions * mean)

    rounding = JITTER * covariance.diagonal().max()
    for _ in range(SWEEPS):
        scores = sides * (mean - bounds) / np.sqrt(np.maximum(posterior.diagonal(), 1e-300))
        for row in np.flatnonzero((scores < SLACK) | (precisions > 0)).tolist():
            # Where exact runs pin f down, what is left of its variance is only rounding.
            if (variance := posterior[row, row]) < rounding:
                continue
            if (rest := 1 / variance - precisions[row]) <= 0:
                continue
            cavity = (mean[row] / variance - shifts[row]) / rest
            stray = runs.stray if sides[row] > 0 else 0.0
            site = _site(cavity, rest**-0.5, bounds[row], sides[row], stray)
            d_precision = DAMPING * (site[0] - precisions[row])
            d_shift = DAMPING * (site[1] - shifts[row])
            column = posterior[row].copy()
            scale = 1 + d_precision * variance
            mean += column * (d_shift - d_precision * mean[row]) / scale
            posterior -= np.outer(column, column * (d_precision / scale))
            precisions[row] += d_precision
            shifts[row] += d_shift
    return np.array([precisions, shifts])


def _site(mean: float, std: float, bound: float, side: float, stray: float) -> tuple[float, float]:
    """Match the moments of N(mean, std²)·(stray + (1 − stray)·[side·(f − bound) > 0]).

    With z = side·(mean − bound) / std and r = φ(z) / (Φ(z) + odds of a stray), the mean moves by
    side·std·r, and the variance shrinks by the share r·(z + r).
    """
    z = max(side * (mean - bound) / std, -30.0)
    rate = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / (special.ndtr(z) + stray / (1 - stray))
    # A likely stray would widen the posterior, which no site can. It keeps only its pull.
    shrinkage = min(max(rate * (z + rate), rate / 4), 0.999)
    precision = shrinkage / (1 - shrinkage) / std**2
    moved = mean + side * std * rate
    return float(precision), float(moved * (precision + std**-2) - mean / std**2)
