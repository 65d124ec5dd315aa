"""The `Domain` seam: where a simulator may be run."""

from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Indices, Mask, Matrix, Vector
from ridgeprobe.base.containers import Axis, as_rows
from ridgeprobe.errors import InvalidInput


class Domain(Protocol):
    """A convex set of inputs, with the distribution that errors and sensitivities are stated in.

    *Points* are (n, dim) in the user's units. *Unit* points are (n, len(free)): the coordinates
    that fits and directions use. In them the domain is ``norm(u) ≤ 1``, and it lies within
    [-1, 1] on each axis. A ``basis`` is (k, len(free)), with orthonormal rows.

    To add a domain, write a frozen pydantic dataclass with these members and a literal ``kind``,
    and add it to ``AnyDomain`` in ``spec.py``. Its JSON needs ``dim`` or ``lower``, and may have
    ``names``: the client reads those. ``tests/seams/test_domains.py`` holds it to this contract.
    """

    @property
    def dim(self) -> int: ...

    @property
    def labels(self) -> list[str]:
        """Each input's name."""

    @property
    def axis(self) -> Axis:
        """The labels, and whether the user chose them."""

    @property
    def free(self) -> Indices:
        """The inputs that vary."""

    @property
    def independent(self) -> bool:
        """Whether the unit coordinates are independent and uniform on [-1, 1]."""

    @property
    def concentrated(self) -> bool:
        """Whether plain draws crowd at Au = 0, so that runs must be spread along a known basis."""

    @property
    def resolution(self) -> float:
        """The coarsest spacing of representable inputs, in unit coordinates."""

    @property
    def centre_radius(self) -> float:
        """The typical Euclidean length of a row of :meth:`draw_centres`, a little understated."""

    def to_unit(self, points: Matrix) -> Matrix: ...

    def from_unit(self, unit: Matrix) -> Matrix:
        """Return points that are never ``outside``, whatever the rounding."""

    def coordinates(self, unit: Vector) -> Vector:
        """Map each coordinate of one point on its own, though together they may lie outside."""

    def stretch(self, points: Matrix) -> Array:
        """Return dx/du for each free input at ``points``, broadcastable to (n, free)."""

    def outside(self, points: Matrix) -> Mask:
        """Mark the points beyond the domain, or with a NaN."""

    def undefined(self, points: Matrix) -> Mask:
        """Mark the points that have no unit coordinates."""

    def norm(self, unit: Matrix) -> Vector:
        """Return the factor by which the domain must be scaled to just reach each unit point."""

    def confine(self, unit: Matrix) -> Matrix:
        """Return the nearest unit points in the domain."""

    def along_boundary(self, unit: Matrix, moves: Matrix) -> Matrix:
        """Return ``moves`` less any part that :meth:`confine` would undo entirely."""

    def reach(self, basis: Matrix) -> Vector:
        """Return the largest value that each row of ``basis`` takes over the domain."""

    def preimage(self, basis: Matrix, reduced: Matrix) -> Matrix:
        """Return the least-norm unit points with Au = z, or boundary points where none has."""

    def draw(self, rng: Generator, count: int, basis: Matrix | None = None) -> Matrix:
        """Draw unit points from the distribution. If ``concentrated``, it is uniform in Au."""

    def draw_across(self, rng: Generator, count: int, basis: Matrix) -> Matrix:
        """Draw unit points whose Au cover its range, out to where it is rare."""

    def draw_centres(self, rng: Generator, count: int) -> Matrix:
        """Draw unit points at which to take gradients."""

    def roomy_centre(self, rng: Generator, step: float, heading: Vector | None) -> Vector:
        """Return a unit point, far along any ``heading``, with room for ±``step`` on each axis."""


def as_points(domain: Domain, points: Any, field: str = "points") -> Matrix:
    """Return ``points`` as an (n, d) float array, or say what is wrong with their shape."""
    wanted = f"{field}: give rows of {domain.dim} numbers, one for each input"
    array = as_rows(points, domain.axis, field)
    if array.shape == (0,):
        return np.empty((0, domain.dim))
    if array.ndim != 2 or array.shape[1] != domain.dim:
        raise InvalidInput(f"{wanted}, not an array of shape {array.shape}")
    return array


def check_mappable(domain: Domain, points: Matrix, field: str = "points") -> None:
    """Refuse rows that have no finite unit coordinates."""
    faults = (
        (~(np.abs(points) <= limits.MAGNITUDE).all(axis=1), "is not finite, or is too large"),
        (domain.undefined(points), "is not positive in an input on a log scale"),
    )
    for faulty, reason in faults:
        if faulty.any():
            raise InvalidInput(f"{field}: row {int(faulty.argmax())} {reason}: fix or remove it")


def widen(domain: Domain, array: Array) -> Array:
    """Pool the last axis from the free inputs to all of them, with zeros for pinned inputs."""
    wide = np.zeros((*array.shape[:-1], domain.dim))
    wide[..., domain.free] = array
    return wide
