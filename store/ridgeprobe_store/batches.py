"""Leases on points: handing them out, renewing, giving back, and lapsing."""

import json
import re
import secrets
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from sqlalchemy import ColumnElement, select, text, update

from ridgeprobe.base import limits
from ridgeprobe.base.states import State
from ridgeprobe_store import blobs, replies
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import NotFound
from ridgeprobe_store.points import Packed, by_id, pack, to_bytes
from ridgeprobe_store.replies import Retry
from ridgeprobe_store.rows import Account, OpenJob
from ridgeprobe_store.tables import PointStatus, jobs, points
from ridgeprobe_store.views import state_of

UNLEASED = {"batch": None, "lease_seconds": None, "expires_at": None}
# Written out, because neither database uses a partial index for a bound parameter.
_WAITING = text(f"status = {PointStatus.WAITING.value}")
_BATCH = re.compile(r"([0-9]{1,18})-[0-9a-f]{8}")


@dataclass(frozen=True)
class Batch:
    state: State
    id: str | None
    points: Packed
    expires_at: float | None


def lease(
    account: Account,
    job_id: str,
    max_points: int | None = None,
    seconds: float | None = None,
    retry: Retry | None = None,
) -> Batch:
    """Lease waiting points, lowest ids first, which puts returned points first in line."""
    with account.locked(job_id) as job:
        row, spec = job.row, blobs.spec_of(job)
        lapse(job)
        if first := _first_reply(job, retry):
            return first
        if not (row.asking and row.waiting):
            return Batch(state_of(row), None, pack(job, []), None)
        # A batch's results should fit in one request too.
        widest = max(row.inputs, 2 * spec.layout.width)
        most = min(limits.BATCH_NUMBERS // widest, limits.BATCH_POINTS)
        waiting = (points.c.job == row.number) & _WAITING
        query = (
            select(points.c.id, points.c.block, points.c.attempts)
            .where(waiting)
            .order_by(points.c.id)
        )
        taken = job.execute(query.limit(min(max_points or spec.parallelism, most))).all()
        # A point's last attempt is made alone, so that one that kills its evaluator takes no other.
        last = max(spec.max_attempts - 1, 1)
        taken = list(takewhile(lambda point: point.attempts < last, taken)) or taken[:1]
        row.batches += 1
        name = f"{row.batches}-{secrets.token_hex(4)}"
        seconds = seconds or spec.lease_seconds
        batch = Batch("sampling", name, pack(job, taken), job.now + seconds)
        job.execute(
            update(points)
            .where(waiting, points.c.id.between(taken[0].id, taken[-1].id))
            .values(
                status=PointStatus.LEASED.value,
                batch=name,
                lease_seconds=seconds,
                expires_at=batch.expires_at,
            )
        )
        row.move(PointStatus.WAITING, PointStatus.LEASED, len(taken))
        replies.remember(job, retry, json.dumps([name, batch.points.ids, batch.expires_at]))
        return batch


def _first_reply(job: OpenJob, retry: Retry | None) -> Batch | None:
    """Return the batch that this request got before, unless it has lapsed or been given back."""
    if (reply := replies.recall(job.connection, retry)) is None:
        return None
    name, ids, expires_at = json.loads(reply)
    rows = by_id(job, ids)
    holders = {row.batch for row in rows if row.status in (PointStatus.WAITING, PointStatus.LEASED)}
    if holders == {name} or (not holders and job.now < expires_at):
        return Batch("sampling", name, pack(job, rows), expires_at)
    replies.forget(job, retry)
    return None


def number_of(job: OpenJob, batch: str) -> int:
    """Return how many batches the job had handed out, up to this one."""
    named = _BATCH.fullmatch(batch)
    if not named or int(named[1]) > job.row.batches:
        raise NotFound(f"this job has no batch {batch[:40]!r}")
    return int(named[1])


def _held_by(job: OpenJob, batch: str) -> ColumnElement[bool]:
    number_of(job, batch)
    return (points.c.batch == batch) & (points.c.job == job.row.number)


def renew(
    account: Account, job_id: str, batch: str, seconds: float | None = None
) -> tuple[list[int], float | None]:
    """Start the lease again, by default for as long; return the ids that it holds, and its end."""
    with account.locked(job_id) as job:
        lapse(job)
        length = seconds or points.c.lease_seconds
        renewal = update(points).where(_held_by(job, batch))
        renewal = renewal.values(lease_seconds=length, expires_at=job.now + length)
        rows = job.execute(renewal.returning(points.c.id, points.c.expires_at)).all()
        return sorted(row.id for row in rows), rows[0].expires_at if rows else None


def give_back(account: Account, job_id: str, batch: str) -> None:
    """Return the batch's points to the line. Unlike a lapse, this counts against none of them."""
    with account.locked(job_id) as job:
        lapse(job)
        _put_back(job, _held_by(job, batch), attempts=0)


def _put_back(job: OpenJob, which: ColumnElement[bool], attempts: int) -> None:
    waiting = {
        "status": PointStatus.WAITING.value,
        "attempts": points.c.attempts + attempts,
        **UNLEASED,
    }
    count = job.execute(update(points).where(which).values(waiting)).rowcount
    job.row.move(PointStatus.LEASED, PointStatus.WAITING, count)


def _lapsed(job: OpenJob) -> ColumnElement[bool]:
    # Adding 0 keeps the planner off the primary key, which would read every point of the job.
    return (points.c.expires_at <= job.now) & (points.c.job + 0 == job.row.number)


def has_lapsed(job: OpenJob) -> bool:
    query = select(points.c.id).where(_lapsed(job)).limit(1)
    return bool(job.row.leased) and job.execute(query).first() is not None


def lapse(job: OpenJob) -> None:
    """Put back the points whose leases have run out, or give them up after ``max_attempts``."""
    if not has_lapsed(job):
        return
    spec = blobs.spec_of(job)
    failure = {
        "status": PointStatus.FAILED.value,
        "outputs": to_bytes(np.full(spec.layout.width, np.nan)),
        "error": f"given up after its lease lapsed {spec.max_attempts} time(s)",
        **UNLEASED,
    }
    hopeless = _lapsed(job) & (points.c.attempts + 1 >= spec.max_attempts)
    count = job.execute(update(points).where(hopeless).values(failure)).rowcount
    job.row.move(PointStatus.LEASED, PointStatus.FAILED, count)
    _put_back(job, _lapsed(job), attempts=1)


def jobs_with_lapses(database: Database) -> list[str]:
    with database.read() as connection:
        now = connection.execute(select(database.now)).scalar_one()
        numbers = select(points.c.job).where(points.c.expires_at <= now)
        return list(
            connection.execute(select(jobs.c.id).where(jobs.c.number.in_(numbers))).scalars()
        )
