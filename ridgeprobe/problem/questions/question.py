"""What every question, and every answer, has."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from ridgeprobe.base import limits
from ridgeprobe.base.fields import Record, optional
from ridgeprobe.base.layout import Layout
from ridgeprobe.base.levels import Coding
from ridgeprobe.base.messages import listed
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.expressions.terms import Column, Comparison, Statistic, Term

# Over HTTP a choice in a point is its index, and in Python its level.
Point = Annotated[list[Any], WithJsonSchema({"type": "array", "items": {"type": "number"}})]
Crashes: TypeAlias = Literal["fail", "safe"]
# A table, as its rows. Each maps the columns' headings to its cells.
Rows: TypeAlias = list[dict[str, str]]


def example(**fields: Any) -> ConfigDict:
    """State a question of one output, ``y``. The API's docs show it, and the tests ask it."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


class BaseQuestion(Record):
    """The fields of a job's ``goal``. A subclass has a literal ``kind``, and an :func:`example`."""

    @abstractmethod
    def outputs(self, names: Sequence[str]) -> list[str]:
        """Return the outputs, of a job with these ``names``, that a run needs to be of use."""

    def check(self, scope: Scope) -> None:
        """Raise a ``ValueError`` unless the job's outputs suit it. By default they are scalars."""
        layout = scope.layout
        for name in self.outputs(layout.names):
            if layout.shapes[place_of(name, layout)]:
                raise ValueError(
                    f"goal: {name!r} is a curve: ask about a number from it, by an `event` such as "
                    "max(T) > 900"
                )

    def terms(self, scope: Scope) -> list[Term]:
        """Return its expressions, parsed. Any number that they take from a curve is modelled."""
        return []

    def in_words(self, output: str) -> str:
        """Return the question as a sentence. ``output`` is the job's, if it names none."""
        return ""

    def assumptions(self) -> list[str]:
        """Return what its answer takes for granted, beside the domain."""
        return []

    def without_requests(self) -> Self:
        """Return it less whatever can be changed at no cost in runs."""
        return self

    def admit(self, scope: Scope) -> None:
        """Raise :class:`InvalidInput` unless the domain suits it. This may take a while."""


def of_crashes(crashes: Crashes | None) -> list[str]:
    """Return the assumption, if one was made."""
    counts = {"fail": "a failure", "safe": "safe"}
    return [f"Where crashed runs gather, a crash counts as {counts[crashes]}."] if crashes else []


def check_length(texts: Sequence[str], scope: Scope, field: str) -> None:
    """Call this before parsing them, which is done while other requests wait."""
    if sum(len(text) for text in texts if text not in scope.layout.names) > limits.GOAL_LENGTH:
        raise ValueError(
            f"{field}: its expressions may have {limits.GOAL_LENGTH} characters in all"
        )


def check_cost(terms: Sequence[Term], field: str) -> None:
    """Each of these is sampled or fitted apart, in every round."""
    for kind, most, name in (
        (Comparison, limits.COMPARISONS, "comparisons"),
        (Statistic, limits.STATISTICS, "statistics"),
        (Column, limits.OUTPUTS, "outputs and numbers from curves"),
    ):
        if len({each.text for term in terms for each in term.parts(kind)}) > most:
            raise ValueError(f"{field}: it may hold {most} {name} in all")


def place_of(name: str, layout: Layout) -> int:
    if name not in layout.names:
        raise ValueError(f"goal: {name!r} is not one of the outputs, {listed(layout.names)}")
    return layout.names.index(name)


class Accuracy(BaseQuestion):
    """A model that is accurate over the domain, as with no goal."""

    model_config = example(kind="accuracy")

    kind: Literal["accuracy"]

    def outputs(self, names: Sequence[str]) -> list[str]:
        return []


class Step(BaseModel):
    """An answer's main figure after some ``runs``."""

    runs: int
    value: float
    interval: tuple[float, float] | None = optional()


class IntervalEstimate(BaseModel):
    value: float
    interval: tuple[float, float] = Field(description="95%, for the surrogate and the sampling.")

    def __str__(self) -> str:
        lower, upper = self.interval
        if lower == upper:
            return f"{self.value:.6g}"
        return f"{self.value:.4g} (95% interval {lower:.4g} to {upper:.4g})"


class BaseAnswer(BaseModel):
    """An answer says itself: the command line and the report only lay out what it gives.

    A subclass has its question's ``kind``. A field ``history`` of :class:`Step` is plotted.
    """

    model_config = ConfigDict(frozen=True)
    # The fields that hold a point, or a list of them.
    _point_fields: ClassVar[tuple[str, ...]] = ()

    job: str | None = optional()
    text: str = Field(description="The answer in a sentence.")
    converged: bool = Field(description="Whether fresh runs have borne it out, and it is settled.")
    runs: int

    @abstractmethod
    def tables(self, inputs: Sequence[str]) -> list[Rows]:
        """Return what is shown below the sentence, each table's most important rows first."""

    @abstractmethod
    def points(self) -> list[list[Any]]:
        """Return the points that it holds."""

    def written(self, inputs: Sequence[str]) -> list[list[Any]]:
        """Return the header and the rows that ``ridgeprobe answer -o`` writes."""
        return [list(inputs), *self.points()]

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.text}>"

    def _decoded(self, coding: Coding) -> Self:
        points = {name: np.array(getattr(self, name), float) for name in self._point_fields}
        found = {name: coding.decode(each).tolist() for name, each in points.items() if each.size}
        return self.model_copy(update=found)


def cell(value: Any) -> str:
    if value is None:
        return "failed"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def by_input(
    inputs: Sequence[str], columns: Mapping[str, Sequence[Any]], order: Sequence[int]
) -> Rows:
    """Return a row for each input in ``order``, from ``columns`` that have an entry for each."""
    return [
        {"input": inputs[place]} | {name: cell(own[place]) for name, own in columns.items()}
        for place in order
    ]
