"""The uniform distributions on a box and on a ball."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.problem.domain import FAR_SCORE, Parameterisation, widen


class Uniform(ABC):
    """An ``InputDistribution`` with one normal score for each unit coordinate, and no weights."""

    description = "inputs uniform in the domain"
    dependent_sets: Sequence[Indices] = ()
    peaked: Sequence[int] = ()
    weighted = False
    effort = 0

    def __init__(self, domain: Parameterisation) -> None:
        self._domain = domain
        self.dim = len(domain.free)
        self.groups: Mapping[str, Sequence[int]] = {}
        self.level_shares: Mapping[int, Vector] = {}

    @abstractmethod
    def _unit(self, scores: Matrix) -> Matrix: ...

    @abstractmethod
    def _scores(self, unit: Matrix) -> Matrix: ...

    def to_normal(self, points: Matrix) -> Matrix:
        return self._scores(self._domain.to_unit(points))

    def from_normal(self, scores: Matrix) -> tuple[Matrix, Vector]:
        return self._domain.from_unit(self._unit(scores)), np.zeros(len(scores))

    def input_scores(self, scores: Matrix) -> Matrix:
        return widen(self._domain, scores)

    def check_weights(self) -> None:
        return None

    def redrawn(
        self, rng: Generator, points: Matrix, fresh: Matrix, steps: Sequence[Indices]
    ) -> Iterator[Matrix]:
        for step in steps:
            points = points.copy()
            points[:, step] = fresh[:, step]
            yield points

    def listed(self, most: int) -> None:
        return None


class UniformInBox(Uniform):
    def _unit(self, scores: Matrix) -> Matrix:
        return np.asarray(2 * special.ndtr(scores) - 1)

    def _scores(self, unit: Matrix) -> Matrix:
        return np.asarray(special.ndtri((1 + unit.clip(-1, 1)) / 2).clip(-FAR_SCORE, FAR_SCORE))


class UniformInBall(Uniform):
    def _unit(self, scores: Matrix) -> Matrix:
        """Keep the direction. The radius is F(‖z‖²)^(1/d), for the χ² distribution F."""
        lengths = np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)
        radii = special.gammainc(self.dim / 2, lengths**2 / 2) ** (1 / self.dim)
        return np.asarray(scores / lengths * radii)

    def _scores(self, unit: Matrix) -> Matrix:
        radii = np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1e-300)
        shares = np.minimum(np.minimum(radii, 1) ** self.dim, special.ndtr(FAR_SCORE))
        return np.asarray(unit / radii * np.sqrt(2 * special.gammaincinv(self.dim / 2, shares)))
