"""Store the Git tree of each run's commit, to recognize an empty commit and a re-queue."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("runs", sa.Column("tree_id", sa.Text(), nullable=True))
