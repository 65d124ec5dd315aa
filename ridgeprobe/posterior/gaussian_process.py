"""A Gaussian process conditioned on runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import linalg
from scipy.linalg import lapack

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.posterior.kernel import Expansion, Kernel
from ridgeprobe.posterior.random_features import prior_paths, white_paths
from ridgeprobe.posterior.surrogate import CACHE_NUMBERS, Paths, in_blocks
from ridgeprobe.posterior.warps import unwarp_output, warp_inputs

# Added to the covariance's diagonal, as a share of it, so that close runs still factorise.
JITTER = 1e-11
# Variances and paths are computed for this many points at a time.
BLOCK_ROWS = 256


class MomentsWithGradients(NamedTuple):
    """The (n,) ``mean`` and ``std`` at n points, and their (n, d) gradients."""

    mean: Vector
    std: Vector
    d_mean: Matrix
    d_std: Matrix


class _Conditional(NamedTuple):
    """At n points: the moments; L⁻¹k(runs, ·) as (n, runs); and the kernel's own parts."""

    mean: Vector
    variance: Vector
    prior_variance: Vector
    whitened: Matrix
    rates: Matrix
    polynomials: Matrix


@stored("process", output_warp="skew")
@dataclass(frozen=True)
class GaussianProcess:
    """f = unwarp(g), where the *latent* g is normal with mean Σᵢ weightsᵢ·k(·, centresᵢ).

    ``centres`` are warped already. The first ``runs`` of them are runs, and any others carry
    slopes. The covariance conditions on the runs alone: k(x, x′) − k(x, X)(K + diag
    ``noises``)⁻¹k(X, x′).

    The ``nugget`` is the variance of what the kernel could not resolve. It is part of f, and so of
    its band. ``noises`` holds each run's whole diagonal term, by default the nugget. Any known
    noise is only there, and so is no part of the band.
    """

    kernel: Kernel
    centres: Matrix
    weights: Vector
    runs: int
    nugget: float
    output_warp: float
    noises: Vector | None = None

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion(self.kernel, self.centres, self.weights)

    def values(self, points: Matrix) -> Vector:
        def block(rows: Matrix) -> Vector:
            return self._unwarped(self.expansion.at(self._warped(rows)))[0]

        return in_blocks(block, points, self._rows)

    def gradients(self, points: Matrix) -> Matrix:
        def block(rows: Matrix) -> Matrix:
            warped, warp_slopes = warp_inputs(rows, self.kernel.input_warps)
            rates = self.kernel.radial(warped, self.centres, rates=True)[1]
            output_slopes = self._unwarped(self.expansion.at(warped))[1]
            return np.asarray(self._d_mean(warped, rates) * warp_slopes * output_slopes[:, None])

        return in_blocks(block, points, self._rows)

    def variances(self, points: Matrix) -> Vector:
        """By the delta method, through the output's warp."""
        mean, variance = self.latent_moments(points)
        return np.asarray(variance * self._unwarped(mean)[1] ** 2)

    def paths(self, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        deviations = self.latent_deviations(count, rng)

        def block(rows: Matrix) -> Matrix:
            mean = self.expansion.at(self._warped(rows))
            return self._unwarped(mean[:, None] + spread * deviations(rows))[0]

        return lambda points: in_blocks(block, points, BLOCK_ROWS)

    def latent_moments(self, points: Matrix) -> tuple[Vector, Vector]:
        """Return g's mean and variance."""

        def block(rows: Matrix) -> Matrix:
            found = self._conditional(self._warped(rows))
            return np.column_stack([found.mean, found.variance + self.nugget])

        mean, variance = in_blocks(block, points, BLOCK_ROWS).T
        return mean, variance

    def latent_covariance(self, points: Matrix) -> Matrix:
        warped = self._warped(points)
        found = self._conditional(warped)
        covariance = self.kernel.between(warped, warped) - found.whitened @ found.whitened.T
        np.fill_diagonal(covariance, found.variance + self.nugget)
        return np.asarray(covariance)

    def latent_deviations(self, count: int, rng: Generator) -> Paths:
        """Draw g less its mean, by Matheron's rule: h − k(·, X)(K + N)⁻¹(h(X) + ε), for prior h."""
        runs, (factor, noises) = self.centres[: self.runs], self._factorised
        prior = prior_paths(self.kernel, count, rng)
        readings = prior(runs) + np.sqrt(noises)[:, None] * rng.standard_normal((self.runs, count))
        explained = Expansion(self.kernel, runs, linalg.cho_solve((factor, True), readings))
        unresolved = white_paths(runs.shape[1], self.nugget, count, rng)

        def block(rows: Matrix) -> Matrix:
            warped = self._warped(rows)
            return np.asarray(prior(warped) - explained.at(warped) + unresolved(warped))

        return lambda points: in_blocks(block, points, BLOCK_ROWS)

    def resolved_moments(self, points: Matrix) -> MomentsWithGradients:
        """Return the moments of g without its nugget, which no search could exploit.

        With the kriging weights λ = (K + N)⁻¹k(X, x), ∇σ = (∇k(x, x) / 2 − λᵀ∇k(X, x)) / σ.
        """
        kernel = self.kernel
        warped, warp_slopes = warp_inputs(points, kernel.input_warps)
        found = self._conditional(warped, rates=True)
        std = np.sqrt(np.maximum(found.variance, JITTER * found.prior_variance))
        kriging = lapack.dtrtrs(self._factorised[0], found.whitened.T, lower=True, trans=1)[0].T

        weighted_rates = found.rates[:, : self.runs] * kriging
        d_radial = kernel.radial_gradients(warped, self.centres[: self.runs], weighted_rates)
        left = found.polynomials * kernel.additive.ravel() - kriging @ self._run_polynomials
        d_additive = kernel.polynomial_slopes(
            warped, left.reshape(len(points), *kernel.additive.shape)
        )
        d_std = (d_additive - d_radial) / std[:, None]
        d_mean = self._d_mean(warped, found.rates)
        return MomentsWithGradients(found.mean, std, d_mean * warp_slopes, d_std * warp_slopes)

    def with_pending(self, points: Matrix, noises: Vector) -> "GaussianProcess":
        """Condition on runs, with known variances ``noises``, that will come out as predicted."""
        return replace(
            self,
            centres=np.insert(self.centres, self.runs, self._warped(points), axis=0),
            weights=np.insert(self.weights, self.runs, np.zeros(len(points))),
            runs=self.runs + len(points),
            noises=np.append(self.run_noises, self.nugget + noises),
        )

    @property
    def _rows(self) -> int:
        return max(CACHE_NUMBERS // len(self.centres), 128)

    @property
    def run_noises(self) -> Vector:
        return np.full(self.runs, self.nugget) if self.noises is None else self.noises

    def _warped(self, points: Matrix) -> Matrix:
        return warp_inputs(points, self.kernel.input_warps)[0]

    def _unwarped(self, latent: Array) -> tuple[Array, Array]:
        return unwarp_output(latent, self.output_warp)

    @cached_property
    def _factorised(self) -> tuple[Matrix, Vector]:
        """The lower Cholesky factor L of K + N, and the diagonal of N with its jitter."""
        runs = self.centres[: self.runs]
        covariance = self.kernel.between(runs, runs)
        noises = self.run_noises + 10 * JITTER * covariance.diagonal().max()
        covariance.flat[:: self.runs + 1] += noises
        return np.asfortranarray(linalg.cholesky(covariance, lower=True, overwrite_a=True)), noises

    @cached_property
    def _run_polynomials(self) -> Matrix:
        """The runs' polynomials, each times its variance."""
        return self.kernel.polynomials(self.centres[: self.runs]) * self.kernel.additive.ravel()

    def _conditional(self, warped: Matrix, rates: bool = False) -> _Conditional:
        kernel = self.kernel
        polynomials = kernel.polynomials(warped)
        radial, radial_rates = kernel.radial(warped, self.centres, rates)
        mean = radial @ self.weights + polynomials @ self.expansion.coefficients
        mean += self.weights.sum()
        cross = radial[:, : self.runs] + polynomials @ self._run_polynomials.T + 1
        whitened = lapack.dtrtrs(self._factorised[0], cross.T, lower=True, overwrite_b=True)[0].T
        prior = polynomials**2 @ kernel.additive.ravel() + kernel.smooth + kernel.rough + 1
        variance = np.maximum(prior - np.einsum("ij,ij->i", whitened, whitened), 0)
        return _Conditional(mean, variance, prior, whitened, radial_rates, polynomials)

    def _d_mean(self, warped: Matrix, rates: Matrix) -> Matrix:
        """Return the latent mean's gradient in the warped points."""
        kernel = self.kernel
        coefficients = self.expansion.coefficients.reshape(kernel.additive.shape)
        radial = kernel.radial_gradients(warped, self.centres, rates * self.weights)
        return np.asarray(radial + kernel.polynomial_slopes(warped, coefficients))
