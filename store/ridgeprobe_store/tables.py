"""The schema as it stands. A change here needs a migration; a test compares the two."""

from enum import IntEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()


class PointStatus(IntEnum):
    WAITING = 0
    LEASED = 1
    DONE = 2
    FAILED = 3


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _job(primary_key: bool = True) -> Column[int]:
    reference = ForeignKey("jobs.number", ondelete="CASCADE")
    return Column("job", Integer, reference, primary_key=primary_key, nullable=False)


# `ridgeprobe_store.rows.JobRow` says what each column means.
jobs = Table(
    "jobs",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("name", Text),
    Column("error", Text),
    Column("cause", Text),
    Column("answer", Text),
    Column("edition", Integer, nullable=False, server_default="0"),
    *_required(Text, "owner", "state", "phase", "models", "warnings"),
    *_required(Integer, "inputs", "budget", "asked", "slack", "tries"),
    *_required(Integer, "waiting", "leased", "done", "failed"),
    *_required(BigInteger, "revision", "batches", "changes", "handled", "fence"),
    *_required(Double, "created_at", "updated_at", "claimed_until"),
    *_required(Boolean, "finishing"),
    Index("jobs_by_owner", "owner", "number"),
    Index("jobs_by_state", "state"),
    sqlite_autoincrement=True,
)

blobs = Table(
    "blobs",
    metadata,
    _job(),
    Column("name", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    *_required(LargeBinary, "data"),
)

blocks = Table(
    "blocks",
    metadata,
    _job(),
    Column("first", Integer, primary_key=True),
    *_required(Text, "label"),
)

# `outputs` and `gradients` are little-endian float64, with NaN for a failure.
points = Table(
    "points",
    metadata,
    _job(),
    Column("id", Integer, primary_key=True),
    *_required(Integer, "block", "status", "attempts"),
    Column("batch", Text),
    Column("lease_seconds", Double),
    Column("expires_at", Double),
    Column("outputs", LargeBinary),
    Column("error", Text),
    Column("gradients", LargeBinary),
    # How many batches the job had handed out when the point was last requeued.
    Column("requeued_after", BigInteger),
    Index(
        "points_waiting",
        "job",
        "id",
        sqlite_where=text("status = 0"),
        postgresql_where=text("status = 0"),
    ),
    *(
        Index(
            f"points_by_{name}",
            name,
            "job",
            sqlite_where=text(f"{name} IS NOT NULL"),
            postgresql_where=text(f"{name} IS NOT NULL"),
        )
        for name in ("batch", "expires_at")
    ),
)

# Results that are kept but not in use: `reason` is "conflict" or "requeued".
replicates = Table(
    "replicates",
    metadata,
    _job(),
    Column("point", Integer, primary_key=True),
    Column("digest", Text, primary_key=True),
    *_required(Text, "reason"),
    *_required(LargeBinary, "outputs"),
    Column("error", Text),
    Column("gradients", LargeBinary),
)

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    _job(primary_key=False),
    *_required(BigInteger, "revision"),
    *_required(Text, "entry"),
    Index("models_by_job", "job"),
)

replies = Table(
    "replies",
    metadata,
    Column("key", Text, primary_key=True),
    _job(primary_key=False),
    *_required(Text, "fingerprint", "reply"),
    Index("replies_by_job", "job"),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    *_required(Text, "owner"),
    *_required(Double, "created_at"),
    *_required(Boolean, "revoked"),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    *_required(Double, "alive_until"),
)
