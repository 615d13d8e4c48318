"""The issues that track flakes."""

from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from bot.db.models.base import Base, PrimaryKey, create_cascade_foreign_key

if TYPE_CHECKING:
    from bot.db.models.failures import FailureGroup


class Issue(Base):
    """An issue that tracks failure groups, filed by the bot or by a user."""

    __tablename__ = "issues"
    __table_args__ = (UniqueConstraint("repository_id", "number"),)

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories")
    number: Mapped[int | None]  # None until it is filed
    is_bot_authored: Mapped[bool] = mapped_column(default=True)
    marker: Mapped[str]  # hidden in its body, to find it again after a failed request
    root_cause_id: Mapped[str | None]  # Other tests' failures with this root cause share the issue.
    path: Mapped[str | None]  # the test's file
    owners: Mapped[list[str]] = mapped_column(default=list)

    # As last seen on GitHub.
    title: Mapped[str] = mapped_column(default="")
    state: Mapped[str] = mapped_column(default="open")  # or "closed", or "gone" if deleted or transferred
    state_reason: Mapped[str | None]  # while closed: completed, not_planned or duplicate
    changed_at: Mapped[datetime | None]
    closed_at: Mapped[datetime | None]
    reopened_at: Mapped[datetime | None]
    fix_commit: Mapped[str | None]  # the default branch's head at closed_at, fetched on demand
    is_fix_pending: Mapped[bool] = mapped_column(default=False, server_default=false())  # It awaits confirmation.
    not_executed_at: Mapped[datetime | None]  # when its test was last not known to run; earlier passes do not count
    is_muted: Mapped[bool] = mapped_column(default=False)
    answered: Mapped[bool] = mapped_column(default=False)
    labelled_text: Mapped[list[str] | None]  # an untrusted user's title and body, when a writer labelled it

    # The bot's past and pending writes.
    desired_state: Mapped[str | None]  # requested by a writer's command
    attempted_at: Mapped[datetime | None]  # the last attempt to file it
    refused_at: Mapped[datetime | None]
    reconciled_at: Mapped[datetime | None]
    pinged_at: Mapped[datetime | None]
    reminder_count: Mapped[int] = mapped_column(default=0)
    digest: Mapped[str | None]  # of the comment last written on a user's issue
    written_at: Mapped[datetime | None]
    edit_count: Mapped[int] = mapped_column(default=0)  # in the current burst

    failure_groups: Mapped[list[FailureGroup]] = relationship(back_populates="issue", order_by="FailureGroup.id")

    @property
    def fixed_at(self) -> datetime | None:
        return self.closed_at if self.state_reason == "completed" and self.desired_state != "open" else None


class Declaration(Base):
    """A failure that appears in an issue, in text that a writer wrote or labelled."""

    __tablename__ = "declarations"

    issue_id: Mapped[int] = create_cascade_foreign_key("issues", primary_key=True)
    failure_group_id: Mapped[int] = create_cascade_foreign_key("failure_groups", primary_key=True, index=True)
    declared_by: Mapped[str | None]  # None once the issue is closed as not planned


class Mention(Base):
    """A test that an issue names."""

    __tablename__ = "mentions"

    issue_id: Mapped[int] = create_cascade_foreign_key("issues", primary_key=True)
    test: Mapped[str] = mapped_column(primary_key=True)
    test_key: Mapped[str] = mapped_column(index=True)


class OutboxComment(Base):
    """A pending or sent issue comment, which is posted at most once."""

    __tablename__ = "outbox_comments"
    __table_args__ = (UniqueConstraint("issue_id", "key"),)

    id: Mapped[PrimaryKey]
    issue_id: Mapped[int] = create_cascade_foreign_key("issues")
    key: Mapped[str]
    text: Mapped[str | None]  # None once it has been sent or discarded
    state: Mapped[str | None]  # The comment is discarded unless the issue is in this state.


class IssueImport(Base):
    """The progress of importing a repository's issues."""

    __tablename__ = "issue_imports"

    repository_id: Mapped[int] = create_cascade_foreign_key("repositories", primary_key=True)
    state: Mapped[str]  # of the issues being listed: open, then all
    since: Mapped[datetime]  # Issues last changed before this time are imported.
    page: Mapped[int]  # above 1 only while a whole page shares one second
    ended_at: Mapped[datetime | None]
