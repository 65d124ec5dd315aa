"""What a job may be asked: the ``goal`` of its spec."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Vector
from ridgeprobe.base.fields import Bound, Name, Record, optional
from ridgeprobe.base.layout import Layout


class _Question(Record):
    @property
    def scalars(self) -> list[str]:
        """The outputs that it names, which must each be one number."""
        return []

    def needs(self, names: Sequence[str]) -> list[int]:
        """Return the places of the outputs that a run must have, to be of use to it."""
        return [names.index(name) for name in self.scalars]

    def check(self, layout: Layout) -> None:
        for name in self.scalars:
            if layout.shapes[_place(name, layout)]:
                raise ValueError(
                    f"goal: {name!r} is a curve: have the simulator also return the number that "
                    "matters, such as its peak"
                )


def _place(name: str, layout: Layout) -> int:
    if name not in layout.names:
        raise ValueError(f"goal: {name!r} is not one of the outputs, {', '.join(layout.names[:8])}")
    return layout.names.index(name)


class Accuracy(_Question):
    """A model that is accurate over the domain, as with no goal."""

    kind: Literal["accuracy"]


class Probability(_Question):
    """How likely the ``output`` is to lie ``above``, or ``below``, a threshold."""

    kind: Literal["probability"]
    output: Name | None = optional("It may be left out if the job has only one.")
    above: Bound | None = optional()
    below: Bound | None = optional()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give either `above` or `below`")
        return self

    @property
    def scalars(self) -> list[str]:
        return [self.output] if self.output else []

    def check(self, layout: Layout) -> None:
        if not self.output and len(layout.names) > 1:
            raise ValueError(f"goal: name its `output`, one of {', '.join(layout.names[:8])}")
        _Question.check(self.model_copy(update={"output": self.output or layout.names[0]}), layout)

    @property
    def threshold(self) -> float:
        return self.above if self.above is not None else self.below or 0.0


class Limit(Record):
    output: Name
    lower: Bound | None = optional()
    upper: Bound | None = optional()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give `lower`, `upper` or both")
        return self


class Optimum(_Question):
    """The run with the least, or greatest, value of one output, within limits on any."""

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
        found: dict[str, tuple[float, float]] = {}
        for limit in self.subject_to:
            lower, upper = found.get(limit.output, (-np.inf, np.inf))
            found[limit.output] = (
                lower if limit.lower is None else max(lower, limit.lower),
                upper if limit.upper is None else min(upper, limit.upper),
            )
        return found

    @property
    def scalars(self) -> list[str]:
        return list(dict.fromkeys([self.objective, *self.ranges]))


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


class Calibration(_Question):
    """The posterior of the inputs, given measurements of outputs. The prior is the domain."""

    kind: Literal["calibration"]
    data: Annotated[dict[Name, Measurement], Field(min_length=1, max_length=limits.OUTPUTS)]

    def needs(self, names: Sequence[str]) -> list[int]:
        return [names.index(name) for name in self.data]

    def check(self, layout: Layout) -> None:
        for name, measured in self.data.items():
            if (found := len(measured.arrays[0])) != (size := layout.size(_place(name, layout))):
                raise ValueError(
                    f"goal: the data of {name!r} have {found} values, and it has {size}: give one "
                    "for each, with null for those that were not measured"
                )


Question: TypeAlias = Annotated[
    Accuracy | Probability | Optimum | Calibration, Field(discriminator="kind")
]


def as_json(question: Any) -> bytes:
    return (
        b""
        if question is None or question.kind == "accuracy"
        else question.model_dump_json().encode()
    )


def no_answer(kind: str | None) -> str:
    if kind not in (None, "accuracy"):
        return "there is no answer yet: make more of the job's runs"
    return "this job has no goal, and so no answer: extend it with one"
