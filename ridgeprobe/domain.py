"""Where a simulator may be run, and the map between the user's units and unit coordinates.

Unit coordinates cover the free inputs alone: a box's are [-1, 1] each, a ball's have norm ≤ 1.
"""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic.dataclasses import dataclass
from pydantic_core import ArgsKwargs

from ridgeprobe import limits
from ridgeprobe.arrays import Array, Indices, Mask, Matrix, Vector
from ridgeprobe.containers import Axis, as_rows, labels_of
from ridgeprobe.errors import InvalidInput
from ridgeprobe.fields import Bound, Dimension, Name, Number, first_repeat, plain, validated

_CONFIG = ConfigDict(extra="forbid", hide_input_in_errors=True)
_PER_INPUT = Field(min_length=1, max_length=limits.INPUTS, fail_fast=True)
_PLAIN = BeforeValidator(plain)
# However a client sums the squares of a point on the sphere, its norm stays within the radius.
_SPHERE_MARGIN = 1e-12


@dataclass(frozen=True, config=_CONFIG)
class Box:
    """Bounds on each input. ``lower == upper`` pins an input; ``scales`` are linear or log."""

    lower: Annotated[list[Bound], _PER_INPUT, _PLAIN]
    upper: Annotated[list[Bound], _PER_INPUT, _PLAIN]
    names: Annotated[list[Name], _PER_INPUT, _PLAIN] | None = None
    scales: Annotated[list[Literal["linear", "log"]], _PER_INPUT, _PLAIN] | None = None
    kind: Literal["box"] = "box"

    @model_validator(mode="before")
    @classmethod
    def _by_label(cls, given: Any) -> Any:
        """Match bounds and scales that carry the inputs' names, as a frame's columns do."""
        if not isinstance(given, ArgsKwargs):
            return given
        fields = dict(zip(("lower", "upper", "names", "scales", "kind"), given.args, strict=False))
        fields |= given.kwargs or {}
        labelled = {
            field: labels
            for field in ("lower", "upper", "scales")
            if (labels := labels_of(fields.get(field)))
            and isinstance(labels[0], str)
            and not isinstance(fields[field], tuple)
        }
        if not labelled:
            return given
        if fields.get("names") is None:
            fields["names"] = next(iter(labelled.values()))
        for field, labels in labelled.items():
            if set(labels) == set(fields["names"]):
                fields[field] = [dict(fields[field])[name] for name in fields["names"]]
            elif labels != next(iter(labelled.values())) or set(labels) & set(fields["names"]):
                raise ValueError(f"`{field}` is labelled with other inputs than the rest: align it")
        return ArgsKwargs((), fields)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for field in ("upper", "names", "scales"):
            given = getattr(self, field)
            if given is not None and len(given) != self.dim:
                raise ValueError(
                    f"`{field}` has {len(given)} entries and `lower` has {self.dim}: "
                    "give one for each input"
                )
        if self.names and (name := first_repeat(self.names)):
            raise ValueError(f"`names` has {name!r} twice: give each input its own name")
        lower, upper = self.bounds
        self._refuse(lower > upper, "has `lower` above `upper`: swap them")
        self._refuse(self.logarithmic & (lower <= 0), "is on a log scale: use positive bounds")
        if not len(self.free):
            raise ValueError("every input is pinned: make `lower` less than `upper` for one")
        narrow = np.zeros(self.dim, bool)
        narrow[self.free] = self.half_widths < 1 / limits.MAGNITUDE
        self._refuse(narrow, "has too narrow a range: widen it, or pin the input")
        return self

    def _refuse(self, faulty: Mask, reason: str) -> None:
        if faulty.any():
            index = int(faulty.argmax())
            span = f"[{self.lower[index]:g}, {self.upper[index]:g}]"
            raise ValueError(f"input {self.labels[index]!r} {span} {reason}")

    @property
    def dim(self) -> int:
        return len(self.lower)

    @cached_property
    def labels(self) -> list[str]:
        return self.names or [f"x{index}" for index in range(self.dim)]

    @property
    def axis(self) -> Axis:
        return Axis(self.labels, strict=self.names is not None)

    @cached_property
    def bounds(self) -> Matrix:
        return np.array([self.lower, self.upper])

    @cached_property
    def logarithmic(self) -> Mask:
        return np.equal(self.scales or ["linear"] * self.dim, "log")

    @cached_property
    def free(self) -> Indices:
        return np.flatnonzero(self.bounds[0] < self.bounds[1])

    @cached_property
    def _logs(self) -> Indices:
        return np.flatnonzero(self.logarithmic[self.free])

    def _straighten(self, points: Matrix) -> Matrix:
        """Keep the free inputs, and take the logarithm of those on a log scale."""
        straight = points if len(self.free) == self.dim else points[:, self.free]
        if len(self._logs):
            straight = straight.copy()
            straight[:, self._logs] = np.log(straight[:, self._logs])
        return straight

    @cached_property
    def middles(self) -> Vector:
        return np.asarray(self._straighten(self.bounds).mean(axis=0))

    @cached_property
    def half_widths(self) -> Vector:
        return np.asarray(np.diff(self._straighten(self.bounds), axis=0)[0] / 2)

    @cached_property
    def _inverse_widths(self) -> Vector:
        return 1 / self.half_widths

    @property
    def resolution(self) -> float:
        """The coarsest spacing of representable inputs, in unit coordinates."""
        return float(np.max(np.spacing(np.abs(self.middles) + self.half_widths) / self.half_widths))

    def to_unit(self, points: Matrix) -> Matrix:
        unit: Matrix = self._straighten(points) - self.middles
        unit *= self._inverse_widths
        return unit

    def from_unit(self, unit: Matrix) -> Matrix:
        straight = self.middles + self.half_widths * unit
        straight[:, self._logs] = np.exp(straight[:, self._logs])
        points = np.tile(self.bounds[0], (len(unit), 1))
        points[:, self.free] = straight
        return np.asarray(np.clip(points, *self.bounds))

    def stretch(self, points: Matrix) -> Array:
        """Return dx/du for each free input at ``points``, broadcastable to (n, free)."""
        return np.where(self.logarithmic[self.free], points[:, self.free], 1) * self.half_widths

    def outside(self, points: Matrix) -> Mask:
        return np.asarray(~((points >= self.bounds[0]) & (points <= self.bounds[1])).all(axis=1))

    def undefined(self, points: Matrix) -> Mask:
        """Mark rows that have no unit coordinates: a log-scaled input is not positive."""
        return np.asarray((points[:, self.free[self._logs]] <= 0).any(axis=1))


