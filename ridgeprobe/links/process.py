"""A Gaussian process with a relevance and a warp for each input, and additive one-input terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from ridgeprobe.archive import stored
from ridgeprobe.arrays import Array, Matrix, Vector
from ridgeprobe.links.surface import CACHE_NUMBERS, in_blocks
from ridgeprobe.links.warps import unwarp_output, warp_inputs

# Legendre polynomials of degree 1 to 3 have unit variance on [-1, 1] with these factors.
LINEAR, SQUARE, CUBE = np.sqrt(3), 1.5 * np.sqrt(5), 2.5 * np.sqrt(7)
# Added to the covariance's diagonal, as a share of it, so that repeated runs still factorise.
JITTER = 1e-11


def polynomials(warped: Matrix) -> Matrix:
    """Return the (n, 3d) Legendre features, by degree and then by input."""
    squares = warped * warped
    return np.hstack([LINEAR * warped, SQUARE * (squares - 1 / 3), CUBE * (squares - 0.6) * warped])


def polynomial_slopes(warped: Matrix, weights: Array) -> Matrix:
    """Return the (n, d) slopes of the features weighted by the (…, 3, d) ``weights``."""
    first, second, third = np.moveaxis(weights, -2, 0)
    bent = 2 * SQUARE * second * warped + CUBE * third * (3 * warped * warped - 0.6)
    return np.asarray(LINEAR * first + bent)


def half_squared_distances(first: Matrix, second: Matrix) -> Matrix:
    halves: Matrix = first @ -second.T
    halves += np.einsum("ij,ij->i", first, first)[:, None] / 2
    halves += np.einsum("ij,ij->i", second, second) / 2
    return np.maximum(halves, 0, out=halves)


@stored("kernel")
@dataclass(frozen=True)
class Kernel:
    """smooth·exp(−r²/2) + rough·Matérn₃⁄₂(sharpness·r) + additive polynomials + 1.

    r is the distance between warped inputs, each multiplied by its ``relevances`` entry.
    ``additive`` holds the (3, d) variances of the polynomial terms.
    """

    relevances: Vector
    bends: Vector
    additive: Matrix
    smooth: float
    rough: float
    sharpness: float

    def parts(self, first: Matrix, second: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """Return smooth·exp(−r²/2), rough·exp(−s) and s = sharpness·r, for warped points."""
        smooth = half_squared_distances(first * self.relevances, second * self.relevances)
        reach = np.sqrt(smooth * (2 * self.sharpness**2))
        np.exp(np.subtract(np.log(self.smooth), smooth, out=smooth), out=smooth)
        rough = np.log(self.rough) - reach
        return smooth, np.exp(rough, out=rough), reach

    def radial(self, first: Matrix, second: Matrix) -> Matrix:
        smooth, rough, reach = self.parts(first, second)
        reach += 1
        reach *= rough
        reach += smooth
        return reach

    def between(self, first: Matrix, second: Matrix) -> Matrix:
        covariance = self.radial(first, second)
        covariance += (polynomials(first) * self.additive.ravel()) @ polynomials(second).T
        covariance += 1
        return covariance


@stored("process")
@dataclass(frozen=True)
class Process:
    """The posterior mean Σ weights_i·kernel(·, centres_i), passed back through the output's warp.

    ``centres`` are warped already. Variances condition on the first ``runs`` of them.
    """

    kernel: Kernel
    centres: Matrix
    weights: Vector
    runs: int
    nugget: float
    skew: float

    @cached_property
    def _coefficients(self) -> Vector:
        return np.asarray(self.weights @ polynomials(self.centres) * self.kernel.additive.ravel())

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
        level = self.kernel.radial(warped, self.centres) @ self.weights + self.weights.sum()
        return unwarp_output(level + polynomials(warped) @ self._coefficients, self.skew)

    def values(self, points: Matrix) -> Vector:
        def block(rows: Matrix) -> Vector:
            return self._mean(warp_inputs(rows, self.kernel.bends)[0])[0]

        return in_blocks(block, points, self._rows)

    def gradients(self, points: Matrix) -> Matrix:
        def block(rows: Matrix) -> Matrix:
            warped, slopes = warp_inputs(rows, self.kernel.bends)
            smooth, rough, _ = self.kernel.parts(warped, self.centres)
            pull = (smooth + rough * self.kernel.sharpness**2) * self.weights
            radial = pull @ self.centres - pull.sum(axis=1)[:, None] * warped
            additive = polynomial_slopes(warped, self._coefficients.reshape(3, -1))
            inner = radial * self.kernel.relevances**2 + additive
            return np.asarray(inner * slopes * self._mean(warped)[1][:, None])

        return in_blocks(block, points, self._rows)

    def variances(self, points: Matrix) -> Vector:
        def block(rows: Matrix) -> Vector:
            kernel = self.kernel
            warped = warp_inputs(rows, kernel.bends)[0]
            cross = kernel.between(warped, self.centres[: self.runs])
            solved = linalg.solve_triangular(self._factor, cross.T, lower=True, check_finite=False)
            prior = (
                polynomials(warped) ** 2 @ kernel.additive.ravel() + kernel.smooth + kernel.rough
            )
            latent = np.maximum(prior + 1 - np.sum(solved**2, axis=0), 0) + self.nugget
            return np.asarray(latent * self._mean(warped)[1] ** 2)

        return in_blocks(block, points, 512)
