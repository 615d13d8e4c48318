"""Store which attempt re-ran a job, where several jobs of a run have one name."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column(
        "jobs", sa.Column("replaced_in_attempt", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=True)
    )
    # In a run that passed in the end, the last attempt with a job's name has replaced its failure.
    op.execute(
        """
        UPDATE jobs SET replaced_in_attempt = (
            SELECT max(later.attempt) FROM jobs AS later
            WHERE later.run_id = jobs.run_id AND later.name = jobs.name AND later.attempt > jobs.attempt
        )
        WHERE conclusion != 'success' AND run_id IN (
            SELECT id FROM runs WHERE provider = 'actions' AND conclusion = 'success' AND attempt > 1
        )
        """
    )
