"""A job's life: created, read, extended, finished, cancelled, deleted."""

import secrets
from collections.abc import Callable, Collection

from sqlalchemy import Connection, delete, func, insert, select
from sqlalchemy.exc import IntegrityError

from ridgeprobe.engine import life
from ridgeprobe.engine.plans import check_budget, extended, only_requests
from ridgeprobe.problem.questions import no_answer
from ridgeprobe.problem.results import Observations, read_observations
from ridgeprobe.problem.spec import Extension, Spec
from ridgeprobe_store import batches, blobs, replies, results
from ridgeprobe_store.database import Database, in_lists
from ridgeprobe_store.errors import Conflict, NotFound
from ridgeprobe_store.replies import Retry
from ridgeprobe_store.rows import Account, JobRow, OpenJob
from ridgeprobe_store.sources import Sources
from ridgeprobe_store.tables import jobs
from ridgeprobe_store.views import Job, JobEntry, entry_fields, notices_json


def create(
    account: Account,
    spec: Spec,
    observations: Observations | None = None,
    retry: Retry | None = None,
    max_live: int | None = None,
) -> Job:
    """Store a job whose ``spec`` has been through :func:`ridgeprobe.engine.plans.admit`."""
    if retry and (spec.base or spec.runs_from):
        # A retry must get its job even if the sources have gone since.
        with account.database.read() as connection:
            if reply := replies.recall(connection, retry):
                return _created(account, JobEntry.model_validate_json(reply))
    observed = observations and read_observations(spec, observations)
    sources = Sources.of(account, spec)
    warnings = check_budget(spec, sources.count + (len(observed[0]) if observed else 0))
    standing = [notice for each in sources.reused for notice in each.notices]

    def attempt(connection: Connection) -> JobEntry:
        if reply := replies.recall(connection, retry):
            return JobEntry.model_validate_json(reply)
        account.check_room(connection, max_live)
        now = connection.execute(select(account.database.now)).scalar_one()
        name, owner = secrets.token_hex(10), account.owner or ""
        row = JobRow(0, name, owner, spec.name, spec.domain.dim, spec.budget, now, now)
        row.warnings = notices_json(standing + warnings)
        fields = {key: value for key, value in vars(row).items() if key != "number"}
        row.number = connection.execute(insert(jobs).returning(jobs.c.number), fields).scalar_one()
        job = OpenJob(connection, row, now)
        blobs.put(job, blobs.SPEC, spec.model_dump_json().encode())
        for blob, data in sources.bases.items():
            blobs.put(job, blob, data)
        if standing:
            blobs.put(job, blobs.NOTICES, notices_json(standing).encode())
        for each in sources.reused:
            results.add_observations(job, each.points, each.results)
        if observed:
            results.add_observations(job, *observed)
        job.save()
        entry = JobEntry(**entry_fields(row))
        replies.remember(job, retry, entry.model_dump_json())
        return entry

    try:
        with account.database.write() as connection:
            entry = attempt(connection)
    except IntegrityError:
        # The same request, sent twice at once, has just committed.
        with account.database.write() as connection:
            entry = attempt(connection)
    return _created(account, entry)


def _created(account: Account, entry: JobEntry) -> Job:
    return Job(**dict(entry), spec=spec_of(account, entry.id).replace(budget=entry.budget))


def _view(job: OpenJob) -> Job:
    return Job(**entry_fields(job.row), spec=blobs.spec_of(job))


def spec_of(account: Account, job_id: str) -> Spec:
    with account.reading(job_id) as job:
        return blobs.spec_of(job)


def get(account: Account, job_id: str) -> Job:
    with account.reading(job_id) as job:
        if not batches.has_lapsed(job):
            return _view(job)
    return change(account, job_id, batches.lapse)


def page(account: Account, before: int | None, limit: int) -> tuple[list[JobEntry], int | None]:
    """Return the owner's jobs, newest first, and the ``before`` of any next page."""
    query = select(jobs).filter_by(owner=account.owner).order_by(jobs.c.number.desc())
    if before is not None:
        query = query.where(jobs.c.number < before)
    with account.database.read() as connection:
        rows = [JobRow(**row) for row in connection.execute(query.limit(limit + 1)).mappings()]
    entries = [JobEntry(**entry_fields(row)) for row in rows[:limit]]
    return entries, rows[limit - 1].number if len(rows) > limit else None


def rows_of(database: Database, ids: Collection[str]) -> dict[str, JobRow]:
    with database.read() as connection:
        parts = (select(jobs).where(jobs.c.id.in_(part)) for part in in_lists(list(ids)))
        return {r["id"]: JobRow(**r) for part in parts for r in connection.execute(part).mappings()}


def totals(database: Database) -> tuple[dict[str, int], dict[str, int]]:
    """Count every owner's jobs by state, and their points by status."""
    statuses = ("waiting", "leased", "done", "failed")
    sums = (func.coalesce(func.sum(jobs.c[status]), 0) for status in statuses)
    with database.read() as connection:
        states = connection.execute(select(jobs.c.state, func.count()).group_by(jobs.c.state))
        by_state = dict(states.all())
        return by_state, dict(zip(statuses, connection.execute(select(*sums)).one(), strict=True))


def change(
    account: Account, job_id: str, action: Callable[[OpenJob], None], max_live: int | None = None
) -> Job:
    """Apply ``action`` under the job's lock, and return the job as it then stands."""
    with account.locked(job_id) as job:
        ended = job.row.state != "live"
        action(job)
        if ended and job.row.state == "live":
            account.check_room(job.connection, max_live)
        job.save()
        return _view(job)


def extend(job: OpenJob, extension: Extension) -> None:
    row, before = job.row, blobs.spec_of(job)
    spec = extended(before, extension, row.points - row.asked)
    row.steer(life.extend(row.life, spec.budget, row.asked, only_requests(before, spec)))
    if spec.goal != before.goal:
        blobs.replace(job, blobs.SPEC, spec.model_dump_json().encode())
        blobs.drop(job, blobs.ANSWER)
        # A transaction that fails may have cached a spec under its edition, so none is used twice.
        row.edition, row.answer = secrets.randbits(31), None


def answer_of(account: Account, job_id: str) -> bytes:
    """Return the JSON of the latest answer."""
    with account.reading(job_id) as job:
        if not (answer := blobs.get(job, blobs.ANSWER)):
            goal = blobs.spec_of(job).goal
            raise NotFound(no_answer(goal.kind if goal else None))
        return answer


def finish(job: OpenJob) -> None:
    job.row.steer(life.finish(job.row.life))


def cancel(job: OpenJob) -> None:
    job.row.steer(life.cancel(job.row.life))


def remove(account: Account, job_id: str, force: bool) -> None:
    with account.locked(job_id) as job:
        runs = job.row.done + job.row.failed
        if not force and (runs or job.row.state == "live"):
            reason = f"has {runs} runs" if runs else "is live"
            raise Conflict(f"this job {reason}: to delete it for good, use force (?force=true)")
        job.execute(delete(jobs).filter_by(number=job.row.number))
