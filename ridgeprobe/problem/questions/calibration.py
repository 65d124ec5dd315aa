"""The question of a calibration, and its answer."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Vector
from ridgeprobe.base.fields import Bound, Name, Record
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.questions.question import (
    BaseAnswer,
    BaseQuestion,
    Point,
    Rows,
    by_input,
    example,
    place_of,
)

# The data have narrowed an input whose deviation is under this share of its prior's.
NARROWED = 0.8


class Measurement(Record):
    """Measured ``values`` of one output, with independent normal errors. Null is not measured."""

    values: Bound | Annotated[list[Bound | None], Field(fail_fast=True)]
    std: Bound | Annotated[list[Bound | None], Field(fail_fast=True)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        values, std = (np.array(each, float, ndmin=1) for each in (self.values, self.std))
        if len(std) not in (1, len(values)):
            raise ValueError(f"`std` has {len(std)} numbers for {len(values)} values")
        if (std < 1 / limits.MAGNITUDE).any():
            raise ValueError("`std` must be above 0")
        if np.isnan(values).all():
            raise ValueError("`values` has no number: leave this output out")
        if (np.isnan(std) & ~np.isnan(values)).any():
            raise ValueError("`std` lacks a number for a value that was measured")
        return self

    @property
    def arrays(self) -> tuple[Vector, Vector]:
        values = np.array(self.values, float, ndmin=1)
        return values, np.broadcast_to(np.array(self.std, float), values.shape)


class Calibration(BaseQuestion):
    """The posterior of the inputs, given measurements of outputs. The prior is the domain."""

    model_config = example(kind="calibration", data={"y": {"values": 1, "std": 0.1}})

    kind: Literal["calibration"]
    data: Annotated[dict[Name, Measurement], Field(min_length=1, max_length=limits.OUTPUTS)]

    def outputs(self, names: Sequence[str]) -> list[str]:
        return list(self.data)

    def check(self, scope: Scope) -> None:
        layout = scope.layout
        for name, measured in self.data.items():
            if (found := len(measured.arrays[0])) != (size := layout.size(place_of(name, layout))):
                raise ValueError(
                    f"goal: the data of {name!r} have {found} values, and it has {size}: give one "
                    "for each, with null for those that were not measured"
                )

    def admit(self, domain: Domain) -> None:
        if domain.dim > limits.CALIBRATED:
            raise InvalidInput(f"goal: a calibration takes {limits.CALIBRATED} inputs at most")
        domain.distribution.check_weights()


class CalibrationAnswer(BaseAnswer):
    """The posterior of the inputs, as draws and as moments."""

    _point_fields = ("samples", "best")

    kind: Literal["calibration"] = "calibration"
    samples: list[Point] = Field(description="Draws from the posterior.")
    mean: list[float]
    std: list[float]
    prior_std: list[float]
    best: Point = Field(description="The draw that fits the measurements best.")

    def tables(self, inputs: Sequence[str]) -> list[Rows]:
        columns: dict[str, list[Any]] = {
            "mean": self.mean,
            "std": self.std,
            "prior std": self.prior_std,
            "best": self.best,
        }
        ratios = np.divide(self.std, np.maximum(self.prior_std, 1e-300))
        return [by_input(inputs, columns, np.argsort(ratios, kind="stable").tolist())]

    def points(self) -> list[list[Any]]:
        return self.samples
