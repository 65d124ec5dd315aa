"""The question of some statistics of the outputs, and its answer."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from ridgeprobe.base import limits
from ridgeprobe.base.fields import Expression, Number, optional
from ridgeprobe.problem.expressions.parser import parse_estimate
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.expressions.terms import Term, is_probability, statistics_of
from ridgeprobe.problem.expressions.tokens import mentioned
from ridgeprobe.problem.questions.question import (
    BaseAnswer,
    BaseQuestion,
    Crashes,
    IntervalEstimate,
    Rows,
    Step,
    check_cost,
    check_length,
    example,
    of_crashes,
)


class Statistics(BaseQuestion):
    """Means, deviations, quantiles and probabilities of one run, over the inputs and any noise."""

    model_config = example(kind="statistics", of=["mean(y)", "quantile(y, 0.99)"])

    kind: Literal["statistics"]
    of: Annotated[list[Expression], Field(min_length=1, max_length=limits.STATISTICS)]
    within: Annotated[Number, Field(gt=0, le=1)] = Field(
        0.01,
        description="It settles once each interval's half-width is under this share of its "
        "quantity's standard deviation. A probability settles as it would if asked alone.",
    )
    crashes: Crashes | None = optional("What a crashed run counts as, in a probability.")

    def in_words(self, output: str) -> str:
        return f"What {'are' if self.of[1:] else 'is'} {', '.join(self.of)}?"

    def assumptions(self) -> list[str]:
        return of_crashes(self.crashes)

    def outputs(self, names: Sequence[str]) -> list[str]:
        return mentioned(self.of, names)

    def check(self, scope: Scope) -> None:
        check_length(self.of, scope, "goal.of")
        check_cost(self.terms(scope), "goal.of")

    def terms(self, scope: Scope) -> list[Term]:
        return [parse_estimate(text, scope, f"goal.of[{n}]") for n, text in enumerate(self.of)]

    def admit(self, scope: Scope) -> None:
        # Draws serve for a mean, but a rare event is sought in the normal scores.
        if any(map(is_probability, statistics_of(*self.terms(scope)))):
            scope.domain.distribution.check_weights()


class StatisticsAnswer(BaseAnswer):
    """The ``history`` is of the first of the ``estimates``."""

    kind: Literal["statistics"] = "statistics"
    estimates: dict[str, IntervalEstimate] = Field(
        description="By text. One that is undefined is left out."
    )
    history: list[Step]

    def tables(self, inputs: Sequence[str]) -> list[Rows]:
        return [[{"of": text, "estimate": str(each)} for text, each in self.estimates.items()]]

    def points(self) -> list[list[Any]]:
        return []
