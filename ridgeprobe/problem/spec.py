"""What a user asks of a job, validated."""

import secrets
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import Discriminator, Field, Strict, Tag, model_validator

from ridgeprobe.base import limits
from ridgeprobe.base.fields import (
    WHOLE,
    Budget,
    Count,
    Flag,
    LeaseSeconds,
    Name,
    Number,
    Rank,
    Record,
    first_repeat,
    optional,
)
from ridgeprobe.base.layout import Layout
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.ball import Ball
from ridgeprobe.problem.box import Box
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.questions import Question
from ridgeprobe.problem.questions.calibration import PredictAt
from ridgeprobe.problem.space.shorthand import inputs_of
from ridgeprobe.problem.space.space import Space

AnyDomain: TypeAlias = Annotated[Box | Ball | Space, Field(discriminator="kind")]
Solver = Literal["dantzig", "nuclear", "svt", "admira", "als", "sparcs", "rpca"]
# These tell gross errors from the matrix.
ROBUST_SOLVERS = ("sparcs", "rpca")
Tolerance = Annotated[Number, Field(gt=0, lt=1)]
Noise = Annotated[Number, Field(ge=0, le=limits.MAGNITUDE)]
Setting = TypeVar("Setting")
# The tags have brackets, so that messages leave them out.
Output: TypeAlias = Annotated[
    Annotated[Name, Tag("[name]")] | Annotated[Curve, Tag("[curve]")],
    Discriminator(lambda given: "[curve]" if isinstance(given, dict | Curve) else "[name]"),
]


def as_space(domain: AnyDomain) -> Space | None:
    """Return the same distribution stated input by input, or None for one that cannot be."""
    if isinstance(domain, Box):
        return Space(inputs_of(domain))
    return domain if isinstance(domain, Space) else None


class Plain(Record):
    """A strategy that takes no options."""

    kind: Literal["auto", "anchor", "regression"] = "auto"


class LowRank(Record):
    """Tyagi and Cevher's Algorithm 1. What is left out is chosen to fit the budget."""

    kind: Literal["low_rank"]
    centres: Count | None = Field(None, description="The paper's m_X.")
    measurements: Count | None = Field(None, description="The paper's m_Φ.")
    step: Annotated[Number, Field(ge=1e-12, le=100)] | None = Field(
        None, description="The paper's ε, in unit coordinates."
    )
    sampling: Literal["affine", "completion"] = "affine"
    solver: Solver = "als"
    smoothness: Annotated[Number, Field(gt=0, le=1e100)] | None = Field(
        None, description="The paper's C₂. Given it, `dantzig` takes λ from Lemma 1, not the data."
    )
    grid_step: Annotated[Number, Field(ge=1e-4, le=1)] | None = Field(
        None, description="The spacing h of the link's grid, in reduced coordinates."
    )


class Spec(Record):
    """A job's request, with defaults and the seed filled in."""

    name: Name | None = None
    domain: AnyDomain
    outputs: Annotated[list[Output], Field(min_length=1, max_length=limits.OUTPUTS)] = Field(["y"])
    budget: Budget = Field(description="The most points that the job may ask for.")
    tolerance: Tolerance | dict[Name, Tolerance] | None = Field(
        None, description="Stop once the validated normalised RMSE is below this."
    )
    rank: Rank | dict[Name, Rank] | None = Field(None, description="k, where it is known.")
    noise: Noise | dict[Name, Noise] | None = Field(
        None, description="The standard deviation of the output's noise, where it is known."
    )
    failure_values: Annotated[list[Number], Field(max_length=limits.FAILURE_VALUES)] | None = Field(
        None,
        description="Values that the simulator returns when it fails. Left out, a repeated value "
        "far from all others is taken for one; an empty list says that there are none.",
    )
    parallelism: Count = Field(1, description="How many runs can be done at once.")
    lease_seconds: LeaseSeconds = 86_400
    max_attempts: Count = Field(5, description="Give a point up after this many lapsed leases.")
    gradients: Flag = Field(False, description="Whether results carry gradients.")
    seed: Annotated[int, Strict(), Field(ge=0, lt=2**63), WHOLE] = Field(
        default_factory=lambda: secrets.randbits(31)
    )
    strategy: Annotated[Plain | LowRank, Field(discriminator="kind")] = Plain()
    goal: Question | None = optional("A question for the runs to settle, in place of accuracy.")
    runs_from: Annotated[list[Name], Field(max_length=limits.SOURCES)] | None = optional(
        "Jobs whose runs are copied in as observations. Inputs and outputs are matched by name."
    )
    base: dict[Name, Name] | None = optional(
        "For any output, the id of a model of a cheaper simulator, to build on where that helps."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if name := first_repeat(self.names):
            raise ValueError(f"outputs: {name!r} appears twice: give each output its own name")
        for field in ("tolerance", "rank", "noise", "base"):
            setting = getattr(self, field)
            if isinstance(setting, dict) and (unknown := set(setting) - set(self.names)):
                raise ValueError(f"{field}: {min(unknown)!r} is not one of `outputs`: rename it")
        if (self.largest_rank or 0) > self.free_inputs:
            raise ValueError(
                f"rank: {self.largest_rank} is above the {self.free_inputs} free inputs: lower it"
            )
        if self.layout.width > limits.ENTRIES:
            raise ValueError(f"outputs: they may hold {limits.ENTRIES} numbers in all: thin them")
        if self.gradients and self.layout.curves:
            raise ValueError("gradients: a job with a curve takes none: leave them out")
        if self.goal:
            self.goal.check(self.scope)
        if job := first_repeat(self.runs_from or ()):
            raise ValueError(f"runs_from: {job!r} appears twice")
        return self

    @property
    def names(self) -> list[str]:
        return [each if isinstance(each, str) else each.name for each in self.outputs]

    @property
    def layout(self) -> Layout:
        curves = map(self.curve, range(len(self.outputs)))
        return Layout(self.names, [tuple(c.shape or [c.size]) if c else () for c in curves])

    @property
    def scope(self) -> Scope:
        curves = {each.name: each for each in self.outputs if isinstance(each, Curve)}
        return Scope(self.domain, self.layout, curves)

    def curve(self, output: int) -> Curve | None:
        return each if isinstance(each := self.outputs[output], Curve) else None

    def check_room(self, observed: int) -> None:
        """Refuse more results with curves than a fit could hold."""
        layout, runs = self.layout, self.budget + observed
        if layout.curves and runs * layout.width > limits.RESULT_NUMBERS:
            raise InvalidInput(
                f"budget: at {layout.width} numbers a run, a job holds at most "
                f"{limits.RESULT_NUMBERS // layout.width} runs, not {runs}: ask for fewer of either"
            )

    @property
    def free_inputs(self) -> int:
        return len(self.domain.free)

    @property
    def largest_rank(self) -> int | None:
        return max(self.rank.values(), default=None) if isinstance(self.rank, dict) else self.rank

    def of(self, setting: Setting | dict[str, Setting] | None, output: int) -> Setting | None:
        """Return one output's share of ``tolerance``, ``rank`` or ``noise``."""
        return setting.get(self.names[output]) if isinstance(setting, dict) else setting

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Extension(Record):
    budget: Budget | None = Field(None, description="The new total, not an increment.")
    goal: Question | None = optional("Another question, or `accuracy`, in place of the job's own.")
    predict_at: PredictAt | None = optional(
        "Other conditions for its calibration to predict at. A job that is done makes no run."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.budget is None and self.goal is None and self.predict_at is None:
            raise ValueError("budget: give the new total, a `goal`, or both")
        return self
