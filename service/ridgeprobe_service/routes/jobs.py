"""Creating, reading and steering jobs."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import structlog
from fastapi import Query, Response
from starlette.concurrency import run_in_threadpool

from ridgeprobe.engine.plans import Plan, PlanRequest, admit, admit_goal, extended, plan
from ridgeprobe.problem.questions import ANSWER, Answer
from ridgeprobe.problem.spec import Spec
from ridgeprobe_service import bodies
from ridgeprobe_service.context import Call, Cursor, IdempotencyKey
from ridgeprobe_service.schemas import (
    LONGEST_WAIT,
    AnswerTables,
    ExtendRequest,
    JobPage,
    JobRequest,
    ModelList,
    RequeueRequest,
)
from ridgeprobe_store import jobs, models, results
from ridgeprobe_store.rows import OpenJob
from ridgeprobe_store.views import Job

log = structlog.get_logger(__name__)
router = bodies.router("/v1", "jobs")


async def _checked(call: Call, check: Callable[[Spec], Spec], spec: Spec) -> Spec:
    """Check a space with constraints or correlations in a process, which can be stopped."""
    side = call.parts.side
    if not spec.domain.slow_to_admit:
        return await side.to_its_end(call.request, check, spec)
    text = await side.to_its_end(call.request, spec.model_dump_json)
    text = await side.in_process(call.request, _through_json, check, text)
    return await side.to_its_end(call.request, Spec.model_validate_json, text)


def _through_json(check: Callable[[Spec], Spec], text: str) -> str:
    return check(Spec.model_validate_json(text)).model_dump_json()


@router.post("/jobs", status_code=201)
async def create_job(
    body: JobRequest, call: Call, response: Response, idempotency_key: IdempotencyKey = None
) -> Job:
    bodies.check_rows("observations", len(body.observations.points) if body.observations else 0)
    spec = Spec.model_construct(**{name: getattr(body, name) for name in Spec.model_fields})
    spec = await _checked(call, admit, spec)

    def create() -> Job:
        retry = call.retry(idempotency_key, body)
        most = call.parts.settings.max_live_jobs
        return jobs.create(call.account, spec, body.observations, retry, most)

    job = await call.parts.side.to_its_end(call.request, create)
    call.parts.sweeper.nudge()
    log.info(
        "job_created", job=job.id, owner=call.account.owner, inputs=job.inputs, budget=job.budget
    )
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.get("/jobs")
def list_jobs(
    call: Call, cursor: Cursor = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> JobPage:
    """List your jobs, newest first, without their specs."""
    entries, before = jobs.page(call.account, int(cursor) if cursor else None, limit)
    return JobPage(jobs=entries, next=None if before is None else str(before))


@router.get("/jobs/{job}")
async def get_job(
    job: str,
    call: Call,
    after: int | None = None,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT)] = 0,
) -> Job:
    """With `after` and `wait`, answer once the revision has passed `after`, or at the time-out."""
    found = await run_in_threadpool(jobs.get, call.account, job)
    if after is None or found.revision > after or not wait:
        return found
    await call.parts.watcher.until(job, lambda row: row.revision > after, wait)
    return await run_in_threadpool(jobs.get, call.account, job)


@router.get("/jobs/{job}/models")
def list_models(job: str, call: Call) -> ModelList:
    """List every model so far, oldest first: the learning curve."""
    return ModelList(models=models.of_job(call.account, job))


@router.get("/jobs/{job}/answer", response_model=Answer)
def get_answer(job: str, call: Call) -> Response:
    """Return the latest answer to the job's goal. With no goal, or no answer yet, it is a 404."""
    return Response(jobs.answer_of(call.account, job), media_type=bodies.JSON)


@router.get("/jobs/{job}/answer/tables")
def get_answer_tables(job: str, call: Call) -> AnswerTables:
    """Return the answer as people read it: what the command line and the report show."""
    spec = jobs.spec_of(call.account, job)
    answer = ANSWER.validate_json(jobs.answer_of(call.account, job))._decoded(spec.domain.coding)
    return AnswerTables(
        question=spec.goal.in_words(spec.names[0]) if spec.goal else "",
        tables=[rows for rows in answer.tables(spec.domain.labels) if rows],
    )


def _steer(call: Call, job: str, event: str, action: Callable[[OpenJob], None]) -> Job:
    changed = jobs.change(call.account, job, action, call.parts.settings.max_live_jobs)
    call.parts.sweeper.nudge()
    log.info(event, job=job)
    return changed


@router.post("/jobs/{job}/finish")
def finish_job(job: str, call: Call) -> Job:
    """Stop asking, and fit the best model from the runs so far."""
    return _steer(call, job, "job_finishing", jobs.finish)


@router.post("/jobs/{job}/extend")
async def extend_job(job: str, body: ExtendRequest, call: Call) -> Job:
    """In any state: set the total budget, another goal or other predictions, and carry on."""
    if body.goal or body.predict_at:
        spec = await run_in_threadpool(lambda: extended(jobs.spec_of(call.account, job), body, 0))
        await _checked(call, admit_goal, spec)
    extend = partial(jobs.extend, extension=body)
    return await run_in_threadpool(_steer, call, job, "job_extended", extend)


@router.post("/jobs/{job}/requeue")
def requeue_runs(job: str, body: RequeueRequest, call: Call) -> Job:
    """Set these results aside, as replicates, and hand their points out again."""
    return _steer(call, job, "runs_requeued", partial(results.requeue, ids=body.ids))


@router.post("/jobs/{job}/cancel")
def cancel_job(job: str, call: Call) -> Job:
    """Stop, and keep the runs and models."""
    return _steer(call, job, "job_cancelled", jobs.cancel)


@router.delete("/jobs/{job}", status_code=204)
async def delete_job(job: str, call: Call, force: bool = False) -> None:
    """Remove the job, its runs and its models. One that is live or has runs needs `force`."""
    await run_in_threadpool(jobs.remove, call.account, job, force)
    call.parts.model_cache.forget(job)
    log.info("job_deleted", job=job)


@router.post("/plans")
def plan_job(body: PlanRequest) -> Plan:
    """Say what each strategy would cost, beside the bounds of Tyagi and Cevher."""
    return plan(body)
