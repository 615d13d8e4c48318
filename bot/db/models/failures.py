"""Failure groups, their occurrences, and what is recorded about them."""

from datetime import date, datetime

from sqlalchemy import JSON, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from bot.db.models.base import Base, PrimaryKey, create_cascade_foreign_key
from bot.db.models.issues import Issue
from bot.db.models.runs import Job
from bot.domain.failure import Failure
from bot.signatures.version import SIGNATURE_VERSION


class FailureGroup(Base):
    """All failures that match one signature. A flake is a group that is known to fail intermittently."""

    __tablename__ = "failure_groups"
    __table_args__ = (Index(None, "repository_id", "test_key"),)

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories")
    test_key: Mapped[str]
    signature: Mapped[str]  # the id that comments cite; it stays when the algorithm changes
    signature_version: Mapped[int] = mapped_column(default=SIGNATURE_VERSION, server_default="1")
    example: Mapped[Failure]  # New failures are matched against it, and `test_key` is computed from it.
    issue_id: Mapped[int | None] = mapped_column(ForeignKey("issues.id", ondelete="SET NULL"), index=True)
    declared_by: Mapped[str | None]  # the writer, or the settings file, that declared it a flake
    withdrawn_at: Mapped[datetime | None]  # by /not-flaky: earlier occurrences are not evidence
    fixed_at: Mapped[datetime | None]  # when its issue was closed as fixed; None again once reopened
    owners: Mapped[list[str] | None]  # by the current settings and CODEOWNERS; None until resolved for a flake

    issue: Mapped[Issue | None] = relationship(back_populates="failure_groups")


class Occurrence(Base):
    """One failure in one job."""

    __tablename__ = "occurrences"
    # The index covers the history query, which groups a test's parameters by job.
    __table_args__ = (
        Index(
            "ix_occurrences_history", "failure_group_id", "occurred_at", "job_id", "recovered", "is_absent_in_next_run"
        ),
    )

    id: Mapped[PrimaryKey]
    job_id: Mapped[int] = create_cascade_foreign_key("jobs", index=True)
    # None if the failure has no signature.
    failure_group_id: Mapped[int | None] = create_cascade_foreign_key("failure_groups")
    failure: Mapped[Failure]
    occurred_at: Mapped[datetime]
    recovered: Mapped[bool]  # the same code passed afterwards, within the job or on a re-run
    is_absent_in_next_run: Mapped[bool] = mapped_column(default=False)  # on a base branch
    verdict: Mapped[str | None]  # the latest `VerdictLabel`
    reason: Mapped[str | None]  # of that verdict, in Markdown

    job: Mapped[Job] = relationship(back_populates="occurrences")
    failure_group: Mapped[FailureGroup | None] = relationship()


class VerdictOutcome(Base):
    """The first verdict that called an occurrence unrelated to the change, and whether that proved correct."""

    __tablename__ = "verdict_outcomes"
    __table_args__ = (Index(None, "repository_id", "occurred_at", "outcome"),)

    occurrence_id: Mapped[int] = create_cascade_foreign_key("occurrences", primary_key=True)
    repository_id: Mapped[int]
    occurred_at: Mapped[datetime]
    label: Mapped[str]
    outcome: Mapped[str]  # a field of `Accuracy`


class SuspectRange(Base):
    """The cached commits around the day on which a group's failure rate rose."""

    __tablename__ = "suspect_ranges"

    failure_group_id: Mapped[int] = create_cascade_foreign_key("failure_groups", primary_key=True)
    day: Mapped[date]
    start_commit: Mapped[str]
    end_commit: Mapped[str]
    commits: Mapped[list[list[str]] | None] = mapped_column(JSON(none_as_null=True))  # id and subject; None if unknown
