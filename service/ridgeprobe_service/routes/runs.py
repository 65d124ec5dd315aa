"""Taking results in, and reading them back."""

from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import Query
from fastapi.responses import StreamingResponse

from ridgeprobe.problem.results import Receipt, read_observations, read_results
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.spreadsheet import RunColumns, csv_text
from ridgeprobe_service import bodies
from ridgeprobe_service.context import Call, Cursor, IdempotencyKey
from ridgeprobe_service.schemas import ObservationsRequest, Observed, ResultsRequest, RunPage
from ridgeprobe_store import jobs, results, runs
from ridgeprobe_store.rows import Account
from ridgeprobe_store.views import FailedRuns

router = bodies.router("/v1/jobs/{job}", "ask and tell")
CSV, LARGEST_PAGE = "text/csv", 10_000


@router.post("/results")
def tell(job: str, body: ResultsRequest, call: Call) -> Receipt:
    """Store results for any of the job's points. A 200 means that they are on disk."""
    bodies.check_rows("ids", len(body.ids))
    spec = jobs.spec_of(call.account, job)
    told = read_results(spec, len(body.ids), body.values, body.gradients)
    most = call.parts.settings.max_live_jobs
    receipt, due = results.tell(call.account, job, body.ids, told, body.errors, body.batch, most)
    if due:
        call.parts.sweeper.nudge()
    return receipt


@router.post("/observations")
def observe(
    job: str, body: ObservationsRequest, call: Call, idempotency_key: IdempotencyKey = None
) -> Observed:
    """Add runs made elsewhere. A job that is done or failed then fits again."""
    bodies.check_rows("points", len(body.points))
    points, told = read_observations(jobs.spec_of(call.account, job), body)
    retry = call.retry(idempotency_key, body)
    most = call.parts.settings.max_live_jobs
    ids = results.observe(call.account, job, points, told, retry, most)
    call.parts.sweeper.nudge()
    return Observed(accepted=len(ids), ids=ids)


@router.get(
    "/runs",
    response_model=RunPage,
    responses={200: {"content": {CSV: {"schema": {"type": "string"}}}}},
)
def list_runs(
    job: str,
    call: Call,
    cursor: Cursor = None,
    limit: Annotated[int, Query(ge=1, le=LARGEST_PAGE)] = 1000,
    include_open: Annotated[bool, Query(description="Also list points without a result.")] = False,
    format: Literal["json", "csv"] = "json",
) -> RunPage | StreamingResponse:
    """List runs by id, exact to the bit. A cursor is the first id. CSV comes whole, not paged."""
    start = int(cursor or 0)
    if format == "csv" or bodies.accepts(call.request, CSV):
        spec = jobs.spec_of(call.account, job)
        return StreamingResponse(_csv(call.account, job, start, include_open, spec), media_type=CSV)
    found, following = runs.page(call.account, job, start, limit, include_open)
    return RunPage(runs=found, next=None if following is None else str(following))


@router.get("/failures")
def list_failures(job: str, call: Call) -> FailedRuns:
    """Say why runs failed, grouped by cause."""
    return runs.failures(call.account, job)


def _csv(
    account: Account, job: str, start: int | None, include_open: bool, spec: Spec
) -> Iterator[str]:
    columns, coding = RunColumns.of(spec), spec.domain.coding
    yield csv_text([columns.header])
    while start is not None:
        found, start = runs.page(account, job, start, LARGEST_PAGE, include_open)
        yield csv_text(columns.cells(coding.in_run(vars(run))) for run in found)
