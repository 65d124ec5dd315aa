"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _columns(kind: Any, names: str, **options: bool) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, **{"nullable": False, **options}) for name in names.split()]  # type: ignore[arg-type]


def _create_part_of_job(name: str, key: str, *columns: sa.Column[Any]) -> None:
    job = sa.Column(
        "job", sa.Integer, sa.ForeignKey("jobs.number", ondelete="CASCADE"), nullable=False
    )
    op.create_table(name, job, *columns, sa.PrimaryKeyConstraint(*key.split()))


def _index_points(name: str, columns: list[str], where: str) -> None:
    op.create_index(
        name, "points", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where)
    )


def upgrade() -> None:
    op.create_table(
        "jobs",
        *_columns(sa.Integer, "number", primary_key=True),
        *_columns(sa.Text, "id", unique=True),
        *_columns(sa.Text, "name error cause", nullable=True),
        *_columns(sa.Text, "owner state phase models warnings"),
        *_columns(sa.Integer, "inputs budget asked slack tries waiting leased done failed"),
        *_columns(sa.BigInteger, "revision batches changes handled fence"),
        *_columns(sa.Double, "created_at updated_at claimed_until"),
        *_columns(sa.Boolean, "finishing"),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_by_owner", "jobs", ["owner", "number"])
    op.create_index("jobs_by_state", "jobs", ["state"])
    _create_part_of_job(
        "blobs",
        "job name part",
        *_columns(sa.Text, "name"),
        *_columns(sa.Integer, "part"),
        *_columns(sa.LargeBinary, "data"),
    )
    _create_part_of_job(
        "blocks", "job first", *_columns(sa.Integer, "first"), *_columns(sa.Text, "label")
    )
    _create_part_of_job(
        "points",
        "job id",
        *_columns(sa.Integer, "id block status attempts"),
        *_columns(sa.Double, "lease_seconds expires_at", nullable=True),
        *_columns(sa.Text, "batch error", nullable=True),
        *_columns(sa.LargeBinary, "outputs gradients", nullable=True),
    )
    _index_points("points_waiting", ["job", "id"], "status = 0")
    _index_points("points_by_batch", ["batch", "job"], "batch IS NOT NULL")
    _index_points("points_by_expires_at", ["expires_at", "job"], "expires_at IS NOT NULL")
    _create_part_of_job(
        "replicates",
        "job point digest",
        *_columns(sa.Integer, "point"),
        *_columns(sa.Text, "digest reason"),
        *_columns(sa.LargeBinary, "outputs"),
        *_columns(sa.Text, "error", nullable=True),
        *_columns(sa.LargeBinary, "gradients", nullable=True),
    )
    _create_part_of_job(
        "models", "id", *_columns(sa.Text, "id entry"), *_columns(sa.BigInteger, "revision")
    )
    op.create_index("models_by_job", "models", ["job"])
    _create_part_of_job("replies", "key", *_columns(sa.Text, "key fingerprint reply"))
    op.create_index("replies_by_job", "replies", ["job"])
    op.create_table(
        "keys",
        *_columns(sa.Text, "id", primary_key=True),
        *_columns(sa.Text, "digest", unique=True),
        *_columns(sa.Text, "owner"),
        *_columns(sa.Double, "created_at"),
        *_columns(sa.Boolean, "revoked"),
    )
    op.create_table(
        "workers", *_columns(sa.Text, "name", primary_key=True), *_columns(sa.Double, "alive_until")
    )
