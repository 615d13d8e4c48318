"""Store stress results, the series of `/stress`, and the state of a fix's confirmation."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("jobs", sa.Column("stress_summaries", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("is_stress_run", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("issues", sa.Column("is_fix_pending", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("issues", sa.Column("not_executed_at", sa.DateTime(), nullable=True))
    op.create_table(
        "stress_series",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("pull_number", INTEGER, nullable=False),
        sa.Column("job_name", sa.Text(), nullable=False),
        sa.Column("run_count", INTEGER, nullable=False),
        sa.Column("first_attempt", INTEGER, nullable=False),
        sa.Column("last_attempt", INTEGER, nullable=False),
        sa.Column("requested_at", sa.DateTime(), nullable=True),
        sa.Column("stop_reason", sa.Text(), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.Column("command_id", INTEGER, nullable=True),
        sa.Column("reply_id", INTEGER, nullable=True),
        sa.Column("reply_digest", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("fk_stress_series_run_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_stress_series")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_stress_series_run_id"), "stress_series", ["run_id"])
