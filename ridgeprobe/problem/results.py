"""The rules about results, shared by the service and the in-process learner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, Strict

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.base.containers import Axis, as_numbers
from ridgeprobe.base.fields import Notice, Points, Record
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.domain import as_points, check_mappable
from ridgeprobe.problem.spec import Spec

Value = Annotated[float, Strict()] | None
Row = Annotated[list[Value], Field(fail_fast=True)]
Values = Annotated[
    list[Value | Row | Annotated[list[Value | Row], Field(fail_fast=True)]],
    Field(fail_fast=True),
    Field(
        description="An entry a run, or with several outputs a list of them. An entry is a number, "
        "or for a curve a list. `null` is a failure."
    ),
]
Gradients = Annotated[
    list[Row | list[Row | None] | None],
    Field(fail_fast=True),
    Field(description="A list of d numbers a run, or with several outputs a list of such lists."),
]
Verdict = Literal["accepted", "repeated", "conflict"]


class Observations(Record):
    """Runs made elsewhere. They are free of the budget."""

    points: Points
    values: Values
    gradients: Gradients | None = None


class Receipt(Record):
    accepted: int = Field(description="Results that were new.")
    repeated: int = Field(description="Results that were already stored.")
    conflicts: list[int] = Field(description="Ids whose first value differs, and stays in use.")

    @classmethod
    def of(cls, ids: Sequence[int], verdicts: Sequence[Verdict]) -> "Receipt":
        conflicts = [id_ for id_, v in zip(ids, verdicts, strict=True) if v == "conflict"]
        return cls(
            accepted=verdicts.count("accepted"),
            repeated=verdicts.count("repeated"),
            conflicts=conflicts,
        )


@dataclass(frozen=True)
class Results:
    """``values`` is (n, numbers) and ``gradients`` (n, outputs, d), both NaN where missing.

    ``causes`` says of each run why a curve of its own was unusable.
    """

    values: Matrix
    gradients: Array | None
    causes: Sequence[str | None] = ()

    def __getitem__(self, rows: slice) -> "Results":
        gradients = None if self.gradients is None else self.gradients[rows]
        return Results(self.values[rows], gradients, self.causes[rows])

    def at(self, row: int, error: str | None = None) -> "Result":
        error = error or (self.causes[row] if self.causes else None)
        return Result(
            self.values[row], None if self.gradients is None else self.gradients[row], error
        )


def read_results(spec: Spec, count: int, values: Any, gradients: Any = None) -> Results:
    """Check the shapes of ``count`` results, and turn every kind of failure into NaN."""
    outputs, dim = len(spec.outputs), spec.domain.dim
    if gradients is not None and not spec.gradients:
        raise InvalidInput('gradients: this job takes none: create it with "gradients": true')
    if spec.layout.curves:
        rows, causes = spec.layout.read_runs(values)
        if len(rows) != count:
            raise InvalidInput(f"values: there are {len(rows)} for {count} points: give one each")
        return Results(rows, None, causes)
    if count * outputs * (1 if gradients is None else dim) > limits.DENSE_NUMBERS:
        field = "values" if gradients is None else "gradients"
        raise InvalidInput(f"{field}: over {limits.DENSE_NUMBERS} numbers: send fewer at a time")
    numbers = _shaped("values", as_numbers(values, "values", Axis(spec.names)), count, (outputs,))
    if gradients is None:
        return Results(numbers, None)
    given = as_numbers(gradients, "gradients", spec.domain.axis, Axis(spec.names))
    slopes = _shaped("gradients", given, count, (outputs, dim))
    # What comes with a failure is filler, and must not stand in the way of a later, true gradient.
    slopes[np.isnan(numbers)] = np.nan
    return Results(numbers, slopes)


def read_observations(spec: Spec, observations: Observations) -> tuple[Matrix, Results]:
    points = as_points(spec.domain, observations.points, "observations.points")
    check_mappable(spec.domain, points, "observations.points")
    results = read_results(spec, len(points), observations.values, observations.gradients)
    check_usable(results, "observations.values")
    return points, results


def check_usable(observed: Results, field: str) -> None:
    """Refuse observations whose curves are all misshapen: that is a mistake, and no failure."""
    if observed.causes and all(observed.causes):
        raise InvalidInput(f"{field}: in every run, as in the first, {observed.causes[0]}")


def outside_notice(count: int) -> Notice:
    message = (
        f"{count} observations lie outside the domain. They are kept, but fits leave out any "
        "that are far outside, or at another value of a pinned input."
    )
    return Notice(code="outside_domain", message=message)


def _shaped(field: str, given: Array, count: int, shape: tuple[int, ...]) -> Array:
    """Return a (count, *shape) copy, in which all that is not finite is NaN."""
    if not given.ndim or len(given) != count:
        found = len(given) if given.ndim else "no list of them"
        raise InvalidInput(f"{field}: there are {found} for {count} points: give one for each")
    # With one output, the list over outputs may be left out.
    accepted = (shape, shape[1:]) if shape[0] == 1 else (shape,)
    if given.shape[1:] in accepted:
        return np.where(np.isfinite(given), given, np.nan).reshape(count, *shape)
    numbers = np.isfinite(given).any(axis=tuple(range(1, given.ndim)))
    if given.shape[1:] == shape[: given.ndim - 1] and not numbers.any():
        return np.full((count, *shape), np.nan)
    wanted = " × ".join(map(str, accepted[-1])) or "one"
    raise InvalidInput(
        f"{field}.{numbers.argmax()}: give {wanted} number(s), or null for a failure"
    )


def merge(stored: Vector | None, told: Vector) -> tuple[Vector, Verdict]:
    """Return a point's values after it is told ``told``; ``stored`` is None before any result.

    A number takes a failure's place. Nothing takes a number's.
    """
    if stored is None:
        return told, "accepted"
    known, given = ~np.isnan(stored), ~np.isnan(told)
    merged = np.where(known, stored, told)
    if np.any(known & given & (stored != told)):
        return merged, "conflict"
    return merged, "accepted" if np.any(given & ~known) else "repeated"


@dataclass(frozen=True)
class Result:
    """One point's ``values`` end to end, its (outputs, d) ``gradients``, and why any failed."""

    values: Vector
    gradients: Matrix | None = None
    error: str | None = None

    @property
    def failed(self) -> bool:
        return bool(np.isnan(self.values).all())


