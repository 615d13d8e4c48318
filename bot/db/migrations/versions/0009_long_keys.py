"""Shorten the stored keys that exceed an index entry, as lookups now do."""

import sqlalchemy as sa
from alembic import op

from bot.domain.text import MAX_KEY_BYTES, shorten_key

revision = "0009"
down_revision = "0008"

MAX_CHARACTER_BYTES = 4
KEY_COLUMNS = (
    ("daily_run_counts", "job_key"),
    ("failure_groups", "test_key"),
    ("jobs", "job_key"),
    ("mentions", "test"),
    ("mentions", "test_key"),
    ("output_samples", "job_key"),
    ("runs", "external_id"),
)


def upgrade() -> None:
    connection = op.get_bind()
    for table_name, column_name in KEY_COLUMNS:
        table = sa.table(table_name, column := sa.column(column_name, sa.Text))
        may_be_too_long = sa.func.length(column) > MAX_KEY_BYTES // MAX_CHARACTER_BYTES
        for key in connection.scalars(sa.select(column).distinct().where(may_be_too_long)).all():
            if (short_key := shorten_key(key)) != key:
                connection.execute(table.update().where(column == key).values({column_name: short_key}))
