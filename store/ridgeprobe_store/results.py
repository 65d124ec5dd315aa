"""Storing results. Nothing here overwrites a number, or throws one away."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, bindparam, insert, select, update

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.engine import life
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.results import (
    Receipt,
    Result,
    Results,
    check_requeue,
    judge_stale,
    outside_notice,
    record,
    recovered,
)
from ridgeprobe.problem.runs import OBSERVED
from ridgeprobe_store import blobs, replies
from ridgeprobe_store.batches import UNLEASED, number_of
from ridgeprobe_store.points import add, by_id, columns_of, from_bytes, pack, result_of
from ridgeprobe_store.replies import Retry
from ridgeprobe_store.rows import Account, OpenJob
from ridgeprobe_store.tables import PointStatus, points, replicates

_SET = update(points).where(points.c.job == bindparam("at_job"), points.c.id == bindparam("at_id"))


def tell(
    account: Account,
    job_id: str,
    ids: Sequence[int],
    results: Results,
    errors: Sequence[str | None] | None = None,
    batch: str | None = None,
    max_live: int | None = None,
) -> tuple[Receipt, bool]:
    """Store results for any points, in any state. Also return whether a step is now due."""
    if errors is not None and len(errors) != len(ids):
        raise InvalidInput(f"errors: there are {len(errors)} for {len(ids)} ids: give one for each")
    with account.locked(job_id) as job:
        lease = None if batch is None else number_of(job, batch)
        receipt, revives = _record(job, ids, results, errors or [None] * len(ids), lease)
        # Results are never refused, so at the limit a failed job takes them and stays as it is.
        if revives and job.row.state == "failed" and not account.has_room(job.connection, max_live):
            message = "It has new results, but you are at your limit of live jobs: extend it later."
            _warn(job, Notice(code="not_revived", message=message))
        elif revives:
            job.row.life = life.recover(job.row.life)
        return receipt, job.row.due


def _record(
    job: OpenJob,
    ids: Sequence[int],
    results: Results,
    errors: Sequence[str | None],
    lease: int | None = None,
) -> tuple[Receipt, bool]:
    """Also return whether a number has taken a failure's place."""
    rows = {row.id: row for row in by_id(job, ids)}
    stored = {id_: result_of(row) for id_, row in rows.items() if row.outputs is not None}
    before = dict(stored)
    verdicts = []
    for index, (id_, error) in enumerate(zip(ids, errors, strict=True)):
        told = results.at(index, error and error[: limits.MESSAGE_LENGTH].replace("\0", "\ufffd"))
        verdict, row = None, rows[id_]
        if row.requeued_after is not None:
            handed_out = row.status != PointStatus.WAITING or row.attempts > 0 or id_ in stored
            old_lease = None if lease is None else lease <= row.requeued_after
            verdict = judge_stale(told, _requeued_values(job, id_), handed_out, old_lease)
        if not verdict:
            stored[id_], verdict = record(stored.get(id_), told)
        if verdict == "conflict":
            _set_aside(job, id_, "conflict", told)
        verdicts.append(verdict)
    _save(job, [(rows[id_], result) for id_, result in stored.items()])
    return Receipt.of(ids, verdicts), recovered(before, stored)


def _save(job: OpenJob, changes: list[tuple[Row[Any], Result | None]], **others: int) -> None:
    parameters = []
    for row, result in changes:
        columns = columns_of(result)
        if any(getattr(row, name) != value for name, value in columns.items()):
            status = (
                PointStatus.WAITING
                if not result
                else PointStatus.FAILED
                if result.failed
                else PointStatus.DONE
            )
            job.row.move(PointStatus(row.status), status)
            place = {"at_job": job.row.number, "at_id": row.id, "status": status.value}
            parameters.append(place | columns | UNLEASED | {"attempts": 0, **others})
    if parameters:
        job.execute(_SET, parameters)


def _set_aside(job: OpenJob, point: int, reason: str, result: Result) -> None:
    columns = columns_of(result)
    digest = hashlib.sha256(repr((reason, columns)).encode()).hexdigest()[:20]
    key = {"job": job.row.number, "point": point, "digest": digest}
    if job.execute(select(replicates.c.job).filter_by(**key)).first() is None:
        job.execute(insert(replicates), key | columns | {"reason": reason})


def _requeued_values(job: OpenJob, point: int) -> list[Vector]:
    query = select(replicates.c.outputs).filter_by(
        job=job.row.number, point=point, reason="requeued"
    )
    return list(map(from_bytes, job.execute(query).scalars()))


def _warn(job: OpenJob, notice: Notice) -> None:
    others = [other for other in json.loads(job.row.warnings) if other["code"] != notice.code]
    job.row.warnings = json.dumps([*others, notice.model_dump()])


def add_observations(job: OpenJob, observed: Matrix, results: Results) -> list[int]:
    blobs.spec_of(job).check_room(job.row.points - job.row.asked + len(observed))
    ids = list(add(job, OBSERVED, Dense(observed)))
    # Storing makes several copies of each result.
    for start in range(0, len(ids), step := limits.BATCH_NUMBERS // results.values.shape[1]):
        _record(
            job, ids[(part := slice(start, start + step))], results[part], [None] * len(ids[part])
        )
    if outside := int(blobs.spec_of(job).domain.outside(observed).sum()):
        _warn(job, outside_notice(outside))
    return ids


def observe(
    account: Account,
    job_id: str,
    observed: Matrix,
    results: Results,
    retry: Retry | None = None,
    max_live: int | None = None,
) -> list[int]:
    """Add runs made elsewhere, and return their ids. A job that is done or failed fits again."""
    with account.locked(job_id) as job:
        if (reply := replies.recall(job.connection, retry)) is not None:
            return list(json.loads(reply))
        ids = add_observations(job, observed, results)
        before = job.row.life
        job.row.life = life.observe(before) if ids else before
        if job.row.state != before.state:
            account.check_room(job.connection, max_live)
        replies.remember(job, retry, json.dumps(ids))
        return ids


def requeue(job: OpenJob, ids: Sequence[int]) -> None:
    """Set these points' results aside, and hand them out again."""
    told = [row for row in by_id(job, ids) if row.outputs is not None]
    domain = blobs.spec_of(job).domain
    for group in pack(job, told).groups:
        if group.label == OBSERVED:
            outside = group.ids[domain.outside(group.block.expand(group.ids - group.first))]
            check_requeue(sorted(set(outside.tolist()) & set(ids)))
    for row in told:
        _set_aside(job, row.id, "requeued", result_of(row))
    _save(job, [(row, None) for row in told], requeued_after=job.row.batches)
    if told:
        job.row.steer(life.requeue(job.row.life))
