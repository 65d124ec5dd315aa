"""A worker's hold on a job. This module stays light: every heartbeat process imports it."""

from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Select, delete, func, insert, select, update

from ridgeprobe_store.database import Database
from ridgeprobe_store.rows import DUE
from ridgeprobe_store.tables import jobs, workers


@dataclass(frozen=True)
class Claim:
    job: str
    fence: int


def due(database: Database, limit: int) -> dict[str, int]:
    """Return the jobs that need a step and have no worker, longest waiting first, with fences."""
    with database.read() as connection:
        return dict(connection.execute(_due_query(database, limit)).all())


@lru_cache(8)
def _due_query(database: Database, limit: int) -> Select[str, int]:
    """Idle workers ask often, and building this costs more than running it."""
    query = select(jobs.c.id, jobs.c.fence).where(DUE, jobs.c.claimed_until <= database.now)
    return query.order_by(jobs.c.updated_at).limit(limit)


def take(database: Database, job: str, seconds: float) -> Claim | None:
    """Claim the job if it is due and free. Each claim is a try until its step commits."""
    taking = update(jobs).where(jobs.c.id == job, DUE, jobs.c.claimed_until <= database.now)
    taking = taking.values(
        fence=jobs.c.fence + 1, tries=jobs.c.tries + 1, claimed_until=database.now + seconds
    )
    with database.write() as connection:
        fence = connection.execute(taking.returning(jobs.c.fence)).scalar()
    return None if fence is None else Claim(job, fence)


def _update(database: Database, claim: Claim, **values: object) -> None:
    with database.write() as connection:
        connection.execute(update(jobs).filter_by(id=claim.job, fence=claim.fence).values(values))


def prolong(database: Database, claim: Claim, seconds: float) -> None:
    _update(database, claim, claimed_until=database.now + seconds)


def abandon(database: Database, claim: Claim, cause: str | None) -> None:
    """Free the job at once. Without a ``cause`` the step was blameless: the try is undone."""
    blame: dict[str, object] = {"cause": cause} if cause else {"tries": jobs.c.tries - 1}
    _update(database, claim, fence=claim.fence + 1, claimed_until=0, **blame)


def report_alive(database: Database, worker: str, seconds: float) -> None:
    with database.write() as connection:
        stale = (workers.c.name == worker) | (workers.c.alive_until < database.now)
        connection.execute(delete(workers).where(stale))
        connection.execute(insert(workers).values(name=worker, alive_until=database.now + seconds))


def workers_alive(database: Database, name: str | None = None) -> int:
    """Count the live processes of every worker, or of the one with this ``name``."""
    query = select(func.count()).where(workers.c.alive_until > database.now)
    if name is not None:
        query = query.where(workers.c.name.startswith(f"{name}/", autoescape=True))
    with database.read() as connection:
        return connection.execute(query).scalar_one()
