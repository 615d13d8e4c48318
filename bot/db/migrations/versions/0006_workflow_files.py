"""Store workflow files, derived failures, and the test suites of sharded jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "workflow_files",
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("blob_sha", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("used_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "blob_sha", name="pk_workflow_files"),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name="fk_workflow_files_repository_id", ondelete="CASCADE"
        ),
    )
    op.add_column("repositories", sa.Column("job_suites", sa.JSON(none_as_null=True)))
    op.add_column("runs", sa.Column("workflow_blobs", sa.JSON(none_as_null=True)))
    op.add_column("jobs", sa.Column("failed_step_names", sa.JSON(none_as_null=True)))
    op.add_column("jobs", sa.Column("is_derived", sa.Boolean(), nullable=False, server_default=sa.false()))
