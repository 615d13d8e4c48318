"""Add notifications, and the settings that a repository inherits from its owner."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "notifications",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_notifications_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notifications")),
        sa.UniqueConstraint("repository_id", "topic", "key", name=op.f("uq_notifications_repository_id_topic_key")),
    )
    op.create_table(
        "pending_notifications",
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("notification_id", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["notification_id"],
            ["notifications.id"],
            name=op.f("fk_pending_notifications_notification_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("channel", "notification_id", name=op.f("pk_pending_notifications")),
    )
    with op.batch_alter_table("pending_notifications", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_pending_notifications_notification_id"), ["notification_id"], unique=False)

    with op.batch_alter_table("repositories", schema=None) as batch_op:
        batch_op.add_column(sa.Column("owner_settings", sa.JSON(none_as_null=True), nullable=True))
        batch_op.add_column(sa.Column("invalid_owner_settings_file", sa.LargeBinary(), nullable=True))
        batch_op.add_column(sa.Column("owner_settings_source", sa.Text(), nullable=True))
