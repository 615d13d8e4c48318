"""Safe defaults"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _schedule_redaction()
    _add_waiver_schema()
    _add_reference_schema()
    _widen_occurrence_index()


def _schedule_redaction() -> None:
    """Mark as private every failure that may hold a report's text, and have each repository's text redacted.

    Only a log gives a failure of a passed Actions job, or one with a line number and no test.
    """
    op.add_column("repositories", sa.Column("redaction_stage", sa.Text(), nullable=True))
    op.add_column("repositories", sa.Column("redaction_cursor", INTEGER, nullable=True))
    op.execute("UPDATE repositories SET redaction_stage = 'stored_text'")
    op.execute("UPDATE inbox SET due_at = created_at WHERE chore = 'upkeep' AND due_at IS NOT NULL")
    suspect_jobs = """SELECT jobs.id FROM jobs JOIN runs ON runs.id = jobs.run_id WHERE runs.provider = 'jenkins'
        OR (runs.provider = 'actions' AND jobs.conclusion IN ('failure', 'timed_out'))"""
    source_occurrence = "SELECT 1 FROM occurrences WHERE fault_id = faults.id AND failure = faults.example"
    # An example whose occurrence has expired is suspect too, unless it was pasted in an issue.
    is_suspect_example = f"""EXISTS ({source_occurrence} AND job_id IN ({suspect_jobs}))
        OR NOT (EXISTS ({source_occurrence}) OR id IN (SELECT fault_id FROM declarations))"""
    for table, column, is_suspect in (
        ("faults", "example", is_suspect_example),
        ("occurrences", "failure", f"job_id IN ({suspect_jobs})"),
    ):
        statement = f"""UPDATE {table} SET {column} = :prefix || substr({column}, 2) WHERE ({is_suspect})
            AND {column} LIKE :any_field AND {column} NOT LIKE :private
            AND ({column} LIKE :test OR {column} NOT LIKE :line)"""
        patterns = {"any_field": '{"%', "private": '%"private":true%', "test": '{"test":%', "line": '%"line":%'}
        op.execute(sa.text(statement).bindparams(prefix='{"private":true,', **patterns))


def _add_waiver_schema() -> None:
    op.add_column("retries", sa.Column("is_confirmation", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "waiver_overrides",
        sa.Column("quarantine_id", INTEGER, nullable=False),
        sa.Column("pull_number", INTEGER, nullable=False),
        sa.Column("head_commit", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["quarantine_id"], ["quarantines.id"], name=op.f("fk_waiver_overrides_quarantine_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("quarantine_id", "pull_number", "head_commit", name=op.f("pk_waiver_overrides")),
    )


def _widen_occurrence_index() -> None:
    op.drop_index("ix_occurrences_fault_id_at", "occurrences")
    columns = ["fault_id", "at", "job_id", "recovered", "cleared"]
    op.create_index("ix_occurrences_history", "occurrences", columns)


def _add_reference_schema() -> None:
    """Add the work summary, and mark the failed jobs, whose logs are then read again before a waiver."""
    op.add_column("jobs", sa.Column("needs_reference", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("work", sa.Text(), nullable=True))
    op.execute("UPDATE jobs SET needs_reference = TRUE WHERE conclusion = 'failure' AND complete")
