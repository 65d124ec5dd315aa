"""A Gaussian process with a relevance and a warp for each input, and additive one-input terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import linalg

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.surrogates.surrogate import CACHE_NUMBERS, in_blocks
from ridgeprobe.surrogates.warps import unwarp_output, warp_inputs

# Added to the covariance's diagonal, as a share of it, so that repeated runs still factorise.
JITTER = 1e-11
# Enough joint draws to know a standard deviation to a few per cent.
DRAWS = 256
# Terms this large lose 1e-10 to rounding. Below it, exp serves for expm1, at twice the speed.
CANCELLING = 1e5
# Polynomials up to this degree may be followed any distance.
TAME = 3


def _legendre(warped: Matrix, degrees: int) -> list[Matrix]:
    terms = [np.ones_like(warped), warped]
    for n in range(1, degrees):
        terms.append((2 * n + 1) / (n + 1) * warped * terms[-1] - n / (n + 1) * terms[-2])
    return terms


def _polynomials(warped: Matrix, degrees: int) -> Matrix:
    """Return Legendre features of unit variance on [-1, 1], by degree from 1 and then by input."""
    terms = _legendre(warped, degrees)
    return np.hstack(
        [warped[:, :0], *(np.sqrt(2 * n + 1) * terms[n] for n in range(1, degrees + 1))]
    )


def _slopes(warped: Matrix, weights: Array) -> Matrix:
    slope, total = np.zeros((2, *warped.shape))
    for n, below in enumerate(_legendre(warped, weights.shape[-2])[: weights.shape[-2]], 1):
        slope = n * below + warped * slope
        total += np.sqrt(2 * n + 1) * weights[..., n - 1, :] * slope
    return np.asarray(total)


def half_squared_distances(first: Matrix, second: Matrix) -> Matrix:
    halves: Matrix = first @ -second.T
    halves += np.einsum("ij,ij->i", first, first)[:, None] / 2
    halves += np.einsum("ij,ij->i", second, second) / 2
    return np.maximum(halves, 0, out=halves)


@stored("kernel", input_warps="bends")
@dataclass(frozen=True)
class Kernel:
    """smooth·exp(−r²/2) + rough·Matérn₃⁄₂(sharpness·r) + additive polynomials + 1.

    r is the distance between warped inputs, each multiplied by its ``relevances`` entry.
    ``additive`` holds the (degrees, d) variances of the polynomial terms. Those that are not
    tame stay level beyond any ``reach``.
    """

    relevances: Vector
    input_warps: Vector
    additive: Matrix
    smooth: float
    rough: float
    sharpness: float
    reach: float | None = None

    def _held(self, warped: Matrix) -> Matrix | None:
        """Return the points as the higher degrees see them, if that differs."""
        if self.reach and len(self.additive) > TAME and np.abs(warped).max(initial=0) > self.reach:
            return warped.clip(-self.reach, self.reach)
        return None

    def features(self, warped: Matrix) -> Matrix:
        if (held := self._held(warped)) is None:
            return _polynomials(warped, len(self.additive))
        found = _polynomials(held, len(self.additive))
        found[:, : TAME * warped.shape[1]] = _polynomials(warped, TAME)
        return found

    def slopes(self, warped: Matrix, weights: Array) -> Matrix:
        """Return the (n, d) slopes of the features weighted by the (…, degrees, d) ``weights``."""
        if (held := self._held(warped)) is None:
            return _slopes(warped, weights)
        tame = _slopes(warped, weights[..., :TAME, :])
        return np.where(held == warped, _slopes(held, weights), tame)

    def radial(self, first: Matrix, second: Matrix, pulls: bool = False) -> tuple[Matrix, Matrix]:
        """Return the terms that depend on r and, if asked, minus their derivative in r²/2."""
        halves = half_squared_distances(first * self.relevances, second * self.relevances)
        reach = np.sqrt(halves * (2 * self.sharpness**2)) if self.rough else halves[:0]
        if self.smooth:
            smooth = np.exp(np.subtract(np.log(self.smooth), halves, out=halves), out=halves)
            if not self.rough:
                return smooth, smooth
        decay = np.log(self.rough) - reach
        np.exp(decay, out=decay)
        reach += 1
        reach *= decay
        pull = decay * self.sharpness**2 if pulls else decay[:0]
        return (reach + smooth, pull + smooth[: len(pull)]) if self.smooth else (reach, pull)

    def between(self, first: Matrix, second: Matrix) -> Matrix:
        covariance = self.radial(first, second)[0]
        covariance += (self.features(first) * self.additive.ravel()) @ self.features(second).T
        covariance += 1
        return covariance


@dataclass(frozen=True)
class Expansion:
    """The functions kernel(·, ``centres``) @ ``weights``, for a vector or a matrix of weights.

    A nearly flat kernel has huge weights that cancel. So its height is summed once, in ``level``,
    and only its fall from there is rounded at each point.
    """

    kernel: Kernel
    centres: Matrix
    weights: Array

    @cached_property
    def level(self) -> Array:
        return np.asarray((1 + self.kernel.smooth + self.kernel.rough) * self.weights.sum(axis=0))

    @cached_property
    def coefficients(self) -> Array:
        """Of the additive features."""
        features = self.kernel.features(self.centres)
        return np.asarray(self.weights.T @ features * self.kernel.additive.ravel()).T

    @cached_property
    def _cancels(self) -> bool:
        height = self.kernel.smooth + self.kernel.rough
        return bool(height * np.abs(self.weights).sum(axis=0).max() > CANCELLING)

    def _less_one(self, exponents: Matrix) -> Matrix:
        if self._cancels:
            return np.expm1(exponents, out=exponents)
        return np.subtract(np.exp(exponents, out=exponents), 1, out=exponents)

    def at(self, warped: Matrix) -> Array:
        kernel = self.kernel
        found: Array = kernel.features(warped) @ self.coefficients
        halves = half_squared_distances(*(x * kernel.relevances for x in (warped, self.centres)))
        if kernel.rough:
            reach = np.sqrt(halves * (2 * kernel.sharpness**2))
            found += ((reach + 1) * self._less_one(-reach) + reach) @ self.weights * kernel.rough
        if kernel.smooth:
            found += self._less_one(np.negative(halves, out=halves)) @ self.weights * kernel.smooth
        return np.asarray(found + self.level)


@stored("process", output_warp="skew")
@dataclass(frozen=True)
class GaussianProcess:
    """The posterior mean Σ weights_i·kernel(·, centres_i), passed back through the output's warp.

    ``centres`` are warped already. Variances condition on the first ``runs`` of them.
    """

    kernel: Kernel
    centres: Matrix
    weights: Vector
    runs: int
    nugget: float
    output_warp: float

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion(self.kernel, self.centres, self.weights)

    @cached_property
    def _factor(self) -> Matrix:
        known = self.centres[: self.runs]
        covariance = self.kernel.between(known, known)
        covariance.flat[:: self.runs + 1] += self.nugget + 10 * JITTER * covariance.diagonal().max()
        return np.asarray(linalg.cholesky(covariance, lower=True, overwrite_a=True))

    @property
    def _rows(self) -> int:
        return max(CACHE_NUMBERS // len(self.centres), 128)

    def _mean(self, warped: Matrix) -> tuple[Vector, Vector]:
        return unwarp_output(self.expansion.at(warped), self.output_warp)

    def _explained(self, warped: Matrix) -> Matrix:
        """Return S, where SᵀS is the part of the prior's covariance that the runs take away."""
        cross = self.kernel.between(warped, self.centres[: self.runs])
        return linalg.solve_triangular(self._factor, cross.T, lower=True, check_finite=False)

    def values(self, points: Matrix) -> Vector:
        def block(rows: Matrix) -> Vector:
            return self._mean(warp_inputs(rows, self.kernel.input_warps)[0])[0]

        return in_blocks(block, points, self._rows)

    def gradients(self, points: Matrix) -> Matrix:
        def block(rows: Matrix) -> Matrix:
            warped, slopes = warp_inputs(rows, self.kernel.input_warps)
            pull = self.kernel.radial(warped, self.centres, pulls=True)[1] * self.weights
            radial = pull @ self.centres - pull.sum(axis=1)[:, None] * warped
            additive = self.kernel.slopes(
                warped, self.expansion.coefficients.reshape(self.kernel.additive.shape)
            )
            inner = radial * self.kernel.relevances**2 + additive
            return np.asarray(inner * slopes * self._mean(warped)[1][:, None])

        return in_blocks(block, points, self._rows)

    def variances(self, points: Matrix) -> Vector:
        def block(rows: Matrix) -> Vector:
            kernel = self.kernel
            warped = warp_inputs(rows, kernel.input_warps)[0]
            solved = self._explained(warped)
            prior = (
                kernel.features(warped) ** 2 @ kernel.additive.ravel()
                + kernel.smooth
                + kernel.rough
            )
            latent = np.maximum(prior + 1 - np.sum(solved**2, axis=0), 0) + self.nugget
            return np.asarray(latent * self._mean(warped)[1] ** 2)

        return in_blocks(block, points, 512)

    def draws(self, points: Matrix, rng: Generator) -> Matrix:
        warped = warp_inputs(points, self.kernel.input_warps)[0]
        solved = self._explained(warped)
        variances, axes = np.linalg.eigh(self.kernel.between(warped, warped) - solved.T @ solved)
        deviations = np.sqrt(np.maximum(variances, 0) + self.nugget)
        latent = (axes * deviations) @ rng.standard_normal((len(points), DRAWS))
        return unwarp_output(self.expansion.at(warped)[:, None] + latent, self.output_warp)[0]
