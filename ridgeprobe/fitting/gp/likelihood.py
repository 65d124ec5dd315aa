"""Fit a Gaussian process's hyperparameters at their posterior mode.

Every raw hyperparameter is standard normal under the prior; the factors below are its spreads.
"""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack
from scipy.optimize import Bounds, minimize

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.data import Data, Stencil
from ridgeprobe.surrogates import GaussianProcess, Kernel
from ridgeprobe.surrogates.gaussian_process import JITTER, polynomial_slopes
from ridgeprobe.surrogates.warps import warp_inputs

RELEVANCE_SPREAD, ADDITIVE_SPREAD, WARP_SPREAD = 1.5, 2.0, 0.5
# The logs of: overall relevance; the variances of the first three polynomial degrees, and of the
# smooth and rough terms; sharpness; the ratio between later degrees; the noise variances of values
# and of slopes.
_MEANS = np.array([-1.0, -2, -4, -6, 0, -4, 0.5, -2, -8, -6])
_SPREADS = np.array([1.5, 3, 3, 3, 3, 4, 0.7, 1, 5, 5])
# With more inputs than `MANY_INPUTS`, terms beyond the cubic cost more time than they repay.
DEGREES, MANY_INPUTS = 7, 200
LARGEST_WARP = 0.999
SLOPE_STEP = 2e-3
# A solve is cubic in its rows. This cap keeps a search's cost level however many runs there are.
TUNING_ROWS = 450
EVALUATIONS, SMALL_FIT_FACTOR = 100, 4
WORTH_A_RESTART = 1.0
# From long length scales, a search can put a wavy function down to roughness or noise, and stay
# there. With few inputs, one that ends that way is also tried from short, smooth waves.
NOISY, FEW_INPUTS = 1e-3, 12


