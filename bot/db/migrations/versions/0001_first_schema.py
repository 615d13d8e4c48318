"""First schema"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "allowances",
        sa.Column("installation_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("remaining", INTEGER, nullable=False),
        sa.Column("limit", INTEGER, nullable=False),
        sa.Column("resets_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("installation_id", name=op.f("pk_allowances")),
    )
    op.create_table(
        "delivery_scans",
        sa.Column("app_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("read_until", sa.DateTime(), nullable=True),
        sa.Column("newest", sa.DateTime(), nullable=True),
        sa.Column("cursor", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("app_id", name=op.f("pk_delivery_scans")),
    )
    op.create_table(
        "inbox",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("chore", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("installation_id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("priority", INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("again_at", sa.DateTime(), nullable=True),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("delivery", sa.Text(), nullable=True),
        sa.Column("heard_at", sa.DateTime(), nullable=True),
        sa.Column("payload", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_inbox")),
        sa.UniqueConstraint("chore", "subject", name=op.f("uq_inbox_chore_subject")),
    )
    with op.batch_alter_table("inbox", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_inbox_due_at"),
            ["due_at"],
            unique=False,
            sqlite_where=sa.text("holder IS NOT NULL"),
            postgresql_where=sa.text("holder IS NOT NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_inbox_id"),
            ["id"],
            unique=False,
            sqlite_where=sa.text("error IS NOT NULL"),
            postgresql_where=sa.text("error IS NOT NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_inbox_priority_due_at_installation_id_repository_id"),
            ["priority", "due_at", "installation_id", "repository_id"],
            unique=False,
            sqlite_where=sa.text("due_at IS NOT NULL"),
            postgresql_where=sa.text("due_at IS NOT NULL"),
        )

    op.create_table(
        "installations",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("paused_until", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_installations")),
    )
    op.create_table(
        "missed_deliveries",
        sa.Column("guid", sa.Text(), nullable=False),
        sa.Column("attempt_id", INTEGER, nullable=False),
        sa.Column("attempted_at", sa.DateTime(), nullable=False),
        sa.Column("arrived", sa.Boolean(), nullable=False),
        sa.Column("tries", INTEGER, nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("guid", name=op.f("pk_missed_deliveries")),
    )
    op.create_table(
        "repositories",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("installation_id", INTEGER, nullable=False),
        sa.Column("full_name", sa.Text(), nullable=False),
        sa.Column("default_branch", sa.Text(), nullable=False),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("broken_settings", sa.LargeBinary(), nullable=True),
        sa.Column("archived", sa.Boolean(), nullable=False),
        sa.Column("removed_at", sa.DateTime(), nullable=True),
        sa.Column("gate_seen_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_repositories")),
    )
    with op.batch_alter_table("repositories", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_repositories_full_name"), ["full_name"], unique=False)

    op.create_table(
        "timings",
        sa.Column("chore", sa.Text(), nullable=False),
        sa.Column("up_to", sa.Text(), nullable=False),
        sa.Column("times", INTEGER, nullable=False),
        sa.Column("milliseconds", INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("chore", "up_to", name=op.f("pk_timings")),
    )
    op.create_table(
        "backfills",
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("reached", sa.DateTime(), nullable=False),
        sa.Column("runs", INTEGER, nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_backfills_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repository_id", name=op.f("pk_backfills")),
    )
    op.create_table(
        "builds",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("serial", INTEGER, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("conclusion", sa.Text(), nullable=True),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("heard_at", sa.DateTime(), nullable=False),
        sa.Column("jenkins_path", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("news", INTEGER, nullable=False),
        sa.Column("followed", INTEGER, nullable=False),
        sa.Column("code", sa.Text(), nullable=True),
        sa.Column("run_key", sa.Text(), nullable=True),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_builds_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_builds")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("builds", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_builds_repository_id_commit"), ["repository_id", "commit"], unique=False)

    op.create_table(
        "checks",
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("external_id", INTEGER, nullable=True),
        sa.Column("completed", sa.Boolean(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_checks_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repository_id", "commit", name=op.f("pk_checks")),
    )
    op.create_table(
        "comments",
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("external_id", INTEGER, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("written_at", sa.DateTime(), nullable=False),
        sa.Column("gist", sa.Text(), nullable=False),
        sa.Column("edits", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_comments_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repository_id", "number", name=op.f("pk_comments")),
    )
    op.create_table(
        "imports",
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("page", INTEGER, nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_imports_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repository_id", name=op.f("pk_imports")),
    )
    op.create_table(
        "issues",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=True),
        sa.Column("own", sa.Boolean(), nullable=False),
        sa.Column("marker", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("path", sa.Text(), nullable=True),
        sa.Column("owners", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("changed_at", sa.DateTime(), nullable=True),
        sa.Column("closed_at", sa.DateTime(), nullable=True),
        sa.Column("reopened_at", sa.DateTime(), nullable=True),
        sa.Column("fix_commit", sa.Text(), nullable=True),
        sa.Column("quiet", sa.Boolean(), nullable=False),
        sa.Column("answered", sa.Boolean(), nullable=False),
        sa.Column("labelled_text", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("wish", sa.Text(), nullable=True),
        sa.Column("attempted_at", sa.DateTime(), nullable=True),
        sa.Column("refused_at", sa.DateTime(), nullable=True),
        sa.Column("tended_at", sa.DateTime(), nullable=True),
        sa.Column("pinged_at", sa.DateTime(), nullable=True),
        sa.Column("reminders", INTEGER, nullable=False),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("written_at", sa.DateTime(), nullable=True),
        sa.Column("edits", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_issues_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_issues")),
        sa.UniqueConstraint("repository_id", "number", name=op.f("uq_issues_repository_id_number")),
    )
    op.create_table(
        "pulls",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("head_commit", sa.Text(), nullable=False),
        sa.Column("head_branch", sa.Text(), nullable=False),
        sa.Column("head_repository_id", INTEGER, nullable=True),
        sa.Column("base_commit", sa.Text(), nullable=False),
        sa.Column("base_branch", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.Column("pushed_at", sa.DateTime(), nullable=True),
        sa.Column("merged_at", sa.DateTime(), nullable=True),
        sa.Column("inspected_commit", sa.Text(), nullable=True),
        sa.Column("changed_files", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("proposed_settings", sa.LargeBinary(), nullable=True),
        sa.Column("why_silent", sa.Text(), nullable=True),
        sa.Column("fixes", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_pulls_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulls")),
        sa.UniqueConstraint("repository_id", "number", name=op.f("uq_pulls_repository_id_number")),
    )
    with op.batch_alter_table("pulls", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_pulls_repository_id_head_branch"), ["repository_id", "head_branch"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_pulls_repository_id_head_commit"), ["repository_id", "head_commit"], unique=False
        )

    op.create_table(
        "runs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("on_base", sa.Boolean(), nullable=False),
        sa.Column("pull_number", INTEGER, nullable=True),
        sa.Column("base_commit", sa.Text(), nullable=True),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("fork", sa.Boolean(), nullable=False),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("conclusion", sa.Text(), nullable=True),
        sa.Column("listed_attempts", INTEGER, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("why_not_retried", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_runs_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_runs")),
        sa.UniqueConstraint(
            "repository_id", "provider", "external_id", name=op.f("uq_runs_repository_id_provider_external_id")
        ),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("runs", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_runs_repository_id_commit"), ["repository_id", "commit"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_runs_repository_id_pull_number"), ["repository_id", "pull_number"], unique=False
        )

    op.create_table(
        "samples",
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_samples_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repository_id", "lane", name=op.f("pk_samples")),
    )
    op.create_table(
        "tallies",
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("base_branch", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("runs", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_tallies_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repository_id", "lane", "base_branch", "day", name=op.f("pk_tallies")),
    )
    op.create_table(
        "tokens",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_tokens_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_tokens")),
    )
    op.create_table(
        "uploads",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("check_name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("pull_number", INTEGER, nullable=True),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("reading", sa.Text(), nullable=False),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("build_id", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_uploads_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_uploads")),
        sa.UniqueConstraint("repository_id", "commit", "digest", name=op.f("uq_uploads_repository_id_commit_digest")),
    )
    op.create_table(
        "faults",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("example", sa.Text(), nullable=False),
        sa.Column("issue_id", INTEGER, nullable=True),
        sa.Column("declared_by", sa.Text(), nullable=True),
        sa.Column("withdrawn_at", sa.DateTime(), nullable=True),
        sa.Column("fixed_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["issue_id"], ["issues.id"], name=op.f("fk_faults_issue_id"), ondelete="SET NULL"),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_faults_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_faults")),
    )
    with op.batch_alter_table("faults", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_faults_issue_id"), ["issue_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_faults_repository_id_key"), ["repository_id", "key"], unique=False)

    op.create_table(
        "jobs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("base_branch", sa.Text(), nullable=False),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("conclusion", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=False),
        sa.Column("seconds", INTEGER, nullable=False),
        sa.Column("failed_steps", INTEGER, nullable=False),
        sa.Column("skipped_steps", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("recorded", sa.Boolean(), nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("tested", sa.Boolean(), nullable=False),
        sa.Column("gated", sa.Boolean(), nullable=False),
        sa.Column("failure_count", INTEGER, nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("fk_jobs_run_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
        sa.UniqueConstraint("run_id", "external_id", name=op.f("uq_jobs_run_id_external_id")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("jobs", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_jobs_repository_id_finished_at"),
            ["repository_id", "finished_at"],
            unique=False,
            sqlite_where=sa.text("conclusion IN ('failure', 'timed_out')"),
            postgresql_where=sa.text("conclusion IN ('failure', 'timed_out')"),
        )
        batch_op.create_index(
            batch_op.f("ix_jobs_repository_id_lane_base_branch_finished_at"),
            ["repository_id", "lane", "base_branch", "finished_at"],
            unique=False,
        )

    op.create_table(
        "mentions",
        sa.Column("issue_id", INTEGER, nullable=False),
        sa.Column("test", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["issue_id"], ["issues.id"], name=op.f("fk_mentions_issue_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("issue_id", "test", name=op.f("pk_mentions")),
    )
    with op.batch_alter_table("mentions", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_mentions_key"), ["key"], unique=False)

    op.create_table(
        "notices",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("issue_id", INTEGER, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["issue_id"], ["issues.id"], name=op.f("fk_notices_issue_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notices")),
        sa.UniqueConstraint("issue_id", "key", name=op.f("uq_notices_issue_id_key")),
    )
    op.create_table(
        "retries",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("job_name", sa.Text(), nullable=True),
        sa.Column("asked_by", sa.Text(), nullable=True),
        sa.Column("command_id", INTEGER, nullable=True),
        sa.Column("asked_at", sa.DateTime(), nullable=False),
        sa.Column("seconds", INTEGER, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("fk_retries_run_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_retries")),
        sa.UniqueConstraint("run_id", "attempt", name=op.f("uq_retries_run_id_attempt")),
    )
    op.create_table(
        "activity",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.Column("did", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("pull_number", INTEGER, nullable=True),
        sa.Column("fault_id", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(["fault_id"], ["faults.id"], name=op.f("fk_activity_fault_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_activity_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_activity")),
    )
    with op.batch_alter_table("activity", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_activity_fault_id"), ["fault_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_activity_repository_id_at"), ["repository_id", "at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_activity_repository_id_pull_number"), ["repository_id", "pull_number"], unique=False
        )

    op.create_table(
        "declarations",
        sa.Column("issue_id", INTEGER, nullable=False),
        sa.Column("fault_id", INTEGER, nullable=False),
        sa.Column("by", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["fault_id"], ["faults.id"], name=op.f("fk_declarations_fault_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["issue_id"], ["issues.id"], name=op.f("fk_declarations_issue_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("issue_id", "fault_id", name=op.f("pk_declarations")),
    )
    with op.batch_alter_table("declarations", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_declarations_fault_id"), ["fault_id"], unique=False)

    op.create_table(
        "occurrences",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("fault_id", INTEGER, nullable=True),
        sa.Column("failure", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("recovered", sa.Boolean(), nullable=False),
        sa.Column("cleared", sa.Boolean(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["fault_id"], ["faults.id"], name=op.f("fk_occurrences_fault_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_occurrences_job_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_occurrences")),
    )
    with op.batch_alter_table("occurrences", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_occurrences_fault_id_at"), ["fault_id", "at"], unique=False)
        batch_op.create_index(batch_op.f("ix_occurrences_job_id"), ["job_id"], unique=False)

    op.create_table(
        "quarantines",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("fault_id", INTEGER, nullable=False),
        sa.Column("by", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("ends_at", sa.DateTime(), nullable=False),
        sa.Column("told", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(["fault_id"], ["faults.id"], name=op.f("fk_quarantines_fault_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_quarantines_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_quarantines")),
    )
    with op.batch_alter_table("quarantines", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_quarantines_fault_id"), ["fault_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_quarantines_repository_id"), ["repository_id"], unique=False)

    op.create_table(
        "suspect_ranges",
        sa.Column("fault_id", INTEGER, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("after", sa.Text(), nullable=False),
        sa.Column("up_to", sa.Text(), nullable=False),
        sa.Column("commits", sa.JSON(none_as_null=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["fault_id"], ["faults.id"], name=op.f("fk_suspect_ranges_fault_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("fault_id", name=op.f("pk_suspect_ranges")),
    )
    op.create_table(
        "excuses",
        sa.Column("occurrence_id", INTEGER, nullable=False),
        sa.Column("repository_id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["occurrence_id"], ["occurrences.id"], name=op.f("fk_excuses_occurrence_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("occurrence_id", name=op.f("pk_excuses")),
    )
    with op.batch_alter_table("excuses", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_excuses_repository_id_at_outcome"), ["repository_id", "at", "outcome"], unique=False
        )
