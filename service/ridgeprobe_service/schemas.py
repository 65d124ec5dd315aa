"""The bodies of requests and replies that the library and the store do not already define."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, Strict

from ridgeprobe.base.fields import WHOLE, Flag, LeaseSeconds, Number, Points, Record
from ridgeprobe.base.states import State
from ridgeprobe.posterior.summary import Stated, Summary
from ridgeprobe.problem.results import Gradients, Observations, Values
from ridgeprobe.problem.spec import Extension, Spec
from ridgeprobe_store.views import JobEntry, ModelEntry, Run

LONGEST_WAIT = 3600
Ids = Annotated[list[Annotated[int, Strict(), Field(ge=0), WHOLE]], Field(fail_fast=True)]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class JobRequest(Spec):
    model_config = _example(
        name="wing",
        domain={
            "kind": "box",
            "lower": [0.1, 1e3],
            "upper": [0.4, 1e6],
            "names": ["chord", "reynolds"],
            "scales": ["linear", "log"],
        },
        budget=60,
    )

    observations: Observations | None = None


class ObservationsRequest(Observations):
    model_config = _example(points=[[0.2, 5e4]], values=[0.71])


class Observed(Stated):
    accepted: int
    ids: list[int]


class JobPage(Stated):
    jobs: list[JobEntry]
    next: str | None = Field(description="The `cursor` of the next page.")


class RunPage(Stated):
    runs: list[Run]
    next: str | None = Field(description="The `cursor` of the next page.")


class ModelList(Stated):
    models: list[ModelEntry]


class AnswerTables(BaseModel):
    question: str
    tables: list[list[dict[str, str]]] = Field(
        description="Each is its rows, the most important first. A row maps headings to cells."
    )


class ExtendRequest(Extension):
    model_config = _example(budget=120)


class RequeueRequest(Record):
    model_config = _example(ids=[3, 4])

    ids: Ids


class RenewRequest(Record):
    model_config = _example(lease_seconds=3600)

    lease_seconds: LeaseSeconds | None = None


class BatchRequest(RenewRequest):
    model_config = _example(max_points=64, lease_seconds=3600, wait=20)

    max_points: Annotated[int, Strict(), Field(ge=1), WHOLE] | None = Field(
        None, description="By default, the job's `parallelism`. A batch may be smaller."
    )
    wait: Annotated[Number, Field(ge=0, le=LONGEST_WAIT)] = 0


class Lease(Stated):
    ids: list[int]
    expires_at: datetime | None


class Batch(Lease):
    state: State
    batch: str | None
    points: list[list[float]]
    seeds: list[int] = Field(
        description="For a simulator that draws random numbers: each point's own, below 2³¹."
    )


class ResultsRequest(Record):
    model_config = _example(ids=[0, 1], values=[0.71, None], errors=[None, "mesh failed"])

    ids: Ids
    values: Values
    errors: Annotated[list[Annotated[str, Strict()] | None], Field(fail_fast=True)] | None = None
    gradients: Gradients | None = None
    batch: Annotated[str, Strict()] | None = Field(
        None, description="The batch that they came in, so that none passes for a later run."
    )


class StoredModel(Summary):
    id: str
    job: str


class PredictRequest(Record):
    model_config = _example(points=[[0.2, 5e4]], std=True)

    points: Points
    std: Flag = False
    gradient: Flag = False
    noise: Flag = False
    quantiles: Annotated[list[Number], Field(fail_fast=True)] | None = Field(
        None, description="Levels between 0 and 1."
    )


class Prediction(Stated):
    """For a curve, each point's value, std and gradient is a list over its entries."""

    values: list[float] | list[list[float]]
    std: list[float] | list[list[float]] | None = Field(
        None, description="Of f̂ about the noise-free f, on request."
    )
    gradients: list[list[float]] | list[list[list[float]]] | None = None
    noise: list[float] | list[list[float]] | None = Field(
        None, description="One run's standard deviation, on request: 0 if no noise is known."
    )
    quantiles: list[list[float]] | list[list[list[float]]] | None = Field(
        None, description="Of one run, with its noise and the fit's doubt: one for each level."
    )
    outside: list[int] = Field(description="The rows that lie beyond the domain.")


class PreimageRequest(Record):
    model_config = _example(reduced=[[0.25]])

    reduced: Annotated[Points, Field(max_length=1000)]


class Preimage(Stated):
    points: list[list[float]]


class Readiness(Stated):
    database: bool
    broker: bool | None = Field(description="Null where there is no broker to check.")
    worker: bool
    cause: str | None = Field(None, description="Why the database is not ready.")
