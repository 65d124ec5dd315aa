"""The `Domain` seam: where a simulator may be run, and how likely each place is.

It has three parts, so that code can ask for no more than it uses: a :class:`Parameterisation` to
predict, a :class:`FeasibleSet` to search, and an :class:`InputDistribution` to take statistics.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from numpy.random import Generator

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Indices, Mask, Matrix, Vector
from ridgeprobe.base.containers import Axis, as_rows
from ridgeprobe.base.levels import Coding
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.descriptions import Frame, Statement, Support

if TYPE_CHECKING:
    from ridgeprobe.problem.space.patch import Patch

# The normal score of a share of 1e-12. Farther out, distributions' quantiles lose their digits.
FAR_SCORE = 7.034


class Parameterisation(Protocol):
    """The map between the user's points and the coordinates that fits use.

    *Points* are (n, dim) in the user's units, with a level's index for a choice. *Unit* points are
    (n, len(free)), and each coordinate is about as large as a uniform one on [-1, 1].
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
    def coding(self) -> Coding:
        """How points look to users."""

    @property
    def free(self) -> Indices:
        """The input that each unit coordinate belongs to, in order. A pinned input has none."""

    @property
    def columns(self) -> Indices:
        """Each unit coordinate's place among ``column_labels``, which pinned inputs have too."""

    @property
    def column_labels(self) -> list[str]:
        """The names of the columns of a model's directions."""

    @property
    def discrete(self) -> Mask:
        """The unit coordinates that take only some values."""

    @property
    def spans(self) -> Matrix:
        """The (2, free) range that nearly all unit points lie in."""

    @property
    def frame(self) -> Frame:
        """:meth:`to_unit` as data."""

    def to_unit(self, points: Matrix) -> Matrix: ...

    def from_unit(self, unit: Matrix) -> Matrix:
        """Return points. Those of the domain are never ``outside``, whatever the rounding."""

    def stretch(self, points: Matrix) -> Array:
        """Return dx/du for each unit coordinate at ``points``, broadcastable to (n, free)."""

    def undefined(self, points: Matrix) -> Mask:
        """Mark the points that have no unit coordinates."""


class FeasibleSet(Parameterisation, Protocol):
    """The valid points, and the moves that stay among them.

    A ``basis`` is (k, len(free)), with orthonormal rows.
    """

    @property
    def support(self) -> Support:
        """:meth:`outside` as data."""

    @property
    def linear_constraints(self) -> tuple[Matrix, Matrix]:
        """Rows that act on unit points, and the (2, rows) ranges that they must lie in."""

    def outside(self, points: Matrix) -> Mask:
        """Mark the points beyond the domain, or with a NaN."""

    def tangent(self, rows: Matrix, continuous: bool = False) -> Matrix:
        """Project gradients on the directions that points can move in: if asked, smoothly."""

    def slopes(self, f: Callable[[Matrix], Vector], unit: Matrix, gradients: Matrix) -> Matrix:
        """Return the ``gradients`` of ``f`` at ``unit`` as they act within the domain."""

    def confine(self, unit: Matrix) -> Matrix:
        """Return the nearest unit points in the domain, within its ``spans``."""

    def along_boundary(self, unit: Matrix, moves: Matrix) -> Matrix:
        """Return ``moves`` less any part that :meth:`confine` would undo entirely."""

    def neighbours(self, rng: Generator, unit: Vector) -> Matrix:
        """Return points that differ from this one by a jump in a discrete input."""

    def reach(self, basis: Matrix) -> Vector:
        """Return a bound on the size of each row of ``basis`` over the domain."""

    def preimage(self, basis: Matrix, reduced: Matrix) -> Matrix:
        """Return the least-norm unit points with Au = z, or boundary points where none has."""


class NormalSpace(Protocol):
    """A weighted map from the *standard normal space*: ``dim`` independent normal scores."""

    @property
    def dim(self) -> int: ...

    def from_normal(self, scores: Matrix) -> tuple[Matrix, Vector]:
        """Map (n, dim) scores to points and their log weights, which are −∞ for invalid ones."""


