"""Rename tables and columns to the standard vocabulary."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TABLE_NAMES = {
    "inbox": "task_queue",
    "faults": "failure_groups",
    "excuses": "verdict_outcomes",
    "tallies": "daily_run_counts",
    "pulls": "pull_requests",
    "notices": "outbox_comments",
    "imports": "issue_imports",
    "timings": "latency_buckets",
    "allowances": "rate_limits",
    "comments": "sticky_comments",
    "checks": "published_checks",
    "samples": "output_samples",
}
COLUMN_NAMES = {
    "task_queue": {
        "chore": "task_type",
        "subject": "task_key",
        "holder": "lease_token",
        "again_at": "requeue_at",
        "attempts": "attempt_count",
        "delivery": "delivery_id",
        "heard_at": "received_at",
    },
    "builds": {
        "heard_at": "reported_at",
        "problem": "fetch_error",
        "jenkins_path": "provider_path",
        "news": "version",
        "followed": "synced_version",
        "code": "tested_revision",
    },
    "uploads": {"reading": "parse_result"},
    "retries": {"asked_by": "requested_by", "asked_at": "requested_at", "seconds": "cost_seconds"},
    "quarantines": {"fault_id": "failure_group_id", "by": "created_by", "told": "sent_notifications"},
    "activity": {"at": "created_at", "did": "action", "why": "reason", "fault_id": "failure_group_id"},
    "failure_groups": {"key": "test_key"},
    "occurrences": {"fault_id": "failure_group_id", "at": "occurred_at", "cleared": "is_absent_in_next_run"},
    "verdict_outcomes": {"at": "occurred_at"},
    "issues": {
        "own": "is_bot_authored",
        "cause": "root_cause_id",
        "reason": "state_reason",
        "quiet": "is_muted",
        "wish": "desired_state",
        "tended_at": "reconciled_at",
        "reminders": "reminder_count",
        "edits": "edit_count",
    },
    "declarations": {"fault_id": "failure_group_id", "by": "declared_by"},
    "mentions": {"key": "test_key"},
    "delivery_scans": {"newest": "newest_at"},
    "missed_deliveries": {"tries": "request_count"},
    "latency_buckets": {
        "chore": "task_type",
        "up_to": "upper_bound",
        "times": "task_count",
        "milliseconds": "total_milliseconds",
    },
    "repositories": {"broken_settings": "invalid_settings_file"},
    "pull_requests": {"why_silent": "comment_skip_reason", "fixes": "fixed_issue_numbers"},
    "sticky_comments": {"gist": "summary_digest", "edits": "edit_count"},
    "backfills": {"reached": "cursor_at", "runs": "run_count"},
    "output_samples": {"lane": "job_key", "at": "sampled_at"},
    "runs": {
        "code": "tested_revision",
        "listed_attempts": "synced_attempt_count",
        "why_not_retried": "retry_skip_reason",
    },
    "jobs": {
        "lane": "job_key",
        "seconds": "duration_seconds",
        "failed_steps": "failed_step_count",
        "problem": "output_error",
    },
    "daily_run_counts": {"lane": "job_key", "runs": "run_count"},
    "suspect_ranges": {"fault_id": "failure_group_id", "after": "start_commit", "up_to": "end_commit"},
}


def upgrade() -> None:
    for old_name, new_name in TABLE_NAMES.items():
        op.rename_table(old_name, new_name)
    for table_name, column_names in COLUMN_NAMES.items():
        for old_name, new_name in column_names.items():
            op.alter_column(table_name, old_name, new_column_name=new_name)
    for table_name in dict.fromkeys([*TABLE_NAMES.values(), *COLUMN_NAMES]):
        table = sa.Table(table_name, sa.MetaData(), autoload_with=op.get_bind())
        _rename_indexes(table)
        _rename_constraints(table)
    op.add_column("builds", sa.Column("provider", sa.Text(), nullable=False, server_default="checks"))
    op.execute("UPDATE builds SET provider = 'jenkins' WHERE provider_path IS NOT NULL")


def _rename_indexes(table: sa.Table) -> None:
    """Recreate each index of `table` whose name no longer follows the naming convention."""
    for index in [index for index in table.indexes if index.name != "ix_occurrences_history"]:
        if index.name != (name := "_".join(["ix", table.name, *index.columns.keys()])):
            index.drop(op.get_bind())
            index.name = sa.quoted_name(name, None)
            index.create(op.get_bind())


def _rename_constraints(table: sa.Table) -> None:
    """Rename each constraint of `table` by the naming convention. SQLite can do that only by copying the table."""
    outdated = [constraint for constraint in table.constraints if constraint.name != _build_name(table, constraint)]
    if op.get_bind().dialect.name != "sqlite":
        for constraint in outdated:
            op.execute(
                f"ALTER TABLE {table.name} RENAME CONSTRAINT {constraint.name} TO {_build_name(table, constraint)}"
            )
    elif outdated:
        for constraint in outdated:
            constraint.name = _build_name(table, constraint)
        with op.batch_alter_table(table.name, copy_from=table, recreate="always"):
            pass


def _build_name(table: sa.Table, constraint: sa.Constraint) -> str:
    if not isinstance(constraint, sa.ForeignKeyConstraint | sa.UniqueConstraint):
        return f"pk_{table.name}"
    prefix = "uq" if isinstance(constraint, sa.UniqueConstraint) else "fk"
    return "_".join([prefix, table.name, *constraint.columns.keys()])
