"""The question of a failure probability, and its answer."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from ridgeprobe.base.fields import Bound, Expression, Name, optional
from ridgeprobe.base.messages import listed
from ridgeprobe.problem.expressions.parser import parse_event
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.expressions.terms import Term
from ridgeprobe.problem.expressions.tokens import mentioned
from ridgeprobe.problem.questions.question import (
    BaseAnswer,
    BaseQuestion,
    Crashes,
    IntervalEstimate,
    Point,
    Rows,
    Step,
    by_input,
    check_cost,
    example,
    of_crashes,
)

SHOWN_DESIGN_POINTS = 4


class Probability(BaseQuestion):
    """How likely the ``output`` is to lie ``above`` or ``below`` a threshold; or an ``event``."""

    model_config = example(kind="probability", above=1.8)

    kind: Literal["probability"]
    output: Name | None = optional("It may be left out if the job has only one.")
    above: Bound | None = optional()
    below: Bound | None = optional()
    event: Expression | None = optional("A condition, such as `stress > 270 or max(T) > 900`.")
    crashes: Crashes | None = optional(
        "What a crashed run counts as, where crashes gather in a region. Left out, the interval "
        "spans both readings."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.above, self.below, self.event].count(None) != 2:
            raise ValueError("give either `above`, `below` or `event`")
        if self.event and self.output:
            raise ValueError("an `event` names its own outputs: leave `output` out")
        return self

    def outputs(self, names: Sequence[str]) -> list[str]:
        if self.event:
            return mentioned([self.event], names)
        if not self.output and len(names) > 1:
            raise ValueError(f"goal: name its `output`, one of {listed(names)}")
        return [self.output or names[0]]

    def check(self, scope: Scope) -> None:
        if self.event:
            check_cost(self.terms(scope), "goal.event")
        else:
            super().check(scope)

    def terms(self, scope: Scope) -> list[Term]:
        return [parse_event(self.event, scope, "goal.event")] if self.event else []

    def admit(self, scope: Scope) -> None:
        scope.domain.distribution.check_weights()

    def in_words(self, output: str) -> str:
        side = "above" if self.above is not None else "below"
        event = self.event or f"{self.output or output} is {side} {self.threshold:g}"
        return f"How likely is it that {event}?"

    def assumptions(self) -> list[str]:
        return [
            "There is no small, closed region of failure that no run met and no trend points to.",
            *of_crashes(self.crashes),
        ]

    @property
    def threshold(self) -> float:
        return self.above if self.above is not None else self.below or 0.0


class RuledOut(BaseModel):
    """A failure mode that no fit knows of is taken as a half-space, in normal scores."""

    probability: float = Field(description="The least probability of such a mode that was sought.")
    directions: float = Field(description="The share of its directions in which a run was safe.")


class ProbabilityAnswer(BaseAnswer):
    """A probability with its interval, and where it comes from."""

    _point_fields = ("design_points",)

    kind: Literal["probability"] = "probability"
    probability: float
    interval: tuple[float, float] = Field(description="95%, for the surrogate and the sampling.")
    design_points: list[Point] = Field(description="The likeliest point of each failing region.")
    importance: list[float] = Field(description="Each input's share of their squared distance.")
    history: list[Step]
    ruled_out: RuledOut | None = optional()
    modes: dict[str, IntervalEstimate] | None = optional(
        "The probability of each comparison in the event, whatever the others do. "
        "Runs that crash count for none."
    )

    def tables(self, inputs: Sequence[str]) -> list[Rows]:
        found: list[Rows] = []
        if self.modes and len(self.modes) > 1:
            modes = sorted(self.modes.items(), key=lambda pair: -pair[1].value)
            found.append([{"mode": text, "probability": str(each)} for text, each in modes])
        if ruled := self.ruled_out:
            share = math.floor(100 * ruled.directions)
            text = f"One as likely as {ruled.probability:.1g} would have shown in the runs, in "
            text += f"{share}% of the directions that it could lie in."
            found.append([{"could there be another way to fail?": text}])
        if not self.design_points:
            return found
        columns = {"importance": [f"{share:.0%}" for share in self.importance]}
        for number, point in enumerate(self.design_points[:SHOWN_DESIGN_POINTS], 1):
            columns[f"design point {number}"] = point
        order = np.argsort(np.negative(self.importance), kind="stable")
        return [by_input(inputs, columns, order.tolist()), *found]

    def points(self) -> list[list[Any]]:
        return self.design_points
