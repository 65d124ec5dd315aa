"""The question of an optimum, and its answer."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ridgeprobe.base import limits
from ridgeprobe.base.fields import Bound, Name, Record, optional
from ridgeprobe.problem.questions.question import (
    BaseAnswer,
    BaseQuestion,
    Point,
    Rows,
    Step,
    by_input,
    cell,
    example,
)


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


class OptimumAnswer(BaseAnswer):
    """A run that was made."""

    _point_fields = ("point",)

    kind: Literal["optimum"] = "optimum"
    id: int
    point: Point
    values: dict[str, float | list[float] | None]
    feasible: bool
    active: list[str] = Field(description="The outputs that are at a limit, or beyond one.")
    history: list[Step]

    def tables(self, inputs: Sequence[str]) -> list[Rows]:
        at_limit = "at its limit" if self.feasible else "beyond its limit"
        outputs = [
            {"output": name, "value": f"{cell(y)}, {at_limit}" if name in self.active else cell(y)}
            for name, y in self.values.items()
            if not isinstance(y, list)
        ]
        return [outputs, by_input(inputs, {"value": self.point}, range(len(inputs)))]

    def points(self) -> list[list[Any]]:
        return [self.point]
