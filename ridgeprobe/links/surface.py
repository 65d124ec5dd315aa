"""The interface of a fitted function, and the ways to compose one from others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ridgeprobe.archive import stored
from ridgeprobe.arrays import Array, Indices, Matrix, Vector

# Work arrays of about this many numbers stay in a core's cache.
CACHE_NUMBERS = 1 << 15


class Surface(Protocol):
    """A function of (n, d) points. Variances are relative: a model calibrates them."""

    def values(self, points: Matrix) -> Vector: ...

    def gradients(self, points: Matrix) -> Matrix: ...

    def variances(self, points: Matrix) -> Vector: ...


def in_blocks(function: Callable[[Matrix], Array], points: Matrix, rows: int) -> Array:
    """Apply ``function`` to ``rows`` points at a time, in memory that does not grow with n."""
    rows = max(rows, 1)
    first = function(points[:rows])
    if len(points) <= rows:
        return first
    result = np.empty((len(points), *first.shape[1:]), first.dtype)
    result[:rows] = first
    for start in range(rows, len(points), rows):
        result[start : start + rows] = function(points[start : start + rows])
    return result


@stored("constant")
@dataclass(frozen=True)
class Constant:
    level: float

    def values(self, points: Matrix) -> Vector:
        return np.full(len(points), self.level)

    def gradients(self, points: Matrix) -> Matrix:
        return np.zeros(points.shape)

    def variances(self, points: Matrix) -> Vector:
        return np.zeros(len(points))


@stored("features")
@dataclass(frozen=True)
class Features:
    """A linear map: the projections on the (k, d) ``directions``, then the inputs ``columns``."""

    directions: Matrix
    columns: Indices

    @classmethod
    def along(cls, directions: Matrix) -> "Features":
        return cls(directions, np.empty(0, np.intp))

    def of(self, points: Matrix) -> Matrix:
        if not len(self.columns):
            return np.asarray(points @ self.directions.T)
        if not len(self.directions) and len(self.columns) == points.shape[1]:
            return points
        return np.hstack([points @ self.directions.T, points[:, self.columns]])

    def pull_back(self, gradients: Matrix) -> Matrix:
        pulled: Matrix = gradients[:, : len(self.directions)] @ self.directions
        pulled[:, self.columns] += gradients[:, len(self.directions) :]
        return pulled


@stored("projected")
@dataclass(frozen=True)
class Projected:
    """f(u) = link(features(u)): a ridge function, where the features are directions alone."""

    features: Features
    link: Surface

    def values(self, points: Matrix) -> Vector:
        return self.link.values(self.features.of(points))

    def gradients(self, points: Matrix) -> Matrix:
        return self.features.pull_back(self.link.gradients(self.features.of(points)))

    def variances(self, points: Matrix) -> Vector:
        return self.link.variances(self.features.of(points))


@stored("blend")
@dataclass(frozen=True)
class Blend:
    """A convex combination of surfaces."""

    members: tuple[Surface, ...]
    weights: Vector

    def values(self, points: Matrix) -> Vector:
        return np.asarray(self.weights @ [member.values(points) for member in self.members])

    def gradients(self, points: Matrix) -> Matrix:
        return np.tensordot(self.weights, [member.gradients(points) for member in self.members], 1)

    def variances(self, points: Matrix) -> Vector:
        return np.asarray(self.weights @ [member.variances(points) for member in self.members])
