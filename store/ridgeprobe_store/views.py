"""What clients are told of jobs, runs and models."""

import json
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field

from ridgeprobe.base.fields import Notice
from ridgeprobe.base.states import State
from ridgeprobe.posterior.summary import Error, Stated
from ridgeprobe.problem.causes import Cause
from ridgeprobe.problem.spec import Spec
from ridgeprobe_store.rows import JobRow


class Counts(Stated):
    done: int = Field(description="Runs with a value for some output, observations included.")
    failed: int
    leased: int
    waiting: int
    observed: int = Field(description="How many of the runs were made elsewhere.")


class JobEntry(Stated):
    id: str
    name: str | None
    revision: int = Field(description="Grows whenever the job changes.")
    state: State = Field(description="`sampling` and `learning` both mean: keep asking.")
    phase: str
    finishing: bool = Field(False, description="Whether it was told to ask for no more runs.")
    inputs: int
    budget: int
    runs: Counts
    models: dict[str, str] = Field(description="Each output's latest model.")
    answer: str | None = Field(None, description="The latest answer to its goal, in a sentence.")
    warnings: list[Notice]
    error: Notice | None
    created_at: datetime
    updated_at: datetime


class Job(JobEntry):
    spec: Spec


class Replicate(Stated):
    reason: Literal["conflict", "requeued"]
    values: list[float | list[float] | None]
    error: str | None


class Run(Stated):
    id: int
    status: Literal["waiting", "leased", "done", "failed"]
    purpose: str = Field(description="Why the point was asked for, or `observed`.")
    point: list[float]
    seed: int = Field(description="The seed that it is handed out with.")
    values: list[float | list[float] | None] | None = Field(
        description="One for each output, once told. A curve's is a list."
    )
    error: str | None
    gradients: list[list[float | None]] | None
    replicates: list[Replicate] = Field(description="Results that are kept but not in use.")


class FailedRuns(Stated):
    count: int = Field(description="Runs that lack every output, or only some.")
    causes: list[Cause] = Field(description="The commonest first.")
    unlisted: int = Field(description="How many of the runs have rarer causes than these.")


class ModelEntry(Stated):
    id: str
    output: str
    final: bool
    runs_used: int
    rank: int
    error: Error | None


def state_of(row: JobRow) -> State:
    if row.state != "live":
        return row.state
    return "sampling" if row.asking and row.waiting + row.leased else "learning"


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def entry_fields(row: JobRow) -> dict[str, Any]:
    counts = Counts(
        done=row.done,
        failed=row.failed,
        leased=row.leased,
        waiting=row.waiting if row.asking else 0,
        observed=row.points - row.asked,
    )
    return vars(row) | {
        "state": state_of(row),
        "runs": counts,
        "models": json.loads(row.models),
        "warnings": json.loads(row.warnings),
        "error": row.error and json.loads(row.error),
        "created_at": moment(row.created_at),
        "updated_at": moment(row.updated_at),
    }


def notices_json(notices: list[Notice]) -> str:
    return json.dumps([notice.model_dump() for notice in notices])
