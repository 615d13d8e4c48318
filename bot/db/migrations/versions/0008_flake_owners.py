"""Store the owners of a flake that has no issue, and the conclusion of a published check."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("failure_groups", sa.Column("owners", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("published_checks", sa.Column("conclusion", sa.Text(), nullable=True))
