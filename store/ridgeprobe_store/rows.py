"""A job's row, and the transactions that read or lock it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import Connection, CursorResult, bindparam, func, select, update
from sqlalchemy.sql import Executable

from ridgeprobe.engine.life import Life, State
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import NotFound, TooMany
from ridgeprobe_store.tables import PointStatus, jobs

IDENTIFIER = re.compile(r"[0-9a-f]{20}")
# Fields that are no concern of clients: changing only these leaves the revision alone.
_UNSEEN = {"fence", "claimed_until", "tries", "cause"}
_UPDATE = update(jobs).where(jobs.c.number == bindparam("at"))
_LIFE = [field.name for field in fields(Life)]
# `Life.due`, for the database to search by.
DUE = (jobs.c.state == "live") & (
    (jobs.c.changes > jobs.c.handled) | (jobs.c.waiting + jobs.c.leased <= jobs.c.slack)
)


@dataclass
class JobRow:
    number: int
    id: str
    owner: str
    name: str | None
    inputs: int
    budget: int
    created_at: float
    updated_at: float
    revision: int = 0
    state: State = "live"
    phase: str = "starting"
    finishing: bool = False
    # JSON: each output's latest model, a list of notices, and a notice.
    models: str = "{}"
    warnings: str = "[]"
    error: str | None = None
    # The latest answer in a sentence, and a number that changes whenever the goal does.
    answer: str | None = None
    edition: int = 0
    # Points that count against the budget; all points by status; batches handed out.
    asked: int = 0
    waiting: int = 0
    leased: int = 0
    done: int = 0
    failed: int = 0
    batches: int = 0
    # `Life` says what these mean.
    changes: int = 1
    handled: int = 0
    slack: int = 0
    # The latest claim; how many there have been since a commit; why the last came to nothing.
    fence: int = 0
    claimed_until: float = 0
    tries: int = 0
    cause: str | None = None

    @property
    def points(self) -> int:
        """How many points there are, which is also the next id."""
        return self.waiting + self.leased + self.done + self.failed

    @property
    def life(self) -> Life:
        return Life(**{name: getattr(self, name) for name in _LIFE})

    @life.setter
    def life(self, life: Life) -> None:
        vars(self).update(vars(life))

    @property
    def asking(self) -> bool:
        return self.life.asking

    @property
    def due(self) -> bool:
        return self.life.due(self.waiting + self.leased)

    def count(self, status: PointStatus, change: int) -> None:
        name = status.name.lower()
        setattr(self, name, getattr(self, name) + change)

    def move(self, source: PointStatus, target: PointStatus, count: int = 1) -> None:
        self.count(source, -count)
        self.count(target, count)

    def void_claim(self) -> None:
        """Make sure that no step now under way can commit."""
        self.fence = self.fence + 1
        self.claimed_until = 0
        self.tries = 0
        self.cause = None

    def steer(self, life: Life) -> None:
        """Take on a life that the user has chosen, which no step under way has allowed for."""
        if life != self.life:
            self.life = life
            self.void_claim()


class OpenJob:
    """A job within one transaction. Change ``row`` freely under a lock: it is saved at the end."""

    def __init__(self, connection: Connection, row: JobRow, now: float) -> None:
        self.connection, self.row, self.now = connection, row, now
        self._saved = dict(vars(row))

    def execute(
        self, statement: Executable, parameters: Any = None
    ) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, parameters)

    def save(self) -> None:
        row = self.row
        changed = {name for name, value in vars(row).items() if value != self._saved[name]}
        if changed - _UNSEEN:
            row.revision, row.updated_at = row.revision + 1, self.now
            changed |= {"revision", "updated_at"}
        if changed:
            self.execute(
                _UPDATE, {name: getattr(row, name) for name in changed} | {"at": row.number}
            )
            self._saved = dict(vars(row))


@dataclass(frozen=True)
class Account:
    """The database as one owner sees it. Workers and sweeps have no ``owner``, and see it all."""

    database: Database
    owner: str | None = None

    @contextmanager
    def reading(self, job: str) -> Iterator[OpenJob]:
        with self.database.read() as connection:
            yield self._open(connection, job, lock=False)

    @contextmanager
    def locked(self, job: str) -> Iterator[OpenJob]:
        with self.database.write() as connection:
            yield (opened := self._open(connection, job, lock=True))
            opened.save()

    def has_room(self, connection: Connection, max_live: int | None) -> bool:
        """Whether the owner may have one more live job than those saved."""
        live = select(func.count()).select_from(jobs).filter_by(owner=self.owner, state="live")
        return max_live is None or connection.execute(live).scalar_one() < max_live

    def check_room(self, connection: Connection, max_live: int | None) -> None:
        if not self.has_room(connection, max_live):
            raise TooMany(
                f"you have {max_live} live jobs, which is the limit: finish or cancel one"
            )

    def _open(self, connection: Connection, job: str, lock: bool) -> OpenJob:
        query = select(self.database.now, jobs).where(jobs.c.id == job)
        found = None
        if IDENTIFIER.fullmatch(job):
            found = connection.execute(query.with_for_update() if lock else query).first()
        if found is None or self.owner not in (None, found.owner):
            raise NotFound(f"there is no job {job[:40]!r}: check its id, and your key")
        return OpenJob(
            connection, JobRow(**dict(zip(jobs.c.keys(), found[1:], strict=True))), found[0]
        )
