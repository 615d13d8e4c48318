"""Store the version of the algorithm that grouped each failure."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("failure_groups", sa.Column("signature_version", INTEGER, nullable=False, server_default="1"))
