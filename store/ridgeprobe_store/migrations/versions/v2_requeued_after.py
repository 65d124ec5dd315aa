"""Record when a point was requeued, to tell an old lease's result from the new run's."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("points", sa.Column("requeued_after", sa.BigInteger))
