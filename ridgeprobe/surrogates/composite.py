"""The constant, and the ways to compose a surrogate from others."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.surrogates.surrogate import Certain, Surrogate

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

    def draws(self, points: Matrix, rng: Generator) -> Matrix:
        return self.link.draws(self.features.of(points), rng)


@dataclass(frozen=True)
class _Combination:
    members: tuple[Surrogate, ...]
    weights: Vector

    def values(self, points: Matrix) -> Vector:
        return np.asarray(self.weights @ [member.values(points) for member in self.members])

    def gradients(self, points: Matrix) -> Matrix:
        return np.tensordot(self.weights, [member.gradients(points) for member in self.members], 1)


@stored("blend")
@dataclass(frozen=True)
class Blend(_Combination):
    """A convex combination of surrogates."""

    def variances(self, points: Matrix) -> Vector:
        return np.asarray(self.weights @ [member.variances(points) for member in self.members])

    def draws(self, points: Matrix, rng: Generator) -> Matrix:
        """Members are fitted to the same runs, so their doubts do not average out."""
        return _joint_draws(self, np.sqrt(self.weights), points, rng)


@stored("sum")
@dataclass(frozen=True)
class Sum(_Combination):
    """Any linear combination of surrogates whose errors are independent."""

    def variances(self, points: Matrix) -> Vector:
        return np.asarray(self.weights**2 @ [member.variances(points) for member in self.members])

    def draws(self, points: Matrix, rng: Generator) -> Matrix:
        return _joint_draws(self, self.weights, points, rng)


def _joint_draws(whole: _Combination, factors: Vector, points: Matrix, rng: Generator) -> Matrix:
    parts = [member.draws(points, rng) for member in whole.members]
    count = max(part.shape[1] for part in parts)
    deviations = [
        factor
        * (part - part.mean(axis=1, keepdims=True))[:, rng.permutation(count) % part.shape[1]]
        for factor, part in zip(factors, parts, strict=True)
    ]
    return np.asarray(whole.values(points)[:, None] + np.sum(deviations, axis=0))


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

    def draws(self, points: Matrix, rng: Generator) -> Matrix:
        return self._grown(self.logarithm.draws(points, rng))
