"""Idempotency keys: the first reply to a request, stored in the request's own transaction."""

import hashlib
import json
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from ridgeprobe.errors import InvalidInput
from ridgeprobe_store.rows import OpenJob
from ridgeprobe_store.tables import replies


@dataclass(frozen=True)
class Retry:
    """Names a request: ``key`` covers its owner, route and header, and ``fingerprint`` its body."""

    key: str
    fingerprint: str

    @classmethod
    def of(cls, owner: str | None, route: str, header: str, body: str) -> "Retry":
        return cls(_digest(json.dumps([owner, route, header])), _digest(body))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:40]


def recall(connection: Connection, retry: Retry | None) -> str | None:
    found = retry and connection.execute(select(replies).filter_by(key=retry.key)).first()
    if not (retry and found):
        return None
    if found.fingerprint != retry.fingerprint:
        raise InvalidInput("Idempotency-Key: it was used with a different body: use a new key")
    return str(found.reply)


def remember(job: OpenJob, retry: Retry | None, reply: str) -> None:
    if retry:
        job.execute(insert(replies), vars(retry) | {"job": job.row.number, "reply": reply})


def forget(job: OpenJob, retry: Retry | None) -> None:
    if retry:
        job.execute(delete(replies).filter_by(key=retry.key))
