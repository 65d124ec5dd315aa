"""The constant, the plane, and the ways to compose a surrogate from others."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.posterior.surrogate import Certain, Paths, Surrogate, deviations_of

# Far outside the data a fit may run away. Up to here the square of its exponential is finite.
LARGEST_LOGARITHM = 150.0


@stored("constant")
@dataclass(frozen=True)
class Constant(Certain):
    level: float

    def values(self, points: Matrix) -> Vector:
        return np.full(len(points), self.level)

    def gradients(self, points: Matrix) -> Matrix:
        return np.zeros(points.shape)


@stored("linear")
@dataclass(frozen=True)
class Linear(Certain):
    slopes: Vector

    def values(self, points: Matrix) -> Vector:
        return np.asarray(points @ self.slopes)

    def gradients(self, points: Matrix) -> Matrix:
        return np.tile(self.slopes, (len(points), 1))


@stored("features")
@dataclass(frozen=True)
class Features:
    """A linear map: the projections on the (k, d) ``directions``, then the inputs ``columns``.

    Where there are ``spans``, each of those inputs is mapped from its own to [-1, 1].
    Where there are ``centres``, they are taken off the projections.
    """

    directions: Matrix
    columns: Indices
    spans: Matrix | None = None
    centres: Vector | None = None

    @classmethod
    def along(cls, directions: Matrix) -> "Features":
        return cls(directions, np.empty(0, np.intp))

    def within(self, spans: Matrix | None) -> "Features":
        """Return the features with the (2, d) ``spans`` of all the inputs."""
        if spans is None or (np.abs(spans) == 1).all():
            return self
        return replace(self, spans=spans[:, self.columns])

    def of(self, points: Matrix) -> Matrix:
        found = self.moves(points)
        if self.centres is not None:
            found[:, : len(self.directions)] -= self.centres
        if self.spans is not None:
            found[:, len(self.directions) :] -= self.spans.sum(axis=0) / np.ptp(self.spans, axis=0)
        return found

    def moves(self, points: Matrix) -> Matrix:
        """Map differences between points."""
        if self.spans is not None:
            scaled = points[:, self.columns] * (2 / np.ptp(self.spans, axis=0))
            return np.hstack([points @ self.directions.T, scaled])
        if not len(self.columns):
            return np.asarray(points @ self.directions.T)
        if not len(self.directions) and len(self.columns) == points.shape[1]:
            return points
        return np.hstack([points @ self.directions.T, points[:, self.columns]])

    def pull_back(self, gradients: Matrix) -> Matrix:
        """Turn gradients in the features into gradients in the points."""
        pulled: Matrix = gradients[:, : len(self.directions)] @ self.directions
        rates = 1 if self.spans is None else 2 / np.ptp(self.spans, axis=0)
        pulled[:, self.columns] += rates * gradients[:, len(self.directions) :]
        return pulled


@stored("projected")
@dataclass(frozen=True)
class Projected:
    """f(u) = link(features(u)): a ridge function, where the features are directions alone."""

    features: Features
    link: Surrogate

    def values(self, points: Matrix) -> Vector:
        return self.link.values(self.features.of(points))

    def gradients(self, points: Matrix) -> Matrix:
        return self.features.pull_back(self.link.gradients(self.features.of(points)))

    def variances(self, points: Matrix) -> Vector:
        return self.link.variances(self.features.of(points))

    def paths(self, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        paths = self.link.paths(count, rng, spread)
        return lambda points: paths(self.features.of(points))


@dataclass(frozen=True)
class _Combination:
    members: tuple[Surrogate, ...]
    weights: Vector

    def values(self, points: Matrix) -> Vector:
        return np.asarray(self.weights @ [member.values(points) for member in self.members])

    def gradients(self, points: Matrix) -> Matrix:
        return np.tensordot(self.weights, [member.gradients(points) for member in self.members], 1)

    def _paths(self, factors: Vector, count: int, rng: Generator, spread: float) -> Paths:
        """Return the values, plus each member's own deviations times its entry of ``factors``."""
        deviations = [deviations_of(member, count, rng, spread) for member in self.members]

        def paths(points: Matrix) -> Matrix:
            parts = [each(points) for each in deviations]
            return np.asarray(self.values(points)[:, None] + np.tensordot(factors, parts, 1))

        return paths


@stored("blend")
@dataclass(frozen=True)
class Blend(_Combination):
    """A convex combination of fits to the same runs, whose doubts do not average out."""

    def variances(self, points: Matrix) -> Vector:
        return np.asarray(self.weights @ [member.variances(points) for member in self.members])

    def paths(self, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        return self._paths(np.sqrt(self.weights), count, rng, spread)


@stored("sum")
@dataclass(frozen=True)
class Sum(_Combination):
    """Any linear combination of surrogates whose errors are independent."""

    def variances(self, points: Matrix) -> Vector:
        return np.asarray(self.weights**2 @ [member.variances(points) for member in self.members])

    def paths(self, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        return self._paths(self.weights, count, rng, spread)


@stored("exponential")
@dataclass(frozen=True)
class Exponential:
    """exp(rate·logarithm): the median of a fit that was made to the output's logarithm."""

    logarithm: Surrogate
    rate: float

    def _grown(self, logarithms: Array) -> Array:
        return np.asarray(np.exp(np.minimum(self.rate * logarithms, LARGEST_LOGARITHM)))

    def values(self, points: Matrix) -> Vector:
        return self._grown(self.logarithm.values(points))

    def gradients(self, points: Matrix) -> Matrix:
        return self.rate * self.values(points)[:, None] * self.logarithm.gradients(points)

    def variances(self, points: Matrix) -> Vector:
        return (self.rate * self.values(points)) ** 2 * self.logarithm.variances(points)

    def paths(self, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        paths = self.logarithm.paths(count, rng, spread)
        return lambda points: self._grown(paths(points))