@dataclass(frozen=True, config=_CONFIG)
class Ball:
    """The points within ``radius`` of the origin, in ``dim`` inputs."""

    dim: Dimension
    radius: Annotated[Number, Field(ge=1e-100, le=1e100)] = 1.0
    kind: Literal["ball"] = "ball"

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
    def resolution(self) -> float:
        return float(np.finfo(float).eps)

    def to_unit(self, points: Matrix) -> Matrix:
        return points * (1 / self.radius)

    def from_unit(self, unit: Matrix) -> Matrix:
        norms = np.linalg.norm(unit, axis=1, keepdims=True) * (1 + _SPHERE_MARGIN)
        return np.asarray(self.radius * unit / np.maximum(norms, 1))

    def stretch(self, points: Matrix) -> Array:
        return np.array(self.radius)

    def outside(self, points: Matrix) -> Mask:
        return np.asarray(~(np.sqrt(np.einsum("ij,ij->i", points, points)) <= self.radius))

    def undefined(self, points: Matrix) -> Mask:
        return np.zeros(len(points), bool)


Domain: TypeAlias = Annotated[Box | Ball, Field(discriminator="kind")]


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
            raise InvalidInput(f"{field}: row {int(faulty.argmax())} {reason}: mend or remove it")


def widen(domain: Domain, array: Array) -> Array:
    """Spread the last axis from the free inputs to all of them, with zeros for pinned inputs."""
    wide = np.zeros((*array.shape[:-1], domain.dim))
    wide[..., domain.free] = array
    return wide


def enclosing(
    points: Matrix, names: list[str] | None = None, logarithmic: Collection[str] = ()
) -> Box:
    """Return the smallest box that holds ``points``, with the inputs named on a log scale."""
    scales = [("linear", "log")[name in logarithmic] for name in names] if names else None
    bounds = {"lower": points.min(axis=0), "upper": points.max(axis=0)}
    return validated(Box, {**bounds, "names": names, "scales": scales})
