"""The covariance function of every Gaussian process here, and sums of its sections."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector

# Terms this large lose 1e-10 to rounding. Below it, exp serves for expm1, at twice the speed.
CANCELLING = 1e5
# Polynomials up to this degree may be followed any distance. Higher ones run away.
TAME_DEGREE = 3


def _legendre(warped: Matrix, degrees: int) -> list[Matrix]:
    """Return P₀ to P_degrees, by Bonnet's (n + 1)Pₙ₊₁ = (2n + 1)xPₙ − nPₙ₋₁."""
    terms = [np.ones_like(warped), warped]
    for n in range(1, degrees):
        terms.append((2 * n + 1) / (n + 1) * warped * terms[-1] - n / (n + 1) * terms[-2])
    return terms


def _polynomials(warped: Matrix, degrees: int) -> Matrix:
    """Return √(2n + 1)·Pₙ, which has variance 1 on [-1, 1], by degree from 1 and then by input."""
    terms = _legendre(warped, degrees)
    scaled = [np.sqrt(2 * n + 1) * terms[n] for n in range(1, degrees + 1)]
    return np.hstack([warped[:, :0], *scaled])


def _polynomial_slopes(warped: Matrix, weights: Array) -> Matrix:
    """Return Σₙ weightsₙ·√(2n + 1)·Pₙ′, by Pₙ′ = nPₙ₋₁ + xPₙ₋₁′."""
    degrees = weights.shape[-2]
    slope, total = np.zeros((2, *warped.shape))
    for n, below in enumerate(_legendre(warped, degrees)[:degrees], 1):
        slope = n * below + warped * slope
        total += np.sqrt(2 * n + 1) * weights[..., n - 1, :] * slope
    return np.asarray(total)


def half_squared_distances(first: Matrix, second: Matrix) -> Matrix:
    """Return the (n, m) ‖a − b‖² / 2, for the rows a of ``first`` and b of ``second``."""
    halves: Matrix = first @ -second.T
    halves += np.einsum("ij,ij->i", first, first)[:, None] / 2
    halves += np.einsum("ij,ij->i", second, second) / 2
    return np.maximum(halves, 0, out=halves)


@stored("kernel", input_warps="bends", polynomial_limit="reach")
@dataclass(frozen=True)
class Kernel:
    """k(x, x′) = smooth·exp(−r²/2) + rough·(1 + ar)·exp(−ar) + Σ additive·φ(x)·φ(x′) + 1.

    Its arguments are points that have been through the ``input_warps``. r = ‖relevances·(x − x′)‖,
    and a is the ``sharpness`` of the Matérn 3/2 term. Each φ is a Legendre polynomial in one input,
    and ``additive`` holds their (degrees, d) variances. Those above the tame degree stay level
    beyond ±``polynomial_limit``.
    """

    relevances: Vector
    input_warps: Vector
    additive: Matrix
    smooth: float
    rough: float
    sharpness: float
    polynomial_limit: float | None = None

    def _clipped(self, warped: Matrix) -> Matrix | None:
        """Return the points as the higher degrees see them, if that differs."""
        limit = self.polynomial_limit
        if limit and len(self.additive) > TAME_DEGREE and np.abs(warped).max(initial=0) > limit:
            return warped.clip(-limit, limit)
        return None

    def polynomials(self, warped: Matrix) -> Matrix:
        """Return every φ, as (n, degrees·d)."""
        if (clipped := self._clipped(warped)) is None:
            return _polynomials(warped, len(self.additive))
        found = _polynomials(clipped, len(self.additive))
        found[:, : TAME_DEGREE * warped.shape[1]] = _polynomials(warped, TAME_DEGREE)
        return found

    def polynomial_slopes(self, warped: Matrix, weights: Array) -> Matrix:
        """Return the (n, d) gradient of Σ weights·φ, for (…, degrees, d) ``weights``."""
        if (clipped := self._clipped(warped)) is None:
            return _polynomial_slopes(warped, weights)
        tame = _polynomial_slopes(warped, weights[..., :TAME_DEGREE, :])
        return np.where(clipped == warped, _polynomial_slopes(clipped, weights), tame)

    def radial(self, first: Matrix, second: Matrix, rates: bool = False) -> tuple[Matrix, Matrix]:
        """Return the (n, m) terms that depend on r and, if asked, their *rates* −dk/d(r²/2).

        The rates are smooth·exp(−r²/2) + rough·a²·exp(−ar). A fit spends much of its time here, so
        the arrays are overwritten in place.
        """
        halves = half_squared_distances(first * self.relevances, second * self.relevances)
        if not self.rough:
            smooth = self._smooth_term(halves)
            return smooth, smooth
        covariance = np.sqrt(halves * (2 * self.sharpness**2))
        decay = np.log(self.rough) - covariance
        np.exp(decay, out=decay)
        covariance += 1
        covariance *= decay
        rate = decay * self.sharpness**2 if rates else decay[:0]
        if self.smooth:
            smooth = self._smooth_term(halves)
            covariance += smooth
            rate += smooth[: len(rate)]
        return covariance, rate

    def _smooth_term(self, halves: Matrix) -> Matrix:
        return np.exp(np.subtract(np.log(self.smooth), halves, out=halves), out=halves)

    def radial_gradients(self, warped: Matrix, centres: Matrix, weighted_rates: Matrix) -> Matrix:
        """Return ∇ₓ Σⱼ wⱼ·k_radial(x, cⱼ) = relevances²·Σⱼ wⱼ·rateⱼ·(cⱼ − x), as (n, d)."""
        towards = weighted_rates @ centres - weighted_rates.sum(axis=1)[:, None] * warped
        return np.asarray(towards * self.relevances**2)

    def between(self, first: Matrix, second: Matrix) -> Matrix:
        covariance = self.radial(first, second)[0]
        covariance += (self.polynomials(first) * self.additive.ravel()) @ self.polynomials(second).T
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
        """Of the polynomials."""
        features = self.kernel.polynomials(self.centres)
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
        found: Array = kernel.polynomials(warped) @ self.coefficients
        halves = half_squared_distances(*(x * kernel.relevances for x in (warped, self.centres)))
        if kernel.rough:
            scaled = np.sqrt(halves * (2 * kernel.sharpness**2))
            found += ((scaled + 1) * self._less_one(-scaled) + scaled) @ self.weights * kernel.rough
        if kernel.smooth:
            found += self._less_one(np.negative(halves, out=halves)) @ self.weights * kernel.smooth
        return np.asarray(found + self.level)