class InputDistribution(NormalSpace, Protocol):
    """The distribution that errors, sensitivities and probabilities are stated in."""

    @property
    def description(self) -> str:
        """Words to follow "for", as in "for inputs uniform in the domain"."""

    @property
    def dependent_sets(self) -> Sequence[Indices]:
        """The sets of inputs that correlations or constraints tie together."""

    @property
    def groups(self) -> Mapping[str, Sequence[int]]:
        """The inputs of each group, if the user has grouped any."""

    @property
    def level_shares(self) -> Mapping[int, Vector]:
        """For each input that is a choice, the probability of each level."""

    @property
    def peaked(self) -> Sequence[int]:
        """The inputs that are stated as random, and not merely by a range or by levels."""

    @property
    def weighted(self) -> bool:
        """Whether :meth:`from_normal` may give weights other than 1."""

    @property
    def effort(self) -> int:
        """About how many array operations it takes to draw each input given the others."""

    def to_normal(self, points: Matrix) -> Matrix:
        """Return scores that give these valid points. The ends of a range are at ±``FAR_SCORE``."""

    def input_scores(self, scores: Matrix) -> Matrix:
        """Return each input's own normal score, which correlations tie to the others'."""

    def check_weights(self) -> None:
        """Raise :class:`InvalidInput` if so few scores have weight that samplers would fail."""

    def redrawn(
        self, rng: Generator, points: Matrix, fresh: Matrix, steps: Sequence[Indices]
    ) -> Iterator[Matrix]:
        """Release each of ``steps`` in turn; yield the points with all released inputs redrawn.

        That draw is conditional on the other inputs. Independent inputs are taken from ``fresh``.
        """

    def listed(self, most: int) -> Matrix | None:
        """Return every point, or None unless they can be counted and are at most ``most``."""


class Domain(FeasibleSet, Protocol):
    """A feasible set with a distribution, as a job states it.

    To add a domain, copy ``ball.py``: a frozen pydantic dataclass with a literal ``kind``, the
    members of :class:`Convex`, and :class:`Continuous` as its base. Add it to ``AnyDomain`` in
    ``spec.py``. Its JSON needs ``dim``, ``lower`` or ``inputs``, and may have ``names``: the client
    reads those. ``tests/seams/test_domains.py`` holds it to this contract.
    """

    @property
    def distribution(self) -> InputDistribution: ...

    @property
    def statement(self) -> Statement: ...

    @property
    def parameterisations(self) -> Sequence[Any]:
        """This domain in each system of unit coordinates that a fit may use, its own first."""

    @property
    def patch(self) -> "Patch | None":
        """A box of valid points for a strategy to step in, unless the domain is :class:`Convex`."""

    @property
    def concentrates_measure(self) -> bool:
        """Whether plain draws crowd at Au = 0, so that runs must be spread along a known basis."""

    @property
    def slow_to_admit(self) -> bool:
        """Whether :meth:`admitted` may run a solver, which can take a minute."""

    def admitted(self) -> Self:
        """Return the domain as a job keeps it, or raise a ``ValueError`` if it cannot be drawn."""

    def draw(self, rng: Generator, count: int, basis: Matrix | None = None) -> Matrix:
        """Draw stratified unit points from its distribution, or in a ball evenly in any Au."""

    def draw_across(self, rng: Generator, count: int, basis: Matrix) -> Matrix:
        """Draw unit points whose Au cover its range, out to where it is rare."""


class Convex(Domain, Protocol):
    """A domain that strategies can step in: ``norm(u) ≤ 1``, within [-1, 1] on each axis.

    A space is not one, so its strategy is given its ``patch``.
    """

    @property
    def resolution(self) -> float:
        """The coarsest spacing of representable inputs, in unit coordinates."""

    @property
    def centre_radius(self) -> float:
        """The typical Euclidean length of a row of :meth:`draw_centres`, a little understated."""

    def coordinates(self, unit: Vector) -> Vector:
        """Map each coordinate of one point on its own, though together they may lie outside."""

    def norm(self, unit: Matrix) -> Vector:
        """Return the factor by which the domain must be scaled to just reach each unit point."""

    def draw_centres(self, rng: Generator, count: int) -> Matrix:
        """Draw unit points at which to take gradients."""

    def roomy_centre(self, rng: Generator, step: float, heading: Vector | None) -> Vector:
        """Return a unit point, far along any ``heading``, with room for ±``step`` on each axis."""


