"""Many functions of the same inputs: the coefficients of a curve's modes, or several outputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.posterior.composite import Constant, Features, Projected, Sum
from ridgeprobe.posterior.gaussian_process import BLOCK_ROWS, GaussianProcess
from ridgeprobe.posterior.kernel import Expansion
from ridgeprobe.posterior.surrogate import Paths, Surrogate, deviations_of, in_blocks
from ridgeprobe.posterior.warps import warp_inputs


class Heads(Protocol):
    """r functions of (n, d) points, whose errors are independent and have one variance."""

    def columns(self, points: Matrix) -> Matrix:
        """Return their (n, r) values."""

    def variances(self, points: Matrix) -> Vector: ...

    def deviations(self, count: int, rng: Generator) -> Paths:
        """Draw ``count`` functions that any one of them might err by."""

    def head(self, mix: Vector) -> Surrogate:
        """Return their combination with these r weights, whose squares sum to 1."""


@stored("shared-process", gp="process")
@dataclass(frozen=True)
class SharedGP:
    """One ``gp`` of the ``features``, with a column of ``weights`` for each function."""

    features: Features
    gp: GaussianProcess
    weights: Matrix

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion(self.gp.kernel, self.gp.centres, self.weights)

    def columns(self, points: Matrix) -> Matrix:
        def block(rows: Matrix) -> Matrix:
            warped = warp_inputs(self.features.of(rows), self.gp.kernel.input_warps)[0]
            return self.expansion.at(warped)

        return in_blocks(block, points, BLOCK_ROWS)

    def variances(self, points: Matrix) -> Vector:
        return self.gp.variances(self.features.of(points))

    def deviations(self, count: int, rng: Generator) -> Paths:
        deviations = self.gp.latent_deviations(count, rng)
        return lambda points: deviations(self.features.of(points))

    def head(self, mix: Vector) -> Surrogate:
        return Projected(self.features, replace(self.gp, weights=self.weights @ mix))


@stored("single")
@dataclass(frozen=True)
class Single:
    """Any surrogate, as one head."""

    surrogate: Surrogate

    def columns(self, points: Matrix) -> Matrix:
        return self.surrogate.values(points)[:, None]

    def variances(self, points: Matrix) -> Vector:
        return self.surrogate.variances(points)

    def deviations(self, count: int, rng: Generator) -> Paths:
        return deviations_of(self.surrogate, count, rng)

    def head(self, mix: Vector) -> Surrogate:
        return self.surrogate if mix[0] == 1 else Sum((self.surrogate,), mix)


@stored("modes")
@dataclass(frozen=True)
class Modes:
    """R functions: ``offset``, plus each part's r functions times its (r, R) ``loadings``.

    They can be added, and multiplied on the right by a matrix, as a row of functions would be.
    """

    parts: tuple[Heads, ...]
    loadings: tuple[Matrix, ...]
    offset: Vector

    @classmethod
    def of(cls, function: "Surrogate | Modes") -> "Modes":
        """Take a surrogate as one column. :meth:`column` gives it back."""
        if isinstance(function, Modes):
            return function
        return cls((Single(function),), (np.ones((1, 1)),), np.zeros(1))

    def __add__(self, other: "Modes") -> "Modes":
        loadings = self.loadings + other.loadings
        return Modes(self.parts + other.parts, loadings, self.offset + other.offset)

    def __matmul__(self, matrix: Matrix) -> "Modes":
        return Modes(self.parts, tuple(own @ matrix for own in self.loadings), self.offset @ matrix)

    def columns(self, points: Matrix) -> Matrix:
        total = np.tile(self.offset, (len(points), 1))
        for part, loadings in zip(self.parts, self.loadings, strict=True):
            total += part.columns(points) @ loadings
        return total

    def column_variances(self, points: Matrix) -> Matrix:
        total = np.zeros((len(points), len(self.offset)))
        for part, loadings in zip(self.parts, self.loadings, strict=True):
            total += np.outer(part.variances(points), np.sum(loadings**2, axis=0))
        return total

    def head(self, mix: Vector) -> Surrogate:
        """Return the combination with any R weights."""
        level = float(self.offset @ mix)
        members: list[Surrogate] = []
        sizes = []
        for part, loadings in zip(self.parts, self.loadings, strict=True):
            if size := float(np.linalg.norm(own := loadings @ mix)):
                members.append(part.head(own / size))
                sizes.append(size)
        if sizes == [1] and not level:
            return members[0]
        return Sum((Constant(level), *members), np.array([1.0, *sizes]))

    def column(self, index: int) -> Surrogate:
        return self.head(np.asarray(np.arange(len(self.offset)) == index, float))
