"""Reading a job's runs: in pages for clients, and whole for a step."""

from collections import defaultdict
from itertools import compress
from typing import Any

import numpy as np
from sqlalchemy import func, select

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array
from ridgeprobe.problem.causes import DISBELIEVED, grouped
from ridgeprobe.problem.runs import Runs
from ridgeprobe_store import blobs
from ridgeprobe_store.points import from_bytes, pack, read_group, result_of
from ridgeprobe_store.rows import Account, OpenJob
from ridgeprobe_store.tables import PointStatus, blocks, points, replicates
from ridgeprobe_store.views import FailedRuns, Replicate, Run

# A page becomes Python floats, so it is smaller than a batch.
PAGE_NUMBERS = limits.BATCH_NUMBERS // 8


def _listed(numbers: Array) -> Any:
    return np.where(np.isnan(numbers), None, numbers).tolist()  # type: ignore[call-overload]


def page(
    account: Account, job_id: str, start: int, limit: int, include_open: bool
) -> tuple[list[Run], int | None]:
    """Return runs in order of id from ``start``, and the next page's ``start`` if there is one."""
    with account.reading(job_id) as job:
        spec, number = blobs.spec_of(job), job.row.number
        layout = spec.layout
        width = job.row.inputs * (1 + spec.gradients * len(spec.outputs)) + layout.width
        limit = max(min(limit, PAGE_NUMBERS // width), 1)
        query = select(points).where(points.c.job == number, points.c.id >= start)
        if not include_open:
            query = query.where(points.c.outputs.is_not(None))
        found = job.execute(query.order_by(points.c.id).limit(limit + 1)).all()
        rows, aside = found[:limit], defaultdict(list)
        span = replicates.c.point.between(start, rows[-1].id if rows else start)
        for kept in job.execute(select(replicates).filter_by(job=number).where(span)):
            values = layout.nested(from_bytes(kept.outputs))
            aside[kept.point].append(Replicate(reason=kept.reason, values=values, error=kept.error))
        packed = pack(job, rows)
    purposes = {group.first: group.label.split("/")[0] for group in packed.groups}
    runs = [
        Run(
            id=row.id,
            status=PointStatus(row.status).name.lower(),
            purpose=purposes[row.block],
            point=point,
            seed=seed,
            values=row.outputs and layout.nested(from_bytes(row.outputs)),
            error=row.error,
            gradients=row.gradients and _listed(from_bytes(row.gradients).reshape(-1, len(point))),
            replicates=aside[row.id],
        )
        for row, point, seed in zip(
            rows, packed.expand().tolist(), packed.seeds.tolist(), strict=True
        )
    ]
    return runs, found[limit].id if len(found) > limit else None


def failures(account: Account, job_id: str) -> FailedRuns:
    with account.reading(job_id) as job:
        spec = blobs.spec_of(job)
        # A curve fails whole, so its first entry tells, and the rest need not be read.
        heads = [func.substr(points.c.outputs, 8 * own.start + 1, 8) for own in spec.layout.slices]
        query = select(points.c.id, points.c.error, *heads).filter_by(job=job.row.number)
        statuses = [
            PointStatus.FAILED,
            *[PointStatus.DONE] * bool(heads[1:] or spec.failure_values),
        ]
        rows = job.execute(query.where(points.c.status.in_(statuses)).order_by(points.c.id))
        failed = []
        scalar = np.array([not shape for shape in spec.layout.shapes])
        for id_, error, *numbers in rows:
            values = from_bytes(b"".join(numbers))
            stated = scalar & np.isin(values, spec.failure_values) if spec.failure_values else False
            if (missing := np.isnan(values) | stated).any():
                cause = error or (DISBELIEVED if np.any(stated) else None)
                failed.append((id_, cause, list(compress(spec.names, missing))))
    causes = grouped(failed)
    unlisted = len(failed) - sum(cause.count for cause in causes)
    return FailedRuns(count=len(failed), causes=causes, unlisted=unlisted)


def snapshot(job: OpenJob) -> Runs:
    row, layout = job.row, blobs.spec_of(job).layout
    firsts = select(blocks.c.first).filter_by(job=row.number).order_by(blocks.c.first)
    groups = [read_group(job, first)[0] for first in job.execute(firsts).scalars().all()]
    told = select(points.c.id, points.c.outputs, points.c.gradients, points.c.error)
    told = told.where(points.c.job == row.number, points.c.outputs.is_not(None))
    told = told.order_by(points.c.id)
    if layout.curves:
        told = told.execution_options(yield_per=max(PAGE_NUMBERS // layout.width, 1))
    return Runs.of(groups, layout, ((point.id, result_of(point)) for point in job.execute(told)))
