"""Many functions of the same inputs: the coefficients of a curve's modes, or several outputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.surrogates.composite import Constant, Features, Projected, Sum
from ridgeprobe.surrogates.gaussian_process import Expansion, GaussianProcess
from ridgeprobe.surrogates.surrogate import Surrogate, in_blocks
from ridgeprobe.surrogates.warps import warp_inputs

ROWS = 256


class Heads(Protocol):
    """r functions of (n, d) points, which have one posterior variance."""

    def columns(self, points: Matrix) -> Matrix:
        """Return their (n, r) values."""

    def variances(self, points: Matrix) -> Vector: ...

    def head(self, mix: Vector) -> Surrogate:
        """Return their combination with these r weights, whose squares sum to 1."""


@stored("shared-process")
@dataclass(frozen=True)
class SharedProcess:
    """One ``process`` of the ``features``, with a column of ``weights`` for each function."""

    features: Features
    process: GaussianProcess
    weights: Matrix

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion(self.process.kernel, self.process.centres, self.weights)

    def columns(self, points: Matrix) -> Matrix:
        kernel = self.process.kernel

        def block(rows: Matrix) -> Matrix:
            warped = warp_inputs(self.features.of(rows), kernel.input_warps)[0]
            return self.expansion.at(warped)

        return in_blocks(block, points, ROWS)

    def variances(self, points: Matrix) -> Vector:
        return self.process.variances(self.features.of(points))

    def head(self, mix: Vector) -> Surrogate:
        return Projected(self.features, replace(self.process, weights=self.weights @ mix))


@stored("single")
@dataclass(frozen=True)
class Single:
    surrogate: Surrogate

    def columns(self, points: Matrix) -> Matrix:
        return self.surrogate.values(points)[:, None]

    def variances(self, points: Matrix) -> Vector:
        return self.surrogate.variances(points)

    def head(self, mix: Vector) -> Surrogate:
        return Sum((self.surrogate,), mix)


@stored("modes")
@dataclass(frozen=True)
class Modes:
    """R functions: ``offset``, plus each part's r functions times its (r, R) ``loadings``."""

    parts: tuple[Heads, ...]
    loadings: tuple[Matrix, ...]
    offset: Vector

    def __add__(self, other: "Modes") -> "Modes":
        loadings = self.loadings + other.loadings
        return Modes(self.parts + other.parts, loadings, self.offset + other.offset)

    def __matmul__(self, matrix: Matrix) -> "Modes":
        return Modes(
            self.parts, tuple(each @ matrix for each in self.loadings), self.offset @ matrix
        )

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
        members: list[Surrogate] = [Constant(float(self.offset @ mix))]
        sizes = [1.0]
        for part, loadings in zip(self.parts, self.loadings, strict=True):
            if size := float(np.linalg.norm(own := loadings @ mix)):
                members.append(part.head(own / size))
                sizes.append(size)
        return Sum(tuple(members), np.array(sizes))
