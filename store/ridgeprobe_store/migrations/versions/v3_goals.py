"""Give a job its answer in a sentence, and a mark that changes with its goal."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("answer", sa.Text))
    op.add_column("jobs", sa.Column("edition", sa.Integer, nullable=False, server_default="0"))
