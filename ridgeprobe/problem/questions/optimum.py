"""The question of an optimum, and its answer."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ridgeprobe.base import limits
from ridgeprobe.base.fields import Bound, Name, Record, optional
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.questions.question import (
    BaseAnswer,
    BaseQuestion,
    IntervalEstimate,
    Point,
    Rows,
    Step,
    by_input,
    cell,
    example,
)

# A message names at most this many inputs.
NAMED = 12


class Limit(Record):
    output: Name
    lower: Bound | None = optional()
    upper: Bound | None = optional()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give `lower`, `upper` or both")
        return self


class Optimum(BaseQuestion):
    """The run with the least, or greatest, value of one output, within limits on any."""

    model_config = example(kind="optimum", minimize="y")

    kind: Literal["optimum"]
    minimize: Name | None = optional()
    maximize: Name | None = optional()
    subject_to: Annotated[list[Limit], Field(max_length=2 * limits.OUTPUTS)] = Field([])
    over: Annotated[list[Name], Field(max_length=limits.INPUTS)] | None = optional(
        "The inputs that may be chosen. It may be left out where every input is uniform, "
        "log-uniform, an integer, a choice or fixed."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.minimize is None) == (self.maximize is None):
            raise ValueError("give either `minimize` or `maximize`")
        for name, (lower, upper) in self.ranges.items():
            if lower >= upper:
                raise ValueError(
                    f"subject_to: a `lower` of {lower:g} and an `upper` of {upper:g} leave "
                    f"{name!r} no room: widen them"
                )
        return self

    def admit(self, domain: Domain) -> None:
        """An optimum that chose its own loads and strengths would be a design that fails."""
        labels = domain.labels
        if self.over is None:
            if random := [labels[place] for place in domain.distribution.peaked]:
                raise InvalidInput(
                    f"goal: an optimum would pick lucky values of {_some(random)}, which have "
                    "distributions. Fix them at their design values or, if they may be chosen, "
                    "name every input in `over`"
                )
            return
        if unknown := sorted(set(self.over) - set(labels)):
            raise InvalidInput(f"goal.over: {unknown[0]!r} is not one of {_some(labels)}")
        free = dict.fromkeys(labels[place] for place in domain.free)
        if left := sorted(free.keys() - set(self.over)):
            raise InvalidInput(
                f"goal.over: it leaves out {_some(left)}: name them too, or fix them at their "
                "design values"
            )

    @property
    def objective(self) -> str:
        return self.minimize or self.maximize or ""

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Each limited output's lower and upper limit, either of which may be infinite."""
        found: dict[str, tuple[float, float]] = {}
        for limit in self.subject_to:
            lower, upper = found.get(limit.output, (-np.inf, np.inf))
            found[limit.output] = (
                lower if limit.lower is None else max(lower, limit.lower),
                upper if limit.upper is None else min(upper, limit.upper),
            )
        return found

    def outputs(self, names: Sequence[str]) -> list[str]:
        """The objective comes first."""
        return list(dict.fromkeys([self.objective, *self.ranges]))


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:NAMED])) + (", …" if len(names) > NAMED else "")


class OptimumAnswer(BaseAnswer):
    """A run that was made. Where runs scatter, it is chosen by their mean."""

    _point_fields = ("point",)

    kind: Literal["optimum"] = "optimum"
    id: int
    point: Point
    values: dict[str, float | list[float] | None]
    estimates: dict[str, IntervalEstimate] = Field(
        {}, description="The mean there of the objective, and of each limited output."
    )
    feasible: bool = Field(description="Where runs scatter, each limit holds with 90% belief.")
    active: list[str] = Field(description="The outputs that are at a limit, or beyond one.")
    history: list[Step]

    def tables(self, inputs: Sequence[str]) -> list[Rows]:
        at_limit = "at its limit" if self.feasible else "beyond its limit"
        outputs = [
            {"output": name, "value": f"{cell(y)}, {at_limit}" if name in self.active else cell(y)}
            for name, y in self.values.items()
            if not isinstance(y, list)
        ]
        if any(np.ptp(each.interval) for each in self.estimates.values()):
            outputs = [
                row | {"mean": str(self.estimates.get(row["output"], ""))} for row in outputs
            ]
        return [outputs, by_input(inputs, {"value": self.point}, range(len(inputs)))]

    def points(self) -> list[list[Any]]:
        return [self.point]