class Continuous:
    """The members that are alike in every domain of uniform, continuous inputs."""

    patch = None
    slow_to_admit = False
    statement = Statement()

    def admitted(self) -> Self:
        return self

    @property
    def coding(self: Domain) -> Coding:
        return Coding(self.axis)

    @property
    def columns(self: Domain) -> Indices:
        return self.free

    @property
    def column_labels(self: Domain) -> list[str]:
        return self.labels

    @property
    def discrete(self: Domain) -> Mask:
        return np.zeros(len(self.free), bool)

    @property
    def spans(self: Domain) -> Matrix:
        return np.outer([-1, 1], np.ones(len(self.free)))

    @property
    def linear_constraints(self: Domain) -> tuple[Matrix, Matrix]:
        return np.empty((0, len(self.free))), np.empty((2, 0))

    @property
    def parameterisations(self) -> list[Self]:
        return [self]

    def tangent(self, rows: Matrix, continuous: bool = False) -> Matrix:
        return rows

    def slopes(self, f: Callable[[Matrix], Vector], unit: Matrix, gradients: Matrix) -> Matrix:
        return gradients

    def neighbours(self, rng: Generator, unit: Vector) -> Matrix:
        return np.empty((0, len(unit)))


def as_points(domain: Parameterisation, points: Any, field: str = "points") -> Matrix:
    """Return ``points`` as an (n, d) float array, or say what is wrong with their shape."""
    wanted = f"{field}: give rows of {domain.dim} numbers, one for each input"
    array = as_rows(points, domain.axis, field)
    if array.shape == (0,):
        return np.empty((0, domain.dim))
    if array.ndim != 2 or array.shape[1] != domain.dim:
        raise InvalidInput(f"{wanted}, not an array of shape {array.shape}")
    return array


def check_mappable(domain: Parameterisation, points: Matrix, field: str = "points") -> None:
    """Refuse rows that have no finite unit coordinates."""
    for place, levels in domain.coding.levels.items():
        if (wrong := ~np.isin(points[:, place], np.arange(len(levels)))).any():
            raise InvalidInput(
                f"{field}: row {int(wrong.argmax())} has no level's index for "
                f"{domain.labels[place]!r}: give a whole number from 0 to {len(levels) - 1}"
            )
    faults = (
        (~(np.abs(points) <= limits.MAGNITUDE).all(axis=1), "is not finite, or is too large"),
        (
            domain.undefined(points),
            "is not positive in an input on a log scale",
        ),
    )
    for faulty, reason in faults:
        if faulty.any():
            raise InvalidInput(f"{field}: row {int(faulty.argmax())} {reason}: fix or remove it")


def of_levels(domain: Parameterisation) -> Mask:
    """Mark the unit coordinates that are levels of a choice."""
    return np.bincount(domain.free)[domain.free] > 1


def widen(domain: Parameterisation, array: Array) -> Array:
    """Sum the last axis from the unit coordinates to the inputs, with zeros for pinned ones."""
    inputs, firsts = np.unique(domain.free, return_index=True)
    wide = np.zeros((*array.shape[:-1], domain.dim))
    wide[..., inputs] = (
        array if len(inputs) == array.shape[-1] else np.add.reduceat(array, firsts, -1)
    )
    return wide


def in_columns(domain: Parameterisation, rows: Matrix) -> Matrix:
    """Lay directions out as a model states them, with zeros for pinned inputs."""
    wide = np.zeros((len(rows), len(domain.column_labels)))
    wide[:, domain.columns] = rows
    return wide


def middle_point(domain: Parameterisation) -> Matrix:
    """Return the (1, dim) point whose unit coordinates are all 0."""
    return domain.from_unit(np.zeros((1, len(domain.free))))