class MarginalLikelihood:
    """Minus the log posterior of the hyperparameters, with its gradient."""

    def __init__(self, data: Data) -> None:
        self.stencil, self.dim = Stencil(data, SLOPE_STEP), data.points.shape[1]
        self._beyond = np.arange(1, DEGREES - 2 if self.dim <= MANY_INPUTS else 1)

    def start(self) -> Vector:
        raw = np.zeros(3 * self.dim + len(_MEANS) + 1)
        raw[-3:-1] = 0.6  # Ample noise at first keeps the search out of narrow, overfitted modes.
        return raw

    def wavy_start(self) -> Vector:
        """Return the likeliest of a few short length scales, with little roughness or noise."""
        starts = np.tile(self.start(), (4, 1))
        shared = starts[:, 3 * self.dim :]
        shared[:, 0], shared[:, 5], shared[:, 8] = np.linspace(1.5, 3, len(starts)), -2, 0
        return np.asarray(min(starts, key=lambda raw: self(raw)[0]))

    def may_be_wavy(self, raw: Vector) -> bool:
        if self.dim > FEW_INPUTS:
            return False
        kernel, noises = self._unpack(raw)
        # A cost above zero explains standardised runs little better than pure noise would.
        return bool(noises[0] > NOISY or kernel.rough > kernel.smooth or self(raw)[0] > 0)

    def _unpack(self, raw: Vector) -> tuple[Kernel, Vector]:
        relevance, additive, input_warp = raw[: 3 * self.dim].reshape(3, -1)
        shared = np.exp(_MEANS + _SPREADS * raw[3 * self.dim : -1])
        input_warps = LARGEST_WARP * np.tanh(WARP_SPREAD * input_warp)
        weights = np.exp(RELEVANCE_SPREAD * relevance + ADDITIVE_SPREAD * additive)
        by_degree = np.append(shared[1:4], shared[3] * shared[7] ** self._beyond)
        kernel = Kernel(
            relevances=np.exp(RELEVANCE_SPREAD * relevance) * shared[0] / np.sqrt(self.dim),
            input_warps=np.where(np.abs(input_warps) < 1e-6, 1e-6, input_warps),
            additive=np.outer(by_degree, weights) / self.dim,
            smooth=float(shared[4]),
            rough=float(shared[5]),
            sharpness=float(shared[6]),
        )
        return kernel, shared[8:]

    def _factorise(self, covariance: Matrix, noises: Vector) -> Matrix | None:
        stencil = self.stencil
        floor = JITTER * covariance.diagonal().max()
        read = stencil.read(stencil.read(covariance).T)
        diagonal = np.full(len(read), noises[1] + floor / SLOPE_STEP**2 / 100)
        diagonal[: stencil.runs] = noises[0] + floor
        read[np.diag_indices(len(read))] += diagonal
        factor, failed = lapack.dpotrf(read, lower=True, overwrite_a=True)
        return None if failed else np.asarray(factor)

    def __call__(self, raw: Vector) -> tuple[float, Vector]:
        stencil, (kernel, noises) = self.stencil, self._unpack(raw)
        warped, slopes = warp_inputs(stencil.points, kernel.input_warps)
        smooth, rough, reach = kernel.parts(warped, warped)
        features, deviations = kernel.features(warped), np.sqrt(kernel.additive.ravel())
        features *= deviations
        matern = rough * (1 + reach)
        factor = self._factorise(features @ features.T + smooth + matern + 1, noises)
        if factor is None:
            return 1e12, raw
        output_warp, warp_slope = stencil.output_warp(raw[-1:])
        targets, target_slopes, logs, growth = stencil.targets(output_warp)
        weights = lapack.dpotrs(factor, targets, lower=True)[0]
        cost = targets @ weights / 2 + np.log(factor.diagonal()).sum() + logs.sum() + raw @ raw / 2

        # The cost changes by ⟨tension, dK⟩ / 2 when the covariance changes by dK.
        tension = _inverse(factor) - np.outer(weights, weights)
        by_noise = [part.sum() for part in np.split(tension.diagonal(), [stencil.runs])]
        tension = stencil.spread(stencil.spread(tension).T)
        rough *= tension
        pull = tension * smooth + rough * kernel.sharpness**2
        by_point = (pull @ warped - pull.sum(axis=1)[:, None] * warped) * kernel.relevances**2
        by_relevance = np.sum(by_point * warped, axis=0)
        by_feature = tension @ features
        by_variance = np.einsum("ij,ij->j", by_feature, features).reshape(-1, self.dim) / 2
        by_feature *= deviations
        by_degree = by_variance.sum(axis=1)
        by_point += polynomial_slopes(warped, by_feature.reshape(len(warped), -1, self.dim))
        by_shared = [
            by_relevance.sum(),
            *by_degree[:2],
            by_degree[2:].sum(),
            np.vdot(tension, smooth) / 2,
            np.vdot(tension, matern) / 2,
            -np.vdot(rough * reach, reach) / 2,
            by_degree[3:] @ self._beyond,
            *(noises * by_noise / 2),
        ]
        gradient = [
            RELEVANCE_SPREAD * (by_relevance + by_variance.sum(axis=0)),
            ADDITIVE_SPREAD * by_variance.sum(axis=0),
            np.sum(by_point * self._curvature(kernel.input_warps, warped, slopes), axis=0),
            _SPREADS * by_shared,
            warp_slope * (weights @ target_slopes + growth.sum()),
        ]
        return float(cost), np.concatenate(gradient) + raw

    def _curvature(self, input_warps: Vector, warped: Matrix, slopes: Matrix) -> Matrix:
        """Return the derivative of each warped coordinate in its raw input_warp."""
        inside, room = np.clip(self.stencil.points, -1, 1), 1 - input_warps**2
        change = inside * slopes / input_warps + (input_warps - warped) / room / np.arctanh(
            input_warps
        )
        return np.asarray(change * WARP_SPREAD * (LARGEST_WARP - input_warps**2 / LARGEST_WARP))

    def tune(self, start: Vector, evaluations: int) -> Vector:
        """Search, and search again from the result: one wild step can stall L-BFGS far from it."""
        # Bounds far out in the prior's tails keep a line search from overflowing.
        search = partial(minimize, self, jac=True, method="L-BFGS-B", bounds=Bounds(-7, 7))
        cost, gain = np.inf, np.inf
        while evaluations > 0 and gain > WORTH_A_RESTART:
            found = search(start, options={"maxfun": evaluations, "maxcor": 30, "ftol": 1e-6})
            start, cost, gain = found.x, found.fun, cost - found.fun
            evaluations -= found.nfev
        return start

    def _solve(self, raw: Vector) -> tuple[GaussianProcess, Matrix, Vector]:
        kernel, noises = self._unpack(raw)
        warped = warp_inputs(self.stencil.points, kernel.input_warps)[0]
        while (factor := self._factorise(kernel.between(warped, warped), noises)) is None:
            noises = 10 * noises
        output_warp = self.stencil.output_warp(raw[-1:])[0]
        weights = lapack.dpotrs(factor, self.stencil.targets(output_warp)[0], lower=True)[0]
        spread, runs = self.stencil.spread(weights), self.stencil.runs
        return (
            GaussianProcess(kernel, warped, spread, runs, noises[0], float(output_warp[0])),
            factor,
            weights,
        )

    def condition(self, raw: Vector) -> GaussianProcess:
        return self._solve(raw)[0]

    def precision(self, raw: Vector) -> tuple[Matrix, Vector]:
        """Return K⁻¹ and K⁻¹y: reading i, left out, misses by (K⁻¹y)_i / (K⁻¹)_ii."""
        _, factor, weights = self._solve(raw)
        return _inverse(factor), weights


def _inverse(factor: Matrix) -> Matrix:
    lower = lapack.dpotri(factor, lower=True)[0]
    inverse: Matrix = lower + lower.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse


def tune(data: Data, rng: Generator, effort: float = 1.0, waves: bool = True) -> Vector:
    likelihood = MarginalLikelihood(data.at_most(TUNING_ROWS, rng))
    # Few runs are cheap to tune on, and a search cut short makes some folds far worse than others.
    thrift = np.clip(TUNING_ROWS / len(likelihood.stencil.points), 1, SMALL_FIT_FACTOR)
    evaluations = round(EVALUATIONS * thrift**effort * (1 + effort) / 2)
    found = likelihood.tune(likelihood.start(), evaluations)
    if not (waves and likelihood.may_be_wavy(found)):
        return found
    other = likelihood.tune(likelihood.wavy_start(), evaluations)
    return min(found, other, key=lambda raw: likelihood(raw)[0])