def record(kept: Result | None, told: Result) -> tuple[Result, Verdict]:
    """Return a point's result after it is told another. A late gradient fills what is missing."""
    values, verdict = merge(kept.values if kept else None, told.values)
    gradients = kept.gradients if kept else None
    if verdict != "conflict" and told.gradients is not None and not np.isnan(told.gradients).all():
        gradients = merge(gradients, told.gradients)[0]
    return Result(
        values, gradients, kept.error if kept and verdict != "accepted" else told.error
    ), verdict


def recovered(before: Mapping[int, Result], after: Mapping[int, Result]) -> bool:
    """Whether a number has taken a failure's place, in any output of the points ``before``."""
    return any(
        np.any(np.isnan(result.values) & ~np.isnan(after[id_].values))
        for id_, result in before.items()
    )


def judge_stale(
    told: Result, set_aside: Sequence[Vector], handed_out: bool, old_lease: bool | None
) -> Verdict | None:
    """Return the verdict on a result that belongs to the run before a requeue, or else None.

    ``old_lease`` says whether its batch was leased before the requeue, if it names one. One that
    names none is stale only if it repeats a result ``set_aside``, and the point has not been
    ``handed_out`` since.
    """
    repeats = any(np.array_equal(told.values, old, equal_nan=True) for old in set_aside)
    if old_lease or (old_lease is None and repeats and not handed_out):
        return "repeated" if repeats else "conflict"
    return None


def check_requeue(outside: Sequence[int]) -> None:
    """Refuse to hand out observations that lie ``outside`` the domain."""
    if outside:
        raise InvalidInput(f"ids: {min(outside)} lies outside the domain: leave it out")
