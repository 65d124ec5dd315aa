"""Inputs as engineers have them. SciPy is imported only once it is needed: a client may not."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator
from pydantic.dataclasses import dataclass
from pydantic_core import ArgsKwargs

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Indices, Mask, Matrix, Vector
from ridgeprobe.base.containers import Axis
from ridgeprobe.base.fields import first_repeat, optional
from ridgeprobe.base.levels import Coding, level_text
from ridgeprobe.problem.descriptions import Frame, Statement, Support
from ridgeprobe.problem.space.coordinates import Coordinates
from ridgeprobe.problem.space.shorthand import spelt_out
from ridgeprobe.problem.space.statement import (
    CONFIG,
    Chart,
    Constraint,
    Correlation,
    Input,
    Measure,
    Part,
)

if TYPE_CHECKING:
    from ridgeprobe.problem.space.joint import Joint
    from ridgeprobe.problem.space.patch import Patch

# How many draws from each block of discrete inputs stand for its other settings; and the numbers
# that all may hold, beyond which some blocks are passed over at random.
NEIGHBOURS, NEIGHBOUR_NUMBERS = 48, 4_000_000
# The farthest of a few hundred normal draws, 3 deviations out, then reaches 4.5.
PUSH = 0.5


@dataclass(frozen=True, config=CONFIG)
class Space(Part):
    """Inputs with distributions, joined by a Gaussian copula and conditioned on constraints."""

    inputs: Annotated[list[Input], Field(min_length=1, max_length=limits.INPUTS, fail_fast=True)]
    correlation: list[Correlation] = Field([], max_length=limits.CORRELATIONS, fail_fast=True)
    constraints: list[Constraint] = Field([], max_length=limits.CONSTRAINTS, fail_fast=True)
    chart: Chart | None = optional("A model's domain states its unit coordinates. Leave it out.")
    kind: Literal["space"] = "space"
    correlation_measure: Measure | None = optional(
        "Whether correlations are of the values, of their ranks, or of their normal scores. It may "
        "be left out where these hardly differ, and then means the last."
    )

    concentrates_measure = False

    if TYPE_CHECKING:

        def __init__(
            self,
            inputs: Mapping[str, Any] | Sequence[Any],
            correlation: Any = None,
            constraints: Any = None,
            *,
            correlation_measure: Measure | None = None,
        ) -> None: ...

    @model_validator(mode="wrap")
    @classmethod
    def _from_arguments(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """JSON is only parsed. It may be stored, or on an event loop, so a job checks it later."""
        if not isinstance(given, ArgsKwargs):
            return validate(given)
        fields = dict(zip(("inputs", "correlation", "constraints"), given.args, strict=False))
        space = validate(ArgsKwargs(given.args[3:], spelt_out(fields | (given.kwargs or {}))))
        space.check()
        return space

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if name := first_repeat(self.labels):
            raise ValueError(f"`inputs` has {name!r} twice: give each input its own name")
        if all(low == high for low, high in (given.support for given in self.inputs)):
            raise ValueError("every input is fixed: let one vary")
        if sum(len(given.levels or ()) for given in self.inputs) > limits.LEVELS:
            raise ValueError(f"`levels`: the choices may have {limits.LEVELS} in all: merge some")
        if self.chart and set(map(len, vars(self.chart).values())) != {self.dim}:
            raise ValueError("`chart` is another space's: leave it out")
        return self

    def check(self) -> None:
        """Raise a ``ValueError`` if no point can be drawn. With constraints this runs a solver."""
        truncated = any(
            g.mean is not None and g.parameters.keys() & {"lower", "upper"} for g in self.inputs
        )
        if self.correlation or self.constraints or truncated:
            self.joint.check()

    @property
    def slow_to_admit(self) -> bool:
        return bool(self.constraints or self.correlation)

    def admitted(self) -> "Space":
        self.check()
        if self.constraints:
            self.joint.check_mixing()
        # A chart is one model's, and may not suit a new job's runs.
        return self.charted(None) if self.chart else self

    @cached_property
    def joint(self) -> "Joint":
        from ridgeprobe.problem.space.joint import joint_of

        return joint_of(
            self.inputs, self.labels, self.correlation, self.constraints, self.correlation_measure
        )

    @cached_property
    def axes(self) -> Coordinates:
        return (
            Coordinates(self.inputs, self.labels, self.chart)
            if self.chart
            else self.parameterisations[0].axes
        )

    @cached_property
    def parameterisations(self) -> list["Space"]:
        """In the user's units, and with positive inputs in their logarithms if there are any."""
        if self.chart:
            return [self]
        joint = self.joint
        plain, logs = map(joint.logarithms, (joint.SPAN_FOR_DIGITS, joint.SPAN_FOR_LOGARITHM))
        masks = [plain, logs][: 1 + (plain != logs).any()]
        return [self.charted(joint.chart(mask)) for mask in masks]

    def charted(self, chart: Chart | None) -> "Space":
        """Return the same space in other coordinates, without checking it all again."""
        other = copy(self)
        stale = ("axes", "parameterisations", "spans", "_farthest")
        for name in stale:
            vars(other).pop(name, None)
        vars(other)["chart"] = chart
        return other

    def held_at(self, point: Vector, places: Sequence[int]) -> "Space":
        """Return the space with these inputs fixed as in ``point``. No others are tied to them."""
        names = {self.labels[place] for place in places}
        inputs = list(self.inputs)
        for place in places:
            inputs[place] = Input("fixed", name=inputs[place].name, value=float(point[place]))
        # It is built without its checks, since here every input may be fixed.
        held = object.__new__(Space)
        vars(held).update(
            inputs=inputs,
            correlation=[each for each in self.correlation if names.isdisjoint(each.inputs)],
            constraints=[each for each in self.constraints if names.isdisjoint(each.weights)],
            correlation_measure=self.correlation_measure,
            chart=None,
        )
        return held

    @property
    def dim(self) -> int:
        return len(self.inputs)

    @cached_property
    def labels(self) -> list[str]:
        return [given.name or f"x{index}" for index, given in enumerate(self.inputs)]

    @cached_property
    def axis(self) -> Axis:
        return Axis(self.labels, strict=any(given.name for given in self.inputs))

    @cached_property
    def coding(self) -> Coding:
        return Coding.of(self.axis, [{"kind": g.kind, "levels": g.levels} for g in self.inputs])

    @cached_property
    def _layout(self) -> Coordinates:
        """Which coordinates there are is known without sampling anything."""
        chart = Chart([False] * self.dim, [0.0] * self.dim, [1.0] * self.dim)
        return Coordinates(self.inputs, self.labels, chart)

    @property
    def free(self) -> Indices:
        return self._layout.free

    @property
    def columns(self) -> Indices:
        return self._layout.columns

    @property
    def column_labels(self) -> list[str]:
        return self._layout.labels

    @property
    def discrete(self) -> Mask:
        return self._layout.discrete

    @property
    def distribution(self) -> "Joint":
        return self.joint

    @property
    def patch(self) -> "Patch":
        from ridgeprobe.problem.space.patch import Patch

        return Patch(self.joint)

    @property
    def support(self) -> Support:
        bounds = self._layout.support
        whole = np.flatnonzero(self._layout.whole).tolist()
        if not self.constraints:
            return Support(bounds, whole)
        return Support(bounds, whole, self.joint.weights, self.joint.ranges)

    @property
    def statement(self) -> Statement:
        logarithmic = self.chart.logarithmic if self.chart else [False] * self.dim
        inputs = [
            (f"{given.kind}, fitted in its logarithm" if log else given.kind, _parameters(given))
            for given, log in zip(self.inputs, logarithmic, strict=True)
        ]
        measure = self.correlation_measure or "copula"
        correlations = [
            f"Correlation of {' and '.join(entry.inputs)} ({measure}): {entry.value:g}"
            for entry in self.correlation
        ]
        return Statement(inputs, correlations, list(map(str, self.constraints)))

    @cached_property
    def spans(self) -> Matrix:
        return self.axes.spans(self.joint.ends)

    @cached_property
    def _farthest(self) -> Matrix:
        return self.axes.spans(self.joint.marginals.ends(0))

    @property
    def frame(self) -> Frame:
        axes, levels = self.axes, np.full(len(self.free), -1)
        for own in axes.choices.values():
            levels[own] = np.arange(len(own))
        logs = np.isin(np.arange(len(levels)), axes.logs)
        return Frame(self.free, logs, levels, axes.centres, axes.scales)

    def to_unit(self, points: Matrix) -> Matrix:
        return self.axes.to_unit(points)

    def from_unit(self, unit: Matrix) -> Matrix:
        return self.axes.from_unit(unit)

    def stretch(self, points: Matrix) -> Array:
        return self.axes.stretch(points)

    def outside(self, points: Matrix) -> Mask:
        (low, high) = self._layout.support
        whole = points[:, self._layout.whole]
        inside = ((points >= low) & (points <= high) & np.isfinite(points)).all(axis=1)
        inside &= (whole == np.round(whole)).all(axis=1)
        return np.asarray(~(inside & self.joint.holds(points) if self.constraints else inside))

    def undefined(self, points: Matrix) -> Mask:
        axes = self.axes if self.chart or not self.constraints else self._layout
        with np.errstate(all="ignore"):
            return np.asarray(
                np.isfinite(points).all(1) & ~np.isfinite(axes.to_unit(points)).all(1)
            )

    def draw(self, rng: Generator, count: int, basis: Matrix | None = None) -> Matrix:
        return self.to_unit(self.joint.draw(rng, count))

    def draw_across(self, rng: Generator, count: int, basis: Matrix) -> Matrix:
        """A link is poor beyond its runs, so draws are pushed outwards where they stay valid."""
        unit = self.draw(rng, count)
        outwards = self.tangent(unit @ basis.T @ basis, continuous=True)
        pushed = self.from_unit(np.clip(unit + PUSH * outwards, *self._farthest))
        return np.where(self.outside(pushed)[:, None], unit, self.to_unit(pushed))

    def tangent(self, rows: Matrix, continuous: bool = False) -> Matrix:
        moving = ~self.discrete | (not continuous)
        rows = rows * moving
        for tie in self.joint.constrained:
            own = np.searchsorted(self.free, tie.inputs)
            polytope = tie.polytope
            normals = polytope.weights[polytope.equalities] * (self.axes.scales * moving)[own]
            normals /= polytope.spreads[polytope.equalities, None]
            rows[:, own] -= rows[:, own] @ np.linalg.pinv(normals) @ normals
        return rows

    def slopes(self, f: Callable[[Matrix], Vector], unit: Matrix, gradients: Matrix) -> Matrix:
        """Between levels a fit's gradient means nothing, so each level's effect stands for it."""
        axes, gradients = self.axes, self.tangent(gradients)
        for own in axes.choices.values():
            changed, effects = unit.copy(), []
            for corner in (np.eye(len(own)) - axes.centres[own]) / axes.scales[own]:
                changed[:, own] = corner
                effects.append(f(changed))
            gradients[:, own] = (effects - np.mean(effects, axis=0)).T * axes.scales[own]
        return gradients

    @property
    def linear_constraints(self) -> tuple[Matrix, Matrix]:
        from ridgeprobe.problem.space.search import unit_constraints

        return unit_constraints(self.axes, self.joint)

    def confine(self, unit: Matrix) -> Matrix:
        from ridgeprobe.problem.space.search import confined

        return confined(self.axes, self.joint, unit, self.spans)

    def along_boundary(self, unit: Matrix, moves: Matrix) -> Matrix:
        low, high = self.spans + np.array([[1e-9], [-1e-9]])
        return np.where(np.where(moves > 0, unit >= high, unit <= low), 0, moves)

    def neighbours(self, rng: Generator, unit: Vector) -> Matrix:
        dependent = self.joint.dependent_sets
        tied = np.concatenate([self.free[:0], *dependent])
        alone = np.setdiff1d(self.free[self.discrete], tied)[:, None]
        blocks = [*alone, *(tie for tie in dependent if self._layout.whole[tie].any())]
        if len(blocks) > (most := max(NEIGHBOUR_NUMBERS // (NEIGHBOURS * len(self.free)), 1)):
            blocks = [blocks[index] for index in rng.choice(len(blocks), most, replace=False)]
        point, found = self.from_unit(unit[None]), [np.empty((0, self.dim))]
        drawn = self.joint.draw(rng, NEIGHBOURS) if blocks else point
        for block in blocks:
            levels = np.arange(len(self.inputs[block[0]].levels or ()))[:, None]
            settings = levels if len(levels) else np.unique(drawn[:, block], axis=0)
            found.append(np.tile(point, (len(settings), 1)))
            found[-1][:, block] = settings
        return self.to_unit(np.vstack(found))

    def reach(self, basis: Matrix) -> Vector:
        return np.asarray(np.abs(basis) @ np.abs(self._farthest).max(axis=0))

    def preimage(self, basis: Matrix, reduced: Matrix) -> Matrix:
        from ridgeprobe.problem.space.search import preimages

        return preimages(self.axes, self.joint, basis, reduced, self._farthest)


def _parameters(given: Input) -> str:
    def text(value: float | list[str | int | float]) -> str:
        return " | ".join(map(level_text, value)) if isinstance(value, list) else f"{value:g}"

    return ", ".join(f"{name} {text(value)}" for name, value in given.parameters.items())
