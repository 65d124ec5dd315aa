"""A sum of one-dimensional splines (Tyagi and Cevher, eq. 1.2)."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.posterior.surrogate import Certain

DEGREE = 3


@stored("additive-splines")
@dataclass(frozen=True)
class AdditiveSplines(Certain):
    """Σ_i g_i(z_i). Row i of ``knots`` and ``coefficients`` is g_i, which goes on straight."""

    knots: Matrix
    coefficients: Matrix

    def _terms(self, points: Matrix) -> tuple[Matrix, Matrix]:
        inside = np.clip(points, self.knots[:, DEGREE], self.knots[:, -DEGREE - 1])
        values, slopes = np.empty(points.shape), np.empty(points.shape)
        for axis, column in enumerate(inside.T):
            spline = BSpline(self.knots[axis], self.coefficients[axis], DEGREE)
            values[:, axis], slopes[:, axis] = spline(column), spline(column, nu=1)
        return values + slopes * (points - inside), slopes

    def values(self, points: Matrix) -> Vector:
        return np.asarray(self._terms(points)[0].sum(axis=1))

    def gradients(self, points: Matrix) -> Matrix:
        return self._terms(points)[1]
