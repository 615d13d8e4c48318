"""CI runs, their jobs, daily run counts and retry requests."""

from collections import Counter
from datetime import date, datetime
from typing import TYPE_CHECKING

from sqlalchemy import JSON, Index, UniqueConstraint, false, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from bot.db.models.base import (
    NEVER_REUSE_IDS,
    Base,
    PrimaryKey,
    StressSummariesJson,
    WorkJson,
    create_cascade_foreign_key,
)
from bot.domain.ci import ACTIONS_PROVIDER_NAME, FAILED_CONCLUSIONS
from bot.domain.stress import StressSummary
from bot.domain.work import StepWork

if TYPE_CHECKING:
    from bot.db.models.failures import Occurrence

HAS_FAILED_CONCLUSION = text("conclusion IN ('failure', 'timed_out')")


class Run(Base):
    """One execution of a workflow or pipeline on a commit, with all of its attempts."""

    __tablename__ = "runs"
    __table_args__ = (
        UniqueConstraint("repository_id", "provider", "external_id"),
        Index(None, "repository_id", "commit"),
        Index(None, "repository_id", "pull_number"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories")
    provider: Mapped[str]
    external_id: Mapped[str]
    workflow: Mapped[str]
    event: Mapped[str]  # the provider's event name
    trigger: Mapped[str]
    commit: Mapped[str]
    tested_revision: Mapped[str]  # equal only where runs tested the same source tree
    tree_id: Mapped[str | None]  # The Git tree of `commit`, if the provider reports it.
    branch: Mapped[str]  # the branch pushed to, or a pull request's base
    on_base: Mapped[bool]  # False for a change: a pull request, its merge group, or a side branch
    pull_number: Mapped[int | None]
    base_commit: Mapped[str | None]
    author: Mapped[str]
    fork: Mapped[bool]
    attempt: Mapped[int]
    conclusion: Mapped[str | None]  # None while the attempt runs
    synced_attempt_count: Mapped[int] = mapped_column(default=0)  # how many have all of their jobs stored
    url: Mapped[str]
    created_at: Mapped[datetime]
    retry_skip_reason: Mapped[str | None]  # why it was not retried automatically
    # For each version of its workflow, the blob SHA of each file by its key. None until they are needed.
    workflow_blobs: Mapped[list[dict[str, str]] | None] = mapped_column(JSON(none_as_null=True))

    jobs: Mapped[list[Job]] = relationship(back_populates="run", order_by="Job.id", passive_deletes=True)

    @property
    def is_finalized(self) -> bool:
        """Whether it has ended with every failed job stored. The jobs of a passing first attempt are not listed."""
        passed_first_attempt = self.attempt == 1 and self.conclusion in ("success", "skipped")
        return passed_first_attempt or (self.conclusion is not None and self.synced_attempt_count >= self.attempt)

    @property
    def is_awaiting_approval(self) -> bool:
        """Whether it is a fork's Actions run that starts once a maintainer approves it."""
        return self.provider == ACTIONS_PROVIDER_NAME and self.conclusion == "action_required"

    @property
    def failed_jobs(self) -> list[Job]:
        """The last attempts that have a failure of their own."""
        return [job for job in self.latest_jobs if job.failed and not job.is_derived]

    @property
    def latest_jobs(self) -> list[Job]:
        """Each job's last attempt. On Actions, one that shares its name stays until it has certainly been re-run."""
        job_counts = Counter((job.name, job.attempt) for job in self.jobs)
        attempts = sorted(job_counts)
        if self.provider == ACTIONS_PROVIDER_NAME:  # An attempt with fewer jobs of a name re-ran only some of them.
            attempts.sort(key=job_counts.__getitem__)
        last_full_attempts = dict(attempts)
        return [job for job in self.jobs if job.attempt >= last_full_attempts[job.name] and not job.replaced_in_attempt]

    def count_jobs_named(self, name: str) -> int:
        """Return the most jobs named `name` in any one attempt."""
        return max(Counter(job.attempt for job in self.jobs if job.name == name).values(), default=0)


class Job(Base):
    """One finished attempt at one job."""

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("run_id", "external_id"),
        Index(None, "repository_id", "job_key", "base_branch", "finished_at"),
        Index(
            None,
            "repository_id",
            "finished_at",
            sqlite_where=HAS_FAILED_CONCLUSION,
            postgresql_where=HAS_FAILED_CONCLUSION,
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int]
    run_id: Mapped[int] = create_cascade_foreign_key("runs")
    external_id: Mapped[str]
    name: Mapped[str]
    job_key: Mapped[str]  # workflow and job name, stable across runs
    base_branch: Mapped[str]  # empty for a change
    attempt: Mapped[int]
    replaced_in_attempt: Mapped[int | None]  # The attempt that re-ran it. Needed only where jobs share its name.
    conclusion: Mapped[str]
    url: Mapped[str]
    finished_at: Mapped[datetime]
    duration_seconds: Mapped[int]
    failed_step_count: Mapped[int] = mapped_column(default=0)
    failed_step_names: Mapped[list[str] | None]
    # An aggregate job that failed only because a job that it needs did. It takes the verdict of that job.
    is_derived: Mapped[bool] = mapped_column(default=False, server_default=false())
    skipped_steps: Mapped[list[str]] = mapped_column(default=list)
    recorded: Mapped[bool] = mapped_column(default=False)  # its output has been parsed, or is not needed
    complete: Mapped[bool] = mapped_column(default=False)
    tested: Mapped[bool] = mapped_column(default=False)  # it ran tests
    gated: Mapped[bool] = mapped_column(default=False)  # passed only because `flakebot gate` waived its failures
    failure_count: Mapped[int] = mapped_column(default=0)  # not counting those that passed on retry
    output_error: Mapped[str | None]  # why its output could not be read
    # Its failure may have skipped work without a trace, so a waiver compares `work` with that of a passing job.
    needs_reference: Mapped[bool] = mapped_column(default=False, server_default=false())
    # None until its output is read. Empty if it neither needs a reference nor can serve as one.
    work: Mapped[tuple[StepWork, ...] | None] = mapped_column(WorkJson, deferred=True)
    # The results of `flakebot stress` in its log. The tested code can forge them, so they waive and close nothing.
    stress_summaries: Mapped[tuple[StressSummary, ...]] = mapped_column(StressSummariesJson, nullable=True, default=())
    # `/stress` started its attempt, so it counts towards no failure rate.
    is_stress_run: Mapped[bool] = mapped_column(default=False, server_default=false())

    run: Mapped[Run] = relationship(back_populates="jobs")
    occurrences: Mapped[list[Occurrence]] = relationship(
        back_populates="job", order_by="Occurrence.id", passive_deletes=True
    )

    @property
    def failed(self) -> bool:
        return self.conclusion in FAILED_CONCLUSIONS


class WorkflowFile(Base):
    """One version of a workflow file."""

    __tablename__ = "workflow_files"

    repository_id: Mapped[int] = create_cascade_foreign_key("repositories", primary_key=True)
    blob_sha: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]
    used_at: Mapped[datetime]


class DailyRunCount(Base):
    """The number of test runs of one job key on one day, so that a failure rate needs no scan of the jobs."""

    __tablename__ = "daily_run_counts"

    repository_id: Mapped[int] = create_cascade_foreign_key("repositories", primary_key=True)
    job_key: Mapped[str] = mapped_column(primary_key=True)
    base_branch: Mapped[str] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    run_count: Mapped[int]


class OutputSample(Base):
    """When the output of a passing job with this key was last parsed."""

    __tablename__ = "output_samples"

    repository_id: Mapped[int] = create_cascade_foreign_key("repositories", primary_key=True)
    job_key: Mapped[str] = mapped_column(primary_key=True)
    sampled_at: Mapped[datetime]


class Retry(Base):
    """A request to re-run the failed jobs of one attempt."""

    __tablename__ = "retries"
    __table_args__ = (UniqueConstraint("run_id", "attempt"),)

    id: Mapped[PrimaryKey]
    run_id: Mapped[int] = create_cascade_foreign_key("runs")
    attempt: Mapped[int]
    job_name: Mapped[str | None]  # None for all failed jobs
    requested_by: Mapped[str | None]  # None for an automatic retry
    command_id: Mapped[int | None]  # the id of the `/retry` comment
    requested_at: Mapped[datetime]
    cost_seconds: Mapped[int] = mapped_column(default=0)  # charged to the daily budget, if automatic
    state: Mapped[str] = mapped_column(default="waiting")  # then sent, refused or needless
    is_confirmation: Mapped[bool] = mapped_column(default=False, server_default=false())  # It re-runs a waived job.

    run: Mapped[Run] = relationship()


class StressSeries(Base):
    """The consecutive re-runs of one job that a `/stress` command requested."""

    __tablename__ = "stress_series"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[PrimaryKey]
    run_id: Mapped[int] = create_cascade_foreign_key("runs", index=True)
    pull_number: Mapped[int]
    job_name: Mapped[str]
    run_count: Mapped[int]
    first_attempt: Mapped[int]
    last_attempt: Mapped[int]  # the last one that was requested; below `first_attempt` until one is
    requested_at: Mapped[datetime | None]  # when the CI system accepted the request for `last_attempt`
    stop_reason: Mapped[str | None]  # a `StopReason`; None while the series continues
    refusal: Mapped[str | None]  # the CI system's reason, for `StopReason.REFUSED`
    command_id: Mapped[int | None]  # the id of the `/stress` comment
    reply_id: Mapped[int | None]
    reply_digest: Mapped[str | None]

    run: Mapped[Run] = relationship()
