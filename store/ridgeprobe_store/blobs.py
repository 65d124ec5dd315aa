"""A job's large values, stored in parts: PostgreSQL accepts a blob that it cannot read back."""

from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import delete, insert, select

from ridgeprobe.problem.spec import Spec
from ridgeprobe_store.rows import OpenJob
from ridgeprobe_store.tables import blobs

# `NOTICES` holds the warnings that stand whatever a step finds.
SPEC, STATE, NOTICES, ANSWER = "spec", "state", "notices", "answer"
PART_BYTES = 1 << 22
CACHED_INPUTS = 500_000


def put(job: OpenJob, name: str, data: bytes) -> None:
    for part, start in enumerate(range(0, len(data), PART_BYTES)):
        piece = data[start : start + PART_BYTES]
        job.execute(
            insert(blobs), {"job": job.row.number, "name": name, "part": part, "data": piece}
        )


def replace(job: OpenJob, name: str, data: bytes) -> None:
    drop(job, name)
    put(job, name, data)


def get(job: OpenJob, name: str) -> bytes:
    """Return the value, which is empty if there is none."""
    query = select(blobs.c.data).filter_by(job=job.row.number, name=name).order_by(blobs.c.part)
    return b"".join(job.execute(query).scalars())


def drop(job: OpenJob, name: str) -> None:
    job.execute(delete(blobs).filter_by(job=job.row.number, name=name))


@cached(
    LRUCache(CACHED_INPUTS, getsizeof=lambda spec: spec.domain.dim + spec.layout.width + 100),
    key=lambda job: (job.row.id, job.row.budget, job.row.edition),
    lock=Lock(),
)
def spec_of(job: OpenJob) -> Spec:
    """Return the job's spec. Its row holds the budget, and marks changes of the goal."""
    return Spec.model_validate_json(get(job, SPEC)).replace(budget=job.row.budget)
