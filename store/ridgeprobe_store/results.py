"""Storing results. Nothing here overwrites a number, or throws one away."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Row, bindparam, insert, select, update

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Matrix
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.results import Receipt, Results, Verdict, merge, outside_notice
from ridgeprobe.problem.runs import OBSERVED
from ridgeprobe_store import blobs, replies
from ridgeprobe_store.batches import UNLEASED
from ridgeprobe_store.points import add, by_id, from_bytes, pack, to_bytes
from ridgeprobe_store.replies import Retry
from ridgeprobe_store.rows import Account, OpenJob
from ridgeprobe_store.tables import Status, points, replicates

_SET = update(points).where(points.c.job == bindparam("at_job"), points.c.id == bindparam("at_id"))


@dataclass
class _Result:
    outputs: bytes | None
    gradients: bytes | None
    error: str | None

    @classmethod
    def of(cls, row: Row[Any]) -> "_Result":
        return cls(row.outputs, row.gradients, row.error)

    @property
    def status(self) -> Status:
        if self.outputs is None:
            return Status.WAITING
        return Status.FAILED if np.isnan(from_bytes(self.outputs)).all() else Status.DONE


def tell(
    account: Account,
    job_id: str,
    ids: Sequence[int],
    results: Results,
    errors: Sequence[str | None] | None = None,
) -> tuple[Receipt, bool]:
    """Store results for any points, in any state. Also return whether a step is now due."""
    if errors is not None and len(errors) != len(ids):
        raise InvalidInput(f"errors: there are {len(errors)} for {len(ids)} ids: give one for each")
    with account.locked(job_id) as job:
        return _record(job, ids, results, errors or [None] * len(ids)), job.row.due


def _record(
    job: OpenJob, ids: Sequence[int], results: Results, errors: Sequence[str | None]
) -> Receipt:
    rows = by_id(job, ids)
    stored = {row.id: _Result.of(row) for row in rows}
    verdicts: list[Verdict] = []
    for index, (id_, error) in enumerate(zip(ids, errors, strict=True)):
        told, kept = results.values[index], stored[id_]
        slopes = None if results.gradients is None else results.gradients[index].ravel()
        error = error and error[: limits.MESSAGE_LENGTH].replace("\0", "\ufffd")
        values, verdict = merge(None if kept.outputs is None else from_bytes(kept.outputs), told)
        if verdict == "conflict":
            gradients = None if slopes is None else to_bytes(slopes)
            _set_aside(job, id_, "conflict", _Result(to_bytes(told), gradients, error))
        elif slopes is not None and not np.isnan(slopes).all():
            known = None if kept.gradients is None else from_bytes(kept.gradients)
            kept.gradients = to_bytes(merge(known, slopes)[0])
        if verdict == "accepted":
            kept.error = error
        kept.outputs = to_bytes(values)
        verdicts.append(verdict)
    _save(job, [(row, stored[row.id]) for row in rows if stored[row.id] != _Result.of(row)])
    # What a step has made of a failure no longer holds once a number takes its place.
    fixed = (r.status == Status.FAILED and stored[r.id].status == Status.DONE for r in rows)
    if job.row.state in ("live", "failed") and any(fixed):
        job.row.reopen()
    return Receipt.of(ids, verdicts)


def _save(job: OpenJob, changes: list[tuple[Row[Any], _Result]]) -> None:
    parameters = []
    for row, result in changes:
        job.row.move(Status(row.status), status := result.status)
        place = {"at_job": job.row.number, "at_id": row.id, "status": status.value, "attempts": 0}
        parameters.append(place | vars(result) | UNLEASED)
    if parameters:
        job.execute(_SET, parameters)


def _set_aside(job: OpenJob, point: int, reason: str, result: _Result) -> None:
    digest = hashlib.sha256(repr((reason, result)).encode()).hexdigest()[:20]
    key = {"job": job.row.number, "point": point, "digest": digest}
    if job.execute(select(replicates.c.job).filter_by(**key)).first() is None:
        job.execute(insert(replicates), key | vars(result) | {"reason": reason})


def add_observations(job: OpenJob, observed: Matrix, results: Results) -> list[int]:
    ids = list(add(job, OBSERVED, Dense(observed)))
    _record(job, ids, results, [None] * len(ids))
    if outside := int(blobs.spec_of(job).domain.outside(observed).sum()):
        notice = outside_notice(outside)
        others = [other for other in json.loads(job.row.warnings) if other["code"] != notice.code]
        job.row.warnings = json.dumps([*others, notice.model_dump()])
    return ids


def observe(
    account: Account, job_id: str, observed: Matrix, results: Results, retry: Retry | None = None
) -> list[int]:
    """Add runs made elsewhere, and return their ids. A job that is done or failed fits again."""
    with account.locked(job_id) as job:
        if (reply := replies.recall(job.connection, retry)) is not None:
            return list(json.loads(reply))
        ids = add_observations(job, observed, results)
        if ids and job.row.state != "cancelled":
            job.row.reopen()
        replies.remember(job, retry, json.dumps(ids))
        return ids


def requeue(job: OpenJob, ids: Sequence[int]) -> None:
    """Set these points' results aside, and carry on from before anything was learnt of them."""
    told = [row for row in by_id(job, ids) if row.outputs is not None]
    if not told:
        return
    domain = blobs.spec_of(job).domain
    for group in pack(job, told).groups:
        if group.label == OBSERVED:
            outside = group.ids[domain.outside(group.block.expand(group.ids - group.first))]
            if refused := set(outside.tolist()) & set(ids):
                raise InvalidInput(f"ids: {min(refused)} lies outside the domain: leave it out")
    for row in told:
        _set_aside(job, row.id, "requeued", _Result.of(row))
    _save(job, [(row, _Result(None, None, None)) for row in told])
    blobs.drop(job, blobs.STATE)
    job.row.finishing = False
    job.row.void_claim()
    job.row.reopen()
