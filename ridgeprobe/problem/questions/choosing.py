"""What the questions that choose inputs share: limits, which inputs, and what they find."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Vector
from ridgeprobe.base.fields import Bound, Expression, Name, Record, optional
from ridgeprobe.base.levels import Coding, Level
from ridgeprobe.base.messages import listed
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.domain import Domain, middle_point
from ridgeprobe.problem.expressions.parser import check_within_statistics, parse_number
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.expressions.terms import Term, columns_of, statistics_of
from ridgeprobe.problem.expressions.tokens import mentioned
from ridgeprobe.problem.questions.question import (
    BaseQuestion,
    IntervalEstimate,
    Point,
    check_cost,
    check_length,
)
from ridgeprobe.problem.space.space import Space

# A message names at most this many inputs.
NAMED = 12


class Limit(Record):
    output: Expression = Field(description="An output, or an expression.")
    lower: Bound | None = optional()
    upper: Bound | None = optional()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give `lower`, `upper` or both")
        return self


class Choosing(BaseQuestion):
    """A question of which inputs are best by some objectives, within limits."""

    # A subclass gives these their types. A saved state knows its question by the fields' order.
    kind: str
    minimize: Any
    maximize: Any
    subject_to: Annotated[list[Limit], Field(max_length=2 * limits.OUTPUTS)] = Field([])
    over: Annotated[list[Name], Field(max_length=limits.INPUTS)] | None = optional(
        "The inputs that may be chosen. It may be left out where every input is uniform, "
        "log-uniform, an integer, a choice or fixed. Any others stay random, and outputs must then "
        "stand within statistics, such as `mean(y)`."
    )

    @model_validator(mode="after")
    def _check_room(self) -> Self:
        for name, (lower, upper) in self.ranges.items():
            if lower >= upper:
                raise ValueError(
                    f"subject_to: a `lower` of {lower:g} and an `upper` of {upper:g} leave "
                    f"{name!r} no room: widen them"
                )
        return self

    def check(self, scope: Scope) -> None:
        labels = scope.domain.labels
        if unknown := sorted(set(self.over or ()) - set(labels)):
            raise ValueError(f"goal.over: {unknown[0]!r} is not one of {_some(labels)}")
        check_length(self.texts, scope, "goal")
        check_cost(terms := self.terms(scope), "goal")
        if not columns_of(*terms):
            raise ValueError("goal: it names no output, and so needs no run")
        if self.under_uncertainty(terms, scope.domain):
            if scope.domain.concentrates_measure:
                raise ValueError("goal: a design under uncertainty needs a box or a space")
            certain = set(range(len(labels))) - set(self.left_random(scope.domain))
            for term, text in zip(terms, self.texts, strict=True):
                check_within_statistics(term, certain, text, self._field_of(text))

    def terms(self, scope: Scope) -> list[Term]:
        return [parse_number(text, scope, self._field_of(text)) for text in self.texts]

    def in_words(self, output: str) -> str:
        aims = [
            f"{text} {'least' if sign > 0 else 'greatest'}"
            for text, sign in self.objectives.items()
        ]
        limits = [
            " ".join(
                [
                    *([f"{low:g} ≤"] if low > -np.inf else []),
                    text,
                    *([f"≤ {high:g}"] if high < np.inf else []),
                ]
            )
            for text, (low, high) in self.ranges.items()
        ]
        inputs = f"values of {_some(self.over)}" if self.over else "inputs"
        verb = "best trade off making" if aims[1:] else "make"
        within = f", with {' and '.join(limits)}" if limits else ""
        return f"Which {inputs} {verb} {' and '.join(aims)}{within}?"

    def assumptions(self) -> list[str]:
        return ["The search is local: a better design may lie where no run has been."]

    def chosen(self, domain: Domain) -> list[int]:
        """Return the places of the inputs that may be chosen, and are not fixed."""
        over, labels = set(domain.labels if self.over is None else self.over), domain.labels
        return [place for place in np.unique(domain.free).tolist() if labels[place] in over]

    def left_random(self, domain: Domain) -> list[int]:
        return sorted(set(domain.free.tolist()) - set(self.chosen(domain)))

    def under_uncertainty(self, terms: Sequence[Term], domain: Domain) -> bool:
        """Whether the answer is a design and its statistics, and not a run."""
        return bool(statistics_of(*terms) or self.left_random(domain))

    def _field_of(self, text: str) -> str:
        fields = {1: "goal.minimize", -1: "goal.maximize"}
        return fields.get(self.objectives.get(text, 0), "goal.subject_to")

    def admit(self, scope: Scope) -> None:
        domain = scope.domain
        self._check_chosen(domain)
        # The statistics of a design are taken in the normal scores of the inputs that stay random.
        if isinstance(domain, Space) and self.left_random(domain):
            held = domain.held_at(middle_point(domain)[0], self.chosen(domain))
            held.distribution.check_weights()

    def _check_chosen(self, domain: Domain) -> None:
        """An optimum that chose its own loads and strengths would be a design that fails."""
        labels = domain.labels
        if self.over is None:
            if random := [labels[place] for place in domain.distribution.peaked]:
                raise InvalidInput(
                    f"goal: an optimum would pick lucky values of {_some(random)}, which have "
                    "distributions. Name those that may be chosen in `over`, and the others "
                    "stay random"
                )
            return
        if not (chosen := set(self.chosen(domain))):
            raise InvalidInput("goal.over: name an input that is not fixed")
        for tied in (set(each.tolist()) for each in domain.distribution.dependent_sets):
            if tied & chosen and (others := tied & set(self.left_random(domain))):
                raise InvalidInput(
                    f"goal.over: {labels[min(tied & chosen)]!r} is chosen, but a correlation or a "
                    f"constraint ties it to {labels[min(others)]!r}, which is not: remove that tie"
                )

    @property
    @abstractmethod
    def objectives(self) -> dict[str, int]:
        """Each one's text, and the sign that makes it a cost: 1 if it is to be least."""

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

    @property
    def texts(self) -> list[str]:
        """The objectives, and then whatever else is limited."""
        return list(dict.fromkeys([*self.objectives, *self.ranges]))

    def outputs(self, names: Sequence[str]) -> list[str]:
        return mentioned(self.texts, names)


def _some(names: Sequence[str]) -> str:
    return listed(map(repr, names), NAMED)


class Alternative(BaseModel):
    """One of several choices that an answer offers: a run, or a design under uncertainty."""

    id: int | None = Field(description="The run's. A design under uncertainty is no run.")
    point: Point
    design: dict[str, Level] = Field(description="The chosen inputs. A choice has its level.")
    values: dict[str, float | None] = Field(description="What the run gave for each scalar output.")
    estimates: dict[str, IntervalEstimate] = Field(
        description="The objectives and all that is limited, by their texts; with noise, means."
    )

    def _decoded(self, coding: Coding) -> Self:
        point = coding.decode(np.array(self.point, float)).tolist()
        return self.model_copy(update={"point": point})


def design_of(domain: Domain, point: Vector, chosen: Sequence[int]) -> dict[str, Level]:
    shown = domain.coding.decode(point).tolist()
    return {domain.labels[place]: shown[place] for place in chosen}
