"""The mean of small ridge networks, each a draw from a Bayesian posterior."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.surrogates.surrogate import in_blocks
from ridgeprobe.surrogates.warps import unwarp_output

# A layer of about this many numbers stays in a core's cache.
LAYER_NUMBERS = 1 << 16
# About the mean of √(1 + a²) under the prior, so that hyperbolic units start centred.
HYPERBOLA_MEAN = 1.4


def activate(layer: Array) -> Array:
    """Overwrite (draws, units, n) sums: half the units saturate, and half grow like |a|."""
    half = layer.shape[1] // 2
    steps, bowls = layer[:, :half], layer[:, half:]
    np.tanh(steps, out=steps)
    bowls *= bowls
    bowls += 1
    np.sqrt(bowls, out=bowls)
    bowls -= HYPERBOLA_MEAN
    return layer


def activate_with_slopes(layer: Array) -> tuple[Array, Array]:
    half, slopes = layer.shape[1] // 2, layer.copy()
    units = activate(layer)
    slopes[:, :half] = 1 - units[:, :half] ** 2
    slopes[:, half:] /= units[:, half:] + HYPERBOLA_MEAN
    return units, slopes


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

    def _project(self, points: Matrix) -> tuple[Array, Matrix]:
        count, width, dim = self.projections.shape
        reduced = (self.projections.reshape(-1, dim) @ points.T).reshape(count, width, -1)
        sums = self.first @ reduced[:, :-1]
        sums += self.first_bias
        return sums, reduced[:, -1] + self.squares @ (points * points - 1 / 3).T + self.level

    def _draws(self, points: Matrix) -> Matrix:
        sums, trend = self._project(points)
        sums = self.second @ activate(sums)
        sums += self.second_bias
        return unwarp_output((self.last @ activate(sums))[:, 0] + trend, self.output_warp)[0].T

    def draws(self, points: Matrix, rng: Generator) -> Matrix:
        """Return every draw's values, as (n, S)."""
        return in_blocks(self._draws, points, self._rows)

    def values(self, points: Matrix) -> Vector:
        return in_blocks(lambda rows: self._draws(rows).mean(axis=1), points, self._rows)

    def variances(self, points: Matrix) -> Vector:
        return in_blocks(lambda rows: self._draws(rows).var(axis=1), points, self._rows)

    def gradients(self, points: Matrix) -> Matrix:
        def block(rows: Matrix) -> Matrix:
            sums, trend = self._project(rows)
            units, first_slopes = activate_with_slopes(sums)
            units, second_slopes = activate_with_slopes(self.second @ units + self.second_bias)
            outer = unwarp_output((self.last @ units)[:, 0] + trend, self.output_warp)[1][:, None]
            back = self.second.mT @ (self.last.mT * outer * second_slopes) * first_slopes
            reduced = np.concatenate([self.first.mT @ back, outer], axis=1)
            total = np.tensordot(reduced, self.projections, axes=([0, 1], [0, 1]))
            return np.asarray((total + 2 * rows * (outer[:, 0].T @ self.squares)) / len(outer))

        return in_blocks(block, points, self._rows)
