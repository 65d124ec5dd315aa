"""Bounds on each input. Unit coordinates map each free one to [-1, 1]."""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic.dataclasses import dataclass
from pydantic_core import ArgsKwargs

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Indices, Mask, Matrix, Vector
from ridgeprobe.base.containers import Axis, labels_of
from ridgeprobe.base.fields import Bound, Name, first_repeat, plain, validated
from ridgeprobe.problem.ball import in_ball
from ridgeprobe.problem.descriptions import Frame, Support
from ridgeprobe.problem.domain import Continuous, InputDistribution

_CONFIG = ConfigDict(extra="forbid", hide_input_in_errors=True)
_PER_INPUT = Field(min_length=1, max_length=limits.INPUTS, fail_fast=True)
_PLAIN = BeforeValidator(plain)
# Newton's method on a piecewise-linear map ends in a few steps wherever a preimage exists.
PREIMAGE_STEPS = 50


@dataclass(frozen=True, config=_CONFIG)
class Box(Continuous):
    """Bounds on each input. ``lower == upper`` pins an input; ``scales`` are linear or log."""

    lower: Annotated[list[Bound], _PER_INPUT, _PLAIN]
    upper: Annotated[list[Bound], _PER_INPUT, _PLAIN]
    names: Annotated[list[Name], _PER_INPUT, _PLAIN] | None = None
    scales: Annotated[list[Literal["linear", "log"]], _PER_INPUT, _PLAIN] | None = None
    kind: Literal["box"] = "box"

    concentrates_measure = False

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

    @property
    def centre_radius(self) -> float:
        return float(0.52 * len(self.free) ** 0.5)

    @property
    def frame(self) -> Frame:
        levels = np.full(len(self.free), -1)
        logs = self.logarithmic[self.free]
        return Frame(self.free, logs, levels, self.middles, self.half_widths)

    @property
    def support(self) -> Support:
        return Support(self.bounds)

    @property
    def distribution(self) -> InputDistribution:
        # It needs SciPy, which a client does not import.
        from ridgeprobe.problem.uniform import UniformInBox

        return UniformInBox(self)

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

    def coordinates(self, unit: Vector) -> Vector:
        return np.asarray(self.from_unit(unit[None])[0])

    def norm(self, unit: Matrix) -> Vector:
        return np.asarray(np.abs(unit).max(axis=1))

    def confine(self, unit: Matrix) -> Matrix:
        return np.clip(unit, -1, 1)

    def along_boundary(self, unit: Matrix, moves: Matrix) -> Matrix:
        return np.where((np.abs(unit) >= 1) & (moves * unit > 0), 0, moves)

    def reach(self, basis: Matrix) -> Vector:
        return np.asarray(np.abs(basis).sum(axis=1))

    def preimage(self, basis: Matrix, reduced: Matrix) -> Matrix:
        return least_norm(basis, reduced, self.spans)

    def draw(self, rng: Generator, count: int, basis: Matrix | None = None) -> Matrix:
        points = latin_hypercube(rng, count, len(self.free))
        points /= max(count, 1) / 2
        points -= 1
        return points

    def draw_across(self, rng: Generator, count: int, basis: Matrix) -> Matrix:
        rank, dim = basis.shape
        # Au is nearly normal, with deviation 1/√3; this radius holds all but a thousandth of it.
        radius = min(3**-0.5 * (np.sqrt(rank) + 2.6), 1.1 * np.sqrt(dim))
        points = self.draw(rng, count)
        reduced = radius * in_ball(rng, count, rank) if rank <= 3 else 1.3 * points @ basis.T
        for _ in range(4):
            points += (reduced - points @ basis.T) @ basis
            np.clip(points, -1, 1, out=points)
        return points

    def draw_centres(self, rng: Generator, count: int) -> Matrix:
        return rng.uniform(-1, 1, (count, len(self.free)))

    def roomy_centre(self, rng: Generator, step: float, heading: Vector | None) -> Vector:
        centre = rng.uniform(step - 1, 1 - step, len(self.free))
        return np.clip(centre + (0 if heading is None else heading), step - 1, 1 - step)


def latin_hypercube(rng: Generator, count: int, dim: int) -> Matrix:
    """Return points in [0, ``count``), with one in each unit interval of each axis."""
    strata = np.tile(np.arange(count), (dim, 1))
    rng.permuted(strata, axis=1, out=strata)
    points = rng.random((count, dim))
    points += strata.T
    return points


def least_norm(basis: Matrix, reduced: Matrix, bounds: Matrix) -> Matrix:
    """Solve Au = z within ``bounds``. The point is clip(Aᵀλ) for a λ that Newton's method finds."""
    multipliers, damping = reduced.astype(float), 1e-9 * np.eye(len(basis))
    for multiplier, target in zip(multipliers, reduced, strict=True):
        for _ in range(PREIMAGE_STEPS):
            raw = multiplier @ basis
            gap = target - basis @ np.clip(raw, *bounds)
            if np.abs(gap).max(initial=0) < 1e-12:
                break
            loose = basis[:, (bounds[0] < raw) & (raw < bounds[1])]
            step = np.linalg.solve(loose @ loose.T + damping, gap)
            # Near a vertex few inputs are loose, and an undamped step would overshoot.
            longest = (1 + np.linalg.norm(multiplier)) / 2
            multiplier += step * min(1, longest / np.linalg.norm(step))
    return np.asarray(np.clip(multipliers @ basis, *bounds))


def enclosing(
    points: Matrix, names: list[str] | None = None, logarithmic: Collection[str] = ()
) -> Box:
    """Return the smallest box that holds ``points``, with the inputs named on a log scale."""
    scales = [("linear", "log")[name in logarithmic] for name in names] if names else None
    bounds = {"lower": points.min(axis=0), "upper": points.max(axis=0)}
    return validated(Box, {**bounds, "names": names, "scales": scales})
