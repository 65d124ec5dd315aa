"""The ball about the origin, on which Tyagi and Cevher state their results."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from numpy.random import Generator
from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from ridgeprobe.base.arrays import Array, Indices, Mask, Matrix, Vector
from ridgeprobe.base.containers import Axis
from ridgeprobe.base.fields import Dimension, Number
from ridgeprobe.problem.descriptions import Frame, Support
from ridgeprobe.problem.domain import Continuous, InputDistribution

# However a client sums the squares of a point on the sphere, its norm stays within the radius.
_SPHERE_MARGIN = 1e-12


def on_sphere(rng: Generator, count: int, dim: int) -> Matrix:
    rows = rng.standard_normal((count, dim))
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def in_ball(rng: Generator, count: int, dim: int) -> Matrix:
    return on_sphere(rng, count, dim) * rng.random((count, 1)) ** (1 / dim)


@dataclass(frozen=True, config=ConfigDict(extra="forbid", hide_input_in_errors=True))
class Ball(Continuous):
    """The points within ``radius`` of the origin, in ``dim`` inputs."""

    dim: Dimension
    radius: Annotated[Number, Field(ge=1e-100, le=1e100)] = 1.0
    kind: Literal["ball"] = "ball"

    concentrates_measure = True
    resolution, centre_radius = float(np.finfo(float).eps), 0.9

    @cached_property
    def labels(self) -> list[str]:
        return [f"x{index}" for index in range(self.dim)]

    @property
    def axis(self) -> Axis:
        return Axis(self.labels)

    @cached_property
    def free(self) -> Indices:
        return np.arange(self.dim)

    @property
    def frame(self) -> Frame:
        none = np.zeros(self.dim)
        return Frame(self.free, none > 0, np.full(self.dim, -1), none, none + self.radius)

    @property
    def support(self) -> Support:
        return Support(np.outer([-1, 1], np.full(self.dim, self.radius)), radius=self.radius)

    @property
    def distribution(self) -> InputDistribution:
        # It needs SciPy, which a client does not import.
        from ridgeprobe.problem.uniform import UniformInBall

        return UniformInBall(self)

    def to_unit(self, points: Matrix) -> Matrix:
        return points * (1 / self.radius)

    def from_unit(self, unit: Matrix) -> Matrix:
        norms = self.norm(unit)[:, None] * (1 + _SPHERE_MARGIN)
        return np.asarray(self.radius * unit / np.maximum(norms, 1))

    def coordinates(self, unit: Vector) -> Vector:
        return unit * self.radius

    def stretch(self, points: Matrix) -> Array:
        return np.array(self.radius)

    def outside(self, points: Matrix) -> Mask:
        return np.asarray(~(np.sqrt(np.einsum("ij,ij->i", points, points)) <= self.radius))

    def undefined(self, points: Matrix) -> Mask:
        return np.zeros(len(points), bool)

    def norm(self, unit: Matrix) -> Vector:
        return np.asarray(np.linalg.norm(unit, axis=1))

    def confine(self, unit: Matrix) -> Matrix:
        return np.asarray(unit / np.maximum(self.norm(unit)[:, None], 1))

    def along_boundary(self, unit: Matrix, moves: Matrix) -> Matrix:
        return moves

    def reach(self, basis: Matrix) -> Vector:
        return self.norm(basis)

    def preimage(self, basis: Matrix, reduced: Matrix) -> Matrix:
        return self.confine(reduced @ basis)

    def draw(self, rng: Generator, count: int, basis: Matrix | None = None) -> Matrix:
        rest = in_ball(rng, count, self.dim)
        if basis is None or len(basis) in (0, self.dim):
            return rest
        reduced = in_ball(rng, count, len(basis))
        rest -= rest @ basis.T @ basis
        return np.asarray(reduced @ basis + np.sqrt(1 - np.sum(reduced**2, 1))[:, None] * rest)

    def draw_across(self, rng: Generator, count: int, basis: Matrix) -> Matrix:
        # Pushing some onto the sphere covers the rim, where the paper's bound holds too.
        return np.asarray(self.confine(1.1 * in_ball(rng, count, len(basis))) @ basis)

    def draw_centres(self, rng: Generator, count: int) -> Matrix:
        return on_sphere(rng, count, self.dim)

    def roomy_centre(self, rng: Generator, step: float, heading: Vector | None) -> Vector:
        unit = on_sphere(rng, 1, self.dim)[0] if heading is None else heading
        lean = step * np.abs(unit).max()
        return np.asarray(unit * (np.sqrt(lean**2 + 1 - step**2) - lean) * (1 - 1e-9))
