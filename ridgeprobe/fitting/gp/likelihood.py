"""A Gaussian process's marginal likelihood, and the search for its hyperparameters' mode."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack
from scipy.optimize import Bounds, minimize

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import GPConfig
from ridgeprobe.fitting.data import Data, Stencil
from ridgeprobe.fitting.gp.prior import Prior
from ridgeprobe.fitting.gp.terms import TERMS
from ridgeprobe.surrogates import GaussianProcess
from ridgeprobe.surrogates.gaussian_process import JITTER
from ridgeprobe.surrogates.warps import warp_inputs, warp_sensitivity

# Short beside any length scale, and long enough for the covariance's differences to keep digits.
SLOPE_STEP = 2e-3


class MarginalLikelihood:
    """Called, it returns minus the log posterior of raw hyperparameters, and its gradient.

    ``nuisance`` is the covariance of anything else in the readings.
    """

    def __init__(self, data: Data, config: GPConfig, nuisance: Matrix | None = None) -> None:
        self._nuisance = nuisance
        self.stencil = Stencil(data, SLOPE_STEP, config.output_warp_spread)
        self.prior = Prior(config, data.points.shape[1])

    def _factorise(self, covariance: Matrix, noises: Vector) -> Matrix | None:
        stencil = self.stencil
        floor = JITTER * covariance.diagonal().max()
        read = stencil.read(stencil.read(covariance).T)
        diagonal = np.full(len(read), noises[1] + floor / SLOPE_STEP**2 / 100)
        diagonal[: stencil.runs] = noises[0] + floor
        read.flat[:: len(read) + 1] += diagonal
        if self._nuisance is not None:
            read += self._nuisance
        factor, failed = lapack.dpotrf(read, lower=True, overwrite_a=True)
        return None if failed else np.asarray(factor)

    def __call__(self, raw: Vector) -> tuple[float, Vector]:
        stencil, (kernel, noises) = self.stencil, self.prior.unpack(raw)
        warped, slopes = warp_inputs(stencil.points, kernel.input_warps)
        covariances, pull_backs = zip(*(term(kernel, warped) for term in TERMS), strict=True)
        if (factor := self._factorise(reduce(np.add, covariances) + 1, noises)) is None:
            return 1e12, raw
        warp, warp_slope = stencil.output_warp(raw[-1:])
        targets, target_slopes, logs, growth = stencil.targets(warp)
        weights = lapack.dpotrs(factor, targets, lower=True)[0]
        cost = targets @ weights / 2 + np.log(factor.diagonal()).sum() + logs.sum() + raw @ raw / 2

        # The cost changes by ⟨tension, dK⟩ / 2 when the covariance changes by dK.
        tension = inverse(factor) - np.outer(weights, weights)
        traces = np.array([part.sum() for part in np.split(tension.diagonal(), [stencil.runs])])
        tension = stencil.spread(stencil.spread(tension).T)
        by_term = [pull_back(tension) for pull_back in pull_backs]
        by = {name: part for gradient in by_term for name, part in gradient.items()}
        by_point = sum(gradient["points"] for gradient in by_term)
        moves = warp_sensitivity(stencil.points, kernel.input_warps, warped, slopes)
        by["input_warps"], by["noises"] = np.sum(by_point * moves, axis=0), noises * traces / 2
        by["output_warp"] = warp_slope * (weights @ target_slopes + growth.sum())
        return float(cost), self.prior.pull_back(kernel, by) + raw

    def minimised(self, start: Vector, evaluations: int) -> Vector:
        return minimised(self, start, evaluations)

    def solve(self, raw: Vector) -> tuple[GaussianProcess, Matrix, Vector]:
        """Return the posterior, with the readings' Cholesky factor and K⁻¹y."""
        stencil, (kernel, noises) = self.stencil, self.prior.unpack(raw)
        warped = warp_inputs(stencil.points, kernel.input_warps)[0]
        while (factor := self._factorise(kernel.between(warped, warped), noises)) is None:
            noises = 10 * noises
        warp = stencil.output_warp(raw[-1:])[0]
        weights = lapack.dpotrs(factor, stencil.targets(warp)[0], lower=True)[0]
        spread = stencil.spread(weights)
        process = GaussianProcess(kernel, warped, spread, stencil.runs, noises[0], float(warp[0]))
        return process, factor, weights


def minimised(
    objective: Callable[[Vector], tuple[float, Vector]],
    start: Vector,
    evaluations: int,
    unit: float = 1,
) -> Vector:
    """Search, and again from the result while that gains: one long step can stall L-BFGS."""
    # Bounds far out in the prior's tails keep a line search from overflowing.
    search = partial(
        minimize, objective, jac=True, method="L-BFGS-B", bounds=Bounds(-7 * unit, 7 * unit)
    )
    cost, gain = np.inf, np.inf
    while evaluations > 0 and gain > 1:
        found = search(start, options={"maxfun": evaluations, "maxcor": 30, "ftol": 1e-6})
        start, cost, gain = found.x, found.fun, cost - found.fun
        evaluations -= found.nfev
    return start


def inverse(factor: Matrix) -> Matrix:
    """Return the inverse of a matrix, given its lower Cholesky ``factor``."""
    lower = lapack.dpotri(factor, lower=True)[0]
    whole: Matrix = lower + lower.T
    whole.flat[:: len(whole) + 1] /= 2
    return whole


def tune(data: Data, rng: Generator, config: GPConfig) -> Vector:
    """Return the raw hyperparameters at their posterior mode."""
    likelihood = MarginalLikelihood(data.at_most(config.tuning_rows, rng), config)
    prior, rows = likelihood.prior, len(likelihood.stencil.points)
    thrift = np.clip(config.tuning_rows / rows, 1, config.small_fit_factor)
    search = partial(likelihood.minimised, evaluations=round(config.evaluations * thrift))
    # Ample noise at first keeps the search out of narrow, overfitted modes.
    found = search(prior.start(noise=1, slope_noise=0.6))
    # A cost above zero explains standardised runs little better than pure noise would.
    rough = prior.unpack(found)[1][0] > config.wavy_noise or likelihood(found)[0] > 0
    if prior.dim > config.wavy_inputs or not rough:
        return found
    wavy = (prior.start(relevance=r, slope_noise=0.6) for r in np.linspace(1.5, 3, 4))
    other = search(min(wavy, key=lambda raw: likelihood(raw)[0]))
    return min(found, other, key=lambda raw: likelihood(raw)[0])
