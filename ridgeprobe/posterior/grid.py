"""The paper's link: a B-spline quasi-interpolant of values on a uniform grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import NdBSpline

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.posterior.surrogate import Certain

# Quadratic B-splines are the narrowest with a continuous gradient; the error is h²·Δg / 8.
DEGREE = 2


@stored("grid-spline")
@dataclass(frozen=True)
class GridSpline(Certain):
    """Σ_i nodes[i]·B((z − origin) / step − i). It is held constant beyond the grid."""

    nodes: Array
    origin: Vector
    step: float

    @cached_property
    def padded(self) -> Array:
        """One ring of linearly extrapolated nodes carries the accuracy out to the grid's edge."""
        return np.pad(self.nodes, 1, mode="reflect", reflect_type="odd")

    @cached_property
    def _spline(self) -> NdBSpline:
        knots = tuple(np.arange(count + DEGREE + 1) - 2.5 for count in self.padded.shape)
        return NdBSpline(knots, self.padded, DEGREE)

    def _cells(self, points: Matrix) -> tuple[Matrix, Matrix]:
        cells = (points - self.origin) / self.step
        return cells, np.clip(cells, 0, np.array(self.nodes.shape) - 1)

    def values(self, points: Matrix) -> Vector:
        return np.asarray(self._spline(self._cells(points)[1]))

    def gradients(self, points: Matrix) -> Matrix:
        cells, inside = self._cells(points)
        slopes = [self._spline(inside, nu=axis) for axis in np.eye(self.nodes.ndim, dtype=int)]
        return np.asarray(np.column_stack(slopes) * (cells == inside) / self.step)
