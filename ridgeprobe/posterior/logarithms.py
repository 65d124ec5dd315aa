"""The posterior of residuals from measurements, given one of their logarithmic form."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.predictors import CurvePredictor

# Up to here, the square of an exponential is finite.
LARGEST_EXPONENT = 100


class FromLogarithms(Posterior):
    """r = c·(exp(w / c) − 1) for each entry, where ``inner`` is of w and c are the ``ratios``.

    The entries are its coefficients, and their deviations are by the delta method.
    """

    def __init__(self, inner: Posterior, ratios: Vector) -> None:
        assert isinstance(inner.predictor, CurvePredictor)
        size = len(ratios)
        entries = replace(inner.predictor, basis=np.eye(size), offset=np.zeros(size), scale=1.0)
        super().__init__(inner.domain, entries)
        self._inner, self._ratios = inner, ratios

    def coefficients(self, points: Matrix) -> Matrix:
        return np.asarray(self._ratios * (self._factors(points) - 1))

    def coefficient_variances(self, points: Matrix) -> Matrix:
        return self.std(points) ** 2

    def std(self, points: Matrix) -> Matrix:
        return np.asarray(self._inner.std(points) * self._factors(points))

    def jacobian(self, points: Matrix) -> Array:
        return np.asarray(self._inner.jacobian(points) * self._factors(points)[:, :, None])

    def paths(self, count: int, rng: Generator) -> Callable[[Matrix], Array]:
        paths, ratios = self._inner.paths(count, rng), self._ratios[:, None]
        return lambda points: (
            ratios * np.expm1(np.minimum(paths(points) / ratios, LARGEST_EXPONENT))
        )

    def widened(self, gain: float) -> Self:
        return type(self)(self._inner.widened(gain), self._ratios)

    def _factors(self, points: Matrix) -> Matrix:
        """Return the simulated values over the measured ones."""
        return np.asarray(
            np.exp(np.minimum(self._inner.mean(points) / self._ratios, LARGEST_EXPONENT))
        )
