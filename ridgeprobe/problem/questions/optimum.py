"""The question of an optimum, and its answer."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ridgeprobe.base.fields import Expression, optional
from ridgeprobe.base.levels import Coding, Level
from ridgeprobe.problem.questions.choosing import Alternative, Choosing
from ridgeprobe.problem.questions.question import (
    BaseAnswer,
    IntervalEstimate,
    Point,
    Rows,
    Step,
    by_input,
    cell,
    example,
)

# The table of local optima has a column for at most this many inputs.
SHOWN_INPUTS = 4


class Optimum(Choosing):
    """The least, or greatest, value of an output or an expression, within limits on any."""

    model_config = example(kind="optimum", minimize="y")

    kind: Literal["optimum"]
    minimize: Expression | None = optional()
    maximize: Expression | None = optional()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.minimize is None) == (self.maximize is None):
            raise ValueError("give either `minimize` or `maximize`")
        return self

    @property
    def objective(self) -> str:
        return self.minimize or self.maximize or ""

    @property
    def objectives(self) -> dict[str, int]:
        return {self.objective: 1 if self.minimize else -1}


class OptimumAnswer(BaseAnswer):
    """A run that was made, chosen by its mean where runs scatter; or a design under uncertainty.

    A design need not be a run, and has no ``id`` or ``values``.
    """

    _point_fields = ("point",)

    kind: Literal["optimum"] = "optimum"
    id: int | None
    point: Point = Field(description="Inputs that stay random are at a central value.")
    design: dict[str, Level] = Field({}, description="The chosen inputs. A choice has its level.")
    values: dict[str, float | list[float] | None]
    estimates: dict[str, IntervalEstimate] = Field(
        {}, description="The objective and all that is limited, by their texts; with noise, means."
    )
    feasible: bool = Field(description="Where it is in doubt, each limit holds with 90% belief.")
    active: list[str] = Field(description="The texts of all that is at a limit, or beyond one.")
    optima: list[Alternative] = Field(
        [], description="The distinct local optima at which a search has settled, the best first."
    )
    history: list[Step]

    def tables(self, inputs: Sequence[str]) -> list[Rows]:
        def shown(name: str, figure: str) -> str:
            at_limit = "at its limit" if self.feasible else "beyond its limit"
            return f"{figure}, {at_limit}" if name in self.active else figure

        outputs = [
            {"output": name, "value": shown(name, cell(y))}
            for name, y in self.values.items()
            if not isinstance(y, list)
        ]
        if any(np.ptp(each.interval) for each in self.estimates.values()):
            outputs = [
                row | {"mean": str(self.estimates.get(row["output"], ""))} for row in outputs
            ]
        others = [
            {"of": text, "estimate": shown(text, str(each))}
            for text, each in self.estimates.items()
            if text not in self.values
        ]
        places = [n for n, name in enumerate(inputs) if self.id is not None or name in self.design]
        found = [*filter(None, [others, outputs]), by_input(inputs, {"value": self.point}, places)]
        return [*found, self._optima(inputs)] if len(self.optima) > 1 else found

    def _optima(self, inputs: Sequence[str]) -> Rows:
        """Give each one's objective and limits, and then the first inputs in which they differ."""
        points = [each.point for each in self.optima]
        differing = [
            n for n, values in enumerate(zip(*points, strict=True)) if len(set(values)) > 1
        ]
        return [
            {"local optimum": f"run {each.id}"}
            | {text: str(estimate) for text, estimate in each.estimates.items()}
            | {inputs[place]: cell(each.point[place]) for place in differing[:SHOWN_INPUTS]}
            for each in self.optima
        ]

    def _decoded(self, coding: Coding) -> Self:
        optima = [each._decoded(coding) for each in self.optima]
        return super()._decoded(coding).model_copy(update={"optima": optima})

    def points(self) -> list[list[Any]]:
        return [self.point]
