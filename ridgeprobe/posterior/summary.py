"""What is said of a model: the JSON of ``GET /v1/models/{id}``, and of a model file."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ridgeprobe.base.fields import Notice, optional
from ridgeprobe.problem.causes import Cause
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.spec import AnyDomain

# An error from fewer held-out runs than this is too uncertain to act on.
FEW_HELD_OUT = 12
# The normalised errors above which a fit is only rough, and little better than the runs' mean.
ROUGH, NO_STRUCTURE = 0.35, 0.75
# What a sensitivity is a share of. It is no Sobol index, and ignores how a table's runs are spread.
SQUARED_GRADIENT = "the mean squared gradient, under the domain's distribution"


def share_of(domain: Domain) -> str:
    return f"the mean squared gradient, for {domain.distribution.description}"


class Stated(BaseModel):
    """A record that a later release may add fields to."""

    model_config = ConfigDict(frozen=True)


class Error(Stated):
    """Cross-validated: each run is predicted by a fit that left it out.

    It includes the simulator's own noise.
    """

    nrmse: float = Field(
        description="RMSE over the output's standard deviation. A curve's squares are summed first."
    )
    rmse: float
    max: float
    relative: float | None = Field(
        None, description="The RMS of each error over its value, if the output keeps one sign."
    )
    of_mean: float | None = Field(
        None,
        description="Where runs scatter, `nrmse` with their noise taken out: the error of the "
        "model of their mean, over that mean's standard deviation.",
    )
    runs: int
    over: Literal["domain", "runs"] = Field(
        "domain",
        description="`runs` if they are no sample of the domain, whose error is then unknown.",
    )
    method: Literal["held_out"] = "held_out"

    @property
    def of_model(self) -> float:
        """The normalised error that more runs could reduce."""
        return self.nrmse if self.of_mean is None else self.of_mean


class CurvePoint(Stated):
    runs: int
    nrmse: float


class Failures(Stated):
    """How many runs failed, and where, if a region predicts them."""

    count: int
    region: str | None = Field(None, description="The region in words.")
    share: float | None = Field(None, description="The share of the domain that it takes up.")
    inputs: list[int] = Field([], description="The inputs that it depends on, leading first.")
    causes: list[Cause] = Field([], description="The commonest first.")
    values: list[float] = Field([], description="The values that were found to mean failure.")


class Summary(Stated):
    output: str
    curve: Curve | None = optional("The output's size, axis and shape, unless it is a scalar.")
    final: bool
    runs_used: int
    domain: AnyDomain
    strategy: str = Field(description="The method that chose the runs.")
    reason: str = Field(description="Why that method was used.")
    members: dict[str, float] = Field(description="The fits that f̂ blends, and their weights.")
    logarithmic: bool = Field(False, description="Whether they are fits of the output's logarithm.")
    rank: int
    directions: list[list[float]] = Field(
        description="Â: orthonormal rows in unit coordinates. A choice has a column for each level."
    )
    directions_std: list[list[float]] | None
    spectrum: list[float] = Field(description=f"Each direction's share of {SQUARED_GRADIENT}.")
    ridge_share: float = Field(
        description="The share of f̂'s variance that ĝ(Âx) explains, over the domain."
    )
    error: Error | None
    sensitivity: list[float] = Field(description=f"Each input's share of {SQUARED_GRADIENT}.")
    sensitivity_std: list[float] | None
    anchor_inputs: list[int]
    anchor_directions: list[list[float]]
    separable: bool
    conditioning: float = Field(description="The paper's α, in unit coordinates.")
    noise: float | None = Field(
        description="The noise's standard deviation, given or measured; its RMS, if it varies."
    )
    learning_curve: list[CurvePoint]
    forecast: CurvePoint | None = Field(description="The curve carried on to twice the runs.")
    failures: Failures
    warnings: list[Notice]
