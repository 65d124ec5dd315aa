"""Stored models. They never change, and go when their job is deleted."""

import json
import secrets
from dataclasses import dataclass

from sqlalchemy import insert, select

from ridgeprobe.model import Model
from ridgeprobe_store import blobs
from ridgeprobe_store.errors import NotFound
from ridgeprobe_store.rows import IDENTIFIER, Account, OpenJob
from ridgeprobe_store.tables import jobs, models
from ridgeprobe_store.views import ModelEntry


@dataclass(frozen=True)
class SerialisedModel:
    """A model as it will be stored, serialised before any lock is taken."""

    entry: ModelEntry
    data: bytes

    @classmethod
    def of(cls, model: Model) -> "SerialisedModel":
        return cls(ModelEntry(id=secrets.token_hex(10), **dict(model.summary)), model.to_bytes())


def add(job: OpenJob, model: SerialisedModel) -> None:
    row, entry = job.row, model.entry
    place = {"id": entry.id, "job": row.number, "revision": row.revision}
    job.execute(insert(models), place | {"entry": entry.model_dump_json()})
    blobs.put(job, f"model/{entry.id}", model.data)
    row.models = json.dumps(json.loads(row.models) | {entry.output: entry.id})


def of_job(account: Account, job_id: str) -> list[ModelEntry]:
    with account.reading(job_id) as job:
        query = select(models.c.entry).filter_by(job=job.row.number)
        found = job.execute(query.order_by(models.c.revision, models.c.id)).scalars()
        return [ModelEntry.model_validate_json(entry) for entry in found]


def job_of(account: Account, model_id: str) -> str:
    """Return the id of the job that the model belongs to, if that is this owner's."""
    query = (
        select(jobs.c.id).join(models).where(models.c.id == model_id, jobs.c.owner == account.owner)
    )
    with account.database.read() as connection:
        found = connection.execute(query).scalar() if IDENTIFIER.fullmatch(model_id) else None
    if found is None:
        raise NotFound(f"there is no model {model_id[:40]!r}: take its id from the job's `models`")
    return str(found)


def read(account: Account, job_id: str, model_id: str) -> bytes:
    with account.reading(job_id) as job:
        return blobs.get(job, f"model/{model_id}")
