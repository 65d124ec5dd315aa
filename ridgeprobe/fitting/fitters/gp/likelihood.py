"""A Gaussian process's marginal likelihood, and the search for its hyperparameters' mode."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack
from scipy.optimize import Bounds, minimize

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import GPConfig
from ridgeprobe.fitting.fitters.gp.prior import Prior
from ridgeprobe.fitting.fitters.gp.terms import TERMS
from ridgeprobe.fitting.fitters.stencil import Stencil, WarpedReadings
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import GaussianProcess
from ridgeprobe.posterior.gaussian_process import JITTER
from ridgeprobe.posterior.warps import warp_inputs, warp_sensitivity

# Short beside any length scale, and long enough for the covariance's differences to keep digits.
SLOPE_STEP = 2e-3
# The cost of hyperparameters whose covariance does not factorise.
IMPOSSIBLE = 1e12
# Bounds this far out in the prior's tails keep a line search from overflowing.
RAW_BOUND = 7


class MarginalLikelihood:
    """Called, it returns minus the log posterior of raw hyperparameters θ, and its gradient.

    With warped readings t and their covariance K, that cost is
    tᵀK⁻¹t / 2 + log|K| / 2 + Σ log(1 + w·y) + ‖θ‖² / 2. A run's noise in K is the learnt nugget
    over its count, plus what is known. ``nuisance`` is the covariance of anything else in t.
    """

    def __init__(
        self, observations: Observations, config: GPConfig, nuisance: Matrix | None = None
    ) -> None:
        self._nuisance = nuisance
        self._noise_was_learnt = observations.expected is not None
        self.stencil = Stencil(observations, SLOPE_STEP, config.output_warp_spread)
        self.prior = Prior(config, observations.dim)

    def __call__(self, raw: Vector) -> tuple[float, Vector]:
        stencil, runs = self.stencil, self.stencil.runs
        kernel, noises = self.prior.unpack(raw)
        points, pull_back_metric = self._under_metric(raw)
        warped, slopes = warp_inputs(points, kernel.input_warps)
        output_warp, d_output_warp = stencil.output_warp(raw[-1:])
        readings = stencil.warped(output_warp)
        covariances, pull_backs = zip(*(term(kernel, warped) for term in TERMS), strict=True)
        factor = self._factorise(reduce(np.add, covariances) + 1, noises, readings)
        if factor is None:
            return IMPOSSIBLE, raw
        weights = lapack.dpotrs(factor, readings.values, lower=True)[0]
        cost = readings.values @ weights / 2 + np.log(factor.diagonal()).sum()
        cost = cost + readings.log_stretch.sum() + raw @ raw / 2

        # The cost changes by ⟨dcost_dK, dK⟩ / 2 when the covariance changes by dK.
        dcost_dK = inverse(factor) - np.outer(weights, weights)
        of_runs, of_slopes = np.split(dcost_dK.diagonal(), [runs])
        at_points = stencil.spread(stencil.spread(dcost_dK).T)
        by_term = [pull_back(at_points) for pull_back in pull_backs]
        by = {name: part for gradient in by_term for name, part in gradient.items()}
        by_point = sum(gradient["points"] for gradient in by_term)
        moves = warp_sensitivity(points, kernel.input_warps, warped, slopes)
        by["input_warps"] = np.sum(by_point * moves, axis=0)
        if pull_back_metric:
            by["metric"] = pull_back_metric(stencil.points.T @ (by_point * slopes))
        by["noises"] = noises * np.array([np.sum(of_runs / stencil.counts), of_slopes.sum()]) / 2
        by_known_noise = -of_runs @ (readings.noise_std**2 * readings.d_log_stretch[:runs])
        by["output_warp"] = d_output_warp * (
            weights @ readings.d_values + readings.d_log_stretch.sum() + by_known_noise
        )
        return float(cost), self.prior.pull_back(kernel, by) + raw

    def minimised(self, start: Vector, evaluations: int) -> Vector:
        return minimised(self, start, evaluations)

    def solve(self, raw: Vector) -> tuple[GaussianProcess, Matrix, Vector]:
        """Return the conditioned Gaussian process, with K's Cholesky factor and K⁻¹t.

        Under a metric, it takes points that have been multiplied by that.
        """
        stencil = self.stencil
        kernel, noises = self.prior.unpack(raw)
        warped = warp_inputs(self._under_metric(raw)[0], kernel.input_warps)[0]
        output_warp = stencil.output_warp(raw[-1:])[0]
        readings = stencil.warped(output_warp)
        while (factor := self._factorise(kernel.between(warped, warped), noises, readings)) is None:
            noises = 10 * noises
        weights = lapack.dpotrs(factor, readings.values, lower=True)[0]
        # Where the noise has been learnt, a nugget below it is only that estimate's error.
        of_one_run = readings.noise_std**2 * stencil.counts
        only_noise = self._noise_was_learnt and noises[0] < np.median(of_one_run)
        gp = GaussianProcess(
            kernel,
            warped,
            stencil.spread(weights),
            stencil.runs,
            nugget=0.0 if only_noise else noises[0],
            output_warp=float(output_warp[0]),
            noises=self._run_noises(noises, readings),
        )
        return gp, factor, weights

    def _under_metric(self, raw: Vector) -> tuple[Matrix, Callable[[Matrix], Vector] | None]:
        """Return the points times any metric, and what turns a gradient in that into a raw one."""
        if (metric := self.prior.metric(raw)) is None:
            return self.stencil.points, None
        matrix, pull_back = metric
        return self.stencil.points @ matrix, pull_back

    def _run_noises(self, noises: Vector, readings: WarpedReadings) -> Vector:
        return np.asarray(noises[0] / self.stencil.counts + readings.noise_std**2)

    def _factorise(
        self, covariance: Matrix, noises: Vector, readings: WarpedReadings
    ) -> Matrix | None:
        """Return K's lower Cholesky factor, given the kernel's ``covariance`` at the points."""
        stencil = self.stencil
        jitter = JITTER * covariance.diagonal().max()
        read = stencil.read(stencil.read(covariance).T)
        diagonal = np.full(len(read), noises[1] + jitter / SLOPE_STEP**2 / 100)
        diagonal[: stencil.runs] = self._run_noises(noises, readings) + jitter
        read.flat[:: len(read) + 1] += diagonal
        if self._nuisance is not None:
            read += self._nuisance
        factor, failed = lapack.dpotrf(read, lower=True, overwrite_a=True)
        return None if failed else np.asarray(factor)


def minimised(
    objective: Callable[[Vector], tuple[float, Vector]],
    start: Vector,
    evaluations: int,
    unit: float = 1,
) -> Vector:
    """Search, and again from the result while that gains: one long step can stall L-BFGS."""
    bounds = Bounds(-RAW_BOUND * unit, RAW_BOUND * unit)
    search = partial(minimize, objective, jac=True, method="L-BFGS-B", bounds=bounds)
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


def evaluations_for(rows: int, config: GPConfig) -> int:
    """Return the length of a search, which is greater where few rows make it cheap."""
    factor = min(max(config.tuning_rows / rows, 1), config.small_fit_factor)
    return round(config.evaluations * factor)


def tune(observations: Observations, rng: Generator, config: GPConfig) -> Vector:
    """Return the raw hyperparameters at their posterior mode."""
    likelihood = MarginalLikelihood(observations.at_most(config.tuning_rows, rng), config)
    prior, rows = likelihood.prior, len(likelihood.stencil.points)
    search = partial(likelihood.minimised, evaluations=evaluations_for(rows, config))
    # Ample noise at first keeps the search out of narrow, overfitted modes.
    found = search(prior.start(noise=1, slope_noise=0.6))
    # A cost above zero explains standardised runs little better than pure noise would.
    rough = prior.unpack(found)[1][0] > config.wavy_noise or likelihood(found)[0] > 0
    if prior.dim > config.wavy_inputs or not rough:
        return found
    wavy = (prior.start(relevance=r, slope_noise=0.6) for r in np.linspace(1.5, 3, 4))
    other = search(min(wavy, key=lambda raw: likelihood(raw)[0]))
    return min(found, other, key=lambda raw: likelihood(raw)[0])
