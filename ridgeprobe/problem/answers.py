"""What a job answers. Over HTTP a choice in a point is its index, and in Python its level."""

from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, WithJsonSchema

from ridgeprobe.base.fields import optional
from ridgeprobe.base.levels import Coding

# The data have narrowed an input whose deviation is under this share of its prior's.
NARROWED = 0.8
Point = Annotated[list[Any], WithJsonSchema({"type": "array", "items": {"type": "number"}})]


class Step(BaseModel):
    """The probability or the best value after some ``runs``."""

    runs: int
    value: float
    interval: tuple[float, float] | None = optional()


class _Answer(BaseModel):
    model_config = ConfigDict(frozen=True)
    # The fields that hold a point, or a list of them.
    _points: ClassVar[tuple[str, ...]]

    job: str | None = optional()
    text: str = Field(description="The answer in a sentence.")
    converged: bool = Field(description="Whether fresh runs have borne it out, and it is settled.")
    runs: int

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.text}>"

    def _decoded(self, coding: Coding) -> Self:
        points = {name: np.array(getattr(self, name), float) for name in self._points}
        found = {name: coding.decode(each).tolist() for name, each in points.items() if each.size}
        return self.model_copy(update=found)


class ProbabilityAnswer(_Answer):
    _points = ("design_points",)

    kind: Literal["probability"] = "probability"
    probability: float
    interval: tuple[float, float] = Field(description="95%, for the surrogate and the sampling.")
    design_points: list[Point] = Field(description="The likeliest point of each failing region.")
    importance: list[float] = Field(description="Each input's share of their squared distance.")
    history: list[Step]


class OptimumAnswer(_Answer):
    """A run that was made."""

    _points = ("point",)

    kind: Literal["optimum"] = "optimum"
    id: int
    point: Point
    values: dict[str, float | list[float] | None]
    feasible: bool
    active: list[str] = Field(description="The outputs that are at a limit, or beyond one.")
    history: list[Step]


class CalibrationAnswer(_Answer):
    _points = ("samples", "best")

    kind: Literal["calibration"] = "calibration"
    samples: list[Point] = Field(description="Draws from the posterior.")
    mean: list[float]
    std: list[float]
    prior_std: list[float]
    best: Point = Field(description="The draw that fits the measurements best.")


Answer: TypeAlias = ProbabilityAnswer | OptimumAnswer | CalibrationAnswer
ANSWER: TypeAdapter[Answer] = TypeAdapter(Annotated[Answer, Field(discriminator="kind")])
