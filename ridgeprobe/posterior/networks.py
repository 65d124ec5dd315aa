"""The mean of small ridge networks, each a draw from a Bayesian posterior."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.posterior.surrogate import Paths, in_blocks
from ridgeprobe.posterior.warps import unwarp_output

# A layer of about this many numbers stays in a core's cache.
LAYER_NUMBERS = 1 << 16
# About the mean of √(1 + a²) under the prior, so that hyperbolic units start centred.
HYPERBOLA_MEAN = 1.4


def centred_squares(points: Matrix) -> Matrix:
    """Less their mean over [-1, 1]."""
    return np.asarray(points * points - 1 / 3)


def activate(sums: Array, bias: Array, with_slopes: bool) -> tuple[Array, Array]:
    """Overwrite (draws, units, n) sums: half the units saturate, and half grow like |a|."""
    sums += bias
    half = sums.shape[1] // 2
    slopes = sums.copy() if with_slopes else sums[:0]
    steps, bowls = sums[:, :half], sums[:, half:]
    np.tanh(steps, out=steps)
    bowls *= bowls
    bowls += 1
    np.sqrt(bowls, out=bowls)
    if with_slopes:
        slopes[:, :half] = 1 - steps * steps
        slopes[:, half:] /= bowls
    bowls -= HYPERBOLA_MEAN
    return sums, slopes


class ForwardPass(NamedTuple):
    """Each layer's (S, units, n) values and their slopes, and the (S, n) values before the warp."""

    reduced: Array
    first: Array
    second: Array
    first_slopes: Array
    second_slopes: Array
    latent: Matrix


@stored("networks", output_warp="skew")
@dataclass(frozen=True)
class Networks:
    """Draw s is unwarp(two layers on r projections + one more projection + weighted squares).

    Shapes, for S draws and H units: ``projections`` (S, r + 1, d), ``squares`` (S, d), ``first``
    (S, H, r), ``second`` (S, H, H), their biases (S, H, 1), ``last`` (S, 1, H), the rest (S, 1).
    """

    projections: Array
    squares: Matrix
    first: Array
    first_bias: Array
    second: Array
    second_bias: Array
    last: Array
    level: Matrix
    output_warp: Matrix

    @property
    def _rows(self) -> int:
        return min(LAYER_NUMBERS // self.first_bias.size, 256)

    def forward(self, points: Matrix, squares: Matrix, slopes: bool) -> ForwardPass:
        """Evaluate every draw at (d, n) ``points``, whose centred ``squares`` are given too."""
        count, width, dim = self.projections.shape
        reduced = (self.projections.reshape(-1, dim) @ points).reshape(count, width, -1)
        first, first_slopes = activate(self.first @ reduced[:, :-1], self.first_bias, slopes)
        second, second_slopes = activate(self.second @ first, self.second_bias, slopes)
        latent = (self.last @ second)[:, 0] + reduced[:, -1] + self.squares @ squares + self.level
        return ForwardPass(reduced, first, second, first_slopes, second_slopes, latent)

    def backward(self, found: ForwardPass, d_latent: Matrix) -> Array:
        """Carry a slope in the (S, n) latent values back to the projections, as (S, r + 1, n).

        The pass's slopes become those in each layer's sums.
        """
        found.second_slopes[:] *= self.last.mT * d_latent[:, None]
        found.first_slopes[:] *= self.second.mT @ found.second_slopes
        return np.concatenate([self.first.mT @ found.first_slopes, d_latent[:, None]], axis=1)

    def _draws(self, points: Matrix) -> Matrix:
        """Return every draw's values, as (n, S)."""
        latent = self.forward(points.T, centred_squares(points.T), slopes=False).latent
        return unwarp_output(latent, self.output_warp)[0].T

    def draws(self, points: Matrix) -> Matrix:
        return in_blocks(self._draws, points, self._rows)

    def paths(self, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        """A draw is a path already. They are taken at even steps, and repeated if too few."""
        chosen = np.arange(count) * len(self.level) // count

        def block(rows: Matrix) -> Matrix:
            draws = self._draws(rows)
            mean = draws.mean(axis=1, keepdims=True)
            return np.asarray(mean + spread * (draws[:, chosen] - mean))

        return lambda points: in_blocks(block, points, self._rows)

    def values(self, points: Matrix) -> Vector:
        return in_blocks(lambda rows: self._draws(rows).mean(axis=1), points, self._rows)

    def variances(self, points: Matrix) -> Vector:
        return in_blocks(lambda rows: self._draws(rows).var(axis=1), points, self._rows)

    def gradients(self, points: Matrix) -> Matrix:
        def block(rows: Matrix) -> Matrix:
            found = self.forward(rows.T, centred_squares(rows.T), slopes=True)
            d_latent = unwarp_output(found.latent, self.output_warp)[1]
            total = np.tensordot(
                self.backward(found, d_latent), self.projections, axes=([0, 1], [0, 1])
            )
            return np.asarray((total + 2 * rows * (d_latent.T @ self.squares)) / len(d_latent))

        return in_blocks(block, points, self._rows)
