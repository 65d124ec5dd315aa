"""The question of a trade-off between objectives, and its answer."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ridgeprobe.base.fields import Expression
from ridgeprobe.base.levels import Coding
from ridgeprobe.problem.questions.choosing import Alternative, Choosing
from ridgeprobe.problem.questions.question import BaseAnswer, Rows, Step, by_input, cell, example

MOST_OBJECTIVES = 4
# A table shows about this many of a front's points.
SHOWN = 15


class Pareto(Choosing):
    """The designs at which no objective can gain unless another loses, within limits on any."""

    model_config = example(kind="pareto", minimize=["y"], maximize=["x0"])

    kind: Literal["pareto"]
    minimize: Annotated[list[Expression], Field(max_length=MOST_OBJECTIVES)] = Field([])
    maximize: Annotated[list[Expression], Field(max_length=MOST_OBJECTIVES)] = Field([])

    @model_validator(mode="after")
    def _check(self) -> Self:
        texts = [*self.minimize, *self.maximize]
        if twice := [text for text in texts if texts.count(text) > 1]:
            raise ValueError(f"{twice[0]!r} is an objective twice: name it once")
        if not 2 <= len(texts) <= MOST_OBJECTIVES:
            raise ValueError(
                f"give 2 to {MOST_OBJECTIVES} objectives in `minimize` and `maximize`, not "
                f"{len(texts)}" + (": one is an `optimum`" if len(texts) == 1 else "")
            )
        return self

    @property
    def objectives(self) -> dict[str, int]:
        return dict.fromkeys(self.minimize, 1) | dict.fromkeys(self.maximize, -1)


class ParetoAnswer(BaseAnswer):
    """The feasible runs that no other beats in every objective; with noise, by their means.

    Where some inputs stay random, the front holds designs, which need not be runs.
    """

    kind: Literal["pareto"] = "pareto"
    front: list[Alternative] = Field(
        description="From the best in the first objective. Empty if nothing meets the limits."
    )
    reference: dict[str, float] = Field(
        description="The corner that bounds the hypervolume, a little beyond the front's worst."
    )
    extremes: dict[str, int] = Field(description="The place in `front` of each objective's best.")
    changing: list[int] = Field(
        description="The places of the inputs that change along the front, the steadiest trend "
        "over the widest share of its range first."
    )
    history: list[Step] = Field(description="The hypervolume, all within the same `reference`.")

    def tables(self, inputs: Sequence[str]) -> list[Rows]:
        """The first has each objective's best, and others spread evenly along the front."""
        ends = {f"best {text}": self.front[place].point for text, place in self.extremes.items()}
        spread = np.linspace(0, len(self.front) - 1, min(len(self.front), SHOWN)).round()
        order = sorted({*map(int, spread), *self.extremes.values()})
        rows = [
            ({} if each.id is None else {"run": cell(each.id)})
            | {text: str(each.estimates[text]) for text in self.reference}
            for each in map(self.front.__getitem__, order)
        ]
        return [*filter(None, [rows, by_input(inputs, ends, self.changing)])]

    def points(self) -> list[list[Any]]:
        return [each.point for each in self.front]

    def written(self, inputs: Sequence[str]) -> list[list[Any]]:
        rows = [self._figures(each, inputs) for each in self.front]
        header = [*inputs, *(rows[0] if rows else ())]
        return [header, *([*x, *row.values()] for x, row in zip(self.points(), rows, strict=True))]

    def _figures(self, each: Alternative, inputs: Sequence[str]) -> dict[str, float | None]:
        """Return the outputs, the means of those that scatter, and then the expressions."""
        found = dict(each.values)
        for text, estimate in each.estimates.items():
            if text not in each.values and text not in inputs:
                found[text] = estimate.value
            elif any(len(set(other.estimates[text].interval)) > 1 for other in self.front):
                found[f"mean({text})"] = estimate.value
        return found

    def _decoded(self, coding: Coding) -> Self:
        return self.model_copy(update={"front": [each._decoded(coding) for each in self.front]})
